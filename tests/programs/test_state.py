"""Carried state: checkpoints, beams and rewinding, with a copy at each step and in place."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pytensor as pt
from pytensor.services.onnxruntime import api
from tests import onnx_models
from tests.support import need

GROWING = """(float[b,1] x, float[b,n] past, float[b,2] sum)
    => (float[b,m] present, float[b,2] next)
    { present = Concat <axis = 1> (past, x) next = Add(sum, x) }"""
COLUMN = np.array([[1], [2], [3]], "f4")


@pytest.fixture(scope="module")
def growing():
    return pt.Computation.load(onnx_models.model(GROWING))


def start(model):
    io = model.bind(copy=False)
    io["past"], io["sum"] = np.zeros((3, 0), "f4"), np.zeros((3, 2), "f4")
    io.carry({"present": "past", "next": "sum"})
    return io


@pytest.fixture
def io(growing):
    """After two steps. Nothing may change its results or its initial state."""
    io = start(growing)
    results = [io.run({"x": scale * COLUMN})["present"] for scale in (1, 10)]
    yield io
    assert [each.tolist() for each in results] == [COLUMN.tolist(), [[1, 10], [2, 20], [3, 30]]]
    io.restart()
    assert (io.state["past"].shape, io.state["sum"].tolist()) == ((3, 0), [[0, 0]] * 3)


def held(state):
    return {name: tensor.tolist() for name, tensor in state.items()}


def test_the_state_shows_its_tensors_read_only(io):
    assert held(io.state) == {
        "past": [[1, 10], [2, 20], [3, 30]],
        "sum": [[11] * 2, [22] * 2, [33] * 2],
    }
    assert (io.state.nbytes, io.state["past"].readonly, "x" in io.state) == (48, True, False)
    with pytest.raises(pt.UnknownNameError, match="'past', 'sum'"):
        io.state["x"]


def test_a_checkpoint_copies_nothing_and_any_binding_restores_it_again_and_again(growing, io):
    before = pt.memory.stats().num_allocs
    saved = io.state.save()
    assert (pt.memory.stats().num_allocs, saved["past"].address) == (before, io["past"].address)
    for each in (io, start(growing), start(pt.Computation.load(growing.snapshot()))):
        for checkpoint in (saved, saved, pickle.loads(pickle.dumps(saved))):
            each.state.restore(checkpoint)
            assert each.run({"x": COLUMN})["present"][2].tolist() == [3, 30, 3]


def test_a_checkpoint_of_other_inputs_is_refused(growing, io):
    other = start(growing)
    other.carry({"next": "sum"})
    with pytest.raises(pt.ArgumentError, match="holds 'sum', but this binding carries 'past'"):
        io.state.restore(other.state.save())
    with pytest.raises(TypeError, match="save"):
        io.state.restore({})


@pytest.mark.parametrize("indices", [[2, 2, 0, -2], [], np.array([True, False, True]), range(2)])
def test_select_takes_entries_as_numpy_does(io, indices):
    expected = {name: x.numpy()[list(indices)].tolist() for name, x in io.state.items()}
    io.state.select(indices)
    assert held(io.state) == expected
    rows = len(expected["sum"])
    assert io.run({"x": np.ones((rows, 1), "f4")})["present"].shape == (rows, 3)


def test_clear_zeroes_entries(io):
    io.state.clear([0, -1])
    assert held(io.state) == {"past": [[0, 0], [2, 20], [0, 0]], "sum": [[0, 0], [22, 22], [0, 0]]}


def test_truncate_rewinds_and_the_next_run_needs_no_copy(growing):
    io = start(growing)
    io.carry({"present": "past"})
    for scale in (1, 10, 100):
        io.run({"x": scale * COLUMN})
    io.state.truncate(1, axis=-1)
    assert io.run({"x": -COLUMN})["present"].tolist() == [[1, -1], [2, -2], [3, -3]]


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        (lambda state: state.select([3]), pt.BoundsError, "index 3"),
        (lambda state: state.clear([-4]), pt.BoundsError, "index -4"),
        (lambda state: state.select([True]), pt.BoundsError, "mask"),
        (lambda state: state.select([0.5]), pt.DTypeError, "integers"),
        (lambda state: state.select([[0]]), pt.ShapeError, "one axis"),
        (lambda state: state.select([0], axis=2), pt.ShapeError, "no axis 2"),
        (lambda state: state.select([0], axis=1), pt.ShapeError, "input 'sum'"),
        (lambda state: state.truncate(1, 1), pt.ShapeError, "input 'sum'"),
        (lambda state: state.truncate(3, 1), pt.BoundsError, "has 2"),
        (lambda state: state.truncate(-1, 0), pt.BoundsError, "-1"),
    ],
)
def test_a_refused_change_changes_no_tensor(io, change, error, words):
    before = held(io.state)
    with pytest.raises(error, match=words):
        change(io.state)
    assert held(io.state) == before


def test_a_binding_that_carries_nothing_has_an_empty_state(growing):
    state = growing.bind().state
    assert (len(state), state.nbytes) == (0, 0)
    with pytest.raises(pt.StateError, match="carry"):
        state.select([0])


PAIRS = {"present_k": "past_k", "present_v": "past_v"}
TOKENS = np.random.default_rng(0).standard_normal((3, 9, 8), "f4")


def attention(extra_nodes="", extra_outputs="", present_k="present_k"):
    cache = "float[b,1,{0},8] {1}_k, float[b,1,{0},8] {1}_v"
    proto = onnx_models.proto(f"""
        (float[b,s,8] x, {cache.format("n", "past")}, int32[b] last, int32 total)
        => (float[b,s,8] y, {cache.format("m", "present")} {extra_outputs}) {{
            v = Neg(x)
            y, {present_k}, present_v = com.microsoft.GroupQueryAttention
                <num_heads = 1, kv_num_heads = 1> (x, x, v, past_k, past_v, last, total)
            {extra_nodes} }}""")
    proto.opset_import.append(need("onnx").helper.make_opsetid("com.microsoft", 1))
    return proto.SerializeToString()


def decoder(capacity=None, model=None):
    io = (model or pt.Computation.load(attention(), threads=1)).bind(copy=False)
    for name in PAIRS.values():
        io.allocate(name, (3, 1, capacity or 0, 8))
    io.carry(PAIRS, in_place=capacity is not None)
    return io


def step(io, at, token=None):
    x = TOKENS[:, at if token is None else token, None].copy()
    return io.run({"x": x, "last": np.full(3, at, "i4"), "total": at + 1})


def test_in_place_gives_the_same_answers_in_the_memory_that_was_allocated():
    copied, in_place = decoder(), decoder(capacity=6)
    address = in_place["past_k"].address
    for at in range(6):
        expected, results = step(copied, at), step(in_place, at)
        assert_allclose(results["y"], expected["y"], atol=1e-6)
        assert_array_equal(results["present_v"][:, :, : at + 1], expected["present_v"])
        assert results["present_k"].address == in_place["past_k"].address == address
    copied.state.truncate(2, axis=2)
    assert_allclose(step(in_place, 2, 8)["y"], step(copied, 2, 8)["y"], atol=1e-6)
    with pytest.raises(pt.ArgumentError, match="shorter mask"):
        in_place.state.truncate(1, axis=2)
    in_place.restart()
    assert not results["present_k"].numpy().any()


@pytest.mark.parametrize(("last", "total"), [(2, 3), (2, 2), (900, 2), (900, 901), (-5, 1)])
def test_a_run_past_the_capacity_raises_and_writes_nothing_outside(last, total):
    io, whole = decoder(capacity=2), pt.zeros((6, 3, 1, 2, 8))
    io["past_k"], io["past_v"] = whole[1], whole[3]
    inputs = {"x": TOKENS[:, :1].copy(), "last": np.full(3, last, "i4"), "total": total}
    with pytest.raises((pt.CapacityError, pt.ServiceError)) as refusal:
        io.run(inputs)
    assert refusal.type is pt.CapacityError or last + 1 != total
    assert not whole.numpy()[[0, 2, 4, 5]].any()
    assert step(io, 0)["present_k"][0, 0, 0].tolist() == TOKENS[0, 0].tolist()


def test_in_place_is_refused_where_the_runtime_does_not_check_lengths(monkeypatch):
    monkeypatch.setattr(api.library(), "series", (1, 25))
    with pytest.raises(pt.ArgumentError, match=r"onnxruntime>=1\.26"):
        decoder(capacity=2)


def test_select_in_place_moves_entries_for_every_choice():
    io = decoder(capacity=2)
    cache, values = io["past_v"].tensor(), np.arange(48, dtype="f4").reshape(3, 1, 2, 8)
    for indices in itertools.product(range(3), repeat=3):
        cache[...] = values
        io.state.select(indices)
        assert_array_equal(cache, values[list(indices)])
    with pytest.raises(pt.ShapeError, match="keep 3 entries"):
        io.state.select([0])
    io.state.clear([1])
    assert cache.numpy().any(axis=(1, 2, 3)).tolist() == [True, False, True]


def test_a_checkpoint_in_place_is_a_copy_and_may_come_from_a_binding_that_grows():
    copied, in_place = decoder(), decoder(capacity=4)
    for at in range(2):
        step(copied, at)
    in_place.state.restore(copied.state.save())
    saved, expected = in_place.state.save(), step(copied, 2)["y"]
    for _ in range(2):
        assert_allclose(step(in_place, 2)["y"], expected, atol=1e-6)
        in_place.restart()
        in_place.state.restore(saved)
    with pytest.raises(pt.CapacityError, match="longer"):
        decoder(capacity=1).state.restore(saved)


BRANCH = "t () => (float[] inner) { inner = Neg(past_k) }"


@pytest.mark.parametrize(
    ("model", "pairs", "words"),
    [
        (lambda: onnx_models.model(GROWING), {"present": "past"}, "'Concat' reads it"),
        (lambda: attention("z = Shape(past_k)", ", int64[4] z"), PAIRS, "'Shape' reads it"),
        (lambda: attention("", ", float[b,1,n,8] past_k"), PAIRS, "also an output"),
        (lambda: attention("present_k = Neg(k)", "", "k"), PAIRS, "'Neg' makes the output"),
        (attention, {"present_k": "past_k"}, "'GroupQueryAttention' would also .* 'past_v'"),
        (attention, {"present_k": "past_v", "present_v": "past_k"}, "not a past of 'Group"),
        (
            lambda: attention(
                "on = Cast <to = 9> (total) "
                f"z = If (on) <then_branch = {BRANCH}, else_branch = {BRANCH}>",
                ", float[] z",
            ),
            PAIRS,
            "'If' reads it",
        ),
    ],
)
def test_in_place_is_refused_unless_the_graph_shows_it_to_be_safe(model, pairs, words):
    io = pt.Computation.load(model()).bind()
    with pytest.raises(pt.ArgumentError, match=words):
        io.carry(pairs, in_place=True)
    assert len(io.state) == 0


def test_in_place_needs_no_file_after_loading(tmp_path):
    (path := tmp_path / "attention.onnx").write_bytes(attention())
    model = pt.Computation.load(path)
    path.unlink()
    assert step(decoder(2, model), 0)["present_k"].shape == (3, 1, 2, 8)


def test_memory_that_cannot_be_updated_in_place_is_refused():
    io, good = decoder(capacity=2), np.zeros((3, 1, 2, 8), "f4")
    frozen = np.frombuffer(good.tobytes(), "f4").reshape(good.shape)
    for memory, error in (
        (frozen, pt.ReadOnlyError),
        (good[::-1], pt.CopyRequiredError),
        (io["past_v"].tensor(), pt.ArgumentError),
        (None, pt.StateError),
    ):
        io["past_k"] = memory
        with pytest.raises(error, match="input 'past_"):
            step(io, 0)
    with pytest.raises(pt.ArgumentError, match="bind it"):
        io.run({"x": TOKENS, "last": np.zeros(3, "i4"), "total": 1, "past_k": good})


def test_a_checkpoint_cannot_be_written_through_a_binding_that_restored_it():
    io = decoder()
    step(io, 0)
    saved = io.state.save()
    io.state.restore(saved)
    with pytest.raises(pt.ReadOnlyError):
        io["past_k"].fill(0)
    io.carry(PAIRS, in_place=True)
    with pytest.raises(pt.ReadOnlyError):
        io.restart()
    assert saved["past_k"].numpy().any()


def test_nothing_that_is_written_later_changes_a_checkpoint(growing):
    io, initial = growing.bind(), np.ones((3, 2), "f4")
    io["past"], io["sum"] = np.zeros((3, 0), "f4"), initial
    io.carry({"present": "past", "next": "sum"})
    at_first = io.state.save()
    io.state.truncate(3, axis=0)
    truncated = io.state.save()
    result = io.run({"x": COLUMN})["next"].numpy()
    later = io.state.save()
    initial[...] = 99
    with pytest.raises(ValueError, match="read-only"):
        result -= result.max()
    with pytest.raises(pt.ReadOnlyError):
        io["sum"].fill(0)
    assert at_first["sum"].tolist() == truncated["sum"].tolist() == [[1, 1]] * 3
    assert later["sum"].tolist() == [[2, 2], [3, 3], [4, 4]]


def test_a_labelled_port_carries_like_any_other():
    model = pt.Computation.load(onnx_models.model(GROWING), layouts={"sum": "NC", "present": "NT"})
    io = start(model)
    for _ in range(2):
        results = io.run({"x": COLUMN})
    assert (io["sum"].layout, results["present"].layout) == ("NC", "NT")
    assert (io["sum"].address, io["sum"].tolist()[2]) == (results["next"].address, [6, 6])


def test_a_restart_follows_an_initial_state_that_another_model_gives(growing):
    encoder, io = start(growing), growing.bind()
    io["past"], io["sum"] = np.zeros((3, 0), "f4"), encoder["next"]
    io.carry({"next": "sum"})
    for expected in (2, 3):
        encoder.run({"x": COLUMN})
        io.restart()
        assert io.run({"x": COLUMN})["next"][0, 0].item() == expected
