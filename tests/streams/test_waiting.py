"""Callers that come on their own threads and tasks."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import pytensor as pt
from tests.interrupting import before_each_run
from tests.streams import models
from tests.streams.models import assert_same, count_runs, sound, tokens
from tests.support import eventually


@pytest.fixture
def calls():
    with models.load(models.recurrent()) as model:
        calls = models.calls_of(model)
        calls.run({calls.open(): sound(1), calls.open(): sound(2)})  # the first has a trial
        yield calls


class Hold:
    """Keeps each run from starting until it is let through."""

    def __init__(self):
        self.arrivals, self._permits = 0, threading.Semaphore(0)

    def __call__(self):
        self.arrivals += 1
        assert self._permits.acquire(timeout=60)

    def let_through(self, count=100):
        self._permits.release(count)

    def wait_for(self, arrivals):
        assert eventually(lambda: self.arrivals == arrivals)


@contextmanager
def holding():
    with ThreadPoolExecutor(8) as threads, before_each_run(hold := Hold()):
        try:
            yield hold, threads
        finally:
            hold.let_through()


def wait_until_queued(streams, count):
    assert eventually(lambda: len(streams._turns._waiting) == count)


def test_a_lone_caller_runs_on_its_own_thread(calls):
    seen = []
    with before_each_run(lambda: seen.append(threading.current_thread())):
        calls.open().run(sound(1))
    assert seen == [threading.current_thread()]


def test_threads_that_wait_share_the_next_run_and_leave_it_one_by_one(calls):
    first, good, late, cancelled = (calls.open() for _ in range(4))
    token = pt.CancelToken()
    with holding() as (hold, threads):
        threads.submit(first.run, sound(1))
        hold.wait_for(1)
        answered = threads.submit(good.run, sound(2))
        stopped = threads.submit(cancelled.run, sound(3), cancel=token)
        with pytest.raises(pt.DeadlineError, match=r"0\.01 s"):
            late.run(sound(4), timeout=0.01)
        wait_until_queued(calls, 3)
        for use in good.fork, good.save, lambda: good.run(sound(1)):
            with pytest.raises(pt.StateError, match="middle of a step"):
                use()
        hold.let_through(1)
        hold.wait_for(2)
        token.cancel()
        assert isinstance(stopped.exception(60), pt.CancelledError)
        hold.let_through()
        assert_same(answered.result(), models.call_alone().run(sound(2)))
    assert hold.arrivals == 2
    for stream in late, cancelled:
        assert_same(stream.run(sound(5)), models.call_alone().run(sound(5)))


@pytest.mark.parametrize("passes", [0, 2])
def test_tasks_stay_in_step_and_share_every_run(calls, passes):
    async def listen(number):
        stream, found = calls.open(), []
        for _ in range(10):
            found.append(await stream.run_async(sound(number)))
            for _ in range(passes * (number % 2)):
                await asyncio.sleep(0)
        return found

    async def main():
        heard.extend(await asyncio.gather(*map(listen, range(8))))

    heard = []
    assert count_runs(lambda: asyncio.run(main())) == 10
    for number, found in enumerate(heard):
        alone = models.call_alone()
        for results in found:
            assert_same(results, alone.run(sound(number)))


def test_a_deadline_a_cancel_and_a_bad_input_fail_only_their_own_tasks(calls):
    streams = [calls.open() for _ in range(4)]

    async def main(hold):
        steps = [sound(1), sound(1), sound(1), sound(1, pick=5)]
        good, cancelled, late, bad = (
            asyncio.create_task(stream.run_async(inputs, timeout=timeout))
            for stream, inputs, timeout in zip(streams, steps, (60, None, 0.05, None), strict=True)
        )
        with pytest.raises(pt.DeadlineError):
            await late
        cancelled.cancel()
        hold.let_through()
        with pytest.raises(pt.ServiceError):
            await bad
        assert cancelled.cancelled()
        return await good

    with holding() as (hold, _):
        assert_same(asyncio.run(main(hold)), models.call_alone().run(sound(1)))
    for stream in streams[1:]:
        assert_same(stream.run(sound(2)), models.call_alone().run(sound(2)))


def test_a_task_that_is_cancelled_after_its_answer_came_has_not_advanced(calls):
    first, second = calls.open(), calls.open()

    async def main():
        async def step_and_cancel():
            await first.run_async(sound(1))
            tasks[1].cancel()

        tasks = [*map(asyncio.create_task, (step_and_cancel(), second.run_async(sound(1))))]
        await asyncio.wait(tasks)
        return tasks[1].cancelled()

    assert asyncio.run(main())
    assert_same(second.run(sound(2)), models.call_alone().run(sound(2)))


def test_a_stream_that_is_closed_in_flight_leaves_nothing_for_the_next():
    shapes = {"past": (1, 64, models.WIDTH)}
    model = models.load(models.scatter())
    streams = model.streams({"present": "past"}, shapes, slots=1, in_place=True)
    inputs = {"x": tokens(0)["x"], "at": sound(0, pick=9)["pick"][0]}
    with holding() as (hold, threads):
        running = threads.submit((closed := streams.open()).run, inputs)
        hold.wait_for(1)
        closed.close()
        following = streams.open()
        hold.let_through()
        assert isinstance(running.exception(60), pt.StateError)
    assert not following.save()["past"].numpy().any()
    following.close()
    assert not streams.open().save()["past"].numpy().any()


def test_a_fork_does_not_wait_for_the_run_of_others():
    chats, alone = models.chats_of(models.load(models.attention())), models.chat_alone()
    system, other = chats.open(), chats.open()
    system.run(tokens(0, 40))
    alone.run(tokens(0, 40))
    with holding() as (hold, threads):
        threads.submit(other.run, tokens(0, 3))
        hold.wait_for(1)
        user = system.fork()
    assert_same(user.run(tokens(40)), alone.run(tokens(40)))
