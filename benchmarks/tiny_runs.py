"""What a run itself costs in ONNX Runtime, on one thread, beside the `onnxruntime` package.

Each side gets its inputs ready made, and returns a NumPy array. The package has no labels or
quantization, so its side of those rows does the same run without them.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

import pytensor as pt
from benchmarks import Row, aligned, best_times, compare
from benchmarks._sessions import bind, bound_run, onnx_model, session

_RUN, _BINDING = "session.run", "I/O binding"


@dataclass(frozen=True)
class Kind:
    """What the ports have beyond their dtype and shape."""

    name: str = ""
    layout: str | None = None
    quantization: pt.Quantization | None = None
    has_given_output: bool = False
    step: int = 1  # between an input's elements
    speedup: float = 1

    def model(self, inputs: list[str], outputs: list[str], width: object, body: str) -> bytes:
        element = "int8" if self.quantization else "float"
        ports = (", ".join(f"{element}[1,{width}] {n}" for n in each) for each in (inputs, outputs))
        return onnx_model("({}) => ({}) {{ {} }}".format(*ports, body))

    def load(self, data: bytes, ports: list[str]) -> pt.Computation:
        layouts = dict.fromkeys(ports, self.layout) if self.layout else None
        return pt.Computation.load(data, threads=1, layouts=layouts)

    def array(self, width: int, *, step: int = 1) -> np.ndarray:
        values = np.random.default_rng(width).integers(-9, 9, (1, width * step))
        return values.astype("int8" if self.quantization else "float32")[:, ::step]

    def labelled(self, feed: Mapping[str, np.ndarray]) -> dict[str, object]:
        if not (self.layout or self.quantization):
            return dict(feed)
        return {
            name: pt.as_tensor(array, layout=self.layout, quantization=self.quantization)
            for name, array in feed.items()
        }


_PLAIN = Kind()
_KINDS = (
    _PLAIN,
    Kind(", with labels", layout="NC"),
    Kind(", with quantization", quantization=pt.Quantization(0.5, 0)),
    Kind(", with a given output", has_given_output=True),
    Kind(", with a strided input", step=2, speedup=0.85),
)


def fully_bound() -> Row:
    data = onnx_model("(float[1,16] x) => (float[1,16] y) { y = Relu(x) }")
    plain, inputs = session(data), {"x": aligned((1, 16), "float32")}
    io, result = pt.Computation.load(data, threads=1).bind(copy=False), aligned((1, 16), "float32")
    io["x"], io["y"], run = inputs["x"], result, io.run

    def ours() -> np.ndarray:
        run()
        return result

    peers = {_RUN: lambda: plain.run(["y"], inputs)[0], _BINDING: bound_run(plain, inputs, "y")}
    return compare("binding.run(), all bound", ours, peers, speedup=1)


def from_a_dict(kind: Kind, *, through_binding: bool = False) -> Row:
    """Their shape changes with each run, unless the output is given."""
    data = kind.model([*"abc"], ["y"], "n", "y = Max(a, b, c)")
    widths = np.random.default_rng(0).permutation(np.arange(4, 65)).tolist()
    feeds = [
        {"a": kind.array(n, step=kind.step), "b": -kind.array(n), "c": kind.array(n) // 2}
        for n in ([16] * len(widths) if kind.has_given_output else widths)
    ]
    plain, model = session(data), kind.load(data, [*"abcy"])
    runner: pt.Computation | pt.Binding = model
    if through_binding or kind.has_given_output:
        runner = model.bind()
        runner["y"] = kind.array(16) if kind.has_given_output else None
    ours, theirs = cycle([kind.labelled(feed) for feed in feeds]), cycle(feeds)
    return compare(
        f"{'model' if runner is model else 'binding'}.run(dict) of three inputs{kind.name}",
        lambda: runner.run(next(ours))["y"].numpy(),
        {_RUN: lambda: plain.run(["y"], next(theirs))[0]},
        speedup=kind.speedup,
        effort=0.5,
    )


def _swapping(
    data: bytes,
    feed: Mapping[str, np.ndarray],
    pairs: Mapping[str, str],
    result: dict[str, np.ndarray],
) -> Callable[[], None]:
    """A step by two hand-made bindings, each of which writes the states that the other reads."""
    plain = session(data)
    first, second = ({past: feed[past].copy() for past in pairs.values()} for _ in range(2))
    bindings = [
        bind(plain, {**feed, **read}, result | {out: written[past] for out, past in pairs.items()})
        for read, written in ((first, second), (second, first))
    ]
    turns = cycle(bindings)
    return lambda: plain.run_with_iobinding(next(turns))


def carry(count: int, kind: Kind) -> Row:
    """Each of `count` states takes its maximum with x. The last gives the step's answer."""
    pairs = {f"present{n}": f"past{n}" for n in range(count)}
    pasts, wanted = list(pairs.values()), [*pairs, "y"]
    steps = " ".join(f"{present} = Max({past}, x)" for present, past in pairs.items())
    data = kind.model(["x", *pasts], wanted, 16, f"{steps} y = Neg(present{count - 1})")
    feed = {"x": kind.array(16, step=kind.step)} | {past: -kind.array(16) for past in pasts}
    plain = session(data)

    io = kind.load(data, [*feed, *wanted]).bind()
    for name, value in kind.labelled(feed).items():
        io[name] = value
    io["y"] = kind.array(16) if kind.has_given_output else None
    io.carry(pairs)

    def plain_step() -> object:
        results = plain.run(wanted, feed)
        feed.update(zip(pasts, results, strict=False))
        return results[-1]

    strided, dense, result = feed["x"], np.ascontiguousarray(feed["x"]), kind.array(16)
    swap = _swapping(data, feed | {"x": dense}, pairs, {"y": result})

    def bound_step() -> object:
        if dense is not strided:
            dense[...] = strided
        swap()
        return result

    row = compare(
        f"a step that carries {count} tensors{kind.name}",
        lambda: io.run(outputs=["y"])["y"].numpy(),
        {_RUN: plain_step, _BINDING: bound_step},
        speedup=kind.speedup,
        effort=0.5,
    )
    return replace(row, against=_RUN)


def unused_timeout() -> Row:
    data = _PLAIN.model([*"abc"], ["y"], 16, "y = Max(a, b, c)")
    io = pt.Computation.load(data, threads=1).bind(copy=False)
    for name in "abcy":
        io.allocate(name)
    without, with_one = best_times([lambda: io.run(), lambda: io.run(timeout=1)])
    return Row("added by a timeout that does not fire", max(with_one - without, 0), limit=2e-6)


def rows(quick: bool) -> Iterator[Row]:
    yield fully_bound()
    yield from_a_dict(_PLAIN, through_binding=True)
    yield from map(from_a_dict, _KINDS)
    yield from (carry(count, kind) for count in (2, 48) for kind in _KINDS)
    yield unused_timeout()
