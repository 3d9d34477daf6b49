"""Streams: many callers through one model, and state that costs what it holds.

The model has one thread. The chats and the calls are whole programs in `_programs`, measured as in
the group `programs`. Memory is the growth of the process's proportional set, in which a page that
is mapped many times counts once. The first run downloads 270 MB.
"""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import mean

import numpy as np

import pytensor as pt
from benchmarks import Row, _tokens, best_times, compare
from benchmarks._contest import Figures, Version, contest
from benchmarks._sessions import onnx_model, session
from examples.models import smollm2, speech

_HAND_MADE, _ONE_AT_A_TIME = "batched I/O binding", "one at a time"
_PROMPT_LENGTHS = 12, 24, 36, 48, 60, 72, 84, 96


def _row(name: str, figures: Figures, targets: dict[str, float]) -> Row:
    """The first target's peer is the one that the ratio is about."""
    peers, (against, speedup), *further = dict(figures.seconds), *targets.items()
    ours = peers.pop("pytensor")
    return Row(name, ours, peers, speedup=speedup, against=against, further_speedups=dict(further))


def _versions(program: str, *settings: object, **peers: str) -> dict[str, Version]:
    endings = {"pytensor": "pytensor", **peers}
    return {name: Version(f"{program}_{ending}", settings) for ending, name in endings.items()}


def _prompt(length: int) -> list[int]:
    return [int(token) for token in np.random.default_rng(length).integers(100, 9000, length)]


def chats(path: Path, quick: bool) -> Iterator[Row]:
    prompts = [_prompt(length // 6 if quick else length) for length in _PROMPT_LENGTHS]
    versions = _versions("chats", path, prompts, plain=_ONE_AT_A_TIME, binding=_HAND_MADE)
    # Sixteen tokens fill a page of each cache, so a turn has its share of page faults.
    turn, rounds = (2, 1) if quick else (16, 5)
    figures = contest(versions, [None], turn=turn, rounds=rounds, tolerance=0)
    yield _row("8 chats, a token each", figures, {_ONE_AT_A_TIME: 4, _HAND_MADE: 0.95})
    lines = figures.lines
    yield Row("8 chats, lines", lines["pytensor"], {_HAND_MADE: lines[_HAND_MADE]}, "lines", 2)


def calls(quick: bool) -> Iterator[Row]:
    random = np.random.default_rng(0)
    settings = speech.silero_vad(), random.normal(0, 0.1, (64, 1, 576)).astype(np.float32)
    ticks = [np.flatnonzero(random.permutation(64) < 32).tolist() for _ in range(100)]
    turn, rounds = (3, 1) if quick else (10, 80)
    measure = partial(contest, inputs=ticks, turn=turn, rounds=rounds, tolerance=1e-5)
    each, stacked = "session.run for each", "stacked by hand"
    figures = measure(_versions("calls", *settings, plain=each, stacked=stacked))
    yield _row("64 calls, a random half of them", figures, {each: 1.9, stacked: 0.9})
    figures = measure(_versions("tasks", *settings, plain=each))
    yield _row("the same with a task for each", figures, {each: 1.7})


class _Chats:
    """Streams of SmolLM2, and how much each has read."""

    def __init__(self, model: pt.Computation, slots: int, capacity: int = 8192) -> None:
        shape = 1, smollm2.HEADS, capacity, smollm2.HEAD_WIDTH
        self.streams = model.streams(
            smollm2.CACHE,
            dict.fromkeys(smollm2.CACHE.values(), shape),
            slots=slots,
            in_place=True,
            ragged=["attention_mask"],
        )
        self.lengths: dict[pt.Stream, int] = {}

    def open(self, parent: pt.Stream | None = None) -> pt.Stream:
        stream = parent.fork() if parent else self.streams.open()
        self.lengths[stream] = self.lengths[parent] if parent else 0
        return stream

    def read(self, streams: Sequence[pt.Stream], tokens: Sequence[int]) -> np.ndarray:
        """The first one's logits."""
        steps = {}
        for stream in streams:
            self.lengths[stream] += len(tokens)
            mask = np.ones((1, self.lengths[stream]), np.int64)
            steps[stream] = {"input_ids": np.array([tokens]), "attention_mask": mask}
        return self.streams.run(steps)[streams[0]]["logits"].numpy()

    def start(self, prompt: Sequence[int]) -> pt.Stream:
        stream = self.open()
        for start in range(0, len(prompt), 512):
            self.read([stream], prompt[start : start + 512])
        return stream


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def coming_and_going(model: pt.Computation, quick: bool) -> Iterator[Row]:
    """Each newcomer has the prompt and length of the one who left, so both sides do equal work."""
    sides = _Chats(model, 9), _Chats(model, 9)
    lengths = [length // 6 if quick else length for length in _PROMPT_LENGTHS]
    steady, changing = ([side.start(_prompt(n)) for n in lengths] for side in sides)
    times: tuple[list[float], list[float]] = [], []
    for turn in range(1 if quick else 6):
        leaving = changing.pop(3 * turn % 8)
        # The newcomer arrives first, so its row is not the one that comes free.
        changing.append(sides[1].start(_prompt(sides[1].lengths[leaving])))
        seconds = [0.0, _seconds(leaving.close)]
        for _ in range(2 if quick else 20):
            for place, streams in enumerate((steady, changing)):
                seconds[place] += _seconds(partial(sides[place].read, streams, [100]))
        for place in 0, 1:
            times[place].append(seconds[place])
    name = "20 tokens of 8 chats, after one left and one joined"
    yield Row(name, mean(times[1]), {"the steady rate": mean(times[0])}, speedup=0.9)


def _memory_bytes() -> int:
    pt.memory.trim()
    return 1024 * int(re.findall(r"Pss:\s*(\d+)", Path("/proc/self/smaps_rollup").read_text())[0])


def memory(model: pt.Computation, quick: bool) -> Iterator[Row]:
    before, chats = _memory_bytes(), _Chats(model, 8)
    chats.read([chats.open() for _ in range(8)], _prompt(16))
    grown = _memory_bytes() - before
    yield Row("8 x 8,192 of capacity, with 16 tokens each", grown, unit="bytes", limit=20e6)

    prompt, question = _prompt(16 if quick else 1024), _prompt(1)
    before, forks = _memory_bytes(), _Chats(model, 10)
    system = forks.start(prompt)
    forks.read([forks.open(system) for _ in range(8)], question)
    grown = _memory_bytes() - before
    yield Row(f"8 forks of a prompt of {len(prompt):,} tokens", grown, unit="bytes", limit=70e6)

    def first_token(stream: pt.Stream, tokens: list[int]) -> int:
        with stream:
            return int(forks.read([stream], tokens).argmax())

    def by_fork() -> int:
        return first_token(forks.open(system), question)

    def by_reading() -> int:
        return first_token(forks.start(prompt[:-1]), prompt[-1:] + question)

    assert by_fork() == by_reading(), "a fork gives another token"
    ours, again = min(_seconds(by_fork) for _ in range(5)), _seconds(by_reading)
    yield Row("a new user's first token", ours, {"reading the prompt again": again}, speedup=20)


def long_context(model: pt.Computation, path: Path, quick: bool) -> Iterator[Row]:
    """The cache has random values, since reading a real text would take most of the time."""
    context = 48 if quick else 4000
    cache = _tokens.empty_cache(context + 96)
    values = np.random.default_rng(0).standard_normal(cache[0][:, :, :context].shape, np.float32)
    io = model.bind()
    for past, array in zip(smollm2.CACHE.values(), cache, strict=True):
        array[:, :, :context], io[past] = values, array
    io.carry(smollm2.CACHE, in_place=True)
    stream = _Chats(model, 1, context + 96).streams.open(io.state.save())
    by_hand = _tokens.io_binding(session(path), cache)

    def ours() -> np.ndarray:
        mask = np.ones((1, context + 1), np.int64)
        return stream.run({"input_ids": np.array([[9]]), "attention_mask": mask})["logits"].numpy()

    name = f"a token of one stream at a context of {context:,}"
    peers = {"I/O binding": lambda: by_hand([9], context)}
    yield compare(name, ours, peers, speedup=0.95, tolerance=1e-3, effort=6)


def scaling(quick: bool) -> Iterator[Row]:
    """With a model that does next to nothing, so that the time is ours."""
    graph = """(float[batch,8] x, float[batch,8] sum) => (float[batch,8] y, float[batch,8] next)
        { next = Add(x, sum)  y = Neg(next) }"""
    model, inputs = pt.Computation.load(onnx_model(graph), threads=1), {"x": np.ones((1, 8), "f4")}

    def stepping(count: int) -> Callable[[], object]:
        streams = model.streams({"next": "sum"}, {"sum": (1, 8)}, slots=count)
        return partial(streams.run, {streams.open(): inputs for _ in range(count)})

    few, many = best_times([stepping(64), stepping(640)])
    yield Row("our own work for 640 streams", many, {"10 x that for 64": 10 * few}, speedup=0.9)


def rows(quick: bool) -> Iterator[Row]:
    path = smollm2.export_smollm2()
    yield from chats(path, quick)
    with pt.Computation.load(path, threads=1) as model:
        yield from coming_and_going(model, quick)
        yield from memory(model, quick)
        yield from long_context(model, path, quick)
    yield from calls(quick)
    yield from scaling(quick)
