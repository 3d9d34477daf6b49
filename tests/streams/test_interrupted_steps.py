"""Ctrl-C between any two bytecodes leaves every stream whole, and the rest usable."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.interrupting import at_every_point
from tests.streams import models
from tests.streams.models import assert_same, sound, tokens


@pytest.fixture
def elsewhere():
    with ThreadPoolExecutor(1) as thread:
        yield lambda *call: thread.submit(*call).result(60)


def test_a_step_advances_all_its_streams_or_none(elsewhere):
    calls = models.calls_of(models.load(models.recurrent()))
    steps = {calls.open(): sound(1) for _ in range(2)}

    def check():
        first, second = elsewhere(calls.run, steps).values()
        assert first["y"].tolist() == second["y"].tolist()

    at_every_point(lambda: calls.run(steps), check, most=400)


def test_rows_that_are_being_forked_moved_and_cleared_stay_their_streams_own(elsewhere):
    chats = models.chats_of(models.load(models.attention()), slots=4)
    streams, expected = [chats.open() for _ in range(3)], []
    for seed, stream in enumerate(streams):
        alone = models.chat_alone()
        for each in stream, alone:
            each.run(tokens(0, 40, seed))
        expected.append(alone.run(tokens(40)))

    def fork_step_and_close():
        with streams[0].fork() as fork:
            chats.run({fork: tokens(40), streams[1]: tokens(40)})

    def check():
        found = elsewhere(chats.run, dict.fromkeys(streams, tokens(40)))
        for results, alone in zip(found.values(), expected, strict=True):
            assert_same(results, alone)
        with chats.open() as fresh:
            assert not fresh.save()["past_k"].numpy().any()

    at_every_point(fork_step_and_close, check, most=500)
