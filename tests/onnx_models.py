"""Small ONNX models, written in ONNX's text syntax."""

from tests.support import need, need_installed


def proto(graph, **weights):
    """`graph` is such as "(float[n] x) => (float[n] y) { y = Relu(x) }"."""
    need_installed("onnxruntime")
    onnx, parser = need("onnx"), need("onnx.parser")
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> graph {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in weights.items())
    return model


def model(graph, **weights):
    return proto(graph, **weights).SerializeToString()
