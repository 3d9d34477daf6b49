"""All of CUDA that needs no device. The driver is stand_in_driver.c."""

import weakref

import numpy as np
import pytest

import pytensor as pt
from pytensor.services.onnxruntime import api, devices
from pytensor.targets.cuda import driver
from tests import onnx_models
from tests.exchange import capsules
from tests.support import need, need_installed
from tests.targets.kits import compile_with_cuda_header, values

ADDRESS = 0x7F00_0000_0000  # never read
V1 = {"max_version": (1, 0)}


def on_device(shape, **fields):
    return capsules.Producer(ADDRESS, shape, **{"device_type": capsules.CUDA, **fields})


class Interface:
    def __init__(self, **fields):
        usual = {"shape": (3, 4), "typestr": "<f4", "data": (ADDRESS, False), "version": 3}
        self.__cuda_array_interface__ = usual | fields


def ordering(device, first, then):
    return [
        f"{device}: {call}" for call in ("create", f"record {first}", f"wait {then}", "destroy")
    ]


def test_a_window_goes_out_at_its_own_address_on_its_own_device():
    t = pt.from_dlpack(on_device((3, 17, 23), device_id=1, byte_offset=256), copy=False)
    window = pt.SubTensor(t, (2, 3, 4), (1, 2, 5), "cuda:1")
    struct = capsules.opened(window.__dlpack__(**V1))
    assert struct.tensor.data == window.address == ADDRESS + 256 + 1768
    assert (struct.tensor.strides[:3], struct.tensor.byte_offset) == ([391, 23, 1], 0)
    assert (struct.tensor.device_type, struct.tensor.device_id) == window.__dlpack_device__()
    assert window.__dlpack_device__() == (2, 1)


def test_managed_memory_is_the_devices():
    assert pt.from_dlpack(on_device((3,), device_type=capsules.MANAGED)).target == "cuda"


def test_the_producer_is_asked_for_the_legacy_default_stream_and_is_let_go_last():
    producer = on_device((3,))
    with pt.from_dlpack(producer) as t:
        capsule = t[1:].__dlpack__(**V1)
    assert (producer.requests[0]["stream"], producer.deletions) == (None, 0)
    del capsule
    assert producer.deletions == 1


def test_pytorch_exports_from_a_gpu_that_is_not_the_current_one(monkeypatch):
    """PyTorch's own `__dlpack__`, on host memory that says it is on the second GPU."""
    torch = need("torch")
    current, ordered = [0], []

    class OnSecondGpu(torch.Tensor):
        device, is_cuda = torch.device("cuda:1"), True

        def get_device(self):
            return 1

    def exchange(index):
        before, current[0] = current[0], index
        return before

    for name in "_exchange_device", "_maybe_exchange_device":
        monkeypatch.setattr(torch.cuda, name, exchange)
    for name in "default_stream", "current_stream":
        monkeypatch.setattr(torch.cuda, name, lambda: ordered.append(current[0]))
    monkeypatch.setattr(torch.cuda, "current_device", lambda: current[0])

    theirs = torch.arange(3).as_subclass(OnSecondGpu)
    with pytest.raises(BufferError, match="different CUDA device"):
        theirs.__dlpack__()
    assert pt.as_tensor(theirs, copy=False).address == theirs.data_ptr()
    assert (set(ordered), current) == ({1}, [0])


@pytest.mark.parametrize("stream", [None, 1, -1])
def test_an_export_to_the_default_stream_or_to_none_orders_nothing(stand_in, stream):
    pt.from_dlpack(on_device((3,))).__dlpack__(stream=stream)
    assert stand_in.take_calls() == []


@pytest.mark.parametrize("stream", [2, 0x5555_0000_1000])
def test_a_consumers_stream_waits_for_the_default_one(stand_in, stream):
    pt.from_dlpack(on_device((3,), device_id=1)).__dlpack__(stream=stream)
    assert stand_in.take_calls() == ordering(1, 1, stream)


@pytest.mark.parametrize("stream", [0, -2, 2**64, "1", 1.5, True])
def test_what_is_no_stream_is_refused_and_holds_nothing(stream):
    producer = on_device((3,))
    with pt.from_dlpack(producer) as t, pytest.raises(pt.ArgumentError, match="not a CUDA stream"):
        t.__dlpack__(stream=stream)
    assert producer.deletions == 1


def test_the_array_interface_gives_strides_flag_device_and_owner(stand_in):
    stand_in.pointer_device.value = 1
    source = Interface(strides=(4, -12), data=(ADDRESS, True))
    t, alive = pt.as_tensor(source, copy=False), weakref.ref(source)
    del source
    assert (t.target, t.address, t.strides, t.readonly) == ("cuda:1", ADDRESS, (4, -12), True)
    assert (alive() is not None, stand_in.take_calls()) == (True, [])
    t.release()
    assert alive() is None


@pytest.mark.parametrize(
    ("stream", "calls"), [(1, []), (2, ordering(0, 2, 1)), (4096, ordering(0, 4096, 1))]
)
def test_the_default_stream_waits_for_the_array_interfaces(stand_in, stream, calls):
    assert pt.as_tensor(Interface(stream=stream)).strides == (16, 4)
    assert stand_in.take_calls() == calls


def test_an_array_interface_with_no_elements_needs_no_driver():
    t = pt.as_tensor(Interface(shape=(0, 4), data=(0, False), stream=4096))
    assert (t.target, t.shape, values(t).shape) == ("cuda", (0, 4), (0, 4))


@pytest.mark.parametrize(
    ("fields", "error", "words"),
    [
        ({"mask": Interface()}, pt.ArgumentError, "mask"),
        ({"stream": 0}, pt.ArgumentError, "stream"),
        ({"data": ADDRESS}, pt.ArgumentError, "'data'"),
        ({"data": (0, False)}, pt.ArgumentError, "NULL"),
        ({"typestr": ">f4"}, pt.DTypeError, "byte order"),
        ({"typestr": "|V2"}, pt.DTypeError, "unsupported"),
        ({"strides": (4,)}, pt.ShapeError, "strides"),
    ],
)
def test_a_bad_array_interface_is_refused(stand_in, fields, error, words):
    with pytest.raises(error, match=words):
        pt.as_tensor(Interface(**fields))


def test_a_transfer_waits_for_the_device_and_moves_only_the_views_span(stand_in):
    t = pt.as_tensor(stand_in.foreign(np.zeros((4, 5), "f4")))
    t[1].copy_from(np.ones(5))
    assert stand_in.take_calls() == ["0: synchronize", "0: upload 20", "0: synchronize"]
    assert values(t[1:3, 2]).tolist() == [1, 0]
    assert stand_in.take_calls() == ["0: synchronize", "0: download 24"]


def test_what_needs_an_allocator_or_a_kernel_is_refused_with_a_way_out():
    t = pt.from_dlpack(on_device((3, 4)))
    for attempt in (
        lambda: pt.empty(3, target="cuda"),
        lambda: pt.zeros(3).to(target="cuda"),
        t.to,
    ):
        with pytest.raises(pt.TargetError, match=r"does not allocate.*as_tensor"):
            attempt()
    for attempt in (lambda: t[0].copy_from(t[1]), lambda: t[:, 0].fill(0)):
        with pytest.raises(pt.TargetError, match=r"no kernel.*DLPack"):
            attempt()
    with pytest.raises(BufferError, match="does not allocate"):
        t[::-1].__dlpack__(**V1)


def test_the_drivers_failures_are_named(stand_in, tmp_path):
    with pytest.raises(pt.TargetError, match="cuDeviceGet failed with status 101: invalid device"):
        values(pt.from_dlpack(on_device((3,), device_id=7)))
    with pytest.raises(pt.TargetError, match="install the driver"):
        driver.Driver(str(tmp_path / "libcuda.so.1"))


def test_our_declarations_agree_with_the_real_header(tmp_path):
    source = tmp_path / "declarations.c"
    source.write_text(f"""
        #include <cuda.h>
        {driver.FUNCTIONS}
        _Static_assert(sizeof(CUresult) == sizeof(int), "");
        _Static_assert(sizeof(CUdevice) == sizeof(int), "");
        _Static_assert(sizeof(CUpointer_attribute) == sizeof(int), "");
        _Static_assert(sizeof(CUdeviceptr) == sizeof(unsigned long long), "");
    """)
    compile_with_cuda_header("-fsyntax-only", source)


def test_the_cuda_provider_takes_the_memory_of_its_own_device():
    need_installed("onnxruntime")
    providers = devices.read_providers([("CUDAExecutionProvider", {"device_id": "1"})])
    assert devices.device_of(providers) == (2, 1)
    assert devices.memory_info(api.library(), (2, 1)) != api.library().host_memory


def test_ports_that_the_runtime_keeps_on_the_host_need_no_transfer(monkeypatch):
    graph = """(float[3] x, float[3] unused, float[3] bias, optional(float[3]) maybe)
        => (float[3] y, float[3] x, float[3] w) {
        y = Add(x, bias) }"""
    ones = np.ones(3, "f4")
    monkeypatch.setattr(devices, "device_of", lambda providers: (2, 0))
    io = pt.Computation.load(onnx_models.model(graph, bias=ones, w=ones)).bind(copy=False)
    assert io.run({"x": ones, "unused": ones}, ["y"])["y"].tolist() == [2, 2, 2]


def test_a_model_on_the_device_waits_for_it_at_each_run_and_uses_dense_memory_in_place(stand_in):
    """The real runtime's CPU provider, told that it runs on "cuda", reads the stand-in's memory."""
    relu = onnx_models.model("(float[3] x) => (float[3] y) { y = Relu(x) }")
    foreign = stand_in.foreign(np.array([[-1, 2, -3], [0, 0, 0], [0, 0, 0]], "f4"))
    t = pt.as_tensor(foreign)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(devices, "device_of", lambda providers: (2, 0))
        patch.setattr(devices, "ports_on_device", lambda *_: {"x", "y"})
        patch.setattr(devices, "memory_info", lambda a, _: a.host_memory)
        with pt.Computation.load(relu) as model:
            io = model.bind(copy=False)
            io["x"], io["y"] = t[0], t[2]
            for _ in range(2):
                assert io.run()["y"].address == t[2].address
                assert set(stand_in.take_calls()) == {"0: synchronize"}
            with pytest.raises(pt.CopyRequiredError, match="strided"):
                io.run({"x": t[:, 0]})
            io = model.bind()
            io.run({"x": np.zeros(3, "f4")})
            assert {name: copy.nbytes for name, copy in io.copies.items()} == {"x": 12, "y": 12}
    assert foreign.data[2].tolist() == [0, 2, 0]
