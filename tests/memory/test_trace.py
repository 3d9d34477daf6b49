import json
import sys
from pathlib import Path

import numpy as np
import pytest

import pytensor as pt
from pytensor import memory
from tests.support import run_python
from tests.systems import needs_fork


def events(path, category):
    records = json.loads(path.read_text())["traceEvents"]
    return [record for record in records if record["cat"] == category]


def test_allocations_frees_and_copies_are_in_order_with_the_total(tmp_path):
    path = tmp_path / "trace.json"
    with memory.trace(path):
        with pt.empty(250, name="frame") as frame:
            allocation_id = frame.describe().allocation_id
        pt.as_tensor([1.0, 2.0])
    made, freed = events(path, "allocate")[0], events(path, "free")[0]
    assert made["args"] == freed["args"]
    assert made["args"].pop("origin").startswith(__file__)
    assert made["args"] == {
        "bytes": 1000,
        "allocation_id": allocation_id,
        "allocator": "pool",
        "name": "frame",
    }
    [copy] = events(path, "copy")
    assert copy["args"]["bytes"] == 16
    assert "list" in copy["args"]["reason"]
    assert 0 <= made["ts"] <= freed["ts"] <= copy["ts"]
    start, *later = (counter["args"]["bytes_in_use"] for counter in events(path, "memory"))
    assert later[:2] == [start + 1000, start]


def test_the_file_is_whole_after_an_exception_and_names_stay_text(tmp_path):
    path, name = tmp_path / "é.json", '"}]\\\n\x1b日本'
    with pytest.raises(KeyError), memory.trace(str(path)):
        pt.empty(1, name=name)
        raise KeyError
    assert [event["args"]["name"] for event in events(path, "allocate")] == [name]


def test_traces_nest(tmp_path):
    with memory.trace(tmp_path / "outer"):
        pt.empty(1)
        with memory.trace(tmp_path / "inner"):
            pt.empty(1)
    assert [len(events(tmp_path / name, "free")) for name in ("outer", "inner")] == [2, 1]


def test_a_path_that_cannot_be_written_is_refused_before_the_block(tmp_path):
    with pytest.raises(FileNotFoundError), memory.trace(tmp_path / "missing" / "trace.json"):
        pytest.fail("the block ran")
    if sys.platform == "linux":
        with pytest.raises(OSError, match="space"), memory.trace(Path("/dev/full")):
            pytest.fail("the block ran")
    assert pt.empty(1).describe().origin is None


class TestWholeProcess:
    def test_a_busy_loop_loses_no_event(self, tmp_path):
        with memory.trace(tmp_path / "trace"):
            for _ in range(10_000):
                pt.empty(1)
        assert len(events(tmp_path / "trace", "free")) == 10_000
        assert json.loads((tmp_path / "trace").read_text())["otherData"] == {"dropped_events": 0}

    @needs_fork
    def test_a_forked_child_leaves_the_file_to_its_parent(self, tmp_path):
        path = tmp_path / "trace"
        run_python(f"""
            import os, sys
            import pytensor as pt
            with pt.memory.trace({str(path)!r}):
                if os.fork() == 0:
                    pt.empty(1, name="child")
                    sys.exit()
                assert os.wait()[1] == 0
                pt.empty(1, name="parent")
        """)
        assert [event["args"]["name"] for event in events(path, "allocate")] == ["parent"]


def test_an_array_that_a_copy_borrows_is_traced_to_the_callers_line(tmp_path):
    with memory.trace(tmp_path / "trace.json"):
        pt.empty(3).copy_from(np.zeros(3, "u1"))
    records = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    origins = [record["args"]["origin"] for record in records if record["cat"] == "allocate"]
    assert len(origins) == 2
    assert origins[0] == origins[1]
