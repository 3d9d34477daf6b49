"""Measuring the ways of writing one whole program, each in a process of its own."""

import ast
import importlib
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import cycle, islice
from multiprocessing import active_children, get_context
from pathlib import Path
from typing import Any

import numpy as np

_FOLDER = Path(__file__).with_name("_programs")


@dataclass(frozen=True)
class Version:
    """A file of `_programs`, and what its `main` takes after the inputs."""

    module: str
    settings: tuple[object, ...]
    is_exact: bool = True
    """If not, it gives the model other pixels, and its answers only have to be alike."""


@dataclass
class Figures:
    """Each by the name of its version."""

    seconds: dict[str, float] = field(default_factory=dict)
    """For one input, in the best turn."""
    first_seconds: dict[str, float] = field(default_factory=dict)
    """From the program's imports to its first answer."""
    peak_bytes: dict[str, float] = field(default_factory=dict)
    lines: dict[str, float] = field(default_factory=dict)


def count_lines(source: str) -> int:
    """The lines that are not blank, a comment or the file's docstring."""
    tree = ast.parse(source)
    start = tree.body[0].end_lineno if ast.get_docstring(tree) else 0
    return sum(line.strip()[:1] not in ("", "#") for line in source.splitlines()[start:])


def contest(
    versions: Mapping[str, Version],
    inputs: Sequence[object] | Path,
    *,
    turn: int,
    rounds: int,
    tolerance: float,
) -> Figures:
    """Gives each version the same inputs, `turn` at a time, and checks that the answers agree.

    The inputs repeat for ever. A path is that of an array whose rows they are.
    """
    figures = Figures()
    with ExitStack() as stack:
        processes = {}
        for name, version in versions.items():
            process = processes[name] = stack.enter_context(_process())
            stack.callback(process.submit, _stop)
            figures.first_seconds[name] = process.submit(_start, version, inputs).result()
            figures.lines[name] = count_lines((_FOLDER / f"{version.module}.py").read_text())
        for _ in range(rounds):
            expected = None
            for name, process in processes.items():
                seconds, answers = process.submit(_take, turn).result()
                figures.seconds[name] = min(seconds / turn, figures.seconds.get(name, seconds))
                expected = answers if expected is None else expected
                note = f"{versions[name].module} gives other answers"
                if versions[name].is_exact:
                    np.testing.assert_allclose(answers, expected, 0, tolerance, False, note)
                else:
                    require_alike(answers, expected, note)
        for name, process in processes.items():
            figures.peak_bytes[name] = process.submit(_read_bytes, "self/status", "VmHWM").result()
    return figures


def require_alike(answer: np.ndarray, expected: np.ndarray, complaint: str) -> None:
    """For a peer that gives a model other pixels: its logits must still be of that picture."""
    if not np.corrcoef(answer.ravel(), expected.ravel())[0, 1] > 0.95:
        raise AssertionError(complaint)


def family_bytes(version: Version, inputs: Sequence[object]) -> int:
    """The most that a program and its workers hold as they serve. A shared page counts once.

    It runs alone, since another version would share the cost of their libraries.
    """
    with _process() as process:
        process.submit(_start, version, inputs).result()
        try:
            return max(process.submit(_family_bytes).result() for _ in inputs)
        finally:
            process.submit(_stop)


def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"))


# The rest runs in a version's own process.

_running: list[Iterator[Any]] = []


def _start(version: Version, inputs: Sequence[object] | Path) -> float:
    stream = cycle(np.load(inputs) if isinstance(inputs, Path) else inputs)
    start = time.perf_counter()
    main = importlib.import_module(f"benchmarks._programs.{version.module}").main
    _running.append(main(stream, *version.settings))
    next(_running[0])
    return time.perf_counter() - start


def _take(count: int) -> tuple[float, np.ndarray]:
    start = time.perf_counter()
    answers = list(islice(_running[0], count))
    return time.perf_counter() - start, np.array(answers)


def _stop() -> None:
    _running.clear()


def _family_bytes() -> int:
    _take(1)
    members = ["self", *(child.pid for child in active_children())]
    return sum(_read_bytes(f"{member}/smaps_rollup", "Pss") for member in members)


def _read_bytes(file: str, key: str) -> int:
    return 1024 * int(re.findall(rf"{key}:\s*(\d+) kB", Path("/proc", file).read_text())[0])
