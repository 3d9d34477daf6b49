"""No test here depends on how fast the machine is."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest

from pytensor.cli.timing.contender import Contender
from pytensor.cli.timing.statistics import Turn, percentile, time_ratio
from tests.comparing import conversions
from tests.systems import needs_fifos

QUICK = "--seconds 0.05"
HEAVY = (
    "(float[batch,length,256] x) => (float[batch,length,256] y) { h = MatMul(x, w) y = Tanh(h) }"
)


def test_each_model_and_count_of_threads_gets_a_row(command):
    command.model(HEAVY, w=np.ones((256, 256), "f4"))
    line = f"bench m.onnx --threads 1,2 --dim batch=3 --dim length=50 --operators {QUICK}"
    rows = command.json(line)["models"]
    assert [(row["threads"], row["error"]) for row in rows] == [(1, None), (2, None)]
    for row in rows:
        assert row["inputs"]["x"]["shape"] == [3, 50, 256]
        assert 0 < row["p50_seconds"] <= row["p95_seconds"]
        assert min(row["load_seconds"], row["first_run_seconds"]) > 0
        assert row["peak_resident_bytes"] > 10e6 and row["bytes_copied"] == 0
        assert len(row["round_p50_seconds"]) >= 6
        assert {"MatMul", "Tanh"} <= {each["operator"] for each in row["operators"]}
        assert sum(each["share"] for each in row["operators"]) == pytest.approx(1)
    assert not list(Path().glob("*.json"))


def test_a_model_that_fails_or_crashes_is_a_row_and_the_others_go_on(command, monkeypatch):
    command.model("(float[n,length] x) => (float[n,length] x) {}")
    Path("crash.tflite").write_bytes(conversions.converted())
    Path("bad.onnx").write_text("<html>")
    take_turn = Contender.take_turn

    def crash_in_the_third(self, *arguments, **more):
        if self.spec.path.stem == "crash" and len(self.turns) == 2 and self.error is None:
            os.kill(self._process.pid, signal.SIGKILL)
        take_turn(self, *arguments, **more)

    monkeypatch.setattr(Contender, "take_turn", crash_in_the_third)
    done = command(f"bench bad.onnx crash.tflite m.onnx {QUICK}", status=1)
    bad, crash, good = (line.split() for line in done.stdout.splitlines()[1:4])
    assert (bad[-1], crash[-1], good[-2:]) == ("failed", "crashed", ["128", "B"])
    assert "bad.onnx failed loading: ONNX Runtime cannot load" in done.stdout
    assert "crash.tflite crashed running: Killed" in done.stdout
    assert "Each run of m.onnx copies 128 B for 'x'" in done.stdout
    assert "it was given x f32[1,32]" in done.stderr


@needs_fifos
def test_a_model_that_hangs_is_stopped(command):
    os.mkfifo("never.npy")
    command.echo("float[4]")
    [report] = command.lines("bench m.onnx --input x=never.npy --timeout 0.2", status=2)
    assert "stopped after 0.2 s" in report["models"][0]["error"]


def test_a_file_gives_an_input_and_the_sizes_that_it_shares(command):
    command.model("(float[n,4] a, int64[n] b) => (float[n,4] y) { y = Gather(a, b) }")
    np.save("a.npy", np.ones((7, 4)))
    [row] = command.json(f"bench m.onnx --input a=a.npy {QUICK}")["models"]
    assert [each["shape"] for each in row["inputs"].values()] == [[7, 4], [7]]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--shape z=1,4", "no input 'z'"),
        ("--shape x", "NAME=SHAPE"),
        ("--dim n=-1", "NAME=SIZE"),
        ("--threads 0", "1,2,4"),
        ("--seconds nan", "--seconds"),
        ("--threads " + ",".join("1" * 65), "the most is 64"),
    ],
)
def test_bad_input_gets_one_message(command, arguments, words):
    command.echo("float[n,4]")
    assert words in command.refusal(f"bench m.onnx {arguments}")


def test_percentiles_weigh_each_turn_by_its_runs():
    times = np.random.default_rng(0).lognormal(size=(3, 400))
    turns = [Turn(400, sorted(times[0])), Turn(800, sorted(times[1:].flat)[1::2])]
    for percent in (50, 95):
        assert percentile(turns, percent) == pytest.approx(np.percentile(times, percent), rel=0.02)


@pytest.mark.parametrize(("factor", "least", "most"), [(1, 0, 1), (1.03, 0, 5), (1.3, 99, 100)])
def test_noise_is_seldom_called_a_difference_and_a_real_one_is_found(factor, least, most):
    """Of 100 trials, on a machine whose speed swings threefold between rounds."""
    random, clear = np.random.default_rng(0), 0
    for _ in range(100):
        times = random.uniform(1, 3, 16) * random.lognormal(0, 0.08, (2, 16))
        ours, theirs = (
            [Turn(1, [each]) for each in side] for side in (factor * times[0], times[1])
        )
        clear += time_ratio(ours, theirs).is_clear
    assert least <= clear <= most


def test_the_batch_is_the_dimension_that_is_named_so(command):
    command.echo("float[seq,batch_size,3]")
    [row] = command.json("bench m.onnx --dim batch=8 --seconds 0.05")["models"]
    assert row["inputs"]["x"]["shape"] == [32, 8, 3]
