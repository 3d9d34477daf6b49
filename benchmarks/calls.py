"""The cheap calls, a live view and the import, beside PyTorch, ONNX Runtime and NumPy."""

import os
import subprocess
import sys
from collections.abc import Iterator

import numpy as np
import onnx.parser
import onnxruntime
import torch

import pytensor as pt
from benchmarks import Row, aligned, compare
from benchmarks._memory import peak_growth

SHAPE = (8, 3, 224, 224)
TINY_MODEL = """
    <ir_version: 10, opset_import: ["": 21]>
    tiny (float[1,16] x) => (float[1,16] y) { y = Relu(x) }
"""


def _calls() -> Iterator[Row]:
    array = aligned(SHAPE, "float32")
    ours, theirs = pt.as_tensor(array), torch.from_numpy(array)
    pairs = {
        "a slice": (lambda: ours[2:5], lambda: theirs[2:5]),
        "a 4-axis slice": (
            lambda: ours[2:5, 1:3, 10:74, 20:84],
            lambda: theirs[2:5, 1:3, 10:74, 20:84],
        ),
        "a 4-axis SubTensor": (
            lambda: pt.SubTensor(ours, (3, 2, 64, 64), (2, 1, 10, 20)),
            lambda: theirs[2:5, 1:3, 10:74, 20:84],
        ),
        "as_tensor(array)": (lambda: pt.as_tensor(array), lambda: torch.from_dlpack(array)),
        "numpy()": (lambda: ours.numpy(), lambda: np.from_dlpack(theirs)),
    }
    for name, (call, peer) in pairs.items():
        yield compare(name, call, {"PyTorch": peer}, speedup=1, effort=0.5)
    yield compare(
        "empty",
        lambda: pt.empty((3, 224, 224)),
        {"PyTorch": lambda: torch.empty((3, 224, 224))},
        speedup=1,
        tolerance=None,
    )


def _tiny_run() -> Row:
    model = onnx.parser.parse_model(TINY_MODEL).SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    inputs = {"x": aligned((1, 16), "float32")}
    binding = pt.Computation.load(model, threads=1).bind(copy=False)
    binding["x"] = inputs["x"]
    binding.allocate("y")
    return compare(
        "binding.run() of a tiny model",
        lambda: binding.run()["y"],
        {"ONNX Runtime": lambda: session.run(["y"], inputs)[0]},
        speedup=1,
    )


def _view_bytes(library: str, count: int) -> float:
    setup = f"import {library}; t = {library}.zeros({SHAPE}); views = [None] * {count}"
    return peak_growth(setup, f"for i in range({count}): views[i] = t[2:5]") / count


def _import(quick: bool) -> Row:
    def seconds(module: str) -> float:
        code = f"import time; t = time.perf_counter(); import {module}"
        command = [sys.executable, "-c", f"{code}; print(time.perf_counter() - t)"]
        environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
        return float(subprocess.check_output(command, env=environment))

    rounds = [(seconds("pytensor"), seconds("numpy")) for _ in range(1 if quick else 15)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    return Row("import", ours, {"NumPy": theirs}, speedup=1 / 1.5)


def rows(quick: bool) -> Iterator[Row]:
    yield from _calls()
    yield _tiny_run()
    count = 10_000 if quick else 200_000
    ours, theirs = (_view_bytes(library, count) for library in ("pytensor", "torch"))
    yield Row("a live view", ours, {"PyTorch": theirs}, "bytes", speedup=1)
    yield _import(quick)
