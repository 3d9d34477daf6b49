"""Which steps share a run, what is refused, and a stream's life."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pytensor as pt
from tests import onnx_models
from tests.streams import models
from tests.streams.models import CACHE, assert_same, count_runs, sound, tokens
from tests.support import count_calls, need


@pytest.fixture
def model():
    with models.load(models.recurrent()) as model:
        yield model


@pytest.fixture
def calls(model):
    return models.calls_of(model)


def stateless(graph, slots=4, weights=None, **settings):
    model = models.load(onnx_models.model(graph, **weights or {}))
    return model.streams({}, {}, slots=slots, **settings)


def run_each(streams, *steps, outputs=None):
    """The results, and how many runs they took once the first, with its trial, was over."""
    steps, found = {streams.open(): inputs for inputs in steps}, []
    streams.run(steps, outputs)
    count = count_runs(lambda: found.extend(streams.run(steps, outputs).values()))
    return found, count


def test_steps_share_a_run_unless_a_scalar_differs(calls):
    assert run_each(calls, sound(1), sound(2), dict(reversed(sound(3).items())))[1] == 1
    assert run_each(calls, sound(1), sound(2, gain=2.0), sound(3), sound(4, gain=2.0))[1] == 2


class Foreign:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_tensors_and_other_libraries_arrays_share_a_run_too(calls):
    kinds = pt.as_tensor, Foreign, np.asfortranarray
    steps = [sound(n) | {"x": kind(sound(n)["x"])} for n, kind in enumerate(kinds)]
    results, count = run_each(calls, *steps)
    assert count == 1
    for n, found in enumerate(results):
        alone = models.call_alone()
        alone.run(sound(n))
        assert_same(found, alone.run(sound(n)))


def test_ragged_inputs_share_a_run_and_outputs_are_cut_to_each_length():
    chats = models.chats_of(models.load(models.attention()))
    streams = {chats.open(): length for length in (3, 20, 9)}
    chats.run({stream: tokens(0, length) for stream, length in streams.items()})
    steps = {stream: tokens(length) for stream, length in streams.items()}
    assert [found["echo"].shape for found in chats.run(steps).values()] == [
        (1, 4),
        (1, 21),
        (1, 10),
    ]
    assert count_runs(lambda: chats.run(steps)) == 1


def test_an_output_that_padding_may_lengthen_is_not_padded():
    graph = "(float[batch,n] x) => (float[batch,m] y) { y = Concat <axis = 1> (x, x) }"
    rows = [np.ones((1, length), "f4") for length in (1, 2, 2)]
    results, count = run_each(stateless(graph, ragged=["x"]), *({"x": x} for x in rows))
    assert ([found["y"].tolist() for found in results], count) == ([[[1] * 2], *[[[1] * 4]] * 2], 2)


def test_an_input_with_no_batch_axis_is_common_to_those_that_share_a_run():
    graph = "(float[batch,2] x, float[2] k) => (float[batch,2] y) { y = Mul(x, k) }"
    steps = [
        {"x": np.full((1, 2), x, "f4"), "k": np.full(2, k, "f4")} for x, k in ("12", "32", "45")
    ]
    results, count = run_each(stateless(graph), *steps)
    assert ([found["y"][0, 0].item() for found in results], count) == ([2, 6, 20], 2)


def test_a_step_of_several_rows_runs_alone():
    streams = stateless("(float[batch] x) => (float[batch] y) { y = Neg(x) }")
    results, _ = run_each(streams, *({"x": np.array(x, "f4")} for x in ([1, 2], [3, 4], [5])))
    assert [found["y"].tolist() for found in results] == [[-1, -2], [-3, -4], [-5]]


def test_text_shares_a_run():
    streams = stateless("(string[batch] x) => (string[batch] y) { y = StringConcat(x, x) }")
    results, count = run_each(streams, {"x": ["a"]}, {"x": np.array(["bcd"])})
    assert ([found["y"].tolist() for found in results], count) == ([["aa"], ["bcdbcd"]], 1)


ROWS = np.array([[1, 2], [30, 0]], "f4")


def assert_as_alone(graph, streams, **weights):
    session = need("onnxruntime").InferenceSession(onnx_models.model(graph, **weights))
    results, _ = run_each(streams, *({"x": row[None]} for row in ROWS), outputs=["y"])
    for row, found in zip(ROWS, results, strict=True):
        assert_array_equal(found["y"], session.run(["y"], {"x": row[None]})[0], strict=True)


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (
            "(float[batch,2] x) => (uint8[batch,2] y) { y, s, z = DynamicQuantizeLinear(x) }",
            "DynamicQuantizeLinear",
        ),
        ("(float[batch,2] x) => (float y) { y = ReduceSum <keepdims = 0> (x) }", "output 'y'"),
        ("(float[batch,2] x) => (int64[2,found] y) { y = NonZero(x) }", "output 'y'"),
        ("(float[1,2] x) => (float[1,2] y) { y = Neg(x) }", "open batch axis"),
    ],
)
def test_a_model_that_cannot_share_runs_warns_and_answers_rightly(graph, words):
    with pytest.warns(RuntimeWarning, match=f"gain nothing.*{words}") as caught:
        streams = stateless(graph)
    assert caught[0].filename == __file__
    assert_as_alone(graph, streams)


@pytest.mark.parametrize(
    "graph",
    [
        "(float[batch,2] x) => (float[batch,2] y) { y = Softmax <axis = 0> (x) }",
        """(float[?,2] x) => (float[?,?] y) {
            t = Transpose(x)  s = Shape(t)  n = Neg(s)  m = Abs(n)  y = Reshape(t, m) }""",
    ],
)
def test_what_the_ports_do_not_show_is_found_at_the_first_shared_run(graph):
    streams = stateless(graph)
    with pytest.warns(RuntimeWarning, match="output 'y'"):
        assert_as_alone(graph, streams)


def test_a_batch_on_another_axis_is_refused_until_it_is_named():
    graph = "(float[time,batch] x) => (float[time,batch] y) { y = Neg(x) }"
    for axes, port in ({}, "x"), ({"x": 1}, "y"), ({"x": 0, "y": 0}, "x"):
        with pytest.raises(pt.ArgumentError, match=rf"axes=\{{'{port}': 1\}}"):
            stateless(graph, axes=axes)
    steps = ({"x": row[:, None]} for row in ROWS)
    results, count = run_each(stateless(graph, axes={"x": 1, "y": -1}), *steps)
    assert ([found["y"].tolist() for found in results], count) == ([[[-1], [-2]], [[-30], [0]]], 1)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"slots": 0}, pt.ArgumentError, "slots"),
        ({"axes": {}}, pt.ArgumentError, "axis 1"),
        ({"axes": {"state": 3}}, pt.ShapeError, "no axis 3"),
        ({"axes": {"stat": 1}}, pt.UnknownNameError, "'stat'"),
        ({"axes": {"state": 1, "next": 0}}, pt.ArgumentError, "'next' is carried"),
        ({"shapes": {}}, pt.ArgumentError, "'state'"),
        ({"shapes": {"state": (2, 3, 4)}}, pt.ShapeError, "one stream"),
        ({"shapes": {"state": (2, 1, 5)}}, pt.ShapeError, "'state'"),
        ({"ragged": ["state"]}, pt.ArgumentError, "carried"),
        ({"ragged": ["gain"]}, pt.ArgumentError, "ragged"),
        ({"ragged": ["y"]}, pt.UnknownNameError, "'y'"),
        ({"in_place": True}, pt.ArgumentError, "'Add' reads it"),
        ({"pairs": {"y": "state"}}, pt.ShapeError, "'state'"),
    ],
)
def test_settings_that_do_not_fit_are_refused(model, change, error, words):
    usual = {"pairs": {"next": "state"}, "shapes": {"state": (2, 1, 4)}, "axes": {"state": 1}}
    with pytest.raises(error, match=words):
        model.streams(**{**usual, "slots": 2, **change})


def test_a_refused_call_advances_no_stream(model, calls):
    a, b, closed, foreign = calls.open(), calls.open(), calls.open(), models.calls_of(model).open()
    closed.close()
    for error, steps, settings in [
        (pt.StateError, {closed: sound(1)}, {}),
        (pt.ArgumentError, {foreign: sound(1)}, {}),
        (TypeError, {"b": sound(1)}, {}),
        (TypeError, {b: [1]}, {}),
        (pt.UnknownNameError, {b: sound(1) | {"z": 1}}, {}),
        (pt.StateError, {b: {"x": sound(1)["x"]}}, {}),
        (pt.DTypeError, {b: sound(1) | {"x": np.ones((1, 4))}}, {}),
        (pt.ArgumentError, {b: sound(1) | {"state": np.ones((2, 1, 4), "f4")}}, {}),
        (pt.ServiceError, {b: sound(1, pick=2)}, {}),
        (pt.ArgumentError, {}, {"outputs": ["next"]}),
        (pt.UnknownNameError, {}, {"outputs": ["z"]}),
        (pt.ArgumentError, {}, {"timeout": -1}),
        (pt.DeadlineError, {}, {"timeout": 0}),
    ]:
        with pytest.raises(error):
            calls.run({a: sound(1), **steps}, **settings)
    assert calls.run({}) == {}
    for results in calls.run({a: sound(2), b: sound(2)}).values():
        assert_same(results, models.call_alone().run(sound(2)))


def test_a_slot_is_freed_by_close_by_with_and_by_dropping(model):
    calls = models.calls_of(model, slots=1)
    with calls.open() as stream:
        for make in calls.open, stream.fork:
            with pytest.raises(pt.CapacityError, match="1 slots"):
                make()
    calls.open().run(sound(1))
    stream.close()
    assert (stream.is_closed, calls.open_count, calls.slots) == (True, 0, 1)
    for use in stream.fork, stream.save, lambda: stream.run(sound(1)):
        with pytest.raises(pt.StateError, match="closed"):
            use()
    for each in calls, stream:
        with pytest.raises(TypeError, match="cannot be copied"):
            copy.copy(each)


def test_resetting_the_model_closes_its_streams_and_frees_their_state():
    with pt.memory.leak_check(), models.load(models.attention()) as model:
        streams = [models.chats_of(model, capacity=n).open() for n in (0, 96)]
        for stream in streams:
            stream.run(tokens(0, 40))
    for stream in streams:
        assert stream.is_closed
        with pytest.raises(pt.StateError, match="reset"):
            stream.run(tokens(40))


def test_closed_streams_leave_nothing_behind(calls):
    with pt.memory.leak_check(), calls.open() as a, calls.open() as b:
        calls.run({a: sound(1), b: sound(2)})
        a.run(sound(3))


@pytest.mark.parametrize("capacity", [0, 96])
def test_checkpoints_pass_between_streams_and_bindings(capacity):
    model, alone = models.load(models.attention()), models.chat_alone()
    chats, io = models.chats_of(model, capacity=capacity), model.bind()
    for name in CACHE.values():
        io.allocate(name, (1, 1, capacity, models.WIDTH))
    io.carry(CACHE, in_place=capacity > 0)
    stream = chats.open()
    assert_same(stream.run(tokens(0, 20)), alone.run(tokens(0, 20)))
    io.state.restore(stream.save())
    assert_allclose(io.run(tokens(20))["y"], alone.run(tokens(20))["y"], atol=1e-5)
    assert_same(chats.open(io.state.save()).run(tokens(21)), alone.run(tokens(21)))
    with pytest.raises(pt.ArgumentError, match="checkpoint holds"):
        chats.open(models.calls_of(models.load(models.recurrent())).open().save())
    assert chats.open_count == 1


def test_a_shared_run_that_is_too_large_is_made_in_parts():
    graph = """(float[batch,1] x) => (float[batch] y) {
        wide = Mul(x, ones)  y = ReduceSum <keepdims = 0> (wide, second) }"""
    data = onnx_models.model(graph, ones=np.ones(100_000, "f4"), second=np.array([1]))
    streams = models.load(data, memory_limit=1_000_000).streams({}, {}, slots=8)
    results, _ = run_each(streams, *({"x": np.full((1, 1), n, "f4")} for n in range(8)))
    assert [found["y"].item() for found in results] == [100_000 * n for n in range(8)]


@pytest.mark.parametrize("in_place", [False, True])
def test_ten_times_the_streams_take_at_most_ten_times_the_calls(model, in_place):
    def calls_for(count):
        if in_place:
            streams = models.chats_of(models.load(models.attention()), count)
        else:
            streams = models.calls_of(model, count)
        every = [streams.open() for _ in range(count)]
        streams.run(dict.fromkeys(every, inputs := tokens(0) if in_place else sound(1)))
        return count_calls(lambda: streams.run(dict.fromkeys(every[::2], inputs)))

    assert calls_for(400) <= 10 * calls_for(40)
