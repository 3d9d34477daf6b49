"""A tiny run from C, beside ONNX Runtime's own C calls, with the input and the output bound."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import onnx
import onnx.parser

from benchmarks import Row

TINY_MODEL = """
    <ir_version: 10, opset_import: ["": 21]>
    tiny (float[1,16] x) => (float[1,16] y) { y = Relu(x) }
"""


def _config(*flags: str) -> str:
    command = [sys.executable, "-m", "pytensor", "config", *flags]
    return subprocess.check_output(command, text=True).rstrip("\n")


def rows(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        program, model = f"{folder}/native_run", f"{folder}/tiny.onnx"
        onnx.save(onnx.parser.parse_model(TINY_MODEL), model)
        compiler = [*shlex.split(os.environ.get("CC", "cc")), "-O2", "-o", program]
        flags = [*shlex.split(_config("--cflags", "--run-libs")), "-ldl"]
        subprocess.run([*compiler, Path(__file__).with_suffix(".c"), *flags], check=True)
        command = [program, model, _config("--onnxruntime"), "1" if quick else "5000"]
        lines = subprocess.check_output(command, text=True).splitlines()
    peers = {name: float(seconds) for seconds, name in map(str.split, lines)}
    ours = peers.pop("pytensor")
    yield Row("pt_binding_run", ours, peers)
    yield Row("what it adds to the quicker call", max(ours - min(peers.values()), 0), limit=0.5e-6)
