import copy
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pytensor as pt
from tests import onnx_models
from tests.support import count_calls

X = np.arange(6, dtype="f4").reshape(2, 3)


def load(graph, *, layouts=None, **weights):
    return pt.Computation.load(onnx_models.model(graph, **weights), layouts=layouts)


@pytest.fixture
def io():
    return load("(float[?,3] x) => (float[?,3] y) { y = Neg(x) }").bind()


@pytest.fixture
def image_io():
    graph = "(float[batch,3,4,5] image) => (float[batch,3,4,5] y) { y = Neg(image) }"
    return load(graph, layouts={"image": "NCHW", "y": "NCHW"}).bind()


@pytest.fixture
def sum_io():
    return load("(float[2,3] a, float[2,3] b) => (float[2,3] y) { y = Add(a, b) }").bind()


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "error", "words"),
    [
        ("z", (2, 3), "f4", pt.UnknownNameError, "no port 'z'; it has 'x', 'y'"),
        ("x", (2, 3), "i4", pt.DTypeError, "input 'x' expects f32[?,3], got i32[2,3]"),
        ("x", (3,), "f4", pt.ShapeError, "the rank is 1, not 2"),
        ("x", (2, 4), "f4", pt.ShapeError, "axis 1 is 4, not 3"),
        ("x", (3,), "i4", pt.DTypeError, "copy_from"),
        ("x", (2, 3), ">f4", pt.DTypeError, "byte order"),
    ],
)
def test_name_dtype_rank_and_size_are_checked_in_turn(io, name, shape, dtype, error, words):
    io["x"] = X
    with pytest.raises(error, match=re.escape(words)):
        io[name] = np.zeros(shape, dtype)
    with pytest.raises(error):
        io.allocate(name, shape, dtype)
    with pytest.raises(error):
        io.run({name: np.zeros(shape, dtype)})
    assert_array_equal(io.run()["y"], -X)


def test_channels_at_the_wrong_end_get_the_way_out(image_io):
    with pytest.raises(pt.ShapeError) as refusal:
        image_io["image"] = np.zeros((1, 4, 5, 3), "f4")
    assert str(refusal.value) == (
        "input 'image' expects f32[batch,3,4,5], got f32[1,4,5,3]: axis 1 is 4, not 3. "
        'If it is NHWC, use copy_from(..., src_layout="NHWC").'
    )


def test_a_port_always_enforces_the_graphs_dimensions(io):
    io["x"].set_dynamic()
    with pytest.raises(pt.ShapeError):
        io["x"] = np.zeros((2, 4), "f4")
    io["x"] = X
    with pytest.raises(pt.ShapeError):
        io["x"].set_shape((3, 2))
    io["x"].set_shape((1, 3))
    assert_array_equal(io.run()["y"], -X[:1])


def test_the_names_of_open_dimensions_are_only_labels():
    model = load("(float[n] a, float[n] b) => (float[m] y) { y = Concat <axis = 0> (a, b) }")
    assert model.run({"a": X[0], "b": X[1, :1]})["y"].tolist() == [0, 1, 2, 3]


def test_a_missing_input_is_named(sum_io):
    with pytest.raises(pt.StateError, match="input 'b' has no memory"):
        sum_io.run({"a": X})
    with pytest.raises(TypeError, match="dict by name"):
        sum_io.run(X)


def test_an_input_with_a_default_may_be_left_out():
    graph = "(float[3] x, float[3] bias) => (float[3] y) { y = Add(x, bias) }"
    model = load(graph, bias=np.ones(3, "f4"))
    assert model.program_shape.optional == {"bias"}
    io = model.bind()
    io["x"] = X[0]
    for bias, expected in ((None, [1, 2, 3]), (X[1], [3, 5, 7]), (None, [1, 2, 3])):
        io["bias"] = bias
        assert io.run()["y"].tolist() == expected


def test_inputs_of_a_run_are_bound_for_that_run_only(sum_io):
    sum_io["a"] = sum_io["b"] = X
    for inputs, expected in ((None, 2 * X), ({"b": -X}, 0 * X), (None, 2 * X)):
        assert_array_equal(sum_io.run(inputs)["y"], expected)


def test_the_inputs_of_a_run_are_not_held_after_it(io):
    with pt.memory.leak_check():
        io.run({"x": pt.zeros((2, 3))})
        io["y"] = None


def test_rebinding_lets_go_of_the_old_memory_at_once(io):
    with pt.memory.leak_check():
        io.allocate("x", (2, 3))
        io.allocate("y", (2, 3))
        io.run()
        io["x"] = io["y"] = None


def test_rebinding_memory_of_the_same_shape_is_checked_afresh(io):
    wide = np.arange(12, dtype="f4").reshape(2, 6)
    io["y"] = given = np.zeros((2, 3), "f4")
    for values, copied in ((X, set()), (X + 1, set()), (wide[:, ::2], {"x"}), (given, {"y"})):
        expected = -values
        io["x"] = values
        assert_array_equal(io.run()["y"], expected)
        assert set(io.copies) == copied


def test_allocate_gives_zeroed_memory_with_the_ports_labels(image_io):
    with pytest.raises(pt.ShapeError, match="give a shape"):
        image_io.allocate("image")
    batch = image_io.allocate("image", (2, 3, 4, 5))
    assert (type(batch), batch.layout, batch.describe().name) == (pt.Tensor, "NCHW", "image")
    assert not batch.numpy().any()
    assert image_io["image"].shares_buffer_with(batch)
    assert image_io.run()["y"].layout == "NCHW"


def test_another_layout_is_staged_in_both_directions(image_io):
    pixels = image_io.allocate("image", (1, 4, 5, 3), layout="NHWC")
    negated = image_io.allocate("y", (1, 4, 5, 3), layout="NHWC")
    pixels[...] = np.arange(60).reshape(pixels.shape)
    image_io.run()
    assert_array_equal(negated, -pixels.numpy())
    assert set(image_io.copies.values()) == {(240, "the memory is in another layout")}


def test_a_port_follows_a_window_that_moves(io):
    frames = np.arange(12, dtype="f4").reshape(4, 3)
    results = np.zeros_like(frames)
    io["x"] = source = pt.SubTensor(frames, (2, 3), (0, 0))
    io["y"] = target = pt.SubTensor(results, (2, 3), (0, 0))
    for row in (0, 2):
        source.set_info((2, 3), (row, 0))
        target.set_info((2, 3), (row, 0))
        io.run()
        assert io.copies == {}
    assert_array_equal(results, -frames)


def test_one_models_output_feeds_another_with_no_copy(io, sum_io):
    sum_io["a"], sum_io["b"] = io["y"], X
    for scale in (1, 3):
        io.run({"x": scale * X})
        with pt.memory.no_copies():
            assert_array_equal(sum_io.run()["y"], (1 - scale) * X)


def test_an_output_cannot_be_read_only(io):
    with pytest.raises(pt.ReadOnlyError, match="output 'y'"):
        io["y"] = np.broadcast_to(X, (2, 3))
    with pytest.raises(pt.ReadOnlyError):
        io["y"].set_user_tensor(bytes(24))


def test_a_name_in_both_means_the_input():
    io = load("(float[2,3] x) => (float[2,3] x) {}").bind()
    assert io["x"] is io.inputs["x"] is not io.outputs["x"]
    assert isinstance(io["x"], pt.GraphTensor)


def test_an_unknown_output_is_refused(io):
    with pytest.raises(pt.UnknownNameError, match="no output 'x'; it has 'y'"):
        io.run({"x": X}, ["x"])


def test_assigning_a_carried_input_replaces_its_initial_state(sum_io):
    sum_io["a"], sum_io["b"] = 0 * X, X
    sum_io.carry({"y": "a"})
    assert sum_io.run(outputs=[]) == {}
    assert_array_equal(sum_io.run()["y"], 2 * X)
    sum_io["a"] = 10 * X
    sum_io.run()
    sum_io.restart()
    assert_array_equal(sum_io.run()["y"], 11 * X)
    sum_io.carry({})
    for _ in range(2):
        assert_array_equal(sum_io.run()["y"], 12 * X)


def test_a_carried_output_cannot_have_memory_given(sum_io):
    sum_io.allocate("y")
    with pytest.raises(pt.StateError, match="cannot be carried"):
        sum_io.carry({"y": "a"})
    sum_io["y"] = None
    sum_io.carry({"y": "a"})
    with pytest.raises(pt.StateError, match="is carried"):
        sum_io.allocate("y")


def test_what_cannot_fit_is_not_carried():
    io = load("(float[3] x) => (int64[3] y) { y = Cast <to = 7> (x) }").bind()
    with pytest.raises(pt.DTypeError):
        io.carry({"y": "x"})
    with pytest.raises(pt.UnknownNameError):
        io.carry({"x": "y"})


def test_a_binding_cannot_be_copied(io):
    with pytest.raises(TypeError):
        copy.copy(io)


@pytest.mark.parametrize("buffer", [None, bytearray(48)], ids=["adopted", "user buffer"])
def test_an_output_that_points_at_another_models_input_feeds_it_at_each_run(io, buffer):
    second = load("(float[n,3] x) => (float[n,3] y) { y = Neg(x) }").bind()
    if buffer:
        second["x"].set_user_tensor(buffer)
    io["y"] = second["x"]
    for values in (X, X + 1, X[:1]):
        io.run({"x": values})
        assert_array_equal(second.run()["y"], values, strict=True)


def test_a_result_that_does_not_fit_the_input_behind_its_port_is_refused(io, sum_io):
    io["y"] = sum_io["a"]
    with pytest.raises(pt.ShapeError, match="input 'a'"):
        io.run({"x": X[:1]})
    assert sum_io["a"].is_null


def test_a_result_can_be_let_go_before_the_next_run(io):
    io["x"] = X
    with pt.memory.leak_check():
        for _ in range(2):
            assert_array_equal(io.run()["y"], -X)
            io["y"] = None


@pytest.mark.parametrize(
    ("kind", "fitting", "others"),
    [
        ("int64", [16000, -(2**63)], [2**63, 10**400, 1.0, True]),
        ("uint8", [255], [256, -1]),
        ("float", [0.5, 3, np.inf], [1e39, 2**24 + 1, 1j]),
        ("bfloat16", [0.5, 256], [257]),
        ("bool", [True], [1]),
    ],
)
def test_a_python_number_is_taken_if_it_fits(kind, fitting, others):
    io = load(f"({kind} x) => (double y) {{ y = Cast <to = 11> (x) }}").bind(copy=False)
    for number in fitting:
        io["x"] = number
        assert io.run()["y"].item() == io.run({"x": number})["y"].item() == number
    for number in others:
        with pytest.raises(pt.DTypeError, match=r"input 'x'.* does not fit"):
            io["x"] = number


def test_inputs_that_disagree_on_a_named_dimension_are_named_when_the_runtime_fails():
    model = load("(float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }")
    words = "^the dimension 'n' is 3 in input 'a', but 2 in input 'b'. ONNX Runtime failed"
    with pytest.raises(pt.ServiceError, match=words):
        model.run({"a": X[0], "b": X[0, :2]})


def test_control_characters_in_a_models_names_are_escaped():
    proto = onnx_models.proto("(float[n] x) => (float[n] y) { y = Neg(x) }")
    proto.graph.input[0].name = proto.graph.node[0].input[0] = "x\x1b[2J\r"
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n\x1b"
    model = pt.Computation.load(proto.SerializeToString())
    io = model.bind()
    shown = repr(model), repr(io), str(model.program_shape), repr(io["x\x1b[2J\r"])
    assert all(text.isprintable() and r"x\x1b[2J\r" in text for text in shown)


def test_the_work_for_many_ports_is_linear_and_messages_stay_short():
    def calls_for(count):
        ins, outs = (", ".join(f"float[3] {side}{n}" for n in range(count)) for side in "xy")
        nodes = " ".join(f"y{n} = Neg(x{n})" for n in range(count))
        model = load(f"({ins}) => ({outs}) {{ {nodes} }}")

        def work():
            io = model.bind()
            for n in range(count):
                io.allocate(f"x{n}")
                io[f"y{n}"] = io[f"x{n // 2}"].tensor() if n % 2 else X[0].copy()
            io.run()

        with pytest.raises(pt.UnknownNameError) as refusal:
            model.run({"z": X})
        assert max(len(str(refusal.value)), len(repr(model))) < 1000
        return count_calls(work)

    assert calls_for(400) < 4.2 * calls_for(100)


def test_given_memory_is_checked_against_each_runs_inputs(io):
    io["y"] = given = np.zeros((2, 3), "f4")
    for values, copied in ((X, set()), (X + 1, set()), (given, {"y"}), (X, set())):
        expected = -values
        assert io.run({"x": values})["y"].address == given.ctypes.data
        assert_array_equal(given, expected)
        assert set(io.copies) == copied
    with pytest.raises(pt.ShapeError):
        io.run({"x": X[:1]})
    with pytest.raises(pt.UnknownNameError):
        io.run({"x": X, "z": X})
    io["y"] = other = np.zeros((2, 3), "f4")
    io.run({"x": X + 5})
    assert (other[0, 0], given[0, 0]) == (-5, 0)
    with pt.memory.leak_check():
        io.run({"x": pt.zeros((2, 3))})


def test_raw_bytes_show_the_shape_of_the_latest_run(io):
    io["x"] = X
    io["y"].set_user_tensor(bytearray(24))
    for inputs, rows in [(None, 2)] * 3 + [({"x": X[:1]}, 1), (None, 2)]:
        io.run(inputs)
        assert io["y"].shape == (rows, 3)
