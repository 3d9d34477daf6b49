import inspect
import threading

import numpy as np
import pytest

import pytensor as pt
from pytensor import memory
from tests.support import run_python


def next_line():
    return f"{__file__}:{inspect.currentframe().f_back.f_lineno + 1}"


def test_it_names_each_survivor_with_its_line_and_holder():
    kept = [pt.empty(1, name="earlier")]
    with pytest.raises(pt.LeakError) as caught, memory.leak_check():
        frames_at = next_line()
        kept += [pt.empty(250, name="frame") for _ in range(3)]
        array_at = next_line()
        kept.append(pt.zeros(5).numpy())
        pt.empty(9, name="gone")
    assert str(caught.value).splitlines() == [
        "4 buffers (3.0 kB) still alive:",
        f"  3 buffers named 'frame' (3.0 kB, pool), made at {frames_at}, held by 3 tensors",
        f"  1 buffer (20 B, pool), made at {array_at}, held by 1 export",
    ]


def test_garbage_in_a_cycle_is_no_leak():
    since = memory.mark()
    with memory.leak_check():
        cycle = [pt.empty(4), pt.as_tensor(np.ones(4))]
        cycle.append(cycle)
        del cycle
    assert memory.live(since) == []


def test_borrowed_memory_and_other_threads_count():
    kept = []
    with pytest.raises(pt.LeakError, match=r"\(16 B, borrowed\)"), memory.leak_check():
        thread = threading.Thread(target=lambda: kept.append(pt.as_tensor(np.ones(2))))
        thread.start()
        thread.join()


def test_a_reference_that_was_not_given_up_is_a_leak():
    with pytest.raises(pt.LeakError, match="held by 1 TensorReference"), memory.leak_check():
        reference = pt.TensorReference(pt.empty(4))
    reference.unref()


def test_a_reference_that_was_dropped_is_still_named_as_the_holder():
    printed = run_python("""
        import pytensor as pt
        try:
            with pt.memory.leak_check():
                pt.TensorReference(pt.empty(4, name="job"))
        except pt.LeakError as error:
            print(error)
    """)
    assert "'job' (16 B, pool), made at <string>:5, held by 1 TensorReference" in printed


def test_an_exception_in_the_block_is_not_hidden():
    with pytest.raises(ZeroDivisionError), memory.leak_check():
        kept = pt.empty(4)
        kept.fill(1 / 0)
    assert pt.empty(1).describe().origin is None


def test_blocks_nest_and_the_outer_one_still_tracks():
    with pytest.raises(pt.LeakError, match="made at") as caught, memory.leak_check():
        with memory.leak_check():
            pt.empty(1)
        kept = pt.empty(1)
    assert kept.describe().origin in str(caught.value)
