"""Each cell of the table in docs/runtimes.md is true, and every copy is counted.

A runtime could copy where no address shows it, so sharing is also proved by size: a run on 64 MB
touches that much new memory for each copy that anyone makes.
"""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pytensor as pt
from tests.services.claims import claims
from tests.support import aligned, lacking, resident_bytes
from tests.systems import needs_proc

SHAPE, NBYTES = (1 << 22, 4), 1 << 26


def run_and_count_new_buffers(io):
    """The results, and how many times NBYTES the process's peak memory rose."""
    pt.memory.trim()
    before = resident_bytes()
    try:
        Path("/proc/self/clear_refs").write_text("5")  # restarts the peak
    except OSError:
        lacking("a writable /proc/self/clear_refs")
    results = io.run()
    peak = int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) << 10
    return results, round((peak - before) / NBYTES)


@pytest.fixture
def relu(kit):
    model, x, y = kit.load("relu")
    with model:
        model.run({x: np.zeros((2, 4), "f4")})  # a runtime's first run pages its code in
        yield model.bind(), x, y


@pytest.mark.parametrize("column", ["allocated input", "NumPy input"])
@needs_proc
def test_inputs_and_results_are_shared_as_the_table_says(kit, relu, column):
    io, x, y = relu
    said = claims(kit.service)
    io[x] = values = pt.empty(SHAPE).numpy() if column == "allocated input" else aligned(SHAPE)
    values[...] = [-1, 2, -3, 4]
    results, new_buffers = run_and_count_new_buffers(io)
    copied = {x: said[column] != "shared", y: said["result"] != "shared"}
    assert {name: copy.nbytes for name, copy in io.copies.items()} == {
        name: NBYTES for name in copied if copied[name]
    }
    assert new_buffers == 1 + sum(copied.values())
    assert results[y][-1].tolist() == [0, 2, 0, 4]
    values[-1] = 7
    assert io.run()[y][-1].tolist() == [7] * 4


@needs_proc
def test_a_given_output_is_written_in_place_as_the_table_says(kit, relu):
    io, x, y = relu
    io.allocate(x, SHAPE).fill(3)
    given = io.allocate(y, SHAPE)
    given.fill(-1)
    results, new_buffers = run_and_count_new_buffers(io)
    in_place = claims(kit.service)["given output"] == "shared"
    assert (y not in io.copies, new_buffers) == (in_place, 0 if in_place else 1)
    assert results[y].address == given.address
    assert (given == 3).all()


@pytest.mark.parametrize("offset", [1, 4])
def test_memory_is_staged_if_less_aligned_than_the_table_says(kit, relu, offset):
    io, x, y = relu
    whole = pt.zeros(256, "uint8").numpy()
    io[x] = values = whole[offset : offset + 32].view("f4").reshape(2, 4)
    values[...] = 5
    assert_array_equal(io.run()[y], values)
    alignment = claims(kit.service)["alignment"]
    needed = 4 if alignment == "element" else int(alignment)
    expected = (32, f"the memory is not aligned to {needed} bytes") if offset % needed else None
    assert io.copies.get(x) == expected
    before = pt.memory.stats().bytes_copied
    values[...] = 6
    assert_array_equal(io.run()[y], values)
    assert pt.memory.stats().bytes_copied - before == (32 if expected else 0)
    if expected:
        with pt.memory.no_copies(), pytest.raises(pt.CopyRequiredError, match="not aligned"):
            io.run()
        with pytest.raises(pt.UnknownNameError):
            io.run({"typo": values})


def test_a_forbidden_copy_is_refused_with_the_way_out(kit):
    model, x, y = kit.load("affine")
    strided = np.ones((4, 4), "f4")[::2]
    before = pt.memory.stats().bytes_copied
    with pytest.raises(pt.CopyRequiredError, match=r"strided.*copy=False.*allocate"):
        model.bind(copy=False).run({x: strided})
    io = model.bind()
    with pt.memory.no_copies(), pytest.raises(pt.CopyRequiredError, match="no_copies"):
        io.run({x: strided})
    assert io[y].is_null
    assert pt.memory.stats().bytes_copied == before


def test_threads_can_be_set_as_the_table_says(kit):
    if claims(kit.service)["`threads=`"] == "no":
        with pytest.raises(pt.ArgumentError, match="no setting for threads"):
            kit.load("affine", threads=1)
        return
    for threads in (1, 2):
        model, x, y = kit.load("affine", threads=threads)
        assert model.run({x: np.ones((1, 4), "f4")})[y].tolist() == [[3] * 4]
