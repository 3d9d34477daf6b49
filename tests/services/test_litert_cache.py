"""`cache=` in LiteRT. The store itself is tested with ONNX Runtime."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pytensor as pt
from tests.flat_models import Graph, fused_lstm, tflite
from tests.interrupting import at_every_point
from tests.services.converted import assert_matches_the_interpreter, converted
from tests.services.damage import flip_bit
from tests.support import count_open_files, need_installed, run_python

need_installed("ai_edge_litert")

SIZE = 1024
WEIGHTS = np.random.default_rng(0).standard_normal((SIZE, SIZE), "f4")
X = np.ones((1, SIZE), "f4")


def dense(weights=WEIGHTS):
    g = Graph()
    y = g.op("FULLY_CONNECTED", g.input("x", (-1, SIZE)), g.constant(weights), -1, shape=(-1, SIZE))
    return tflite(g.output("y", y))


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A model's file, and a cache that has it."""
    folder = tmp_path_factory.mktemp("litert_cache")
    (folder / "dense.tflite").write_bytes(dense())
    with pt.Computation.load(folder / "dense.tflite", cache=folder / "cache") as model:
        assert model.metadata["cache"] == "stored"
    return folder


@pytest.fixture
def folder(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "copy")


def load(folder):
    return pt.Computation.load(folder / "dense.tflite", cache=folder / "cache")


def test_a_hit_maps_the_weights_and_gives_the_same_results(folder):
    data, files = (folder / "dense.tflite").read_bytes(), count_open_files()
    expected = pt.Computation.load(data).run({"x": X})["y"].numpy().copy()
    with pt.memory.leak_check(), pt.Computation.load(data, cache=folder / "cache") as model:
        assert model.metadata["cache"] == "hit"
        assert model.memory_stats().bytes_mapped > 2 * WEIGHTS.nbytes
        shutil.rmtree(folder)
        assert_array_equal(model.run({"x": X})["y"], expected)
        assert model.run({"x": X[:0]})["y"].shape == (0, SIZE)
        assert model.snapshot().data == data
    assert count_open_files() <= files


def test_a_worker_has_no_copy_of_the_weights(folder):
    code = """
        import numpy as np, pytensor as pt

        def private_bytes():
            return 1024 * int(open("/proc/self/status").read().split("RssAnon:")[1].split()[0])

        held = []
        for cache in ("cache", "cache", None):
            before = private_bytes()
            held.append(pt.Computation.load("dense.tflite", cache=cache))
            held[-1].run({"x": np.ones((1, 1024), "f4")})
            print(private_bytes() - before)
    """
    _, cached, plain = map(int, run_python(code, cwd=folder).split())
    assert cached < WEIGHTS.nbytes / 4 < WEIGHTS.nbytes < plain


def test_a_changed_model_or_a_damaged_entry_costs_no_answer(folder):
    (weights,) = folder.glob("cache/*/weights")
    weights.chmod(0o600)
    weights.write_bytes(bytes(weights.stat().st_size))
    assert_allclose(load(folder).run({"x": X})["y"], X @ WEIGHTS.T, atol=1e-3)
    assert load(folder).metadata["cache"] == "hit"
    (folder / "dense.tflite").write_bytes(dense(-WEIGHTS))
    assert_allclose(load(folder).run({"x": X})["y"], X @ -WEIGHTS.T, atol=1e-3)


@pytest.mark.parametrize("name", ["weights", "model.tflite"])
def test_one_wrong_bit_in_the_middle_of_an_entry_is_found(folder, name):
    (file,) = folder.glob(f"cache/*/{name}")
    flip_bit(file, 0.5)
    model = load(folder)
    assert model.metadata["cache"] == "stored"
    assert_allclose(model.run({"x": X})["y"], X @ WEIGHTS.T, atol=1e-3)
    assert len(list(folder.glob("cache/*"))) == 1


def test_overwriting_a_model_removes_its_old_entry(tmp_path):
    for sign in 1, -1:
        (tmp_path / "dense.tflite").write_bytes(dense(sign * WEIGHTS))
        assert_allclose(load(tmp_path).run({"x": X})["y"], X @ (sign * WEIGHTS).T, atol=1e-3)
    assert len(list(tmp_path.glob("cache/*"))) == 1


def test_a_disk_that_fills_while_xnnpack_writes_costs_no_answer(tmp_path):
    g = Graph()  # packing pads its one row to a kernel's width, so the second file is the larger
    y = g.op("FULLY_CONNECTED", g.input("x", (1, 4096)), g.constant([[1] * 4096]), -1, shape=(1, 1))
    (tmp_path / "model.tflite").write_bytes(tflite(g.output("y", y)))
    code = """
        import resource, numpy as np, pytensor as pt
        resource.setrlimit(resource.RLIMIT_FSIZE, (32768, 32768))
        model = pt.Computation.load("model.tflite", cache="cache")
        print(model.run({"x": np.ones((1, 4096), "f4")})["y"].item(), model.metadata["cache"])
    """
    assert run_python(code, cwd=tmp_path).startswith("4096.0 not used: XNNPACK could not store")
    assert not list(tmp_path.glob("cache/*"))


def test_a_model_with_nothing_to_pack_restarts_from_its_entry(tmp_path, capfd):
    model = pt.Computation.load(tflite(fused_lstm()), cache=tmp_path)
    first = model.run({"x": np.ones((1, 3, 4), "f4")})["y"]
    model.restart()
    assert_array_equal(model.run({"x": np.ones((1, 3, 4), "f4")})["y"], first)
    assert model.metadata["cache"] == "stored"
    assert "ERROR" not in capfd.readouterr().err


def test_weights_that_lie_after_the_tables_are_found_in_the_entry(tmp_path_factory, tmp_path):
    path = converted(tmp_path_factory, "appended")
    model = pt.Computation.load(path, cache=tmp_path)
    assert model.metadata["cache"] == "stored"
    assert_matches_the_interpreter(model, path)
    assert model.snapshot().data == path.read_bytes()


def test_an_interrupted_restart_leaves_a_usable_model_and_no_file_open(tmp_path):
    before = count_open_files()
    g = fused_lstm()  # and a layer for XNNPACK to pack
    z = g.op("FULLY_CONNECTED", g.outputs["y"], g.constant([[1] * 5] * 2), -1, shape=(3, 2))
    model = pt.Computation.load(tflite(g.output("y", z)), cache=tmp_path)
    io = model.bind()
    io.allocate("x").fill(1)
    (first,), loaded = io.run().values(), count_open_files()

    def check():
        io.run()
        model.restart()
        assert_array_equal(*io.run().values(), first)
        assert count_open_files() == loaded

    assert model.metadata["delegates"]
    at_every_point(model.restart, check)
    model.reset()
    assert count_open_files() == before
