"""`run` and `inspect` on every runtime."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pytensor as pt
from tests import flat_models
from tests.services.conftest import SERVICES, Workshop
from tests.services.kit import convnet_in_numpy

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 16, 16, 3), "u1")


@pytest.fixture(scope="module", params=SERVICES)
def runtime(request, tmp_path_factory):
    return Workshop(request.param, tmp_path_factory.mktemp(request.param))


def quoted(runtime, model):
    return shlex.quote(runtime.path(model).as_posix())


@pytest.fixture(autouse=True)
def _pictures(command):
    Path("in").mkdir()
    for i, pixels in enumerate(PIXELS):
        Image.fromarray(pixels).save(f"in/{i}.png")


def only(results):
    [result] = results.values()
    return result


def test_images_give_the_networks_answers(command, runtime):
    model, expected = quoted(runtime, "convnet"), convnet_in_numpy(PIXELS / 255)
    report = command.json(f"run {model} in/0.png --scale 1/255")
    assert (report["service"], report["account"]["leaks"]) == (runtime.service, [])
    np.testing.assert_allclose(only(report["outputs"])["values"], expected[:1], atol=1e-4)
    command(f"run {model} in --scale 1/255 --batch 2 --out r.npy --service {runtime.service}")
    np.testing.assert_allclose(np.load("r.npy"), expected, atol=1e-4)


def test_arrays_are_batched_along_an_open_dimension(command, runtime):
    rows = np.arange(20, dtype="f4").reshape(5, 4)
    Path("rows").mkdir()
    for i, row in enumerate(rows):
        np.save(f"rows/{i}.npy", row)
    threads = "" if runtime.service == "xla" else "--threads 1"
    done = command(f"run {quoted(runtime, 'affine')} rows --batch 3 --jobs 2 --out r.npz {threads}")
    assert only(pt.load("r.npz")).tolist() == (2 * rows + 1).tolist()
    assert done.stdout.split()[-4:] == ["leaks", "none", "Saved", "r.npz"]


def test_the_names_that_inspect_gives_are_those_that_run_takes(command, runtime):
    ports = command.json(f"inspect {quoted(runtime, 'pair')}")
    a, b = (port["name"] for port in ports["inputs"])
    np.save("a.npy", np.full((2, 4), 5, "f4"))
    np.save("b.npy", np.full((2, 4), 3, "f4"))
    results = command.json(f"run {quoted(runtime, 'pair')} {b}=b.npy {a}=a.npy")["outputs"]
    assert [results[port["name"]]["mean"] for port in ports["outputs"]] == [8, 2]
    assert f"in {runtime.service}" in command(f"inspect {quoted(runtime, 'pair')}").stdout


def test_inspect_counts_the_networks_weights_and_convolutions(command, runtime):
    report = command.json(f"inspect {quoted(runtime, 'convnet')}")
    assert any("conv" in name.lower() for name in report["operators"])
    others = report["parameters"]["by_dtype"]["float32"]["count"] - 3 * 3 * 3 * 4 - 4 - 4 * 5
    assert 0 <= others <= 5  # some hold constants such as Relu's zero, or a bias of zeros
    assert report["is_stateful"] is False


def quantized_echo(shape, dtype, scale, zero_point):
    graph, quantization = flat_models.Graph(signature=None), ([scale], [zero_point], 0)
    x = graph.input("serving_default_x:0", shape, dtype, quantization=quantization)
    to = graph.constant(shape, "int32")
    y = graph.op("RESHAPE", x, to, shape=shape, dtype=dtype, quantization=quantization)
    Path("q.tflite").write_bytes(flat_models.tflite(graph.output("Identity:0", y)))


@pytest.mark.parametrize(
    ("dtype", "scale", "point"), [("int8", 1 / 255, -128), ("uint8", 0.02, 99)]
)
def test_a_quantized_input_asks_for_a_scale_and_offers_one_that_works(command, dtype, scale, point):
    quantized_echo((1, 16, 16, 3), dtype, scale, point)
    assert f"zero point {point}" in command("inspect q.tflite").stdout
    offer = command.refusal("run q.tflite in").partition(" give ")[2]
    stored = PIXELS.astype(int) + np.iinfo(dtype).min

    command(f"run q.tflite in {offer} --out r.safetensors")
    result = pt.load("r.safetensors")["Identity:0"]
    assert result.quantization == pt.Quantization(scale, point)
    np.testing.assert_array_equal(result.numpy(), stored.astype(dtype), strict=True)

    report = command.json(f"run q.tflite in/0.png {offer} --out r.npz")
    real = (stored[:1] - point) * scale
    np.testing.assert_allclose(pt.load("r.npz")["Identity:0"].numpy(), real, atol=1e-6)
    assert only(report["outputs"])["mean"] == pytest.approx(real.mean(), abs=1e-6)


def test_an_array_for_a_quantized_input_is_real_values_or_stored_ones(command):
    quantized_echo((4,), "int8", 0.5, -3)
    np.save("real.npy", [-100, -0.8, 0.3, 100])
    np.save("stored.npy", np.array([-128, -5, -2, 127], "i1"))
    np.save("unclear.npy", [-128, -5, -2, 127])
    for name in ("real.npy", "stored.npy"):
        report = command.json(f"run q.tflite serving_default_x:0={name}")
        assert only(report["outputs"])["values"] == [-62.5, -1, 0.5, 65]
    assert command.json("run q.tflite real.npy")["inputs"]["serving_default_x:0"]["clipped"] == 0.5
    assert "Save it as int8, or give --scale" in command.refusal("run q.tflite unclear.npy")


@pytest.mark.parametrize("service", ["tensorflow", "xla"])
def test_an_unnamed_batch_axis_is_found_in_an_output_with_time_first(command, tmp_path, service):
    kit = Workshop(service, tmp_path).models
    if service == "xla":
        path = kit.write("swap", lambda x: x.transpose(1, 0, 2), "b, 4, 3")
    else:
        path = kit.write("swap", lambda x: kit.tf.transpose(x, [1, 0, 2]), [None, None, 3])
    steps = np.random.default_rng(0).random((4, 4, 3), "f4")
    Path("rows").mkdir()
    for i, row in enumerate(steps):
        np.save(f"rows/{i}.npy", row)
    command(f"run {path} rows --batch 4 --out r.npy")
    np.testing.assert_array_equal(np.load("r.npy"), steps[:, :, None], strict=True)
