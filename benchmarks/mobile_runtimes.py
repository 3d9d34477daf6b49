"""LiteRT and onert: a run of one Relu on 25 MB, against each runtime's usual Python call."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import flatbuffers
import numpy as np
import onert
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import pytensor as pt
from benchmarks import Row, Work, aligned, compare, keep_freed_pages

SHAPE = (1, 2560, 2560)  # 25 MiB of float32


def _relu(shape: tuple[int, ...]) -> bytes:
    relu = schema.BuiltinOperator.RELU
    graph = schema.SubGraphT(
        tensors=[schema.TensorT(shape=shape, name=name, hasRank=True) for name in "xy"],
        inputs=[0],
        outputs=[1],
        operators=[schema.OperatorT(inputs=[0], outputs=[1])],
    )
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=relu, builtinCode=relu)],
        subgraphs=[graph],
        buffers=[schema.BufferT()],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _litert(path: Path, x: np.ndarray) -> Work:
    interpreter = Interpreter(model_path=path, num_threads=1)
    interpreter.allocate_tensors()

    def usual() -> object:
        interpreter.set_tensor(0, x)
        interpreter.invoke()
        return interpreter.get_tensor(1)

    return usual


def _onert(path: Path, x: np.ndarray) -> Work:
    session = onert.infer.session(str(path))
    return lambda: session.infer([x])[0]


def _ours(model: pt.Computation, x: np.ndarray) -> Work:
    """Like the peers, it reads the caller's array and returns a result that is the caller's."""
    io = model.bind(copy=False)
    io["x"] = x
    return lambda: io.run()["y"]


def rows(quick: bool) -> Iterator[Row]:
    keep_freed_pages()
    x = aligned(SHAPE, "float32")
    x[...] = np.random.default_rng(0).standard_normal(SHAPE, np.float32)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "relu.tflite")
        path.write_bytes(_relu(SHAPE))
        for service, name, peer, usual in (
            ("litert", "LiteRT", "Interpreter", _litert),
            ("onert", "onert", "session.infer", _onert),
        ):
            with pt.Computation.load(path, service, threads=1) as model:
                yield compare(
                    f"{name}, 25 MB in and out",
                    _ours(model, x),
                    {peer: usual(path, x)},
                    speedup=2,
                    moved_bytes=(x.nbytes, x.nbytes),
                )
