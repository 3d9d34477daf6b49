"""Whatever the others do, every stream equals plain onnxruntime on that stream alone."""

import asyncio
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pytensor as pt
from pytensor._core import IS_FREE_THREADED
from tests.streams import models
from tests.streams.models import WIDTH, assert_same

SLOTS = 6


class Calls:
    """A recurrent state, which cannot be rewound."""

    def __init__(self):
        self.model = models.load(models.recurrent())
        self.streams, self.fresh = models.calls_of(self.model, SLOTS), models.call_alone()

    def inputs(self, random, alone):
        return models.sound(random.normal(), float(random.choice([1, 1, 1, 2])), random.integers(2))

    def spoil(self, random, inputs):
        return (
            inputs | [{"pick": np.array([[7]])}, {"x": np.ones((1, 5), "f4")}][random.integers(2)]
        )

    def advance(self, alone, inputs):
        return alone.run(inputs)

    def rewind(self, random, alone):
        pass


class Chats:
    def __init__(self, capacity):
        self.model, self.capacity = models.load(models.attention()), capacity
        self.streams = models.chats_of(self.model, SLOTS, capacity)
        self.fresh = models.chat_alone()

    def inputs(self, random, alone):
        if alone.length == self.capacity:
            self.rewind(random, alone)
        count = min(random.choice([1, 1, 1, 1, 2, 40]), (self.capacity or 9999) - alone.length)
        return models.tokens(alone.length, count, random.integers(1000))

    def spoil(self, random, inputs):
        too_long = self.capacity and random.integers(2)
        bad = np.ones((1, self.capacity + 1), np.int64) if too_long else 0 * inputs["mask"]
        return {"x": inputs["x"][:, :1], "mask": bad}

    def advance(self, alone, inputs):
        alone.length = inputs["mask"].shape[1]
        return alone.run(inputs)

    def rewind(self, random, alone):
        if self.capacity and alone.length:  # a cache that grows cannot be, by a mask
            alone.length = random.integers(alone.length)
        alone.state = {name: past[:, :, : alone.length] for name, past in alone.state.items()}


class Scatters(Calls):
    """Its result is the sum of the whole capacity, so anything left by another stream shows."""

    def __init__(self):
        self.model, shapes = models.load(models.scatter()), {"past": (1, 64, WIDTH)}
        self.streams = self.model.streams({"present": "past"}, shapes, slots=SLOTS, in_place=True)
        self.fresh = models.Alone(models.scatter(), {"present": "past"}, shapes)

    def inputs(self, random, alone):
        """A step that fails may have written, so the next one makes the same change."""
        x = np.full((1, 1, WIDTH), alone.length + 1, "f4")
        return {"x": x, "at": np.array([alone.length * 7 % 64])}

    def spoil(self, random, inputs):
        return inputs | {"at": np.array([64])}

    def advance(self, alone, inputs):
        alone.length += 1
        return alone.run(inputs)


KINDS = {
    "recurrent": Calls,
    "growing cache": lambda: Chats(0),
    "in place, whole pages": lambda: Chats(96),
    "in place, parts of pages": lambda: Chats(70),
    "TensorScatter": Scatters,
}


class Schedule:
    def __init__(self, kind, seed, threads):
        self.kind, self.random, self.threads = kind, np.random.default_rng(seed), threads
        self.open, self.saved = {}, []

    def some(self):
        chosen = [stream for stream in self.open if self.random.random() < 0.6]
        return [chosen[place] for place in self.random.permutation(len(chosen))]

    def steps(self):
        return {stream: self.kind.inputs(self.random, self.open[stream]) for stream in self.some()}

    def check(self, stream, inputs, results):
        assert_same(results, self.kind.advance(self.open[stream], inputs))

    def add(self, make, alone):
        if len(self.open) < SLOTS:
            self.open[make()] = alone.fork()
        else:
            with pytest.raises(pt.CapacityError):
                make()

    def opening(self):
        self.add(self.kind.streams.open, self.kind.fresh)

    def forking(self):
        for stream in self.some()[:2]:
            self.add(stream.fork, self.open[stream])

    def saving(self):
        for stream in self.some()[:1]:
            saved = stream.save()
            saved = pickle.loads(pickle.dumps(saved)) if self.random.integers(2) else saved
            self.saved.append((saved, self.open[stream].fork()))

    def restoring(self):
        if self.saved:
            saved, alone = self.saved[self.random.integers(len(self.saved))]
            self.add(lambda: self.kind.streams.open(saved), alone)

    def closing(self):
        for stream in self.some()[:2]:
            del self.open[stream]
            if self.random.integers(2) or IS_FREE_THREADED:  # which frees late
                stream.close()

    def rewinding(self):
        for stream in self.some()[:1]:
            self.kind.rewind(self.random, self.open[stream])

    def stepping(self):
        steps = self.steps()
        for stream, results in self.kind.streams.run(steps).items():
            self.check(stream, steps[stream], results)

    def failing(self):
        if steps := self.steps():
            bad = list(steps)[self.random.integers(len(steps))]
            steps[bad] = self.kind.spoil(self.random, steps[bad])
            with pytest.raises(pt.Error):
                self.kind.streams.run(steps)

    def fates(self, steps):
        fates = {stream: self.random.choice(["run", "run", "spoil", "stop"]) for stream in steps}
        for stream, fate in fates.items():
            if fate == "spoil":
                steps[stream] = self.kind.spoil(self.random, steps[stream])
        return fates

    def judge(self, steps, fates, outcomes):
        for (stream, inputs), outcome in zip(steps.items(), outcomes, strict=True):
            if isinstance(outcome, dict):
                assert fates[stream] != "spoil"
                self.check(stream, inputs, outcome)
            else:
                stopped = isinstance(outcome, (asyncio.CancelledError, pt.CancelledError))
                assert fates[stream] == ("stop" if stopped else "spoil"), outcome

    def awaiting(self):
        steps = self.steps()
        fates = self.fates(steps)

        async def all_at_once():
            tasks = {s: asyncio.create_task(s.run_async(inputs)) for s, inputs in steps.items()}
            for stream, task in tasks.items():
                if fates[stream] == "stop":
                    await asyncio.sleep(self.random.choice([0, 0, 1e-4]))
                    task.cancel()
            return await asyncio.gather(*tasks.values(), return_exceptions=True)

        self.judge(steps, fates, asyncio.run(all_at_once()))

    def threading(self):
        steps = self.steps()
        fates, token = self.fates(steps), pt.CancelToken()
        running = [
            self.threads.submit(
                stream.run, inputs, cancel=token if fates[stream] == "stop" else None
            )
            for stream, inputs in steps.items()
        ]
        token.cancel()
        self.judge(steps, fates, [each.exception() or each.result() for each in running])


ACTIONS = [
    *("opening", "opening", "forking", "saving", "restoring", "closing", "closing", "rewinding"),
    *("stepping", "stepping", "stepping", "failing", "awaiting", "threading"),
]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_every_stream_gets_the_answers_that_it_would_alone(kind, seed):
    with pt.memory.leak_check(), ThreadPoolExecutor(SLOTS) as threads:
        schedule = Schedule(KINDS[kind](), seed, threads)
        with schedule.kind.model:
            for action in schedule.random.choice(ACTIONS, 250):
                getattr(schedule, action)()
                assert schedule.kind.streams.open_count == len(schedule.open)
        schedule.saved.clear()
