"""The ledger over what a runtime allocates during a run."""

import json

import numpy as np
import pytest

import pytensor as pt
from pytensor import memory
from tests.onnx_models import model

# The table between the two operators has n * n floats; the input and the output have n.
OUTER = """(float[n,1] x) => (float[n,1] y) {
    row = Transpose(x)  table = Mul(x, row)  sines = Sin(table)  y = MatMul(sines, x)
}"""


@pytest.fixture
def outer():
    with pt.Computation.load(model(OUTER)) as computation:
        yield computation
    memory.set_limit(None)


def ones(n):
    return {"x": np.ones((n, 1), "float32")}


@pytest.mark.parametrize("room", [0, 1000, 1_000_000, 4_100_000])
def test_a_run_past_the_limit_fails_cleanly_and_the_model_still_works(outer, room):
    binding, before = outer.bind(), memory.stats().bytes_in_use
    memory.set_limit(before + room)
    with pytest.raises(pt.OutOfMemoryError, match="limit"):
        binding.run(ones(2000))
    assert binding["y"].is_null
    assert memory.stats().bytes_in_use == before
    memory.set_limit(before + 100_000)
    np.testing.assert_allclose(binding.run(ones(10))["y"], 10 * np.sin(1), rtol=1e-5)


def test_the_peak_counts_working_memory_and_none_of_it_stays(outer):
    memory.reset_peak()
    before = memory.stats().bytes_in_use
    with memory.leak_check():
        outer.run(ones(500))
    assert memory.stats().peak_bytes_in_use - before >= 500 * 500 * 4


def test_a_result_that_is_kept_is_blamed_on_the_line_that_ran_the_model(outer):
    scope = {"outer": outer, "inputs": ones(5)}
    with pytest.raises(pt.LeakError, match=r"1 buffer .*made at job.py:2,"), memory.leak_check():
        exec(compile("\nkept = outer.run(inputs)", "job.py", "exec"), scope)


def test_a_trace_shows_the_run_around_its_allocations(outer, tmp_path):
    with memory.trace(tmp_path / "trace.json"):
        outer.run(ones(500))
    records = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    [run] = [record for record in records if record["cat"] == "run"]
    tables = [r["ts"] for r in records if r["cat"] == "allocate" and r["args"]["bytes"] >= 10**6]
    assert run["name"] == outer.name
    assert run["ts"] <= min(tables) <= max(tables) <= run["ts"] + run["dur"]
