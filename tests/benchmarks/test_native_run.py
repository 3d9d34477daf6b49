"""The benchmark of a run from C still builds, and each form gives the answer. Nothing is timed."""

from tests.support import need, need_installed, need_tool


def test_it_times_both_of_the_runtimes_calls_and_judges_what_is_added():
    need_tool("cc")
    need_installed("onnxruntime")
    need_installed("onnx")
    whole, added = need("benchmarks.native_run").rows(quick=True)
    assert set(whole.peers) == {"Run", "RunWithBinding"}
    assert 0 <= added.ours < whole.ours
    assert added.limit == 0.5e-6
