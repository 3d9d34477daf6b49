"""The command as a process of its own: pipes, terminals, signals and memory."""

import json
import os
import select
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest
from PIL import Image

from tests.interrupting import before_each_run
from tests.support import need, run_python
from tests.systems import WINE_NOISE, needs_fifos, needs_rlimits, needs_signals, windows_lacks

PYTENSOR = [sys.executable, "-m", "pytensor"]


@pytest.fixture(autouse=True)
def _model(command):
    command.echo("float[n,3,100,100]")
    Image.new("RGB", (100, 100), (1, 2, 3)).save("a.bmp")


def start(*arguments, **streams):
    streams = {"stdout": PIPE, "stderr": PIPE, "text": True} | streams
    return subprocess.Popen([*PYTENSOR, "run", "m.onnx", *arguments], **streams)


def test_bad_input_is_one_line_and_status_2():
    with start("gone.jpg") as process:
        printed, complaint = (each.removeprefix(WINE_NOISE) for each in process.communicate())
    assert (printed, complaint) == ("", "Error: 'gone.jpg': No such file or directory\n")
    assert process.returncode == 2


@needs_fifos
def test_a_line_comes_before_later_files_have_been_read():
    os.mkfifo("late.bmp")
    with start("a.bmp", "late.bmp", "--json") as process:
        has_line = select.select([process.stdout], [], [], 60)[0]
        Path("late.bmp").write_bytes(Path("a.bmp").read_bytes())
        first, rest = process.communicate()[0].splitlines()
    assert has_line
    assert json.loads(first)["file"] == "a.bmp"
    assert (json.loads(rest)["outputs"]["y"]["mean"], process.returncode) == (2, 0)


@pytest.mark.parametrize("jobs", ["1", "4"])
@pytest.mark.parametrize(
    "status", [pytest.param(130, marks=needs_signals), 141], ids=["interrupt", "closed pipe"]
)
def test_stopping_it_is_quiet_and_leaves_no_file(status, jobs):
    with start(*["a.bmp"] * 3000, "--jobs", jobs, "--json", "--out", "r.npz") as process:
        process.stdout.readline()
        if status == 130:
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        assert (process.stderr.read().removeprefix(WINE_NOISE), process.wait()) == ("", status)
    assert sorted(path.name for path in Path().iterdir()) == ["a.bmp", "m.onnx"]


@pytest.mark.parametrize("files", [["a.bmp"], ["a.bmp"] * 5], ids=["one", "many"])
def test_an_interrupt_stops_the_runs_in_flight(command, files):
    endless = """(float[n,3,100,100] x) => (float[n,3,100,100] y) { y = Loop ("", yes, x) <
        body = turn (int64 i, bool c, float[n,3,100,100] a) => (bool d, float[n,3,100,100] b)
        { d = Identity(c) b = Neg(a) }> }"""
    command.model(endless, yes=np.array(True))

    def interrupt_once():
        if first.acquire(blocking=False):
            signal.raise_signal(signal.SIGINT)

    first, handler = threading.Lock(), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with before_each_run(interrupt_once):
            assert command(f"run m.onnx {' '.join(files)} --jobs 2", status=130).output == ""
    finally:
        signal.signal(signal.SIGINT, handler)


def test_an_interrupt_that_lands_in_a_finalizer_still_stops_it(tmp_path):
    code = """
        import contextlib, io, signal
        from pytensor.cli import main

        class Interrupting:
            def __del__(self):
                signal.raise_signal(signal.SIGINT)

        class Lines(io.StringIO):
            def write(self, text):
                if text and not self.tell():
                    Interrupting()
                return super().write(text)

        with contextlib.redirect_stdout(Lines()) as lines:
            arguments = ["run", "m.onnx", *["a.bmp"] * 20, "--json", "--out", "r.npz"]
            status = main(arguments, standalone_mode=False)
        print(status, lines.getvalue().count("a.bmp"))
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    """
    assert run_python(code, cwd=tmp_path).split() == ["130", "1"]
    assert not Path("r.npz").exists()


@needs_rlimits
def test_a_full_disk_is_named_and_leaves_the_old_file():
    resource = need("resource")
    Path("r.npz").write_text("old")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    with start(*["a.bmp"] * 3, "--out", "r.npz", preexec_fn=limit_files) as process:
        [message] = process.communicate()[1].splitlines()
    assert message.startswith("Error: 'r.npz': File too large") and process.returncode == 2
    assert Path("r.npz").read_text() == "old" and len(list(Path().iterdir())) == 3


@windows_lacks("pseudo-terminals in Python")
def test_a_terminal_gets_a_progress_bar_and_the_pipe_only_json():
    ours, theirs = need("pty").openpty()
    terminal = {"stderr": theirs, "env": os.environ | {"TERM": "xterm", "COLUMNS": "80"}}
    with start("a.bmp", "a.bmp", "a.bmp", "--json", **terminal) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while more := os.read(ours, 4096):
                shown += more
        os.close(ours)
        assert [json.loads(line)["file"] for line in process.stdout] == ["a.bmp"] * 3
    assert b"3/3" in shown


def test_names_survive_a_terminal_that_has_only_ascii():
    Path("a.bmp").rename("é.bmp")
    with start("é.bmp", env=os.environ | {"PYTHONIOENCODING": "ascii"}) as process:
        assert r"from \xe9.bmp" in process.communicate()[0]


def test_memory_does_not_grow_with_the_number_of_files(tmp_path):
    code = """
        import contextlib, os
        import pytensor as pt
        from pytensor._core.system import peak_resident_bytes
        from pytensor.cli import main

        for count in (100, 1000):
            with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
                arguments = ["run", "m.onnx", *["a.bmp"] * count, "--batch", "4", "--json"]
                main(arguments, standalone_mode=False)
            print(pt.memory.stats().peak_bytes_in_use, peak_resident_bytes())
    """
    few_peak, few_resident, peak, resident = map(int, run_python(code, cwd=tmp_path).split())
    one_batch = 4 * 3 * 100 * 100 * 4  # 900 more results would be 225 of these
    assert peak <= few_peak + 8 * one_batch  # how many are in flight depends on the scheduler
    assert resident < few_resident + 30 * one_batch
