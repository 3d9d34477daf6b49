"""The benchmarks of streams still run, and their contenders agree. Nothing here is timed."""

from tests.benchmarks.test_programs import linux_only, save_thin_llama
from tests.support import need, need_installed


@linux_only
def test_a_quick_run_gives_a_verdict_for_every_row(tmp_path, monkeypatch):
    for package in "onnx", "onnxruntime", "silero_vad":
        need_installed(package)
    smollm2 = need("examples.models.smollm2")
    thin = save_thin_llama(smollm2, tmp_path / "llama.onnx")
    monkeypatch.setattr(smollm2, "export_smollm2", lambda: thin)
    monkeypatch.setattr("benchmarks._timing._Budget.seconds", 0.0)
    monkeypatch.setattr("benchmarks._timing._Budget.rounds", 1)
    rows = list(need("benchmarks.streams").rows(quick=True))
    assert len(rows) == 10
    assert all(row.met is not None for row in rows)
