from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pytensor as pt
from tests import onnx_models

GRAPH = "(float[n,?,3] x, float[1] bias) => (float[n,?,3] y) { y = Add(x, bias) }"


def words(done):
    return [" ".join(line.split()) for line in done.stdout.splitlines()]


def test_a_models_ports_are_listed(command):
    command.model(GRAPH, bias=np.ones(1, "f4"))
    assert words(command("inspect m.onnx"))[:8] == [
        "m.onnx, in onnxruntime", "", "Inputs", "x f32[n,?,3]", "bias f32[1] optional", "",
        "Outputs", "y f32[n,?,3]",
    ]  # fmt: skip
    report = command.json("inspect m.onnx")
    plain = {"dtype": "float32", "layout": None, "quantization": None}
    assert report["inputs"] == [
        {"name": "x", "shape": ["n", None, 3], "optional": False, **plain},
        {"name": "bias", "shape": [1], "optional": True, **plain},
    ]
    assert report["outputs"] == [{"name": "y", "shape": ["n", None, 3], **plain}]
    assert report["metadata"]["providers"] == ["CPUExecutionProvider"]


def test_the_service_and_its_options_can_be_given(command):
    command.model(GRAPH, "m.bin")
    assert "which service" in command.refusal("inspect m.bin")
    line = "inspect m.bin --service onnxruntime --option"
    assert command.json(f"""{line} 'providers=["CPUExecutionProvider"]'""")["inputs"]
    assert "no option 'colour'" in command.refusal(f"{line} colour=red")
    assert "KEY=VALUE" in command.refusal(f"{line} colour")


def test_names_from_a_model_stay_text(command):
    model = onnx_models.proto("(float[1] x) => (float[1] y) { y = Relu(x) }")
    name = model.graph.input[0].name = model.graph.node[0].input[0] = "[red]\x1b[2J\nx"
    Path("m.onnx").write_bytes(model.SerializeToString())
    assert r"[red]\x1b[2J\nx f32[1]" in words(command("inspect m.onnx"))
    assert command.json("inspect m.onnx")["inputs"][0]["name"] == name


def test_a_files_tensors_are_listed_without_being_read(command):
    weights = pt.zeros((2, 500), "int8", layout="OI", quantization=pt.Quantization(0.5, -3))
    pt.save("a.safetensors", {"weights": weights, "bias": pt.zeros(2, "bfloat16")})
    np.savez_compressed("a.npz", x=np.zeros((4, 5), ">i8"))
    before = pt.memory.stats().num_allocs
    assert sorted(words(command("inspect a.safetensors"))) == [
        "a.safetensors: 2 tensors, 1.0 kB",
        "bias bf16[2] 4 B",
        "weights i8[2,500] 1.0 kB OI, scale 0.5, zero point -3",
    ]
    assert command.json("inspect a.npz")["tensors"] == [
        {"name": "x", "dtype": "int64", "shape": [4, 5], "nbytes": 160}
        | {"layout": None, "quantization": None}
    ]
    assert pt.memory.stats().num_allocs == before


def test_an_array_and_an_image_are_one_tensor_each(command):
    np.save("a.npy", np.zeros((), "f2"))
    Image.new("P", (4, 3)).save("a.PNG")
    assert words(command("inspect a.npy")) == ["a.npy: 1 tensor, 2 B", "f16[] 2 B"]
    assert words(command("inspect a.PNG"))[1] == "u8[3,4,3] 36 B HWC"


@pytest.mark.parametrize("contents", [None, b"", b"version https://git-lfs.github.com/spec/v1\n"])
@pytest.mark.parametrize("name", ["a.onnx", "a.npy", "a.npz", "a.safetensors", "a.jpg", "a.txt"])
def test_a_missing_empty_or_wrong_file_is_named(command, name, contents):
    command.echo("float[1]")
    if contents is not None:
        Path(name).write_bytes(contents)
    assert name in command.refusal(f"inspect {name}")
