"""`timeout=`, `cancel()` and tokens."""

import os
import signal
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pytensor as pt
from tests import onnx_models
from tests.support import eventually
from tests.systems import needs_fork

# It adds 1 to x, n times.
COUNTING = """(int64 n, float[1] x) => (float[1] y) {
    y = Loop (n, "", x) <body = turn (int64 i, bool go, float[1] a) => (bool again, float[1] b) {
        again = Identity(go) b = Add(a, one) }> }"""
FOR_EVER = {"n": 2**62}
ZERO = np.zeros(1, "f4")


@pytest.fixture
def model():
    data = onnx_models.model(COUNTING, one=ZERO + 1)
    return pt.Computation.load(data, threads=1, name="counter")


@pytest.fixture
def io(model):
    io = model.bind()
    io["x"] = ZERO
    io.carry({"y": "x"})
    io.run({"n": 3})
    return io


def test_a_run_past_its_deadline_stops_and_changes_nothing(model, io):
    with pt.memory.leak_check():
        for run in (io.run, model.run):
            began = time.perf_counter()
            with pytest.raises(TimeoutError, match=r"'counter'.* 0\.02 s"):
                run({**FOR_EVER, "x": ZERO}, timeout=0.02)
            assert time.perf_counter() - began >= 0.02
    assert io["y"].item() == 3
    assert io.run({"n": 1}, timeout=60)["y"].item() == 4


def test_cancel_stops_one_run_and_no_other(model, io):
    io.cancel()
    other = model.bind()
    with ThreadPoolExecutor(2) as pool:
        mine = pool.submit(io.run, FOR_EVER)
        theirs = pool.submit(other.run, {**FOR_EVER, "x": ZERO})
        for future, binding in ((mine, io), (theirs, other)):
            assert not theirs.done()
            while not future.done():
                binding.cancel()
                time.sleep(0.002)
            assert isinstance(future.exception(), pt.CancelledError)
            assert model.run({"n": 2, "x": ZERO})["y"].item() == 2
    assert io.run({"n": 1})["y"].item() == 4


def test_a_sooner_deadline_is_kept_while_a_later_one_waits(model, io):
    with ThreadPoolExecutor(1) as pool:
        later = pool.submit(io.run, FOR_EVER, timeout=600)
        for _ in range(3):
            with pytest.raises(pt.DeadlineError):
                model.run({**FOR_EVER, "x": ZERO}, timeout=0.01)
        while not later.done():
            io.cancel()
            time.sleep(0.002)
    assert isinstance(later.exception(), pt.CancelledError)


@pytest.mark.parametrize(
    ("timeout", "error"),
    [(0, pt.DeadlineError), (-1, pt.ArgumentError), (np.nan, pt.ArgumentError), ("1", TypeError)],
)
def test_a_timeout_that_leaves_no_time_runs_nothing(io, timeout, error):
    with pytest.raises(error, match="timeout"):
        io.run({"n": 1}, timeout=timeout)
    assert io.run({"n": 1}, timeout=np.inf)["y"].item() == 4


def test_a_token_stops_its_runs_in_flight_and_no_other(model, io):
    token, other = pt.CancelToken(), pt.CancelToken()
    endless = {**FOR_EVER, "x": ZERO}
    with ThreadPoolExecutor(3) as pool:
        stopped = [pool.submit(run, endless, cancel=token) for run in (io.run, model.run)]
        spared = pool.submit(model.run, endless, cancel=other)
        assert eventually(lambda: model.memory_stats().bytes_in_use > 12)
        token.cancel()
        assert [type(each.exception(30)) for each in stopped] == [pt.CancelledError] * 2
        assert not spared.done()
        other.cancel()
    assert io.run({"n": 1})["y"].item() == 4


def test_a_token_that_was_cancelled_before_the_run_stops_it_and_every_later_one(io):
    token = pt.CancelToken()
    assert io.run({"n": 1}, cancel=token)["y"].item() == 4
    token.cancel()
    for _ in range(2):
        with pytest.raises(pt.CancelledError, match="'counter'"):
            io.run(FOR_EVER, cancel=token)
    assert (token.is_cancelled, io["x"].item()) == (True, 4)
    with pytest.raises(TypeError, match="CancelToken"):
        io.run({"n": 1}, cancel=threading.Event())


@needs_fork
def test_a_child_can_reset_a_model_that_was_being_reset_at_the_fork(model, io):
    with ThreadPoolExecutor(2) as pool:
        running = pool.submit(io.run, FOR_EVER, timeout=60)
        assert eventually(lambda: model.memory_stats().bytes_in_use > 4)
        pool.submit(model.reset)
        assert eventually(lambda: model.is_null)
        with warnings.catch_warnings(action="ignore"):  # forking with threads is the point
            child = os.fork()
        if child == 0:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(10)
                model.reset()
                os._exit(0)
            finally:
                os._exit(1)
        io.cancel()
    assert isinstance(running.exception(), pt.CancelledError)
    assert os.waitpid(child, 0)[1] == 0
