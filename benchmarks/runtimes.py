"""Relu on 25 MB in ONNX Runtime, TensorFlow and XLA, against each one's usual Python call."""

import tempfile
from collections.abc import Iterator

import jax
import numpy as np
import onnx.parser
import onnxruntime
import tensorflow as tf

import pytensor as pt
from benchmarks import Row, Work, aligned, best_times, keep_freed_pages

_WITHIN_20_PERCENT = 1 / 1.2
_TURNS = 4


def _compare(name: str, ours: Work, peer: str, forms: list[Work], speedup: float) -> Row:
    """Each turn is many runs long, since the first few find another's result in the cache."""
    if not all(np.array_equal(np.asarray(ours()), np.asarray(form())) for form in forms):
        raise AssertionError(f"{name}: {peer} gives another answer than pytensor")
    turns = [[best_times([work], 0.6)[0] for work in (ours, *forms)] for _ in range(_TURNS)]
    best = np.min(turns, axis=0).tolist()
    return Row(name, best[0], {peer: min(best[1:])}, speedup=speedup)


def _bound(model: pt.Computation, x: np.ndarray) -> Work:
    io = model.bind(copy=False)
    (source,), (result,) = io.inputs, io.outputs
    io[source] = x

    def run() -> np.ndarray:
        answer = io.run()[result].numpy()
        io[result] = None  # like the peers', this result is freed before the next is made
        return answer

    return run


def _onnxruntime(x: np.ndarray) -> Row:
    graph = f"(float{list(x.shape)} x) => (float{list(x.shape)} y) {{ y = Relu(x) }}"
    text = f'<ir_version: 10, opset_import: ["": 21]> relu {graph}'
    data = onnx.parser.parse_model(text).SerializeToString()
    # Idle threads would spin, and take the cores from whichever session runs next.
    sleep = "session.intra_op.allow_spinning", "0"
    settings = onnxruntime.SessionOptions()
    settings.add_session_config_entry(*sleep)
    session = onnxruntime.InferenceSession(data, settings)
    return _compare(
        "ONNX Runtime",
        _bound(pt.Computation.load(data, options={"config": dict([sleep])}), x),
        "session.run",
        [lambda: session.run(None, {"x": x})[0]],
        speedup=_WITHIN_20_PERCENT,
    )


def _tensorflow(x: np.ndarray) -> Row:
    module = tf.Module()
    module.relu = tf.function(lambda x: {"y": tf.nn.relu(x)}, [tf.TensorSpec(x.shape)])
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, signatures=module.relu)
        signature = tf.saved_model.load(folder).signatures["serving_default"]
        model = pt.Computation.load(folder)
    forms: list[Work] = [
        lambda: signature(x=x)["y"].numpy(),
        lambda: np.asarray(signature(x=tf.constant(x))["y"]),
    ]
    return _compare("TensorFlow", _bound(model, x), "signature call", forms, speedup=2)


def _xla(x: np.ndarray) -> Row:
    relu = jax.jit(jax.nn.relu)
    model = pt.Computation.load(jax.export.export(relu)(x).mlir_module_serialized)
    return _compare(
        "XLA, aligned input",
        _bound(model, x),
        "jax.jit",
        [lambda: np.asarray(relu(x)), lambda: np.asarray(relu(jax.device_put(x)))],
        speedup=_WITHIN_20_PERCENT,
    )


def rows(quick: bool) -> Iterator[Row]:
    keep_freed_pages()
    x = aligned((16, 16) if quick else (2500, 2500), "float32")
    x[...] = np.random.default_rng(0).standard_normal(x.shape)
    for row in (_onnxruntime, _tensorflow, _xla):
        yield row(x)
