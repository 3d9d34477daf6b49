"""Every service loads, fails, snapshots and lets go cleanly."""

import gc
import itertools
import os
import pickle
import shutil
import signal
import warnings
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pytensor as pt
from pytensor._core import lib
from tests.interrupting import at_every_point
from tests.services.kit import uses
from tests.support import resident_bytes
from tests.systems import needs_fork

X = np.arange(8, dtype="f4").reshape(2, 4)
MB = 1 << 20


def duplicate(path, folder):
    return (shutil.copytree if path.is_dir() else shutil.copyfile)(path, folder / path.name)


def remove(path):
    (shutil.rmtree if path.is_dir() else os.remove)(path)


def assert_is_affine(model):
    (x,), (y,) = model.program_shape.parameters, model.program_shape.results
    assert_array_equal(model.run({x.name: X})[y.name], 2 * X + 1)


def test_a_models_results_are_in_its_account_under_its_name(kit, tmp_path):
    model, x, y = kit.load("affine", name="mine", cache=tmp_path)
    result = model.run({x: X})[y]
    assert model.memory_stats().bytes_in_use == result.nbytes
    assert "mine" in pt.memory.report()
    result.release()
    assert model.memory_stats().bytes_in_use == 0
    assert model.memory_stats().peak_bytes_in_use >= X.nbytes
    assert model.metadata["cache"] == "stored" or model.metadata["cache"].startswith("not used: ")
    if kit.service != "onnxruntime":
        with pytest.raises(pt.ArgumentError, match="memory_limit"):
            kit.load("affine", memory_limit=MB)


def test_a_snapshot_outlives_its_files_and_saves_as_the_runtimes_own_format(kit, tmp_path):
    folder = tmp_path / "modèles 模型"
    folder.mkdir()
    path = duplicate(kit.path("affine"), folder)
    with pt.Computation.load(path) as model:
        snapshot = pickle.loads(pickle.dumps(model.snapshot()))
    remove(path)
    assert_is_affine(pt.Computation.load(snapshot))
    snapshot.save(saved := tmp_path / path.name)
    assert_is_affine(pt.Computation.load(saved))
    assert_array_equal(kit.models.run_directly(saved, [X])[0], 2 * X + 1)
    assert_is_affine(pt.Computation.load(pt.Computation.load(snapshot).snapshot()))


def test_a_snapshot_is_the_model_that_was_loaded_or_an_error(kit, tmp_path):
    path = duplicate(kit.path("affine"), tmp_path)
    model = pt.Computation.load(path)
    remove(path)
    other = kit.path("relu")
    (shutil.copytree if other.is_dir() else shutil.copyfile)(other, path)
    assert_is_affine(model)
    try:
        assert_is_affine(pt.Computation.load(model.snapshot()))
    except pt.StateError as error:
        assert "since the model was loaded" in str(error)


@pytest.mark.parametrize("keep", [0.02, 0.3, 0.6, 0.9])
def test_a_truncated_model_is_refused(kit, tmp_path, keep):
    path = duplicate(kit.path("convnet"), tmp_path)
    kit.models.damage(path, keep)
    with pt.memory.leak_check(), pytest.raises(pt.FormatError, match="convnet"):
        pt.Computation.load(path, kit.service)


@pytest.mark.parametrize(
    "content",
    [b"<!DOCTYPE html><title>404</title>", np.random.default_rng(0).bytes(4096), bytes(64)],
    ids=["web page", "noise", "zeros"],
)
def test_another_kind_of_file_is_refused(kit, tmp_path, content):
    path = tmp_path / f"other{kit.path('affine').suffix}"
    path.write_bytes(content)
    for source in (path, content):
        with pt.memory.leak_check(), pytest.raises(pt.FormatError):
            pt.Computation.load(source, kit.service)


@uses("strings")
def test_a_port_that_holds_no_numbers_takes_none(kit):
    with pt.memory.leak_check(), pytest.raises(pt.DTypeError, match="put '"):
        model, x, *_ = kit.load("strings")
        with model:
            model.run({x: X[0, :2]})


def test_unknown_options_and_operations_are_refused(kit):
    with pytest.raises(pt.ArgumentError, match="no option 'speed'"):
        kit.load("affine", options={"speed": 11})
    model, x, _ = kit.load("affine")
    with pytest.raises(pt.UnknownNameError, match="'train'"):
        model.run({x: X}, ops=["train"])


@uses("failing")
def test_a_failed_run_adopts_nothing_and_the_next_one_works(kit):
    with pt.memory.leak_check():
        model, x, y = kit.load("failing")
        io = model.bind()
        for _ in range(2):
            io[y] = None
            with pytest.raises(pt.ServiceError, match="failing"):
                io.run({x: np.ones(5, "f4")})
            assert io[y].is_null
            assert io.run({x: np.ones(4, "f4")})[y].tolist() == [[2, 2], [2, 2]]
        model.reset()


def assert_lets_go_of_its_caller(fail):
    """An error in a reference cycle would hold every frame above it, with their tensors."""

    def caller():
        tensor = pt.zeros(1)
        with pytest.raises(pt.Error):
            fail()
        return weakref.ref(tensor)

    gc.disable()
    try:
        assert caller()() is None
    finally:
        gc.enable()


@uses("failing")
def test_a_failed_run_leaves_nothing_for_the_cycle_collector(kit):
    model, x, _ = kit.load("failing")
    assert_lets_go_of_its_caller(lambda: model.run({x: np.ones(5, "f4")}))


def test_a_failed_load_leaves_nothing_for_the_cycle_collector(kit, tmp_path):
    path = duplicate(kit.path("convnet"), tmp_path)
    kit.models.damage(path, 0.6)
    assert_lets_go_of_its_caller(lambda: pt.Computation.load(path, kit.service))


def test_a_reset_ends_bindings_and_leaves_results(kit):
    with pt.memory.leak_check():
        model, x, y = kit.load("affine")
        io = model.bind()
        io.allocate(x, (2, 4))[...] = X
        result = io.run()[y]
        model.reset()
        with pytest.raises(pt.StateError, match="reset"):
            io.run()
        assert_array_equal(result, 2 * X + 1)
        result.release()


@uses("hungry")
def test_a_small_result_pins_nothing_after_a_reset(kit):
    def run(size):
        model, x, y = kit.load("hungry")
        with model:
            return model.run({x: np.full(size, 1 / 1024, "f4")})[y]

    run(8)
    before = resident_bytes()
    result = run(8192)  # 256 MB at work
    assert resident_bytes() - before < 24 * MB
    assert result.item() == pytest.approx(64, rel=0.8)  # a long float32 sum stalls
    assert result.describe().requested_bytes <= 64


@needs_fork
def test_after_a_fork_a_model_works_or_says_that_it_cannot(kit):
    model, *_ = kit.load("affine")
    assert_is_affine(model)
    with warnings.catch_warnings(action="ignore"):  # forking with threads is the point
        child = os.fork()
    if child == 0:
        status = 1
        try:
            signal.alarm(30)
            try:
                assert_is_affine(model)
            except pt.StateError as error:
                assert "fork" in str(error)
            model.reset()
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert_is_affine(model)


def test_memory_stays_flat_over_100_000_rebinds_and_runs(kit):
    model, x, y = kit.load("affine")
    io = model.bind()
    inputs = [pt.zeros((2, 4)) for _ in range(2)]

    def run(times):
        for turn in range(times):
            io[x] = inputs[turn & 1]
            io.run()
        lib.heap_trim()  # malloc wanders over free pages that an earlier reset gave back
        return len(pt.memory.live()), resident_bytes()

    roots, resident = run(2000)
    roots_after, resident_after = run(100_000)
    assert roots_after <= roots
    assert resident_after - resident < 1.5 * MB  # 16 bytes a run, the least that malloc gives
    assert io[y].tolist() == [[1] * 4] * 2


def test_memory_stays_as_flat_as_the_runtimes_over_200_loads(kit):
    def ours():
        with pt.Computation.load(kit.path("affine")) as model:
            assert_is_affine(model)

    def growth(cycle):
        for _ in range(20):
            cycle()
        before = resident_bytes()
        for _ in range(200):
            cycle()
        return resident_bytes() - before

    with pt.memory.leak_check():
        grown = growth(ours) - 2 * MB
    assert grown < 0 or grown < growth(lambda: kit.models.run_directly(kit.path("affine"), [X]))


def test_results_count_in_the_models_memory_until_they_go(kit):
    model, x, _ = kit.load("affine")
    results = model.run({x: pt.zeros((1024, 4))})
    assert model.memory_stats().bytes_in_use >= 16384
    del results
    assert model.memory_stats().bytes_in_use == 0


@pytest.mark.parametrize("how", ["new arrays", "bound", "carried"])
def test_an_exception_at_any_point_of_a_run_leaks_nothing_and_spoils_nothing(kit, how):
    with pt.memory.leak_check():
        model, x, y = kit.load("affine")
        io, rows = model.bind(), itertools.cycle([1, 2])

        def prepare():
            io[x] = pt.as_tensor(X, copy=True)
            if how == "carried":
                io.carry({y: x})

        def call():
            if how == "new arrays":
                model.run({x: X[: next(rows)]})
            else:
                io.run(), io.run()

        def check():
            assert_array_equal(model.run({x: X})[y], 2 * X + 1)
            assert_array_equal(io.run({x: X})[y], 2 * X + 1)

        at_every_point(call, check, prepare, most=100)
        model.reset()
