"""Generating text and stopping a run in ONNX Runtime, on one thread, beside its own package.

Both sides get NumPy arrays and return NumPy arrays. The first run downloads SmolLM2-135M.
"""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import pytensor as pt
from benchmarks import Row, _tokens, best_times, compare
from benchmarks._memory import peak_growth
from benchmarks._sessions import onnx_model, session
from examples.models.smollm2 import export_smollm2


def _noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def token(context: int) -> Row:
    """The cache holds noise, which takes as long to attend to as the keys of a real text."""
    cache = _tokens.empty_cache(context + 1)
    for array in cache:
        array += _noise(*array.shape[2:])
    plain = session(export_smollm2())
    with pt.Computation.load(export_smollm2(), threads=1) as model:
        ours = _tokens.in_place(model, cache)
        usual = _tokens.session_run(plain, [array[:, :, :context].copy() for array in cache])
        by_hand = _tokens.io_binding(plain, [array.copy() for array in cache])
        row = compare(
            f"SmolLM2, a token at a context of {context:,}, in place",
            lambda: ours([100], context),
            {
                "session.run": lambda: usual([100], context),
                "I/O binding": lambda: by_hand([100], context),
            },
            tolerance=1e-3,
            effort=4,
        )
    return replace(
        row, against="session.run", speedup=1 / 0.75, further_speedups={"I/O binding": 0.95}
    )


def generating_memory(context: int) -> Row:
    """What the loaded model grows by, to read a prompt in pieces and generate the last 8 tokens."""

    def growth(load: str, way: str, capacity: int) -> int:
        setup = f"from benchmarks.runs import *; from benchmarks._tokens import *; model = {load}"
        # Or what loading has freed would be used again without showing.
        setup += "; import ctypes; ctypes.CDLL(None).malloc_trim(0)"
        work = f"generate({way}(model, empty_cache({capacity})), {context - 8}, {context})"
        return peak_growth(setup, work)

    path = str(export_smollm2())
    ours = growth(f"pt.Computation.load({path!r}, threads=1)", "in_place", context)
    peers = {
        "session.run": growth(f"session({path!r})", "session_run", 0),
        "I/O binding": growth(f"session({path!r})", "io_binding", context),
    }
    name = f"SmolLM2, extra peak memory of generating at a context of {context:,}"
    return Row(name, ours, peers, "bytes", speedup=1 / 0.7, against="session.run")


def past_the_deadline(tries: int) -> Row:
    operators = 100
    chain = " ".join(f"x{n + 1} = MatMul(x{n}, x0)" for n in range(operators))
    data = onnx_model(f"(float[512,512] x0) => (float[512,512] x{operators}) {{ {chain} }}")
    model, feed = pt.Computation.load(data, threads=1), {"x0": np.eye(512, dtype=np.float32)}
    [whole] = best_times([lambda: model.run(feed)], effort=0.25)

    def lateness(timeout: float) -> float:
        start = time.perf_counter()
        try:
            model.run(feed, timeout=timeout)
        except pt.DeadlineError:
            return time.perf_counter() - start - timeout
        raise AssertionError("a run went past its deadline and was not stopped")

    latest = max(map(lateness, np.random.default_rng(0).uniform(0.05, 0.5, tries) * whole))
    name = f"from a deadline to its error, the worst of {tries}"
    return Row(name, latest, limit=whole / operators + 0.005)


def rows(quick: bool) -> Iterator[Row]:
    yield past_the_deadline(2 if quick else 20)
    yield token(16 if quick else 4000)
    yield generating_memory(16 if quick else 1024)
