"""CUDA on a real device. The conformance suite has more under the same marker."""

import numpy as np
import pytest

import pytensor as pt
from tests import onnx_models
from tests.targets.kits import need_gpu, values

pytestmark = pytest.mark.gpu

SPIN_CYCLES = 200_000_000  # long enough for an unordered reader to get there first


@pytest.fixture
def torch():
    return need_gpu()


class OnlyInterface:
    def __init__(self, tensor, stream):
        self.tensor = tensor
        self.__cuda_array_interface__ = tensor.__cuda_array_interface__ | {
            "version": 3,
            "stream": stream.cuda_stream,
        }


def test_a_window_of_a_pytorch_tensor_goes_back_without_a_copy(torch):
    theirs = torch.zeros((4, 5), device="cuda")
    window = torch.from_dlpack(pt.SubTensor(theirs, (2, 2), (1, 3), "cuda"))
    window += 1
    assert window.data_ptr() == theirs.data_ptr() + 32
    assert theirs.sum().item() == theirs[1:3, 3:].sum().item() == 4


@pytest.mark.parametrize("protocol", ["dlpack", "interface"])
def test_a_consumers_stream_sees_what_the_producers_was_still_writing(torch, protocol):
    producer, consumer = torch.cuda.Stream(), torch.cuda.Stream()
    theirs = torch.zeros(1000, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(producer):
        torch.cuda._sleep(SPIN_CYCLES)
        theirs += 1
        t = pt.as_tensor(theirs if protocol == "dlpack" else OnlyInterface(theirs, producer))
    with torch.cuda.stream(consumer):
        assert torch.from_dlpack(t).sum().item() == 1000


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_an_array_on_a_gpu_that_is_not_the_current_one_is_shared(torch, library):
    if torch.cuda.device_count() < 2:
        pytest.skip("it needs two GPUs")
    theirs = torch.arange(6, device="cuda:1")
    with torch.cuda.device(1):
        array = pytest.importorskip(library).from_dlpack(theirs)
    t = pt.as_tensor(array, copy=False)
    assert (t.target, t.address, torch.cuda.current_device()) == ("cuda:1", theirs.data_ptr(), 0)
    assert values(t[2:]).tolist() == [2, 3, 4, 5]


def test_cupy_arrays_are_shared_both_ways(torch):
    cupy = pytest.importorskip("cupy")
    theirs = cupy.arange(6)
    back = cupy.from_dlpack(pt.as_tensor(theirs, copy=False)[2:])
    assert (back.data.ptr, back.tolist()) == (theirs.data.ptr + 16, [2, 3, 4, 5])


def test_jax_arrays_come_in_read_only(torch):
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("it needs JAX built for CUDA")
    theirs = jax.numpy.arange(6)
    t = pt.as_tensor(theirs, copy=False)
    assert (t.target, t.address, t.readonly) == ("cuda", theirs.unsafe_buffer_pointer(), True)
    assert values(t[2:]).tolist() == [2, 3, 4, 5]


def test_the_cuda_provider_reads_and_writes_in_place(torch):
    if "CUDAExecutionProvider" not in pytest.importorskip("onnxruntime").get_available_providers():
        pytest.skip("it needs onnxruntime-gpu")
    relu = onnx_models.model("(float[3] x) => (float[3] y) { y = Relu(x) }")
    x, y = torch.zeros((2, 3), device="cuda")
    late = torch.tensor([-1.0, 2.0, 3.0], device="cuda")
    with pt.Computation.load(relu, options={"providers": ["CUDAExecutionProvider"]}) as model:
        io = model.bind(copy=False)
        io["x"], io["y"] = x, y
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(SPIN_CYCLES)
            x += late
        io.run()
        assert io.copies == {}
        io = model.bind()
        io.run({"x": np.zeros(3, "f4")})
        assert set(io.copies) == {"x", "y"}
    assert np.array_equal(y.cpu(), [0, 2, 3])
