"""pyopencl's arrays and queues, work in flight, and a missing installation."""

import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pytensor as pt
from tests.exchange import capsules
from tests.support import eventually, run_python
from tests.targets.kits import noise, values


@contextmanager
def held_up(cl, queue):
    """Nothing that is enqueued inside starts before the block ends."""
    gate = cl.UserEvent(queue.context)
    try:
        yield cl.enqueue_barrier(queue, wait_for=[gate])
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)


def new_queue(cl):
    return cl.CommandQueue(cl.Context(pt.opencl.devices()[:1]))


def test_as_array_shares_the_cl_mem_at_an_offset_that_no_sub_buffer_could_have(cl):
    t = pt.zeros((4, 5), "int16", target="opencl")
    array = pt.opencl.as_array(pt.SubTensor(t, (1, 3), (2, 1)))
    assert (array.base_data.int_ptr, array.offset, array.strides) == (t.describe().ptr, 22, (10, 2))
    array[0].set(np.array([1, 2, 3], "int16"))
    assert values(t)[2].tolist() == [0, 1, 2, 3, 0]


def test_an_exported_array_and_its_views_hold_the_root(cl):
    mark = pt.memory.mark()
    with pt.as_tensor(np.arange(6)).to(target="opencl") as t:
        view, root = pt.opencl.as_array(t)[2:], t.describe().allocation_id
    pt.opencl.finish()
    assert view.get().tolist() == [2, 3, 4, 5]
    assert [each.allocation_id for each in pt.memory.live(mark)] == [root]
    assert pt.as_tensor(view).describe().allocation_id == root
    del view
    assert pt.memory.live(mark) == []


def test_a_strided_array_from_a_pool_is_held_until_the_tensor_goes(cl):
    data, queue = noise((6, 8)), pt.opencl.queue()
    pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
    array = cl.array.to_device(queue, data, allocator=pool)[1::2, ::-3]
    t, alive = pt.as_tensor(array, copy=False), weakref.ref(array)
    del array
    assert_array_equal(values(t), data[1::2, ::-3])
    assert pool.active_blocks == 1
    t.release()
    assert (alive(), pool.active_blocks) == (None, 0)


def test_arrays_with_no_elements_cross_both_ways(cl):
    t = pt.as_tensor(cl.array.empty(pt.opencl.queue(), (0, 3), "int8"))
    assert (t.target, pt.opencl.as_array(t).shape) == ("opencl", (0, 3))


def test_a_sub_buffer_is_known_to_overlap_its_parent(cl):
    queue, data = pt.opencl.queue(), np.arange(40_000, dtype="int32")
    whole, start = cl.array.to_device(queue, data), queue.device.mem_base_addr_align // 8
    size = data.size - start // 4
    part = cl.array.Array(queue, size, "int32", data=whole.data.get_sub_region(start, 4 * size))
    pt.as_tensor(part).copy_from(pt.as_tensor(whole)[:size])
    assert_array_equal(whole.get()[-size:], data[:size])


def test_read_only_is_kept_or_refused(cl):
    queue = pt.opencl.queue()
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_ONLY, 8)
    t = pt.as_tensor(cl.array.Array(queue, 8, "uint8", data=buffer))
    assert t.readonly
    assert pt.as_tensor(pt.opencl.as_array(t)).readonly
    with pytest.raises(pt.ReadOnlyError):
        pt.opencl.as_array(pt.from_dlpack(pt.empty(3, target="opencl").__dlpack__()))


def test_an_array_that_claims_more_than_its_buffer_is_refused(cl):
    queue = pt.opencl.queue()
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 8)
    with pytest.raises(pt.CapacityError):
        pt.as_tensor(cl.array.Array(queue, 9, "uint8", data=buffer))


def test_shared_virtual_memory_is_refused(cl):
    queue = pt.opencl.queue()
    array = cl.array.empty(
        queue, 4, "int8", allocator=cl.tools.SVMAllocator(queue.context, queue=queue)
    )
    with pytest.raises(pt.TargetError, match="needs a cl_mem"):
        pt.as_tensor(array)


def test_work_in_flight_holds_its_buffers_until_its_event_completes(cl):
    dst = pt.empty(3, target="opencl")
    mark, queue = pt.memory.mark(), pt.opencl.queue()
    src = pt.as_tensor(np.arange(3)).to(target="opencl")
    pt.opencl.finish()
    with held_up(cl, queue):
        dst.copy_from(src)
        src.release()
        assert len(pt.memory.live(mark)) == 1
        assert "TensorReference" in str(pt.memory.report(mark))
    queue.finish()
    assert pt.memory.live(mark) == []
    assert values(dst).tolist() == [0, 1, 2]


def test_finished_work_lets_go_with_no_further_call(cl):
    array = cl.array.empty(pt.opencl.queue(), 3, "int8")
    with held_up(cl, array.queue):
        pt.as_tensor(array).fill(1)
        alive = weakref.ref(array)
        del array
        assert alive() is not None
    assert eventually(lambda: alive() is None)


def test_work_is_ordered_both_ways_with_an_array_on_another_queue(cl):
    ours = pt.opencl.queue()
    theirs = cl.CommandQueue(ours.context)
    array = cl.array.to_device(theirs, np.zeros(4, "int32"))
    t, seen = pt.as_tensor(array), pt.empty(4, "int32", target="opencl")
    seen.copy_from(t)  # builds the kernel, so that only the wait can hold the next one up
    pt.opencl.finish()
    with held_up(cl, theirs) as still_writing:
        array.add_event(still_writing)
        seen.copy_from(t)
        time.sleep(0.2)
        assert array.events[-1].command_queue == ours
        assert array.events[-1].command_execution_status != cl.command_execution_status.COMPLETE
    t.fill(2)
    assert array.get().tolist() == [2] * 4


def test_an_out_of_order_queue_keeps_the_order_of_our_calls(cl):
    unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    queue = cl.CommandQueue(pt.opencl.queue().context, properties=unordered)
    pt.opencl.use_queue(queue, "opencl:41")
    assert pt.opencl.queue("opencl:41") is queue
    a, b = (pt.zeros(50_000, "int32", target="opencl:41") for _ in range(2))
    for _ in range(20):
        a.copy_from(b, mean=-1)
        b.copy_from(a, mean=-1)
    assert (values(b) == 40).all()


def test_an_array_of_another_context_gets_a_target_and_copies_across(cl):
    queue = new_queue(cl)
    t = pt.as_tensor(cl.array.to_device(queue, np.arange(4)))
    assert t.target != pt.empty(1, target="opencl").target
    assert pt.opencl.queue(t.target) is queue
    assert pt.opencl.as_array(t.to(target="opencl")).get().tolist() == [0, 1, 2, 3]


def test_a_target_changes_context_only_when_it_has_no_memory(cl):
    first, second = new_queue(cl), new_queue(cl)
    pt.opencl.use_queue(first, "opencl:42")
    with pt.empty(5, target="opencl:42") as t:
        assert pt.opencl.as_array(t).context == first.context
        with pytest.raises(pt.TargetError, match="20 bytes"):
            pt.opencl.use_queue(second, "opencl:42")
    pt.opencl.use_queue(second, "opencl:42")
    assert pt.opencl.queue("opencl:42") is second


def test_dlpack_carries_the_cl_mem_and_a_byte_offset(cl):
    t = pt.as_tensor(np.arange(6, dtype="f4")).to(target="opencl")
    struct = capsules.opened(t[2:].__dlpack__(max_version=(1, 0)))
    assert (struct.tensor.data, struct.tensor.byte_offset) == (t.describe().ptr, 8)
    foreign = capsules.Producer(t.describe().ptr, (2,), device_type=capsules.OPENCL, byte_offset=12)
    assert values(pt.from_dlpack(foreign)).tolist() == [3, 4]
    with pytest.raises(pt.ArgumentError, match="stream"):
        t.__dlpack__(stream=1)
    with pytest.raises(BufferError, match="another device"):
        t.__dlpack__(dl_device=(1, 0), copy=False)


def test_a_cl_mem_of_another_context_is_refused_at_use(cl):
    buffer = cl.Buffer(new_queue(cl).context, cl.mem_flags.READ_WRITE, 8)
    t = pt.from_dlpack(capsules.Producer(buffer.int_ptr, (2,), device_type=capsules.OPENCL))
    with pytest.raises(pt.TargetError, match="another context"):
        values(t)


def test_a_frame_goes_up_as_uint8(cl):
    t = pt.empty((3, 40, 50), layout="CHW", target="opencl")
    pt.memory.reset_peak()
    before = pt.memory.stats()
    t.copy_from(noise((40, 50, 3)), src_layout="HWC", scale=1 / 255)
    after = pt.memory.stats()
    assert after.peak_bytes_in_use - before.bytes_in_use == 6000
    assert after.bytes_copied == before.bytes_copied


def test_threads_share_a_target(cl):
    def work(value):
        t = pt.empty((20, 30), "int32", target="opencl")
        for _ in range(20):
            t.fill(value)
            assert (values(t.to("float32", scale=2)) == 2 * value).all()

    with pt.memory.leak_check(), ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(8)))


def test_wrong_arguments_say_what_is_wrong(cl):
    with pytest.raises(pt.TargetError, match="no device 'opencl:63': 'opencl' is"):
        pt.empty(1, target="opencl:63")
    with pytest.raises(pt.TargetError, match="for the host"):
        pt.empty(1, target="opencl", allocator="shared")
    with pytest.raises(pt.OutOfMemoryError, match="opencl"):
        pt.empty(pt.opencl.queue().device.global_mem_size + 1, "uint8", target="opencl")
    with pytest.raises(pt.TargetError, match=r'to\(target="opencl"\)'):
        pt.opencl.as_array(pt.empty(1))
    with pytest.raises(pt.TargetError, match="not an OpenCL target"):
        pt.opencl.queue("cuda")
    with pytest.raises(TypeError, match="CommandQueue"):
        pt.opencl.use_queue(pt.opencl.queue().context)


def test_a_first_array_brings_its_queue_and_a_forked_child_is_refused(cl):
    printed = run_python("""
        import os, pyopencl as cl, pyopencl.array, pytensor as pt
        queue = cl.CommandQueue(cl.Context(pt.opencl.devices()[:1]))
        t = pt.as_tensor(cl.array.empty(queue, 1000, "int8"))
        print(t.target, pt.opencl.queue() is queue, flush=True)
        if not os.fork():
            try:
                t.fill(1)
            except pt.TargetError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
    """)
    assert printed.startswith("opencl True\n")
    assert '"spawn"' in printed


def test_a_process_exits_cleanly_with_work_in_flight(cl):
    printed = run_python("""
        import atexit
        atexit.register(lambda: print(t.to("int8")[0].to(target="cpu").item()))
        import pytensor as pt
        t = pt.empty(250_000, target="opencl")
        for value in range(10):
            t.fill(value)
    """)
    assert printed == "9\n"


ATTEMPT = """
    import sys
    {}
    import pytensor as pt
    pt.opencl.as_array
    assert not sys.modules.get("pyopencl")
    try:
        pt.empty(3, target="opencl")
    except pt.TargetError as error:
        print(error)
"""


def test_with_no_pyopencl_the_error_says_what_to_install():
    assert "pytensor-core[opencl]" in run_python(ATTEMPT.format("sys.modules['pyopencl'] = None"))


def test_with_no_platform_the_error_says_what_to_install(cl, tmp_path):
    printed = run_python(ATTEMPT.format(""), env={"OCL_ICD_VENDORS": str(tmp_path)})
    assert "pocl-opencl-icd" in printed
