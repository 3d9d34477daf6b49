"""Streams, through every service."""

import asyncio

import numpy as np
import pytest

from tests.services.kit import uses
from tests.streams.models import count_runs


@uses("affine")
def test_streams_share_a_run(kit):
    model, x, y = kit.load("affine")
    streams = model.streams({}, {}, slots=3)
    steps = {streams.open(): {x: np.full((1, 4), n, "f4")} for n in range(3)}

    async def all_at_once():
        return await asyncio.gather(*(each.run_async(inputs) for each, inputs in steps.items()))

    for results in streams.run(steps).values(), asyncio.run(all_at_once()):
        assert [each[y].tolist() for each in results] == [[[n] * 4] for n in (1, 3, 5)]
    assert count_runs(lambda: streams.run(steps)) == 1


@uses("affine")
def test_each_stream_carries_its_own_state(kit):
    model, x, y = kit.load("affine")
    streams = model.streams({y: x}, {x: (1, 4)}, slots=3)
    a, b = streams.open(), streams.open()
    a.run({})
    c = a.fork()
    streams.run({a: {}, b: {}})
    streams.run({c: {}, a: {}})
    assert [each.save()[x][0, 0].item() for each in (a, b, c)] == [7, 1, 3]


@uses("cache")
def test_a_model_whose_batch_is_fixed_runs_its_streams_apart(kit):
    model, past, new, present = kit.load("cache")
    with pytest.warns(RuntimeWarning, match="gain nothing"):
        streams = model.streams({present: past}, {past: (1, 8, 0, 128)}, slots=2)
    steps = {streams.open(): {new: np.full((1, 8, 1, 128), n, "f4")} for n in (1, 2)}
    for _ in range(2):
        streams.run(steps)
    assert [each.save()[past][0, 7, :, 0].tolist() for each in steps] == [[1, 1], [2, 2]]
