"""State in place costs what is used, in a binding and in streams."""

import json
import mmap
import platform
import sys

import numpy as np
import pytest

import pytensor as pt
from tests.streams import models
from tests.streams.models import CACHE, WIDTH, assert_same, tokens
from tests.support import resident_bytes, run_python
from tests.systems import needs_fork

CAPACITY, TOKEN_BYTES = 1 << 16, 2 * WIDTH * 4  # 34 MB a row
COUNT = 1024  # tokens, which fill whole pages of any size
ROW_BYTES = COUNT * TOKEN_BYTES


@pytest.fixture
def model():
    with models.load(models.attention()) as model:
        yield model


def paged_bytes():
    return sum(x.allocated_bytes for x in pt.memory.live() if x.allocator_name == "paged")


def binding(model, rows):
    io = model.bind()
    for name in CACHE.values():
        io.allocate(name, (rows, 1, CAPACITY, WIDTH))
    io.carry(CACHE, in_place=True)
    return io


def fill(io, rows):
    io.run({name: value.repeat(rows, 0) for name, value in tokens(0, COUNT).items()})


def test_a_binding_holds_saves_and_restores_only_the_pages_in_use(model):
    before, io = resident_bytes(), binding(model, 8)
    assert paged_bytes() == 0
    fill(io, 8)
    assert paged_bytes() == 8 * ROW_BYTES <= model.memory_stats().bytes_in_use
    saved = io.state.save()
    assert paged_bytes() == 16 * ROW_BYTES
    io.state.clear([0, 5])
    assert paged_bytes() == 14 * ROW_BYTES
    io.state.select([1, 0, 3, 2, 5, 4, 0, 0])
    assert paged_bytes() == 12 * ROW_BYTES
    io.restart()
    assert paged_bytes() == 8 * ROW_BYTES
    io.state.restore(saved)
    assert np.array_equal(io["past_k"].numpy()[7:, 0, :COUNT], tokens(0, COUNT)["x"])
    del saved
    assert paged_bytes() == 8 * ROW_BYTES
    pt.memory.trim()
    assert resident_bytes() - before < 60e6  # of 268 MB


def test_the_report_and_a_trace_show_the_pages_in_use(model, tmp_path):
    with pt.memory.trace(tmp_path / "trace.json"):
        fill(io := binding(model, 2), 2)
    (row,) = (line for line in pt.memory.report().splitlines() if "  past_k" in line)
    assert row.split()[:2] == ["524.3", "kB"]
    assert "paged, 33.6 MB reserved" in row
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert sum(x["args"]["bytes"] for x in events if x["name"] == "recount") == 2 * ROW_BYTES
    assert io.state.nbytes == 2 * CAPACITY * TOKEN_BYTES


def test_reading_the_capacity_costs_nothing(model):
    io = binding(model, 1)
    assert not io["past_k"].numpy().any()
    assert paged_bytes() == 0


def test_memory_that_the_caller_lent_is_cleared_without_being_filled(model):
    io = binding(model, 1)
    io["past_k"] = lent = np.frombuffer(mmap.mmap(-1, CAPACITY * WIDTH * 4), "f4").reshape(
        io["past_k"].shape
    )
    io.run(tokens(0, 3))
    io.restart()
    assert not lent.any()


def test_a_limit_counts_the_pages_and_not_the_capacity():
    model = models.load(models.scatter(), memory_limit=20 * mmap.PAGESIZE)
    shapes = {"past": (1, CAPACITY, WIDTH)}
    streams = model.streams({"present": "past"}, shapes, slots=4, in_place=True)

    def write(stream, page):
        at = np.array([page * mmap.PAGESIZE // (4 * WIDTH)])
        stream.run({"x": np.ones((1, 1, WIDTH), "f4"), "at": at})

    stream = streams.open()
    for page in range(12):
        write(stream, page)
    saved = stream.save()
    with pytest.raises(pt.OutOfMemoryError, match="limit"):
        streams.open(saved)
    for page in range(12, 20):
        write(stream, page)
    with pytest.raises(pt.OutOfMemoryError, match="limit"):
        write(stream, 20)
    stream.close()
    write(streams.open(saved), 12)


def test_forks_share_pages_where_the_system_can_and_give_them_back(model):
    chats, alone = models.chats_of(model, 9, CAPACITY), models.chat_alone()
    system = chats.open()
    system.run(tokens(0, COUNT))
    alone.run(tokens(0, COUNT))
    users = [system.fork() for _ in range(8)]
    system.close()
    steps = {user: tokens(COUNT, seed=n) for n, user in enumerate(users)}
    for chosen in users[::3], users:
        for user, results in chats.run({user: steps[user] for user in chosen}).items():
            assert_same(results, alone.fork().run(steps[user]))
    own_bytes = 8 * 2 * mmap.PAGESIZE
    assert paged_bytes() - own_bytes == (ROW_BYTES if shares_pages() else 8 * ROW_BYTES)
    for user in users:
        user.close()
    assert paged_bytes() == 0


def shares_pages():
    """As Linux has since 5.13."""
    release = platform.release().split(".")
    return sys.platform == "linux" and (int(release[0]), int(release[1])) >= (5, 13)


@needs_fork
def test_a_child_process_cannot_change_its_parents_streams():
    printed = run_python("""
        import os
        from tests.streams import models
        chats, alone = models.chats_of(models.load(models.attention())), models.chat_alone()
        system = chats.open()
        system.run(models.tokens(0, 64))
        alone.run(models.tokens(0, 64))
        user = system.fork()
        if not os.fork():
            user.close()
            system.close()
            os._exit(0)
        print(os.wait()[1])
        models.assert_same(user.run(models.tokens(64)), alone.run(models.tokens(64)))
    """)
    assert printed == "0\n"
