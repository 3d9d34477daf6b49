"""What every target does alike. `kit` is each of them; `target` each that we allocate on."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pytensor as pt
from tests import onnx_models
from tests.targets.kits import NORMALISE, noise, values

VIEWS = [
    lambda x: x,
    lambda x: x[1],
    lambda x: x[1, 2, 3, ...],
    lambda x: x[:, :0],
    lambda x: x[1:, 2:5, 3:7],
    lambda x: x[::-1, ::2, ::-3],
    lambda x: x[::-1],
    lambda x: x.transpose(2, 0, 1),
    lambda x: x.reshape(-1)[1:-2],
]


def normalised(frame):
    a = (NORMALISE["scale"] / np.array(NORMALISE["std"])).astype("f4")
    b = (-np.array(NORMALISE["mean"]) / NORMALISE["std"]).astype("f4")
    return (frame.astype("f4") * a + b).transpose(2, 0, 1)


@pytest.fixture
def data():
    return noise((3, 17, 23), "float32")


def test_foreign_memory_is_borrowed_and_accounted_to_its_target(kit, data):
    before, mark = pt.memory.stats(target=kit.target), pt.memory.mark()
    t = pt.as_tensor(kit.foreign(data), copy=False)
    after = pt.memory.stats(target=kit.target)
    assert (t.target, t.shape, t.strides) == (kit.target, data.shape, data.strides)
    assert after == before._replace(bytes_borrowed=before.bytes_borrowed + data.nbytes)
    assert pt.memory.live(mark) == [t.describe()]
    t.release()
    assert pt.memory.stats(target=kit.target) == before


def test_every_view_shares_the_root_and_comes_back_with_its_values(kit, data):
    t = pt.as_tensor(kit.foreign(data))
    for view in VIEWS:
        assert view(t).shares_buffer_with(t)
        assert view(t).target == kit.target
        assert_array_equal(values(view(t)), view(data), strict=True)


def test_a_window_has_the_worked_offset_and_is_pinned_to_its_target(kit, data):
    t = pt.as_tensor(kit.foreign(data))
    window = pt.SubTensor(t, (2, 3, 4), (1, 2, 5), kit.target)
    assert (window.offset, window.strides, window.target) == (1768, t.strides, kit.target)
    assert_array_equal(values(window), data[1:3, 2:5, 5:9])
    with pytest.raises(pt.BoundsError):
        pt.SubTensor(t, (3, 17, 13), (0, 0, 15))
    with pytest.raises(pt.TargetError, match="cuda:5"):
        pt.SubTensor(t, (1, 1, 1), (0, 0, 0), "cuda:5")


def test_a_write_from_the_host_reaches_the_lenders_memory_and_nothing_else(kit, data):
    foreign, frame = kit.foreign(data), noise((23, 17))
    t = pt.as_tensor(foreign)
    t[1].copy_from(frame.T[::-1], scale=0.5)
    t[2, 3:5].fill(-1)
    data[1], data[2, 3:5] = frame.T[::-1] / 2, -1
    assert_array_equal(kit.read(foreign), data)


def test_a_window_on_the_host_takes_a_converted_window(kit, data):
    canvas, expected = np.zeros((2, 5, 30), "int16")
    source = pt.as_tensor(kit.foreign(data))[1, 2:5, ::-2]
    pt.as_tensor(canvas)[1:4, 3:27:2].copy_from(source, scale=-2)
    expected[1:4, 3:27:2] = data[1, 2:5, ::-2] * -2
    assert_array_equal(canvas, expected)


def test_a_frame_is_reordered_and_normalised_on_its_way(kit):
    foreign, frame = kit.foreign(np.zeros((3, 9, 14), "f4")), noise((12, 20, 3))[2:11, 3:17, ::-1]
    pt.as_tensor(foreign, layout="CHW").copy_from(frame, src_layout="HWC", **NORMALISE)
    assert_array_equal(kit.read(foreign), normalised(frame))


def test_the_source_may_change_as_soon_as_a_copy_returns(kit):
    for size in (10, 100_000):
        foreign, source = kit.foreign(np.zeros(size, "i4")), np.ones(size, "i4")
        pt.as_tensor(foreign).copy_from(source)
        source[:] = 2
        assert (kit.read(foreign) == 1).all()


def test_a_refused_copy_changes_nothing(kit, data):
    foreign = kit.foreign(data)
    t = pt.as_tensor(foreign, layout="CHW")
    for error, source, options in [
        (pt.ShapeError, np.ones(5), {}),
        (pt.ShapeError, data, {"mean": (1, 2)}),
        (pt.ShapeError, data, {"scale": "a"}),
        (pt.ArgumentError, data, {"std": 0}),
        (pt.DTypeError, np.ones(23, "complex64"), {}),
        (pt.DTypeError, 1j, {}),
    ]:
        with pytest.raises(error):
            t.copy_from(source, **options)
    constant = pt.IOTensor(pt.TensorInfo(data.shape, "float32", constant=True))
    constant.set_tensor(t)
    with pytest.raises(pt.ReadOnlyError):
        constant.fill(0)
    assert_array_equal(kit.read(foreign), data)


def test_memory_lives_until_its_last_view_reference_or_export_goes(kit, data):
    mark = pt.memory.mark()
    with pt.as_tensor(kit.foreign(data)) as t:
        view, reference, capsule = t[2], pt.TensorReference(t), t.__dlpack__()
    assert_array_equal(values(view), data[2])
    view.release()
    reference.unref()
    assert len(pt.memory.live(mark)) == 1
    del capsule
    assert pt.memory.live(mark) == []


def test_dlpack_shares_a_window_and_moves_it_to_the_host_if_asked(kit, data):
    window = pt.as_tensor(kit.foreign(data))[1:, 2:]
    back = pt.from_dlpack(window.__dlpack__(max_version=(1, 0), copy=False))
    assert (back.offset, back.target) == (window.offset, kit.target)
    assert back.shares_buffer_with(window)
    assert_array_equal(np.from_dlpack(window, device="cpu"), data[1:, 2:])


def test_the_host_reads_only_host_memory(kit, data):
    t = pt.as_tensor(kit.foreign(data))[0, 0, 0]
    for read in (pt.Tensor.numpy, pt.Tensor.tolist, np.asarray, memoryview, float):
        if kit.target == "cpu":
            assert np.asarray(read(t)) == data[0, 0, 0]
        else:
            with pytest.raises(pt.TargetError, match=r'to\(target="cpu"\)'):
                read(t)
    assert (f"on {kit.target}" in repr(t)) == (kit.target != "cpu")


def test_a_pickle_carries_the_values_to_the_host(kit, data):
    restored = pickle.loads(pickle.dumps(pt.as_tensor(kit.foreign(data), layout="CHW")[:, 3]))
    assert (restored.target, restored.layout) == ("cpu", "CW")
    assert_array_equal(restored, data[:, 3])


def test_a_transfer_that_a_binding_makes_is_counted_or_refused(kit):
    source, sink = (kit.foreign(np.array([-1, 2, -3], "f4")) for _ in range(2))
    relu = onnx_models.model("(float[3] x) => (float[3] y) { y = Relu(x) }")
    with pt.Computation.load(relu) as model:
        io, before = model.bind(), pt.memory.stats().bytes_copied
        io["x"], io["y"] = source, sink
        io.run()
        assert kit.read(sink).tolist() == [0, 2, 0]
        pt.as_tensor(source).fill(4)
        io.run()
        assert kit.read(sink).tolist() == [4, 4, 4]
        moved = {} if kit.target == "cpu" else {"x": 12, "y": 12}
        assert {name: copy.nbytes for name, copy in io.copies.items()} == moved
        assert pt.memory.stats().bytes_copied == before + 2 * sum(moved.values())
        if moved:
            with pytest.raises(pt.CopyRequiredError, match=f"on {kit.target}"):
                model.bind(copy=False).run({"x": source})


def test_an_allocation_is_in_the_accounts_of_its_target(target):
    before, mark = pt.memory.stats(target=target), pt.memory.mark()
    t = pt.empty((10, 4, 36), name="weights", target=target)
    after = pt.memory.stats(target=target)
    assert after.bytes_in_use - before.bytes_in_use == 5760
    assert after.num_allocs - before.num_allocs == 1
    assert [(root.name, root.requested_bytes) for root in pt.memory.live(mark)] == [
        ("weights", 5760)
    ]
    assert (t[4:8].offset, t[4:8][2:3].offset, t[5].offset) == (2304, 3456, 2880)
    t.release()
    assert pt.memory.stats(target=target).bytes_in_use == before.bytes_in_use


def test_leak_checks_and_traces_see_it(target, tmp_path):
    with pt.memory.leak_check(), pt.memory.trace(tmp_path / "trace.json"):
        pt.zeros(1000, name="fleeting", target=target)
    assert "fleeting" in json.dumps(json.loads((tmp_path / "trace.json").read_text()))
    with pytest.raises(pt.LeakError, match=r"test_conformance\.py"), pt.memory.leak_check():
        kept = pt.zeros(3, target=target)
    kept.release()


def test_the_limit_refuses_only_what_does_not_fit(target):
    pt.memory.set_limit(pt.memory.stats().bytes_in_use + 150_000)
    try:
        for _ in range(20):
            pt.zeros(100_000, "uint8", target=target)
        with pytest.raises(pt.OutOfMemoryError):
            pt.empty(200_000, "uint8", target=target)
    finally:
        pt.memory.set_limit(None)


def test_zeros_has_the_zero_point_of_each_channel_and_a_zeroed_border(target):
    quantization = pt.Quantization([1, 2], [-3, 5], axis=0)
    t = pt.zeros((2, 2), "int8", quantization=quantization, padding=[(0, 0), (1, 0)], target=target)
    assert values(t.padded()).tolist() == [[-3] * 3, [5] * 3]
    t.fill(4)
    assert values(t.padded()).tolist() == [[-3, 1, 1], [5, 7, 7]]


def test_padding_and_axis_order_give_the_worked_strides(target):
    t = pt.empty((3, 17, 23), padding=((0, 0), (2, 2), (1, 1)), target=target)
    assert (t.strides, t.offset) == ((2100, 100, 4), 204)
    columns = pt.empty((10, 20), "uint8", minor_to_major=(0, 1), target=target)
    assert columns.calc_offset((3, 5)) == 53


def test_a_tensor_with_no_elements_has_a_target_and_no_buffer(target):
    t = pt.zeros((2, 0), target=target)
    t.copy_from(np.zeros(0), scale=2)
    assert (t.target, t.describe(), values(t.to("int8")).shape) == (target, None, (2, 0))


def test_every_view_takes_a_copy_from_the_host_and_from_its_own_target(target, data):
    other = noise(data.shape, "float32", seed=1)
    for source in (other, pt.as_tensor(other).to(target=target)):
        for view in VIEWS:
            t, expected = pt.as_tensor(data).to(target=target), data.copy()
            view(t).copy_from(view(source))
            view(expected)[...] = view(other)
            assert_array_equal(values(t), expected)


def test_a_source_broadcasts(target):
    t = pt.empty((2, 3, 5), "int32", target=target)
    for source in (np.arange(3)[:, None], pt.as_tensor(np.arange(5)).to(target=target)):
        t.copy_from(source)
        assert_array_equal(values(t), np.broadcast_to(values(pt.as_tensor(source)), t.shape))


def test_overlapping_sides_behave_as_if_the_source_were_read_first(target):
    expected = np.arange(50_000, dtype="int32")
    t = pt.as_tensor(expected).to(target=target)
    t[1:] = t[:-1]
    t[...] = t[::-1]
    assert_array_equal(values(t), np.r_[0, expected[:-1]][::-1])


def test_elements_may_start_at_any_byte(target):
    raw = pt.zeros(32, "uint8", target=target)
    raw[3:27].view("float64").copy_from(np.array([1, 2, 3], "uint8"))
    assert values(raw).tobytes() == bytes(3) + np.array([1.0, 2, 3]).tobytes() + bytes(5)
    assert values(raw[3:27].view("float64").to("int16")).tolist() == [1, 2, 3]


def test_rank_16_is_transposed(target):
    array = noise((2,) * 16)
    assert_array_equal(values(pt.as_tensor(array).to(target=target).transpose().to()), array.T)


def test_the_worked_values_are_quantized(target):
    real = pt.as_tensor(np.array([-100, -0.8, 0.3, 100], "f4")).to(target=target)
    quantized = real.to("int8", quantization=pt.Quantization(0.5, -3))
    assert values(quantized).tolist() == [-128, -5, -2, 127]
    assert values(quantized.to("float32")).tolist() == [-62.5, -1, 0.5, 65]


def test_producers_concatenate_in_place(target):
    whole = pt.empty((2, 5), "int64", target=target)
    for window, value in zip(pt.split(whole, [2, 3], 1), (2**62 + 1, -7), strict=True):
        window.fill(value)
    assert values(whole).tolist() == [[2**62 + 1] * 2 + [-7] * 3] * 2
