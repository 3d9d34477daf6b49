"""`pytensor.onnxruntime.install`: the memory of a program's own sessions."""

import queue
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pytensor as pt
from tests import onnx_models
from tests.support import need, run_python

ort = need("onnxruntime")
InferenceSession = ort.InferenceSession  # taken before any `install`

MB = 1_000_000
SHRINK = "memory.enable_memory_arena_shrinkage"
WEIGHTS = np.random.default_rng(0).integers(-9, 9, (256, 256)).astype("f4")
LAYER = "(float[n,256] x) => (float[n,256] y) { y = MatMul(x, w) }"
X = np.ones((1, 256), "f4")
# Each step's result is twice the size of the one before, and the answer is a single number.
GROWING = """(float[n] x) => (float y) { a = Concat <axis = 0> (x, x) b = Concat <axis = 0> (a, a)
    c = Concat <axis = 0> (b, b) d = Concat <axis = 0> (c, c) y = ReduceMax <keepdims = 0> (d) }"""


@pytest.fixture(autouse=True)
def uninstalled():
    yield
    pt.onnxruntime.uninstall()
    pt.memory.set_limit(None)


@pytest.fixture
def layer(tmp_path):
    (tmp_path / "layer.onnx").write_bytes(onnx_models.model(LAYER, w=WEIGHTS))
    return tmp_path / "layer.onnx"


def row_of(name):
    """The line of the report's table of models."""
    table = pt.memory.report().partition("working  ")[2].partition("\n\n")[0]
    return next((line for line in table.splitlines()[1:] if f" {name} " in line), None)


def megabytes(count):
    return {"x": np.arange(count * MB // 4, dtype="f4")}


def options_with(**properties):
    options = ort.SessionOptions()
    for name, value in properties.items():
        setattr(options, name, value)
    return options


def test_a_session_and_its_results_are_in_the_ledger_for_as_long_as_each_lives(layer):
    pt.onnxruntime.install()
    before = pt.memory.stats().bytes_in_use
    session = InferenceSession(layer)
    [y] = session.run(None, {"x": np.ones((1000, 256), "f4")})
    assert type(session) is InferenceSession
    assert row_of("layer.onnx").split()[:2] == ["1.0", "MB"]
    del session
    assert row_of("layer.onnx") is None
    assert pt.memory.stats().bytes_in_use - before == y.nbytes
    assert_array_equal(y[-1], WEIGHTS.sum(0))
    del y
    assert pt.memory.stats().bytes_in_use == before


def test_uninstalling_leaves_later_sessions_alone_even_with_the_same_options(layer):
    pt.onnxruntime.install()
    options = ort.SessionOptions()
    served = InferenceSession(layer, options)
    pt.onnxruntime.uninstall()
    for session, allocations in (InferenceSession(layer, options), 0), (served, 1):
        before = pt.memory.stats().num_allocs
        assert_array_equal(session.run(None, {"x": X})[0], X @ WEIGHTS)
        assert pt.memory.stats().num_allocs - before == allocations


def test_bad_arguments_are_refused_and_install_nothing(layer):
    with pytest.raises(pt.ArgumentError, match="memory_limit"):
        pt.onnxruntime.install(memory_limit=-1)
    with pytest.raises(TypeError, match="memory_limit"):
        pt.onnxruntime.install(memory_limit="1G")
    with pytest.raises(TypeError):
        pt.onnxruntime.install(cache=3)
    assert InferenceSession(layer) and row_of("layer.onnx") is None


def test_the_report_says_why_a_session_was_left_as_it_is(layer, monkeypatch):
    pt.onnxruntime.install()
    options = ort.SessionOptions()
    options.add_session_config_entry("session.use_env_allocators", "0")
    session = InferenceSession(layer, options)
    assert "left as it is: its options switch session.use_env_allocators off" in row_of(
        "layer.onnx"
    )
    # Without a GPU, the runtime warns and falls back to the CPU.
    monkeypatch.setattr(ort, "get_available_providers", ort.get_all_providers)
    with pytest.warns(UserWarning, match="CUDA"):
        session = InferenceSession(layer, providers=["CUDAExecutionProvider"])
    before = pt.memory.stats().num_allocs
    assert_array_equal(session.run(None, {"x": X})[0], X @ WEIGHTS)
    assert pt.memory.stats().num_allocs == before
    assert "left as it is: it runs on CUDAExecutionProvider" in row_of("layer.onnx")


def test_a_request_to_shrink_the_arena_empties_the_pool():
    shrinking = ort.RunOptions()
    shrinking.add_run_config_entry(SHRINK, "cpu:0")
    pt.onnxruntime.install()
    session = InferenceSession(onnx_models.model(GROWING))
    session.run(None, megabytes(1))
    assert pt.memory.stats().bytes_cached > 16 * MB
    assert session.run(None, megabytes(1), shrinking) == [MB // 4 - 1]
    assert pt.memory.stats().bytes_cached < MB


def test_a_large_model_holds_no_more_than_its_live_tensors_when_a_shape_comes_again():
    pt.onnxruntime.install()
    session = InferenceSession(onnx_models.model(GROWING, unused=np.zeros(2 * MB, "f4")))
    pt.memory.reset_peak()
    before = pt.memory.stats().bytes_in_use
    for _ in range(3):
        session.run(None, megabytes(1))
    assert pt.memory.stats().peak_bytes_in_use - before == (8 + 16) * MB
    assert session.get_session_options().enable_mem_pattern


class TestLimits:
    @pytest.mark.parametrize("threads", [1, 2])
    @pytest.mark.parametrize("has_options", [False, True])
    def test_a_run_that_is_too_large_stops_within_one_operator(self, threads, has_options):
        pt.onnxruntime.install(memory_limit=25 * MB)
        session = InferenceSession(
            onnx_models.model(GROWING), options_with(intra_op_num_threads=threads)
        )
        options = ort.RunOptions() if has_options else None
        pt.memory.reset_peak()
        before = pt.memory.stats().bytes_in_use
        with pytest.raises(pt.OutOfMemoryError, match="memory_limit of 25000000"):
            session.run(None, megabytes(5), options)
        assert pt.memory.stats().peak_bytes_in_use - before == (10 + 20) * MB  # not 40 + 80
        assert pt.memory.stats().bytes_in_use == before
        assert session.run(None, megabytes(1), options) == [MB // 4 - 1]

    def test_results_that_are_held_count(self):
        pt.onnxruntime.install(memory_limit=5 * MB)
        session = InferenceSession(onnx_models.model("(float[n] x) => (float[n] y) { y = Neg(x) }"))
        held = session.run(None, megabytes(3))
        with pytest.raises(pt.OutOfMemoryError):
            session.run(None, megabytes(3))
        held.clear()
        assert session.run(None, megabytes(3))[0][1] == -1

    def test_runs_that_each_fit_all_succeed_side_by_side(self):
        pt.onnxruntime.install(memory_limit=25 * MB)
        session = InferenceSession(onnx_models.model(GROWING), options_with(intra_op_num_threads=1))
        shared, feed = ort.RunOptions(), megabytes(1)
        with ThreadPoolExecutor(6) as threads:
            answers = list(threads.map(lambda _: session.run(None, feed, shared), range(60)))
        assert answers == [[MB // 4 - 1]] * 60

    def test_bound_and_asynchronous_runs_are_limited_too(self):
        pt.onnxruntime.install(memory_limit=25 * MB)
        session = InferenceSession(onnx_models.model(GROWING), options_with(intra_op_num_threads=2))
        binding, answers = session.io_binding(), queue.Queue()
        binding.bind_cpu_input("x", (feed := megabytes(5))["x"])
        binding.bind_output("y")
        with pytest.raises(pt.OutOfMemoryError):
            session.run_with_iobinding(binding)
        session.run_async(None, feed, lambda *given: answers.put(given), "mine")
        results, user_data, error = answers.get(timeout=60)
        assert (results, user_data) == ([], "mine")
        assert re.match("OutOfMemoryError: .*memory_limit of 25000000", error)

    def test_the_limit_of_the_process_applies(self):
        pt.onnxruntime.install()
        session = InferenceSession(onnx_models.model(GROWING))
        pt.memory.set_limit(pt.memory.stats().bytes_in_use + 10 * MB)
        with pytest.raises(pt.OutOfMemoryError, match="the process's limit"):
            session.run(None, megabytes(1))


class TestCache:
    def test_a_second_session_maps_the_entry_of_the_first(self, layer, tmp_path):
        pt.onnxruntime.install(cache=tmp_path / "cache")
        for model in layer, layer.read_bytes():
            session = InferenceSession(model, options_with(log_severity_level=3))
            assert_array_equal(session.run(None, {"x": X})[0], X @ WEIGHTS)
            assert len(list((tmp_path / "cache").iterdir())) == 1
        assert " mapped" in row_of("model") and "private" not in row_of("model")

    def test_other_options_get_another_entry(self, layer, tmp_path):
        pt.onnxruntime.install(cache=tmp_path / "cache")
        basic = options_with(graph_optimization_level=ort.GraphOptimizationLevel.ORT_ENABLE_BASIC)
        fixed, unpacked = ort.SessionOptions(), ort.SessionOptions()
        fixed.add_free_dimension_override_by_name("n", 1)
        unpacked.add_session_config_entry("session.disable_prepacking", "1")
        for count, options in enumerate([None, basic, fixed, unpacked], 1):
            session = InferenceSession(layer, options)
            assert session.get_inputs()[0].shape == [1 if options is fixed else "n", 256]
            assert len(list((tmp_path / "cache").iterdir())) == count

    def test_options_that_are_not_known_for_sure_get_none(self, layer, tmp_path):
        pt.onnxruntime.install(cache=tmp_path / "cache")
        replaced, other = ort.SessionOptions(), -WEIGHTS
        replaced.add_initializer("w", value := ort.OrtValue.ortvalue_from_numpy(other))
        session = InferenceSession(layer, replaced)
        assert "cache not used: its options have had add_initializer" in row_of("layer.onnx")
        session = InferenceSession(layer, session.get_session_options())
        assert "cache not used: pytensor did not see its options" in row_of("layer.onnx")
        assert_array_equal(session.run(None, {"x": X})[0], X @ value.numpy())
        assert not (tmp_path / "cache").exists()

    def test_a_folder_that_cannot_be_used_fails_nothing(self, layer):
        pt.onnxruntime.install(cache=layer / "cache")
        session = InferenceSession(layer)
        assert_array_equal(session.run(None, {"x": X})[0], X @ WEIGHTS)
        assert "cache not used: " in row_of("layer.onnx")


def test_options_from_before_installing_are_served_but_not_cached(layer, tmp_path):
    printed = run_python(f"""
        import numpy, onnxruntime as ort, pytensor as pt
        options, shrinking = ort.SessionOptions(), ort.RunOptions()
        options.add_free_dimension_override_by_name("n", 1)
        shrinking.add_run_config_entry({SHRINK!r}, "cpu:0")
        pt.onnxruntime.install(cache={str(tmp_path / "cache")!r})
        session = ort.InferenceSession({str(layer)!r}, options)
        print(session.run(None, dict(x=numpy.ones((1, 256), "f4")), shrinking)[0].sum())
        print(pt.memory.report())
    """)
    assert float(printed.split()[0]) == WEIGHTS.sum()
    assert "private; " in printed and "did not see its options being made" in printed


@pytest.mark.parametrize("first_step", ["pt.onnxruntime.install()", "providers.insert(0, AZURE)"])
def test_installing_or_another_provider_makes_a_computation_use_the_packages_runtime(
    layer, first_step
):
    printed = run_python(f"""
        import sys, numpy, pytensor as pt
        AZURE, providers = "AzureExecutionProvider", ["CPUExecutionProvider"]
        {first_step}
        model = pt.Computation.load({str(layer)!r}, options=dict(providers=providers))
        print(model.run(dict(x=numpy.ones((1, 256), "f4")))["y"].numpy().sum())
        from tests.systems import is_loaded
        module = "onnxruntime.capi.onnxruntime_pybind11_state"
        print(is_loaded("onnxruntime"), module in sys.modules)
    """)
    assert printed.split() == [str(WEIGHTS.sum()), "False", "True"]


def test_the_runtimes_shared_threads_and_allocator_can_still_be_set_up(layer):
    printed = run_python(f"""
        import numpy, pytensor as pt
        pt.onnxruntime.install()
        import onnxruntime as ort
        ort.set_global_thread_pool_sizes(2, 1)
        arena = ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR
        host = ort.OrtMemoryInfo("Cpu", arena, 0, ort.OrtMemType.DEFAULT)
        ort.create_and_register_allocator(host, ort.OrtArenaCfg(0, -1, -1, -1))
        options = ort.SessionOptions()
        options.use_per_session_threads = False
        options.add_session_config_entry("session.use_env_allocators", "1")
        session = ort.InferenceSession({str(layer)!r}, options)
        print(session.run(None, dict(x=numpy.ones((1, 256), "f4")))[0].sum())
        print(pt.memory.stats().num_allocs > 0)
    """)
    assert printed.split() == [str(WEIGHTS.sum()), "True"]
