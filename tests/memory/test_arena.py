import pickle

import numpy as np
import pytest

import pytensor as pt
from pytensor import memory


def test_tensors_live_in_the_given_memory():
    budget = pt.zeros(4096, "uint8")
    tensor = pt.empty(3, "uint8", allocator=pt.Arena(budget, name="sram"))
    tensor.fill(7)
    assert tensor.address == budget.address
    assert budget[:3].tolist() == [7, 7, 7]
    assert tensor.describe().allocator_name == "sram"


def test_a_full_arena_refuses_and_freed_neighbours_join():
    arena = pt.Arena(pt.empty(4096, "uint8"))
    quarters = [pt.empty(960, "uint8", allocator=arena) for _ in range(4)]
    assert (arena.capacity, arena.bytes_free) == (4096, 0)
    quarters[1].release()
    with pytest.raises(pt.OutOfMemoryError, match="no room for 1900 bytes"):
        pt.empty(1900, "uint8", allocator=arena)
    quarters[2].release()
    assert repr(arena) == "<Arena with 2048 of 4096 bytes free>"
    assert pt.empty(1900, "uint8", allocator=arena).address == quarters[0].address + 1024


def test_zeros_are_zero_in_dirty_memory():
    arena = pt.Arena(np.full(1000, 255, "uint8")[1:])
    tensor = pt.zeros(100, allocator=arena)
    assert tensor.address % 64 == 0
    assert not tensor.numpy().any()


def test_the_memory_is_held_and_locked_until_the_last_tensor_goes():
    since = memory.mark()
    budget = bytearray(1000)
    with pt.Arena(budget) as arena:
        array = pt.zeros(4, allocator=arena).numpy()
    with pytest.raises(pt.StateError, match="released"):
        pt.empty(1, allocator=arena)
    with pytest.raises(BufferError):
        budget.clear()
    assert array.tolist() == [0, 0, 0, 0]
    del array
    assert memory.live(since) == []
    budget.clear()


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        (bytes(1000), pt.ReadOnlyError, "writable"),
        (np.zeros(1000)[::2], pt.CopyRequiredError, "contiguous"),
        (bytearray(100), pt.CapacityError, "got 100"),
        (bytearray(), pt.CapacityError, "got 0"),
        (4096, pt.DTypeError, "needs a buffer"),
    ],
    ids=["read-only", "strided", "tiny", "empty", "a size"],
)
def test_memory_that_cannot_serve_is_refused_and_let_go(given, error, words):
    since = memory.mark()
    with pytest.raises(error, match=words):
        pt.Arena(given)
    assert memory.live(since) == []


def test_an_arena_cannot_be_pickled():
    with pytest.raises(TypeError, match="cannot be copied"):
        pickle.dumps(pt.Arena(bytearray(1000)))
