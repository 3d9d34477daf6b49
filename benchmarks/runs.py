"""What a run costs in ONNX Runtime, on one thread, beside the `onnxruntime` package.

Both sides get NumPy arrays and return NumPy arrays.
"""

from collections.abc import Iterator
from itertools import cycle

import numpy as np
import onnx.parser

import pytensor as pt
from benchmarks import Row, compare
from benchmarks._sessions import session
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


def rows(quick: bool) -> Iterator[Row]:
    yield from changing_shapes()
    yield carry(2)
    yield carry(48)
    yield speech_chunk()
