"""The published packages still run, and give the same answers under `exec`. Nothing is timed."""

import sys

import pytest

from benchmarks import _groups
from tests.support import need_installed


@pytest.mark.download
@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_a_quick_run_has_a_row_for_every_target():
    for package in "onnx", "onnxruntime", "rapidocr", "piper", "fastembed", "huggingface_hub":
        need_installed(package)
    _, rows = _groups.run("unchanged", quick=True, seed=0)
    assert sum(row.met is not None for row in rows) == 10
