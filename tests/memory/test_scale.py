"""Absurd sizes, very long chains and very many tensors."""

import pytest

import pytensor as pt
from pytensor import memory
from tests.support import run_python
from tests.systems import needs_proc


@pytest.mark.parametrize(
    ("shape", "words"),
    [((2**40, 2**40), "64"), ((2**62,), "64"), ((2**70,), "64"), ((1,) * 17, "17"), (-1, "neg")],
)
def test_a_shape_that_cannot_be_is_refused(shape, words):
    before = memory.stats()
    with pytest.raises(pt.ShapeError, match=words):
        pt.zeros(shape)
    assert memory.stats() == before


@needs_proc
def test_terabytes_are_refused_without_mapping_or_touching_anything():
    printed = run_python("""
        import re, resource
        import pytensor as pt

        def high_water_marks():
            return re.findall(r"Vm(?:Peak|HWM):\\s*(\\d+)", open("/proc/self/status").read())

        resource.setrlimit(resource.RLIMIT_AS, (2**38, 2**38))
        arena, huge = pt.Arena(bytearray(4096)), (2**22, 2**22)
        port, one = pt.IOTensor(pt.TensorInfo(None, "float32")), pt.zeros(1)
        broadcast = pt.from_pointer(one.address, huge, "float32", strides=(0, 0))
        requests = [lambda a=a: pt.zeros(huge, allocator=a) for a in ("pool", "system", "shared")]
        requests += [broadcast.to, lambda: port.apply_shape(huge)]
        requests += [lambda: pt.empty(huge, allocator=arena)]
        pt.empty(1000).release()
        before, marks = pt.memory.stats(), high_water_marks()
        for request in requests:
            try:
                request()
            except pt.OutOfMemoryError as error:
                print(error)
        assert pt.memory.stats() == before
        assert all(int(b) - int(a) < 2000 for a, b in zip(marks, high_water_marks()))
    """)
    assert ["machine" in line for line in printed.splitlines()] == [True] * 5 + [False]


def test_chains_of_100_000_free_on_a_small_stack():
    printed = run_python("""
        import threading
        import numpy as np
        import pytensor as pt

        steps = {
            "view": lambda t: t[:],
            "numpy": lambda t: pt.as_tensor(t.numpy()),
            "capsule": lambda t: pt.from_dlpack(t.__dlpack__(max_version=(1, 0))),
            "dlpack": lambda t: pt.from_dlpack(np.from_dlpack(t)),
            "buffer": lambda t: pt.as_tensor(memoryview(t)),
            "pointer": lambda t: pt.from_pointer(t.address, 2, "float32", owner=t),
        }

        def chains():
            for name, step in steps.items():
                tensor = pt.as_tensor([1, 2]).to("float32")
                for _ in range(100_000):
                    tensor = step(tensor)
                assert tensor.tolist() == [1, 2]
                del tensor
                print(name, len(pt.memory.live()))

        threading.stack_size(256 << 10)
        thread = threading.Thread(target=chains)
        thread.start()
        thread.join()
    """)
    assert printed.split()[1::2] == ["0"] * 6
