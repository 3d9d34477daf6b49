"""The cheap calls, a live view and the import, beside PyTorch and NumPy."""

import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

import pytensor as pt
from benchmarks import Row, Work, aligned, compare
from benchmarks._memory import peak_growth

SHAPE = (8, 3, 224, 224)


def _calls() -> Iterator[Row]:
    array = aligned(SHAPE, "float32")
    ours, theirs = pt.as_tensor(array), torch.from_numpy(array)
    corner: dict[str, Work] = {
        "PyTorch": lambda: theirs[2:5, 1:3, 10:74, 20:84],
        "NumPy": lambda: array[2:5, 1:3, 10:74, 20:84],
    }
    cases: dict[str, tuple[Work, dict[str, Work]]] = {
        "a slice": (
            lambda: ours[2:5],
            {"PyTorch": lambda: theirs[2:5], "NumPy": lambda: array[2:5]},
        ),
        "a 4-axis slice": (lambda: ours[2:5, 1:3, 10:74, 20:84], corner),
        "a 4-axis SubTensor": (lambda: pt.SubTensor(ours, (3, 2, 64, 64), (2, 1, 10, 20)), corner),
        "as_tensor(array)": (
            lambda: pt.as_tensor(array),
            {"PyTorch": lambda: torch.from_numpy(array)},
        ),
        "numpy()": (lambda: ours.numpy(), {"PyTorch": lambda: theirs.numpy()}),
        "empty": (
            lambda: pt.empty((3, 224, 224)),
            {
                "PyTorch": lambda: torch.empty(3, 224, 224),
                "NumPy": lambda: np.empty((3, 224, 224), np.float32),
            },
        ),
    }
    for name, (call, peers) in cases.items():
        tolerance = None if name == "empty" else 0
        row = compare(name, call, peers, speedup=1, tolerance=tolerance, effort=0.5)
        yield replace(row, against="PyTorch")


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
    count = 10_000 if quick else 200_000
    peers = {"PyTorch": _view_bytes("torch", count), "NumPy": _view_bytes("numpy", count)}
    yield Row("a live view", _view_bytes("pytensor", count), peers, "bytes", 1, against="PyTorch")
    yield _import(quick)
