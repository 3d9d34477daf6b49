"""The benchmarks still run, and their contenders agree. Nothing here is timed."""

import subprocess
import sys

import pytest
from PIL import Image

from benchmarks import Row, compare
from tests.support import ROOT, need_installed


def test_a_peer_that_gives_another_answer_is_not_timed():
    with pytest.raises(AssertionError, match="NumPy gives another answer"):
        compare("sums", lambda: 1, {"NumPy": lambda: 2})


def test_a_target_is_met_only_by_the_rows_own_ratios():
    peers = {"slow": 9.0, "fast": 3.0}
    assert Row("", 1.0, peers, speedup=3).met
    assert not Row("", 1.0, peers, speedup=4, memcpy=0.5).met
    assert not Row("", 1.0, peers, speedup=4, memcpy=0.95).met
    assert not Row("", 1.0, peers, speedup=3, memcpy=0.4, memcpy_limit=2).met


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_a_quick_run_prints_the_rows_and_draws_the_chart(tmp_path):
    for package in "cv2", "matplotlib", "onnx", "onnxruntime", "torch":
        need_installed(package)
    groups = ["images", "arrays", "calls", "scaling"]
    command = [sys.executable, "-m", "benchmarks", *groups, "--quick", "--chart"]
    printed = subprocess.check_output([*command, tmp_path / "speed.png"], cwd=ROOT, text=True)
    for row in "BGR crop", "random permutations", "a live view", "on two threads":
        assert row in printed
    with Image.open(tmp_path / "speed.png") as chart:
        assert chart.width > 1000
