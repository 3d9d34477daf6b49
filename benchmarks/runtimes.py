"""Relu on 25 MB in ONNX Runtime, TensorFlow and XLA, against each one's usual Python call."""

import tempfile
from collections.abc import Iterator

import jax
import numpy as np
import onnx.parser
import onnxruntime
import tensorflow as tf

import pytensor as pt
from benchmarks import Row, Work, aligned, compare

_WITHIN_20_PERCENT = 1 / 1.2
# For its first dozens of runs, malloc gives every contender's results new pages.
_EFFORT = 5


def _bound(model: pt.Computation, x: np.ndarray) -> Work:
    io = model.bind(copy=False)
    (source,), (result,) = io.inputs, io.outputs
    io[source] = x
    return lambda: io.run()[result].numpy()


def _onnxruntime(x: np.ndarray) -> Row:
    graph = f"(float{list(x.shape)} x) => (float{list(x.shape)} y) {{ y = Relu(x) }}"
    text = f'<ir_version: 10, opset_import: ["": 21]> relu {graph}'
    data = onnx.parser.parse_model(text).SerializeToString()
    # Idle threads would spin, and take the cores from whichever session runs next.
    sleep = "session.intra_op.allow_spinning", "0"
    settings = onnxruntime.SessionOptions()
    settings.add_session_config_entry(*sleep)
    session = onnxruntime.InferenceSession(data, settings)
    return compare(
        "ONNX Runtime",
        _bound(pt.Computation.load(data, options={"config": dict([sleep])}), x),
        {"session.run": lambda: session.run(None, {"x": x})[0]},
        speedup=_WITHIN_20_PERCENT,
        effort=_EFFORT,
    )


def _tensorflow(x: np.ndarray) -> Row:
    module = tf.Module()
    module.relu = tf.function(lambda x: {"y": tf.nn.relu(x)}, [tf.TensorSpec(x.shape)])
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, signatures=module.relu)
        signature = tf.saved_model.load(folder).signatures["serving_default"]
        model = pt.Computation.load(folder)
    forms = [
        lambda: signature(x=x)["y"].numpy(),
        lambda: np.asarray(signature(x=tf.constant(x))["y"]),
    ]
    return compare(
        "TensorFlow", _bound(model, x), {"signature call": forms}, speedup=2, effort=_EFFORT
    )


def _xla(x: np.ndarray) -> Row:
    relu = jax.jit(jax.nn.relu)
    model = pt.Computation.load(jax.export.export(relu)(x).mlir_module_serialized)
    return compare(
        "XLA, aligned input",
        _bound(model, x),
        {"jax.jit": [lambda: np.asarray(relu(x)), lambda: np.asarray(relu(jax.device_put(x)))]},
        speedup=_WITHIN_20_PERCENT,
        effort=_EFFORT,
    )


def rows(quick: bool) -> Iterator[Row]:
    x = aligned((16, 16) if quick else (2500, 2500), "float32")
    x[...] = np.random.default_rng(0).standard_normal(x.shape)
    for row in (_onnxruntime, _tensorflow, _xla):
        yield row(x)
