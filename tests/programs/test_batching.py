"""Where a port's batch is, and whether a model's rows affect each other."""

import numpy as np
import pytest

import pytensor as pt
from pytensor.programs.batching import batch_axis, why_rows_mix
from tests import flat_models, onnx_models
from tests.services.conftest import kit_class
from tests.support import need


@pytest.mark.parametrize(
    ("shape", "layout", "axis"),
    [
        (("n", 3), None, 0),
        ((None, None, 3), None, 0),
        ((4, 3), None, 0),
        (None, None, 0),
        (("b", "n", 3), None, 0),
        (("seq", "batch", 3), None, 1),
        ((2, "Batch_Size", 128), None, 1),
        (("T", "N", 3), None, 1),
        (("time", 3), None, None),
        (("frames", 3), "NC", 0),
        (("a", "b", 3), "TNC", 1),
        (("h", "w", 3), "HWC", None),
        ((), None, None),
    ],
)
def test_an_inputs_batch_axis_is_shown_by_its_layout_or_its_names(shape, layout, axis):
    assert batch_axis(pt.TensorInfo(shape, layout=layout)) == axis


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        (("rows", 5), 0),
        (("k", "rows", 5), 1),
        ((2, "batch_size"), 1),
        (("unk__12", 5), 0),
        ((None,), 0),
        ((1, 5), 0),
        ((3,), None),
        (("k", 5), None),
        (("detections",), None),
        (("rows", "rows"), None),
    ],
)
def test_another_ports_batch_axis_has_the_name_of_the_leading_inputs(shape, axis):
    assert batch_axis(pt.TensorInfo(shape), pt.TensorInfo(("rows", "k"))) == axis


QUANTIZE = "q, s, z = DynamicQuantizeLinear(x) y = DequantizeLinear(q, s, z)"
PORTS = "(float[n,4] x) => (float[n,4] y)"
ONES = np.ones(4, "f4")
BRANCHES = f"""yes = Constant <value = bool {{1}}> () r = If (yes) <
    then_branch = a () => (float[n,4] y) {{ {QUANTIZE} }},
    else_branch = b () => (float[n,4] w) {{ w = Neg(x) }} > """


def in_a_function():
    return need("onnx.parser").parse_model(
        f"""<ir_version: 10, opset_import: ["": 21, "local": 1]>
        g {PORTS} {{ y = local.f(x) }}
        <domain: "local", opset_import: ["": 21]> f (x) => (y) {{ {QUANTIZE} }}"""
    )


def fused():
    body = "y = com.microsoft.DynamicQuantizeMatMul(x, w, s)"
    model = onnx_models.proto(f"{PORTS} {{ {body} }}", w=np.eye(4, dtype="i1"), s=ONES[:1])
    model.opset_import.add(domain="com.microsoft", version=1)
    return model


def normalised(mode):
    results = "y, m, v" if mode else "y"
    body = f"{results} = BatchNormalization <training_mode = {mode}> (x, a, b, c, d)"
    return onnx_models.proto(f"{PORTS} {{ {body} }}", a=ONES, b=ONES, c=ONES, d=ONES)


def with_scale(scale):
    body = f"{scale} q = QuantizeLinear(x, s) y = DequantizeLinear(q, s)"
    return onnx_models.proto(f"{PORTS} {{ {body} }}", k=np.array(1 / 255, "f4"))


def is_moved_by_its_neighbour(model):
    name, rows = model.program_shape.parameters[0].name, np.float32([[0.1, 0.3, 0.7, 0.9]] * 2)
    [calm], [loud] = (model.run({name: rows * np.float32([[1], [by]])}).values() for by in (1, 100))
    return calm.tolist()[0] != loud.tolist()[0]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: onnx_models.proto(f"{PORTS} {{ {QUANTIZE} }}"), "DynamicQuantizeLinear"),
        (
            lambda: onnx_models.proto(f"(float[n,4] x) => (float[n,4] r) {{ {BRANCHES} }}"),
            "DynamicQuantizeLinear",
        ),
        (in_a_function, "DynamicQuantizeLinear"),
        (fused, "DynamicQuantizeMatMul"),
        (lambda: with_scale("m = ReduceMax <keepdims = 0> (x) s = Mul(m, k)"), "ReduceMax"),
        (lambda: with_scale("s = Identity(k)"), None),
        (lambda: normalised(1), "training mode"),
        (lambda: normalised(0), None),
    ],
)
def test_an_onnx_model_is_said_to_mix_rows_if_it_does(tmp_path, make, words):
    path = tmp_path / "m.onnx"
    path.write_bytes(make().SerializeToString())
    with pt.Computation.load(path) as model:
        assert is_moved_by_its_neighbour(model) == bool(words)
        for reason in why_rows_mix(model), why_rows_mix(model, path):
            assert words in reason if words else reason is None


@pytest.mark.parametrize("body", [QUANTIZE, "y = Neg(x)"])
def test_so_is_one_in_the_ort_format(tmp_path, body):
    runtime = need("onnxruntime")
    options = runtime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "m.ort")
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    runtime.InferenceSession(onnx_models.model(f"{PORTS} {{ {body} }}"), options)
    with pt.Computation.load(tmp_path / "m.ort") as model:
        assert bool(why_rows_mix(model)) == is_moved_by_its_neighbour(model) == (body == QUANTIZE)


@pytest.mark.parametrize("range_given", [False, True])
def test_so_is_a_saved_model(tmp_path, range_given):
    kit = kit_class("tensorflow")(tmp_path)
    quantize = kit.tf.quantization.quantize_and_dequantize_v2
    path = kit.write("m", lambda x: quantize(x, 0.0, 1.0, range_given=range_given), [None, 4])
    with pt.Computation.load(path) as model:
        assert is_moved_by_its_neighbour(model) != range_given
        assert bool(why_rows_mix(model)) == bool(why_rows_mix(model, path)) != range_given


@pytest.mark.parametrize("xnnpack", [True, False])
def test_tflites_dynamic_range_quantization_keeps_rows_apart(xnnpack):
    graph = flat_models.Graph()
    weights = graph.constant(np.eye(4) * 100, "int8", quantization=([0.01], [0], 0))
    y = graph.op("FULLY_CONNECTED", graph.input("x", (2, 4)), weights, -1, shape=(2, 4))
    data = flat_models.tflite(graph.output("y", y))
    with pt.Computation.load(data, options={"xnnpack": xnnpack}) as model:
        assert not is_moved_by_its_neighbour(model) and why_rows_mix(model) is None
