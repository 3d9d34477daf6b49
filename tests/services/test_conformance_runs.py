"""Every service gives right results, whatever memory it is given."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pytensor as pt
from tests.services.kit import CONSTANT, convnet_in_numpy, uses
from tests.support import aligned, need

X = np.arange(8, dtype="f4").reshape(2, 4)


def test_a_convnet_gives_the_runtimes_own_answer_and_numpys(kit):
    image = np.random.default_rng(1).random((1, 16, 16, 3), "f4")
    model, x, y = kit.load("convnet")
    logits = model.run({x: image})[y].numpy()
    assert_allclose(logits, convnet_in_numpy(image), atol=1e-5)
    assert_allclose(logits, kit.models.run_directly(kit.path("convnet"), [image])[0], atol=1e-6)


def test_the_service_is_chosen_by_the_kind_of_model(kit):
    model = pt.Computation.load(kit.path("pair"))
    assert model.service == kit.service
    assert [str(port) for port in model.program_shape.parameters] == ["f32[2,4]"] * 2
    assert [str(port) for port in model.program_shape.results] == ["f32[2,4]"] * 2


def test_an_open_dimension_takes_another_size_at_each_run(kit):
    model, x, y = kit.load("affine")
    io = model.bind()
    for rows in (2, 7, 1, 7, 2):
        io[x] = values = np.full((rows, 4), rows, "f4")
        assert_array_equal(io.run()[y], 2 * values + 1, strict=True)


def test_two_bindings_with_different_shapes_take_turns(kit):
    model, x, y = kit.load("affine")
    bindings = {rows: model.bind() for rows in (1, 5)}
    for rows, io in bindings.items():
        io.allocate(x, (rows, 4)).fill(rows)
        io.allocate(y, (rows, 4))
    for rows in (1, 5, 1, 5):
        bindings[rows][y].fill(0)
        assert_array_equal(bindings[rows].run()[y], np.full((rows, 4), 2 * rows + 1))


def test_only_the_outputs_asked_for_are_returned(kit):
    model, a, b, total, difference = kit.load("pair")
    inputs = {a: X, b: np.ones_like(X)}
    assert list(model.run(inputs)) == [total, difference]
    (result,) = model.run(inputs, [difference]).values()
    assert_array_equal(result, X - 1)


def test_one_array_may_feed_two_inputs(kit):
    model, a, b, total, _ = kit.load("pair")
    both = pt.as_tensor(X, copy=True)
    assert_array_equal(model.run({a: both, b: both})[total], 2 * X)
    assert_array_equal(both, X)


def test_a_temporary_that_is_bound_stays_alive(kit):
    model, x, y = kit.load("affine")
    io = model.bind()
    io[x] = np.arange(4000).reshape(-1, 4).astype("f4")
    gc.collect()
    litter = [np.full(4000, -1, "f4") for _ in range(20)]
    assert_array_equal(io.run()[y].numpy().ravel(), 2 * np.arange(4000) + 1)
    del litter


@pytest.mark.parametrize(
    "view",
    [lambda a: a.T, lambda a: a[::2], lambda a: a[::-1], lambda a: np.broadcast_to(a[0], (3, 4))],
    ids=["transposed", "stepped", "reversed", "broadcast"],
)
def test_a_strided_input_is_read_afresh_through_one_counted_copy(kit, view):
    model, x, y = kit.load("affine")
    base = np.arange(16, dtype="f4").reshape(4, 4)
    io = model.bind()
    io[x] = strided = view(base)
    for _ in range(2):
        before = pt.memory.stats().bytes_copied
        assert_array_equal(io.run()[y], 2 * strided + 1)
        assert io.copies[x] == (strided.nbytes, "the memory is strided")
        copied = pt.memory.stats().bytes_copied - before
        assert copied == sum(copy.nbytes for copy in io.copies.values())
        base += 100


def test_later_runs_and_input_changes_leave_a_result_alone(kit):
    model, x, y = kit.load("affine")
    io = model.bind()
    values = io.allocate(x, (2, 4))
    kept = []
    for run in range(4):
        values.fill(run)
        kept.append(io.run()[y].numpy())
    io[x] = np.zeros((50, 4), "f4")
    io.run()
    model.reset()
    assert [set(result.ravel()) for result in kept] == [{1}, {3}, {5}, {7}]


def test_a_run_has_finished_with_its_input_when_it_returns(kit):
    model, x, y = kit.load("affine")
    io = model.bind()
    values = io.allocate(x, (1 << 19, 4)).numpy()
    for _ in range(3):
        values[-1] = 1
        result = io.run()[y]
        values[-1] = -5
        assert result[-1].tolist() == [3] * 4


@uses("identity")
def test_an_output_that_is_its_input_does_not_follow_it(kit):
    model, x, y = kit.load("identity")
    io = model.bind()
    values = io.allocate(x)
    values[...] = X
    result = io.run()[y]
    values.fill(-1)
    assert_array_equal(result, X)
    io.outputs[y].set_tensor(given := pt.zeros((2, 4)))
    io.run()
    assert_array_equal(given, values)


@uses("constant")
def test_writing_to_a_result_cannot_change_the_model(kit):
    model, x, _, weight = kit.load("constant")
    for _ in range(3):
        result = model.run({x: X[0]})[weight]
        assert_array_equal(result, CONSTANT)
        if not result.readonly:
            result.fill(99)


def test_given_outputs_are_overwritten_by_every_run(kit):
    model, a, b, total, difference = kit.load("pair")
    io = model.bind()
    io[a], io[b] = values, _ = X.copy(), np.ones_like(X)
    io[total] = dense = aligned((2, 4))
    io[difference] = strided = np.zeros((4, 2), "f4").T
    for _ in range(3):
        values += 10
        results = io.run()
        assert_array_equal(dense, values + 1)
        assert_array_equal(strided, values - 1)
        assert results[total].address == dense.ctypes.data
        assert io.copies[difference].nbytes >= 32


def test_an_output_may_be_given_an_inputs_memory(kit):
    model, a, b, total, difference = kit.load("pair")
    io = model.bind()
    first, second = io.allocate(a), io.allocate(b)
    first[...], second[...] = X, 1
    io[total], io[difference] = first, second
    io.run()
    assert_array_equal(first, X + 1)
    assert_array_equal(second, X - 1)
    assert {total, difference} <= set(io.copies)


def test_a_user_buffer_takes_the_shape_of_each_run(kit):
    model, x, y = kit.load("affine")
    io = model.bind()
    io[y].set_user_tensor(buffer := aligned((12,)))
    for rows in (3, 1):
        result = io.run({x: np.full((rows, 4), rows, "f4")})[y]
        assert (result.shape, result.address) == ((rows, 4), buffer.ctypes.data)
        assert set(buffer[: rows * 4]) == {2 * rows + 1}
    with pytest.raises(pt.CapacityError, match=r"64 bytes.* 48"):
        io.run({x: np.zeros((4, 4), "f4")})


def test_given_memory_of_another_shape_than_the_results_is_refused(kit):
    model, x, y = kit.load("affine")
    io = model.bind()
    io[x] = X
    for rows in (1, 3):
        io.allocate(y, (rows, 4))
        with pytest.raises(pt.ShapeError):
            io.run()
    io[y] = None
    assert_array_equal(io.run()[y], 2 * X + 1)


@uses("boxes")
def test_a_varying_number_of_boxes_lands_in_one_buffer(kit):
    model, x, y = kit.load("boxes")
    io = model.bind()
    io[y].set_user_tensor(buffer := aligned((8, 4)))
    for count in (3, 0, 7):
        rows = np.arange(1, 33, dtype="f4").reshape(8, 4)
        rows[count:] *= -1
        result = io.run({x: rows})[y]
        assert result.shape == io[y].shape == (count, 4)
        assert_array_equal(buffer[:count], rows[:count])
        assert not count or io.copies[y].nbytes >= count * 16
        assert_array_equal(model.run({x: rows})[y], rows[:count], strict=True)


@uses("scalar")
def test_rank_0_is_not_shape_1(kit):
    model, x, y = kit.load("scalar")
    result = model.run({x: np.float32(4)})[y]
    assert (result.shape, result.item()) == ((), 8)
    with pytest.raises(pt.ShapeError, match="the rank is 1, not 0"):
        model.run({x: np.ones(1, "f4")})


@uses("bfloat16")
def test_bfloat16_goes_in_and_out_with_no_copy(kit):
    bfloat16 = need("ml_dtypes").bfloat16
    model, x, y = kit.load("bfloat16")
    io = model.bind(copy=False)
    io.allocate(x)[...] = np.array([1, -2.5, 0.125, 256], "f4")
    assert_array_equal(io.run()[y].numpy(), np.array([2, -5, 0.25, 512], bfloat16), strict=True)


def test_a_carried_state_advances_and_restarts(kit):
    model, a, b, total, _ = kit.load("pair")
    io = model.bind()
    io[a], io[b] = initial, _ = X.copy(), np.ones_like(X)
    io.carry({total: a})
    steps = [io.run()[total] for _ in range(3)]
    assert [step[0, 0].item() for step in steps] == [1, 2, 3]
    assert io[a].address == steps[-1].address
    io.restart()
    assert_array_equal(io.run()[total], X + 1)
    assert_array_equal(initial, X)


@uses("cache")
def test_a_carried_cache_grows_from_empty(kit):
    model, past, new, present = kit.load("cache")
    io = model.bind()
    io.allocate(past, (1, 8, 0, 128))
    token = io.allocate(new)
    io.carry({present: past})
    for _ in range(2):
        for step in range(4):
            token.fill(step)
            cache = io.run()[present]
            assert past not in io.copies
        assert cache.shape == (1, 8, 4, 128)
        assert cache[0, 7, :, 127].tolist() == [0, 1, 2, 3]
        io.restart()


def test_threads_share_one_computation(kit):
    model, x, y = kit.load("affine")

    def is_right(seed):
        values = np.full((seed % 3 + 1, 4), seed, "f4")
        return np.array_equal(model.run({x: values})[y], 2 * values + 1)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(200)))
