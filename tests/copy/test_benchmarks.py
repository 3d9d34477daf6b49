"""The benchmarks still run, and their contenders agree. Nothing here is timed."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from benchmarks import Row, compare
from benchmarks._plain_loop import plain_loop
from benchmarks._rows import summarize
from tests.support import ROOT, need_installed, need_tool


def test_a_peer_that_gives_another_answer_is_not_timed():
    with pytest.raises(AssertionError, match="NumPy gives another answer"):
        compare("sums", lambda: 1, {"NumPy": lambda: 2})


def test_a_target_is_met_only_by_the_rows_own_ratios():
    peers = {"slow": 9.0, "fast": 3.0}
    assert Row("", 1.0, peers, speedup=3).met
    assert not Row("", 1.0, peers, speedup=4, plain_loop=0.95).met


def test_a_summary_gives_each_case_its_best_peer_and_misses_with_its_worst():
    wins = Row("wins", 1.0, {"a": 8.0, "b": 32.0}, speedup=1)
    loses = Row("loses", 4.0, {"a": 50.0, "b": 2.0}, speedup=1)
    summary = summarize("both", [wins, loses], speedup=1.5)
    assert summary.ratio == pytest.approx(2)
    assert summary.worst is loses
    assert not summary.met


@pytest.mark.parametrize(("read", "written"), [(1, 1), (1, 8), (4, 1)])
def test_the_plain_loop_reads_and_writes_every_byte(read, written):
    need_tool("cc")
    src, dst = np.zeros(256 * read, np.uint8), np.full(256 * written, 9, np.uint8)
    src[-1] = 7
    plain_loop(dst.data, src.data)()
    assert 9 not in dst
    assert dst[-1] == 7


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_a_quick_run_prints_the_rows_and_draws_the_chart(tmp_path):
    for package in "cv2", "matplotlib", "onnx", "onnxruntime", "torch":
        need_installed(package)
    groups = ["images", "arrays", "calls", "scaling", "tiny_runs"]
    command = [sys.executable, "-m", "benchmarks", *groups, "--quick", "--chart"]
    printed = subprocess.check_output([*command, tmp_path / "speed.png"], cwd=ROOT, text=True)
    for row in (
        "normalised float32",
        "random permutations",
        "a live view",
        "on two threads",
        "bound",
    ):
        assert row in printed
    with Image.open(tmp_path / "speed.png") as chart:
        assert chart.width > 1000
