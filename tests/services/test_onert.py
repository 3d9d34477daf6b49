"""What is special to onert."""

import json
import os
import pickle
import shutil
import tempfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pytensor as pt
from pytensor.services.onert import api, trial
from tests.flat_models import Graph, circle, fused_lstm, tflite
from tests.services.converted import converted
from tests.support import aligned, count_open_files, need, need_installed, run_python

need_installed("onert")

X = np.arange(4, dtype="f4")


def arithmetic(code, number, shape=(4,), **options):
    g = Graph()
    y = g.op(code, g.input("x", shape), g.constant(number), shape=shape, **options)
    return g.output("y", y)


def nnpackage(folder, files, **manifest):
    (folder / "metadata").mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    models = [name for name in files if "/" not in name]
    kinds = [name.rpartition(".")[2] for name in models]
    manifest = {"major-version": "1", "models": models, "model-types": kinds, **manifest}
    (folder / "metadata/MANIFEST").write_text(json.dumps(manifest))
    return folder


def chain(folder, shape=(4,), **changes):
    files = {
        "double.circle": circle(arithmetic("MUL", 2, shape)),
        "next.tflite": tflite(arithmetic("ADD", 1, shape)),
    }
    wiring = {
        "pkg-inputs": ["0:0:0"],
        "pkg-outputs": ["1:0:0"],
        "model-connect": [{"from": "0:0:0", "to": ["1:0:0"]}],
    }
    return nnpackage(folder, files, **{**wiring, **changes})


def test_a_tflite_file_runs_here_only_when_onert_is_named(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(tflite(arithmetic("MUL", 2)))
    model = pt.Computation.load(path, "onert")
    assert_array_equal(model.run({"x": X})["y"], 2 * X)
    assert model.snapshot().format == "tflite"
    assert pt.Computation.load(model.snapshot()).service == "onert"
    assert pt.Computation.load(path).service == "litert"


def test_an_nnpackage_loads_and_its_snapshot_is_the_whole_folder(tmp_path):
    files = {"model.circle": circle(arithmetic("MUL", 2)), "metadata/a.cfg": b"BACKENDS=cpu\n"}
    folder = nnpackage(tmp_path / "package.v1", files, configs=["a.cfg"])
    snapshot = pickle.loads(pickle.dumps(pt.Computation.load(folder).snapshot()))
    shutil.rmtree(folder)
    assert_array_equal(pt.Computation.load(snapshot).run({"x": X})["y"], 2 * X)
    snapshot.save(saved := tmp_path / "saved")
    assert {name: (saved / name).read_bytes() for name in files} == files
    assert_array_equal(need("onert").infer.session(str(saved)).infer([X])[0], 2 * X)


def test_an_nnpackage_may_chain_models(tmp_path):
    io = pt.Computation.load(chain(tmp_path)).bind()
    given = io.allocate("y")
    for scale in (1, 5):
        io.run({"x": scale * X})
        assert_array_equal(given, 2 * scale * X + 1)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"models": []}, "names no model"),
        ({"models": "double.circle"}, "no list of 'models'"),
        ({"models": ["gone.circle"]}, "lacks 'gone.circle'"),
        ({"models": ["metadata/MANIFEST"]}, r"not a \.circle or \.tflite model"),
        ({"pkg-outputs": ["2:0:0"]}, r"'pkg-outputs': \['2:0:0'\]; it needs some of"),
        ({"model-connect": [{"from": "7:0:0", "to": ["1:0:0"]}]}, "'7:0:0'"),
        ({"model-connect": []}, "'1:0:0'"),
        ({"shape": (-1,)}, "several models and an input with an open dimension"),
    ],
)
def test_a_wrong_manifest_is_refused_with_the_cause(tmp_path, changes, cause):
    with pytest.raises(pt.FormatError, match=cause):
        pt.Computation.load(chain(tmp_path, **changes))


def test_a_folder_with_a_broken_manifest_or_model_or_none_is_refused(tmp_path):
    with pytest.raises(pt.FormatError, match="has no metadata/MANIFEST"):
        pt.Computation.load(tmp_path, "onert")
    os.truncate(chain(tmp_path) / "next.tflite", 100)
    with pytest.raises(pt.FormatError, match=r"next\.tflite' is damaged or truncated"):
        pt.Computation.load(tmp_path)
    os.truncate(tmp_path / "metadata/MANIFEST", 20)
    with pytest.raises(pt.FormatError, match="is not JSON"):
        pt.Computation.load(tmp_path)


def test_it_writes_into_the_callers_buffer_at_any_alignment():
    io = pt.Computation.load(circle(arithmetic("MUL", 2, (-1,)))).bind(copy=False)
    io["y"].set_user_tensor(buffer := aligned((9,), offset=4))
    for size in (9, 2, 9):
        io["x"] = x = aligned((size,), offset=12)
        x[:] = size
        assert io.run()["y"].shape == (size,)
        assert_array_equal(buffer[:size], 2 * x)


@pytest.mark.parametrize("dtype", api.ELEMENT_TYPES)
def test_every_dtype_goes_in_and_out(dtype):
    g = Graph()
    y = g.op(
        "RESHAPE", g.input("x", (3,), dtype), g.constant([3], "int32"), shape=(3,), dtype=dtype
    )
    values = np.array([0, 1, 100]).astype(dtype)
    result = pt.Computation.load(circle(g.output("y", y))).run({"x": values})["y"]
    assert_array_equal(result.numpy(), values, strict=True)


def test_a_dtype_that_onert_lacks_is_refused():
    g = Graph()
    with pytest.raises(pt.DTypeError, match=r"input 'x' is float16, and a port in onert must be"):
        pt.Computation.load(circle(g.output("y", g.input("x", (3,), "float16"))))


def test_what_onert_cannot_run_is_refused_with_the_reason(tmp_path_factory, capfd):
    for name, error, cause in (
        ("mask", pt.ServiceError, "Unsupported operation: WHERE"),
        ("branch", pt.ServiceError, "an IF whose result has an open dimension"),
        ("appended", pt.FormatError, "weights after its tables"),
    ):
        with pytest.raises(error, match=cause):
            pt.Computation.load(converted(tmp_path_factory, name), "onert")
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("encode", [tflite, circle])
@pytest.mark.parametrize("kind", ["float", "int8"])
def test_a_fused_lstm_is_refused_with_a_service_that_runs_it(encode, kind):
    with pytest.raises(pt.ServiceError, match=r'SEQUENCE_LSTM with state.*"litert"'):
        pt.Computation.load(encode(fused_lstm(kind)), "onert")


def test_operators_that_onert_gets_wrong_are_refused_with_a_service_that_runs_them():
    def quantizer(dtype):
        g, quantization = Graph(), ([0.5], [0], 0)
        y = g.op("QUANTIZE", g.input("x", (4,)), shape=(4,), dtype=dtype, quantization=quantization)
        return circle(g.output("y", y))

    assert pt.Computation.load(quantizer("uint8")).run({"x": X})["y"].tolist() == [0, 2, 4, 6]
    with pytest.raises(pt.ServiceError, match=r'QUANTIZE to int8.*"litert"'):
        pt.Computation.load(quantizer("int8"))
    g = Graph()
    operands = g.input("x", (2,), "int32"), g.constant(3, "int32"), g.constant(1), g.constant(0)
    g.output("y", g.op("ONE_HOT", *operands, shape=(2, 3), axis=-1))
    with pytest.raises(pt.ServiceError, match="ONE_HOT"):
        pt.Computation.load(circle(g))


@pytest.mark.parametrize("kind", ["CONV_2D", "DEPTHWISE_CONV_2D"])
def test_a_convolution_with_int8_weights_runs_only_where_the_batch_is_always_one(kind):
    def doubling(batch):
        g, options = Graph(), {"strideW": 1, "strideH": 1}
        if kind == "DEPTHWISE_CONV_2D":
            options["depthMultiplier"] = 1
        values = 4 * (np.eye(2).reshape(2, 1, 1, 2) if kind == "CONV_2D" else np.ones((1, 1, 1, 2)))
        quantization = [0.5] * 2, [0] * 2, 0 if kind == "CONV_2D" else 3
        weights = g.constant(values, "int8", quantization=quantization)
        x, shape = g.input("x", (batch, 2, 2, 2)), (batch, 2, 2, 2)
        y = g.op(kind, x, weights, g.constant([0, 0]), shape=shape, **options)
        return tflite(g.output("y", y))

    x = np.linspace(-1, 1, 8, dtype="f4").reshape(1, 2, 2, 2)
    y = pt.Computation.load(doubling(1), "onert").run({"x": x})["y"]
    np.testing.assert_allclose(y, 2 * x, atol=0.02)
    for batch, options in (2, {}), (-1, {}), (1, {"resize": "batch"}):
        with pytest.raises(pt.ServiceError, match=r'only for a batch of 1.*"litert"'):
            pt.Computation.load(doubling(batch), "onert", options=options)


def test_a_trial_that_does_not_end_is_stopped(monkeypatch):
    monkeypatch.setattr(trial, "LEAST_SECONDS", 0.001)
    with pytest.raises(pt.ServiceError, match="had not loaded 'model' after 0 s"):
        pt.Computation.load(circle(arithmetic("MUL", 1234)))


def test_a_well_formed_file_that_crashes_onert_crashes_only_a_child():
    with pytest.raises(pt.FormatError, match=r"child process.*Segmentation fault"):
        pt.Computation.load(circle(arithmetic("ADD", 1, bare=True)))


def test_an_empty_input_that_onert_would_crash_on_is_refused():
    g = Graph()
    g.output("y", g.op("MEAN", g.input("x", (-1, 4)), g.constant([0], "int32"), shape=(4,)))
    model = pt.Computation.load(circle(g))
    with pytest.raises(pt.ServiceError, match="input 'x' of 'model' has no elements"):
        model.run({"x": pt.empty((0, 4))})
    assert model.run({"x": np.ones((2, 4), "f4")})["y"].tolist() == [1] * 4


def test_new_shapes_need_no_file_and_nothing_is_left_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (path := tmp_path / "model.circle").write_bytes(circle(arithmetic("MUL", 2, (-1,))))
    files = count_open_files()
    with pt.Computation.load(path) as model:
        path.unlink()
        assert model.run({"x": X[:3]})["y"].tolist() == [0, 2, 4]
        assert not list(tmp_path.iterdir())
    assert count_open_files() <= files


def test_a_forked_child_is_refused_where_it_would_hang(tmp_path):
    (tmp_path / "model.circle").write_bytes(circle(arithmetic("MUL", 2)))
    code = """
        import os, pytensor as pt

        def load_in_a_child():
            if os.fork():
                return os.wait()
            try:
                print(pt.Computation.load("model.circle").service, flush=True)
            except pt.StateError as error:
                print(error, flush=True)
            os._exit(0)

        load_in_a_child()
        pt.Computation.load("model.circle")
        load_in_a_child()
    """
    before, after = run_python(code, cwd=tmp_path).splitlines()
    assert before == "onert"
    assert '"spawn"' in after


def test_another_version_of_the_runtime_is_refused(monkeypatch):
    monkeypatch.setattr(api, "VERSION", (1, 0))
    with pytest.raises(pt.ServiceError, match=r"onert 1\.30.* not supported.*pip install"):
        api.library.__wrapped__()
