"""LiteRT and onert: a run of one Relu on 25 MB, beside each one's usual call and its best."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import flatbuffers
import numpy as np
import onert
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import pytensor as pt
from benchmarks import Row, Work, aligned, compare, keep_freed_pages

SHAPE = (1, 2560, 2560)  # 25 MiB of float32
_USUAL, _BEST = "the usual call", "with no copy"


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


def _litert(path: Path, x: np.ndarray) -> dict[str, Work]:
    usual, best = (Interpreter(model_path=path, num_threads=1) for _ in range(2))
    usual.allocate_tensors()
    best.allocate_tensors()
    best.set_tensor(0, x)

    def copying() -> object:
        usual.set_tensor(0, x)
        usual.invoke()
        return usual.get_tensor(1)

    def in_its_own_buffers() -> object:
        """For a program that makes its input there, and reads the result before the next run."""
        best.invoke()
        return best.tensor(1)()

    return {_USUAL: copying, _BEST: in_its_own_buffers}


def _onert(path: Path, x: np.ndarray) -> dict[str, Work]:
    usual, best = (onert.infer.session(str(path)) for _ in range(2))
    best.infer([x])  # which prepares it

    def on_lent_memory() -> object:
        best.set_input(0, x)
        best.run()
        return best.get_output(0)

    return {_USUAL: lambda: usual.infer([x])[0], _BEST: on_lent_memory}


def _ours(model: pt.Computation, x: np.ndarray) -> Work:
    """Like the usual calls, it reads the caller's array, and its result is the caller's."""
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
        for service, name, peers in ("litert", "LiteRT", _litert), ("onert", "onert", _onert):
            with pt.Computation.load(path, service, threads=1) as model:
                row = compare(
                    f"{name}, 25 MB in and out",
                    _ours(model, x),
                    peers(path, x),
                    speedup=2,
                    moved_bytes=(x.nbytes, x.nbytes),
                )
            yield replace(row, against=_USUAL)
