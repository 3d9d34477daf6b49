"""`run_async`."""

import asyncio
import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import pytensor as pt
from pytensor._core import lib
from pytensor.programs import registry
from pytensor.programs.service import Program, Runner, Service, handle_of
from tests import onnx_models
from tests.programs.test_stopping import COUNTING, FOR_EVER, ZERO
from tests.support import eventually, needs_prompt_frees

ENDLESS = {**FOR_EVER, "x": ZERO}
WORKERS = lib.pt_usable_cpu_count()


@pytest.fixture
def model():
    return pt.Computation.load(onnx_models.model(COUNTING, one=ZERO + 1), threads=1)


def carrying(model):
    io = model.bind()
    io["x"] = ZERO
    io.carry({"y": "x"})
    return io


async def until(condition):
    assert await asyncio.to_thread(eventually, condition)


async def cancelled(*tasks):
    for task in tasks:
        task.cancel()
    ends = await asyncio.gather(*tasks, return_exceptions=True)
    return all(isinstance(end, asyncio.CancelledError) for end in ends)


def test_awaited_runs_give_each_caller_its_own_answer(model):
    async def main():
        answers = await asyncio.gather(*(model.run_async({"n": n, "x": ZERO}) for n in range(50)))
        io = carrying(model)
        steps = [(await io.run_async({"n": 2}))["y"].item() for _ in range(3)]
        return [each["y"].item() for each in answers], steps

    assert asyncio.run(main()) == (list(range(50)), [2, 4, 6])


def test_cancelling_the_tasks_stops_their_runs_and_drops_those_that_wait(model):
    async def main():
        tasks = [asyncio.create_task(model.run_async(ENDLESS)) for _ in range(32)]
        await until(lambda: model.memory_stats().bytes_in_use > 0)
        assert await cancelled(*tasks)
        assert model.memory_stats().bytes_in_use == 0
        assert (await model.run_async({"n": 1, "x": ZERO}))["y"].item() == 1

    with pt.memory.leak_check():
        asyncio.run(main())


def test_a_timeout_counts_the_wait_for_a_worker(model):
    async def main():
        ahead = [asyncio.create_task(model.run_async(ENDLESS)) for _ in range(WORKERS)]
        await asyncio.sleep(0)
        io = carrying(model)
        with pytest.raises(pt.DeadlineError, match=r"0\.05 s"):
            await io.run_async({"n": 1}, timeout=0.05)
        assert io.run({"n": 1})["y"].item() == 1
        assert await cancelled(*ahead)

    asyncio.run(main())


@pytest.mark.parametrize("how", ["timeout", "task", "binding"])
def test_a_binding_is_free_and_unchanged_as_soon_as_its_stopped_run_raises(model, how):
    async def main():
        io = carrying(model)
        for step in range(1, 6):
            task = asyncio.create_task(
                io.run_async(FOR_EVER, timeout=0.01 if how == "timeout" else 60)
            )
            await asyncio.sleep(0.005)
            {"timeout": list, "task": task.cancel, "binding": io.cancel}[how]()
            with pytest.raises((pt.DeadlineError, asyncio.CancelledError, pt.CancelledError)):
                await task
            assert (await io.run_async({"n": 1}))["y"].item() == step

    asyncio.run(main())


def test_a_task_that_is_cancelled_after_its_run_has_ended_advances_nothing(model):
    async def main():
        io = carrying(model)
        task = asyncio.create_task(io.run_async({"n": 5}))
        await asyncio.sleep(0)
        assert eventually(lambda: model.memory_stats().bytes_in_use == 4)  # with the loop blocked
        time.sleep(0.05)
        assert await cancelled(task)
        return io.run({"n": 1})["y"].item()

    assert asyncio.run(main()) == 1


def test_a_binding_takes_one_awaited_run_at_a_time(model):
    async def main():
        io = carrying(model)
        first = asyncio.create_task(io.run_async(FOR_EVER))
        await asyncio.sleep(0)
        with pytest.raises(pt.StateError, match="running already"):
            await io.run_async({"n": 1})
        assert await cancelled(first)

    asyncio.run(main())


def test_a_reset_from_the_loop_ends_the_runs_that_wait(model):
    async def main():
        tasks = [asyncio.create_task(model.run_async({"n": 2000, "x": ZERO})) for _ in range(40)]
        await asyncio.sleep(0)
        model.reset()
        return await asyncio.gather(*tasks, return_exceptions=True)

    ends = asyncio.run(main())
    assert isinstance(ends[-1], pt.StateError)
    assert all(isinstance(end, pt.StateError) or end["y"].item() == 2000 for end in ends)


@needs_prompt_frees
def test_a_failed_run_leaves_nothing_for_the_cycle_collector():
    graph = "(float[n] a, float[m] b) => (float[n] y) { y = Add(a, b) }"
    adder = pt.Computation.load(onnx_models.model(graph))

    async def main():
        mark = pt.memory.mark()
        try:
            await adder.run_async({"a": pt.zeros(2), "b": pt.zeros(3)})
        except pt.ServiceError:
            pass
        else:
            pytest.fail("the shapes do not add up")
        assert pt.memory.live(since=mark) == []

    gc.disable()
    try:
        asyncio.run(main())
    finally:
        gc.enable()


class Paused(Program, Runner):
    """A service of a user's own, which runs one at a time and adds 1 when it is let."""

    concurrent = False

    def __init__(self):
        x, y = (pt.TensorInfo([1], name=name) for name in "xy")
        self.shape, self.metadata = pt.ProgramShape((x,), (y,)), {}
        self.begun, self.go_on = [], threading.Event()

    def runner(self, outputs, ops):
        return self

    def run(self, inputs, outputs, stop):
        self.begun.append(inputs[0].numpy().item())
        assert self.go_on.wait(30)
        return [handle_of(pt.as_tensor(inputs[0].numpy() + 1))]

    def snapshot(self):
        return pt.Snapshot("paused", b"")

    def close(self):
        self.go_on.set()


@pytest.fixture
def paused(monkeypatch):
    program = Paused()
    monkeypatch.setattr(registry, "named", lambda name: Service(name, bool, lambda *_: program))
    yield program
    program.go_on.set()


def test_a_run_that_cannot_be_stopped_keeps_its_memory_and_its_binding_until_it_ends(paused):
    model = pt.Computation.load(b"any", "paused")

    async def main():
        io, mark = carrying(model), pt.memory.mark()
        running = asyncio.create_task(io.run_async({"x": pt.zeros(1)}))
        await until(lambda: paused.begun)
        waiting = asyncio.create_task(model.run_async({"x": ZERO + 7}))
        await asyncio.sleep(0.01)
        assert await cancelled(running, waiting)
        with pytest.raises(pt.StateError, match="running already"):
            io.run()
        paused.go_on.set()
        del running, waiting
        await until(lambda: gc.collect() is None or not pt.memory.live(since=mark))
        return io.run()["y"].item(), paused.begun

    assert asyncio.run(main()) == (1, [0, 0])
    with pytest.raises(pt.ArgumentError, match="cancel= cannot be used"):
        model.run({"x": ZERO}, cancel=pt.CancelToken())


def test_waiting_for_a_turn_counts_and_can_be_cancelled(paused):
    paused.no_timeout = paused.no_cancel = None
    model = pt.Computation.load(b"any", "paused")
    io = carrying(model)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(model.run, {"x": ZERO + 5})
        assert eventually(lambda: paused.begun)
        with pytest.raises(pt.DeadlineError):
            io.run(timeout=0.01)
        waiting = pool.submit(io.run)
        while not waiting.done():
            io.cancel()
            time.sleep(0.002)
        paused.go_on.set()
    assert (first.result()["y"].item(), type(waiting.exception())) == (6, pt.CancelledError)
    assert paused.begun == [5]
