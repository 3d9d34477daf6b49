"""Relu on 25 MB in ONNX Runtime, TensorFlow and XLA, beside their usual and their best calls."""

import tempfile
from collections.abc import Iterator

import jax
import numpy as np
import onnxruntime
import tensorflow as tf

import pytensor as pt
from benchmarks import Row, Work, aligned, best_times, keep_freed_pages
from benchmarks._sessions import bound_run, onnx_model

_WITHIN_20_PERCENT = 1 / 1.2
_TURNS = 4
_USUAL, _BEST = "the usual call", "on lent memory"


def _compare(name: str, ours: Work, peers: dict[str, list[Work]], speedup: float) -> Row:
    """The target is about the first peer, which is the usual call.

    Each turn is many runs long, since the first few find another's result in the cache.
    """
    forms = [(peer, form) for peer, each in peers.items() for form in each]
    for peer, form in forms:
        if not np.array_equal(np.asarray(ours()), np.asarray(form())):
            raise AssertionError(f"{name}: {peer} gives another answer than pytensor")
    works = [ours, *(form for _, form in forms)]
    turns = [[best_times([work], 0.6)[0] for work in works] for _ in range(_TURNS)]
    own, *others = np.min(turns, axis=0).tolist()
    timed = list(zip(forms, others, strict=True))
    best = {peer: min(t for (whose, _), t in timed if whose == peer) for peer in peers}
    return Row(name, own, best, speedup=speedup, against=next(iter(peers)))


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
    data = onnx_model(graph)
    # Idle threads would spin, and take the cores from whichever session runs next.
    sleep = "session.intra_op.allow_spinning", "0"
    settings = onnxruntime.SessionOptions()
    settings.add_session_config_entry(*sleep)
    session = onnxruntime.InferenceSession(data, settings)
    return _compare(
        "ONNX Runtime",
        _bound(pt.Computation.load(data, options={"config": dict([sleep])}), x),
        {
            _USUAL: [lambda: session.run(None, {"x": x})[0]],
            _BEST: [bound_run(session, {"x": x}, "y")],
        },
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
    lend = tf.experimental.dlpack.from_dlpack  # it needs an aligned array
    lent: list[Work] = [lambda: np.from_dlpack(signature(x=lend(x.__dlpack__()))["y"])]
    return _compare("TensorFlow", _bound(model, x), {_USUAL: forms, _BEST: lent}, speedup=2)


def _xla(x: np.ndarray) -> Row:
    relu = jax.jit(jax.nn.relu)
    model = pt.Computation.load(jax.export.export(relu)(x).mlir_module_serialized)
    return _compare(
        "XLA, aligned input",
        _bound(model, x),
        {_USUAL: [lambda: np.asarray(relu(x)), lambda: np.asarray(relu(jax.device_put(x)))]},
        speedup=_WITHIN_20_PERCENT,
    )


def rows(quick: bool) -> Iterator[Row]:
    keep_freed_pages()
    x = aligned((16, 16) if quick else (2500, 2500), "float32")
    x[...] = np.random.default_rng(0).standard_normal(x.shape)
    for row in (_onnxruntime, _tensorflow, _xla):
        yield row(x)
