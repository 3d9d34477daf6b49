from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pytensor as pt
from tests import flat_models, onnx_models
from tests.support import need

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


BRANCHING = """(float[n,4] x, bool c) => (float[n,4] y) {
    two = Constant <value = int64[2] {1, 2}> ()
    h = MatMul(x, w)
    y = If (c) <then_branch = yes () => (float[n,4] a) <float[1] k = {3}> { a = Mul(h, k) },
                else_branch = no () => (float[n,4] b) { b = MatMul(h, w) }> }"""


def save_with_external_data(graph=BRANCHING):
    model = onnx_models.proto(graph, w=np.ones((4, 4), "f4"))
    settings = {"save_as_external_data": True, "location": "m.data", "size_threshold": 64}
    need("onnx").save(model, "m.onnx", **settings)


def test_a_models_contents_are_counted_with_its_subgraphs(command):
    save_with_external_data()
    report = command.json("inspect m.onnx")
    assert (report["opset"], report["is_stateful"], report["error"]) == (
        {"ai.onnx": 21},
        False,
        None,
    )
    assert report["operators"] == {"MatMul": 2, "Constant": 1, "If": 1, "Mul": 1}
    assert report["parameters"] == {
        "count": 19,
        "nbytes": 84,
        "by_dtype": {"float32": {"count": 17, "nbytes": 68}, "int64": {"count": 2, "nbytes": 16}},
    }
    expected = {"opset ai.onnx 21", "external data m.data (64 B)", "keeps state no", "MatMul 2"}
    assert expected | {"Parameters: 19, in 84 B"} <= set(words(command("inspect m.onnx")))


def test_a_model_that_cannot_be_loaded_shows_what_it_can_and_why(command):
    save_with_external_data()
    Path("m.data").unlink()
    done = command("inspect m.onnx", status=2)
    assert {"x f32[n,4]", "external data m.data (missing)", "MatMul 2"} <= set(words(done))
    assert "m.data" in done.stderr

    command.model("(string[n] x) => (seq(float[2]) y) { y = Tokenize(x) }")
    [report] = command.lines("inspect m.onnx", status=2)
    assert "Tokenize" in report["error"] and report["operators"] == {"Tokenize": 1}
    assert [port["dtype"] for port in report["inputs"] + report["outputs"]] == [
        "string",
        "sequence",
    ]

    g = flat_models.Graph()
    y = g.op("unheard_of", g.input("x", (-1, 4)), g.constant([1, 2], "int8"), shape=(4,))
    Path("m.tflite").write_bytes(flat_models.tflite(g.output("y", y)))
    shown = words(command("inspect m.tflite --service onert", status=2))
    assert {"x f32[?,4]", "unheard_of 1", "int8 2 2 B"} <= set(shown)


def test_an_ort_file_is_counted_too(command):
    runtime = need("onnxruntime")
    command.model(BRANCHING, w=np.ones((4, 4), "f4"))
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.optimized_model_filepath = "m.ort"
    runtime.InferenceSession("m.onnx", options)
    report = command.json("inspect m.ort")
    assert (report["opset"], report["operators"]) == (
        {"ai.onnx": 21},
        {"MatMul": 2, "If": 1, "Mul": 1},
    )
    assert report["parameters"]["by_dtype"]["float32"] == {"count": 17, "nbytes": 68}


def test_entries_that_are_not_tensors_are_listed_with_the_rest(command):
    np.savez("a.npz", x=np.zeros(3, "f4"), names=np.array(["cat", "horse"]))
    assert words(command("inspect a.npz"))[1:] == [
        "x f32[3] 12 B",
        "names <U5[2] 40 B pytensor.load cannot read it",
    ]
    assert "names" in command.json("inspect a.npz")["tensors"][1]["error"]
