"""What a run costs in ONNX Runtime, on one thread, beside the `onnxruntime` package.

Both sides get NumPy arrays and return NumPy arrays. The first run downloads SmolLM2-135M.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle

import numpy as np
import onnx.parser

import pytensor as pt
from benchmarks import Row, _tokens, best_times, compare
from benchmarks._memory import peak_growth
from benchmarks._sessions import session
from examples.models.smollm2 import export_smollm2
from examples.models.speech import silero_vad


def _model(graph: str) -> bytes:
    text = f'<ir_version: 10, opset_import: ["": 21]> model {graph}'
    return bytes(onnx.parser.parse_model(text).SerializeToString())


def _noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


_TINY = _model("(float[1,n] a, float[1,n] b, float[1,n] c) => (float[1,n] y) { y = Sum(a, b, c) }")


def changing_shapes() -> Iterator[Row]:
    lengths = np.random.default_rng(0).permutation(np.arange(4, 65)).tolist()
    feeds = [dict(zip("abc", map(np.array, _noise(3, 1, n)), strict=True)) for n in lengths]
    plain, model = session(_TINY), pt.Computation.load(_TINY, threads=1)

    def row(name: str, runner: pt.Computation | pt.Binding) -> Row:
        ours, theirs = cycle(feeds), cycle(feeds)
        return compare(
            f"{name}.run(dict), three inputs of changing shape",
            lambda: runner.run(next(ours))["y"].numpy(),
            {"session.run": lambda: plain.run(["y"], next(theirs))[0]},
            speedup=1,
        )

    yield row("model", model)
    yield row("binding", model.bind())


def carry(count: int) -> Row:
    """Each of `count` states has x added to it. The last is the step's answer."""
    pasts, presents = ([f"{when}{n}" for n in range(count)] for when in ("past", "present"))
    inputs, outputs = (", ".join(f"float[1,16] {n}" for n in names) for names in (pasts, presents))
    steps = " ".join(f"present{n} = Add(past{n}, x)" for n in range(count))
    data = _model(
        f"(float[1,16] x, {inputs}) => (float[1,16] y, {outputs}) "
        f"{{ {steps} y = Neg({presents[-1]}) }}"
    )
    feed = {name: _noise(1, 16) for name in ("x", *pasts)}
    plain, wanted = session(data), [*presents, "y"]

    io = pt.Computation.load(data, threads=1).bind(copy=False)
    for name, value in feed.items():
        io[name] = value
    io.carry(dict(zip(presents, pasts, strict=True)))

    def plain_step() -> object:
        results = plain.run(wanted, feed)
        feed.update(zip(pasts, results, strict=False))
        return results[-1]

    return compare(
        f"a step that carries {count} tensors",
        lambda: io.run(outputs=["y"])["y"].numpy(),
        {"session.run": plain_step},
        speedup=1,
    )


def speech_chunk() -> Row:
    chunks = list(0.1 * _noise(32, 1, 576))
    ours, theirs = cycle(chunks), cycle(chunks)
    plain = session(silero_vad())
    feed = {"state": np.zeros((2, 1, 128), np.float32), "sr": np.array(16_000)}

    io = pt.Computation.load(silero_vad(), threads=1).bind(copy=False)
    io["state"], io["sr"] = feed["state"], feed["sr"]
    io.carry({"stateN": "state"})

    def plain_step() -> object:
        feed["input"] = next(theirs)
        chance, feed["state"] = plain.run(["output", "stateN"], feed)
        return chance

    return compare(
        "Silero VAD, a chunk through carry",
        lambda: io.run({"input": next(ours)})["output"].numpy(),
        {"session.run": plain_step},
        speedup=1 / 0.95,
        effort=3,
    )


def token(context: int) -> Iterator[Row]:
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
    yield replace(row, against="session.run", speedup=1 / 0.75)
    yield replace(row, name="the same, level with a binding", against="I/O binding", speedup=0.95)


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
    theirs = growth(f"session({path!r})", "session_run", 0)
    name = f"SmolLM2, extra peak memory of generating at a context of {context:,}"
    return Row(name, ours, {"session.run": theirs}, "bytes", speedup=1 / 0.7)


def past_the_deadline(tries: int) -> Row:
    operators = 100
    chain = " ".join(f"x{n + 1} = MatMul(x{n}, x0)" for n in range(operators))
    data = _model(f"(float[512,512] x0) => (float[512,512] x{operators}) {{ {chain} }}")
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


def unused_timeout() -> Row:
    io = pt.Computation.load(_TINY, threads=1).bind(copy=False)
    for name in "abcy":
        io.allocate(name, (1, 16))
    without, with_one = best_times([lambda: io.run(), lambda: io.run(timeout=1)])
    return Row("added by a timeout that does not fire", max(with_one - without, 0), limit=2e-6)


def rows(quick: bool) -> Iterator[Row]:
    yield from changing_shapes()
    yield carry(2)
    yield carry(48)
    yield speech_chunk()
    yield unused_timeout()
    yield past_the_deadline(2 if quick else 20)
    yield from token(16 if quick else 4000)
    yield generating_memory(16 if quick else 1024)
