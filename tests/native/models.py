"""The small models that the native programs load, by these names, from the folder they start in."""

import numpy as np

from tests import onnx_models

# It adds 1 to `size` floats `turns` times, so it is as large and as long as a test wants.
BUSY = """(int64[1] size, int64 turns, float state) => (float stateN) {
    zeros = ConstantOfShape(size)
    counted = Loop(turns, "", zeros) <body = turn (int64 i, bool go, float[n] before)
        => (bool again, float[n] after) { again = Identity(go) after = Add(before, one) }>
    most = ReduceMax <keepdims = 0> (counted)
    stateN = Add(state, most) }"""
# Outputs that a runtime could make of memory which it does not own, and some that are no numbers.
ODD = """(float[2] x, float[2] same) => (float[2] same, float[2] y, float[2] alias, float[1,2] row,
        float[2] echo, bool[2] positive, string[2] words, seq(float[2]) list) {
    y = Neg(x) alias = Identity(y) row = Reshape(y, flat) echo = Identity(x)
    positive = Greater(x, zero) words = Cast <to = 8> (x) list = SequenceConstruct(x) }"""
GRAPHS = {
    "counter": ("(float[2] x, float[2] state) => (float[2] stateN) { stateN = Add(state, x) }", {}),
    "pair": (
        """(float[batch,3] x) => (float[batch,3] twice, float total) {
            twice = Add(x, x) total = ReduceSum <keepdims = 0> (x) }""",
        {},
    ),
    "channel_means": (
        """(float[batch,3,height,width] image) => (float[batch,3] means) {
            means = ReduceMean <keepdims = 0> (image, space) }""",
        {"space": np.array([2, 3])},
    ),
    "lookup": (
        """(int64[1] index) => (float[1,1000] row) {
            picker = Gather(pickers, index) row = MatMul(picker, table) }""",
        {
            "pickers": np.eye(8, 1000, dtype="f4"),
            "table": np.arange(1_000_000, dtype="f4").reshape(1000, 1000),
        },
    ),
    "busy": (BUSY, {"one": np.array(1, "f4")}),
    "odd": (ODD, {"flat": np.array([1, 2]), "zero": np.array(0, "f4")}),
    "classifier": (
        """(float[batch,3,224,224] image) => (float[batch,1000] logits) {
            pooled = AveragePool <kernel_shape = [56, 56], strides = [56, 56]> (image)
            features = Flatten(pooled) logits = MatMul(features, weights) }""",
        {"weights": np.random.default_rng(0).normal(size=(48, 1000)).astype("f4")},
    ),
}


def _write(folder, name):
    graph, weights = GRAPHS[name]
    (folder / f"{name}.onnx").write_bytes(onnx_models.model(graph, **weights))
    return folder / f"{name}.onnx"


def write_classifier(folder):
    """For examples/native/classify: the paths of a small model, and of one black frame."""
    (folder / "black.rgb").write_bytes(bytes(480 * 640 * 3))
    return _write(folder, "classifier"), folder / "black.rgb"


def write_models(folder):
    for name in GRAPHS:
        _write(folder, name)
    (folder / "cut_short.onnx").write_bytes((folder / "lookup.onnx").read_bytes()[:1000])
    unknown = onnx_models.model("(float[2] x) => (float[2] y) { y = NoSuchOperator(x) }")
    (folder / "unknown_operator.onnx").write_bytes(unknown)
