import json
import os
import pickle
import re
import signal
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from pytensor.cli import main
from pytensor.memory.events import Change
from pytensor.profiler.history import History
from tests import onnx_models
from tests.memory.profiled import COMMAND, profile, row, run_in
from tests.support import need_installed, needs_prompt_frees
from tests.systems import WINDOWS, needs_signals

LEAKY = """\
import sys, time
import pytensor as pt
import neighbour

print(__name__, sys.argv, neighbour.WORD)
weights = pt.zeros(50_000, "uint8", name="weights")
seen = []
for _ in range(40):
    seen.append(pt.empty(100_000, "uint8", name="$frame_\\x1b日本$")[:4])
    pt.empty(1000, "uint8", name="scratch")
    pt.as_tensor([1.0, 2.0])
    time.sleep(0.002)
pt.TensorReference(pt.empty(300, "uint8", name="job"))
sys.exit(3)
"""


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    need_installed("matplotlib")
    folder = tmp_path_factory.mktemp("leaky")
    (folder / "neighbour.py").write_text("WORD = 'imported'")
    options = ("--plot", "plot.png", "--trace", "trace.json")
    return folder, profile(folder, LEAKY, *options, args=["--plot", "-h", "a b"])


def test_the_script_runs_as_it_would_alone(leaky):
    _, done = leaky
    assert done.stdout.startswith("__main__ ['job.py', '--plot', '-h', 'a b'] imported\n")
    assert (done.returncode, done.stderr) == (3, "")


def test_the_line_that_grows_is_named_and_steady_ones_are_not(leaky):
    printed = leaky[1].stdout
    assert "Peak 4.1 MB, from 82 allocations" in printed
    assert row(printed, "job.py:9") == [
        "4.0 MB", "4.0 MB", "40", "40", "job.py:9", r"$frame_\x1b日本$", "growing"
    ]  # fmt: skip
    assert row(printed, "job.py:10") == ["0 B", "1.0 kB", "0", "40", "job.py:10", "scratch"]
    assert row(printed, "job.py:6") == ["50.0 kB", "50.0 kB", "1", "1", "job.py:6", "weights"]


def test_the_views_that_pin_their_roots_at_the_end_are_named(leaky):
    pinned = leaky[1].stdout.partition("Small views pin")[2].partition("\n\n")[0]
    assert row(pinned, "job.py:9")[:3] == ["160 B", "4.0 MB", "40"]


def test_copies_are_summed_by_reason(leaky):
    assert row(leaky[1].stdout, "this list")[:2] == ["640 B", "40"]


def test_only_what_outlives_the_scripts_variables_is_a_leak(leaky):
    leaks = leaky[1].stdout.partition("never released")[2]
    assert "1 buffer (300 B) still alive" in leaks
    assert "job.py:13, held by 1 TensorReference" in leaks


def test_the_plot_and_the_trace_show_the_growth(leaky):
    folder, _ = leaky
    with Image.open(folder / "plot.png") as image:
        counts = {colour: n for n, colour in image.convert("RGB").getcolors(1 << 24)}
        assert counts[0xD5, 0x5E, 0x00] > image.width * image.height / 20
    records = json.loads((folder / "trace.json").read_text())["traceEvents"]
    assert max(r["args"]["bytes_in_use"] for r in records if r["ph"] == "C") == 4_051_000


def test_models_are_listed_and_a_leak_of_arrays_is_not_called_none(tmp_path):
    graph = "(float[n] x) => (float[n] y) { y = Add(x, w) }"
    (tmp_path / "m.onnx").write_bytes(onnx_models.model(graph, w=np.ones(25_000, "f4")))
    source = """
        import numpy as np, pytensor as pt
        with pt.Computation.load("m.onnx", name="adder", cache="cache", threads=1) as model:
            model.run({"x": np.ones(25_000, "f4")})
        kept = [np.ones(10_000_000, "u1") for _ in range(10)]
    """
    printed = profile(tmp_path, source).stdout
    working, peak, limit, _, weights = row(printed.partition("by source line")[0], "adder")
    assert (working, peak, limit) == ("0 B", "100.0 kB", "-")
    assert weights.startswith("100.0 kB mapped" + ("" if WINDOWS else ", not shared yet"))
    assert row(printed, "job.py:5")[:3] == ["100.0 MB", "100.0 MB", "NumPy arrays"]
    assert "Leaks: none" not in printed


def made(time_ns, origin, nbytes):
    return Change(time_ns, origin, None, 1, 0, 0, nbytes, nbytes, False)


def freed(time_ns, origin, nbytes):
    return Change(time_ns, origin, None, 0, 1, 0, -nbytes, 0, False)


def test_neither_inputs_sorted_by_size_nor_a_late_busy_moment_is_called_growing():
    def changes(history):
        for step in range(1, 1000):
            at, in_flight = history.start_ns + step * 10**7, 20 if step == 990 else 2
            yield made(at, "sorted", 1000 * step)
            yield made(at, "leaky", 10)
            yield from [made(at, "busy", 10)] * in_flight + [freed(at, "busy", 10)] * in_flight
            if step > 1:
                yield freed(at, "sorted", 1000 * (step - 1))

    history = History()
    history(changes(history), 0)
    assert [name for name, line in history.lines.items() if history.is_growing(line)] == ["leaky"]


def test_a_module_runs_as_it_would_alone_and_sees_its_usual_origins(tmp_path):
    (tmp_path / "tool").mkdir()
    (tmp_path / "tool/__main__.py").write_text(
        "import sys, pytensor\ndef make(): return pytensor.empty(1)\n"
        "print(__name__, sys.argv[1:], make().describe().origin)"
    )
    done = run_in(tmp_path, [*COMMAND, "-m", "tool", "-m", "x"])
    assert done.stdout.startswith(f"__main__ ['-m', 'x'] {tmp_path / 'tool/__main__.py'}:2\n")
    assert "Leaks: none" in done.stdout


def test_a_script_that_stops_tracemalloc_is_not_called_free_of_leaks_in_arrays(tmp_path):
    source = """
        import time, tracemalloc
        tracemalloc.stop()
        kept = [str(i) for i in range(200_000)]
        time.sleep(0.2)
        kept += [str(i) for i in range(1000)]
    """
    done = profile(tmp_path, source)
    assert (done.returncode, done.stderr) == (0, "")
    assert "stopped tracemalloc" in done.stdout
    assert "NumPy arrays or Python objects" not in done.stdout


def test_a_script_that_raises_shows_its_own_traceback_and_no_false_leak(tmp_path):
    source = """
        import pytensor as pt
        def work():
            tensor = pt.empty(4)
            raise KeyError("mine")
        work()
    """
    done = profile(tmp_path, source, args=["--plot=late.png"])
    assert done.returncode == 1
    assert done.stderr.startswith("--plot follows the script")
    assert re.findall(r'File ".*[/\\](.*)", line (\d)', done.stderr) == [
        ("job.py", "6"),
        ("job.py", "5"),
    ]
    assert "Leaks: none" in done.stdout


@needs_prompt_frees  # the profiler's thread looks at the frames that hold the tensor
def test_a_loop_that_outruns_the_profiler_is_counted_exactly(tmp_path):
    source = """
        import numpy as np, pytensor as pt
        array = np.zeros(1)
        for _ in range(250_000): pt.as_tensor(array)
    """
    done = profile(tmp_path, source)
    assert row(done.stdout, "job.py:4")[:4] == ["0 B", "8 B", "0", "250000"]


@needs_signals
def test_ctrl_c_ends_the_script_and_still_gives_the_profile(tmp_path):
    (tmp_path / "job.py").write_text(
        "import time, pytensor\nt = pytensor.empty(250)\nprint(flush=True)\ntime.sleep(100)"
    )
    with subprocess.Popen(
        [*COMMAND, "job.py"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert "Peak 1.0 kB" in process.stdout.read()
    assert process.returncode == 130


@needs_signals
def test_a_script_that_is_killed_leaves_what_was_seen_until_then(tmp_path):
    source = """
        import json, os, signal, time, pytensor; from pathlib import Path
        kept = pytensor.empty(250)
        folder = json.loads(os.environ["PYTENSOR_HOOK_PROFILE"].split(" ", 2)[2])["folder"]
        while not any(b"job.py:3" in x.read_bytes() for x in Path(folder).glob("*.profile")):
            time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    done = profile(tmp_path, source)
    assert done.returncode == 137
    assert "killed" in done.stderr
    assert row(done.stdout, "job.py:3")[:4] == ["1.0 kB", "1.0 kB", "1", "1"]
    assert "not checked" in done.stdout
    assert "Leaks: none" not in done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.py"], "does not exist"),
        (["--plot", "no/plot.png", "job.py"], "no such folder"),
        (["--plot", "plot.txt", "job.py"], ".png"),
        (["--trace", "job.py", "job.py"], "is a script"),
        (["--trace", "a.png", "--plot", "a.png", "job.py"], "the other output"),
    ],
)
def test_bad_arguments_are_refused_before_the_script_runs(tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.py").write_text("open('ran', 'w')")
    result = CliRunner().invoke(main, ["profile", *arguments])
    assert result.exit_code == 2
    assert words in result.output
    assert [path.read_text() for path in tmp_path.iterdir()] == ["open('ran', 'w')"]


def test_a_long_run_takes_no_more_room_and_keeps_its_peak():
    def run(history, seconds):
        for second in seconds:
            size = 10**9 if second == 777 else 100
            at, where = history.start_ns + second * 10**9, f"job.py:{second}\x1fmain.py:{second}"
            yield made(at, where, size)
            yield freed(at, where, size)
            yield Change(at, None, f"reason {second}", 1, 0, 0, size, size, True)

    history = History()
    history(run(history, range(2000)), 0)
    early = len(pickle.dumps(history))
    history(run(history, range(2000, 20_000)), 0)
    assert len(pickle.dumps(history)) < 1.3 * early
    assert max(sample.total_bytes for sample in history.samples) == 10**9
    assert sum(line.made for line in history.lines.values()) == 20_000
