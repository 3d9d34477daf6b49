"""Published packages, unchanged, with and without `pytensor exec`.

Each version is a process of its own, on one thread. Each in turn goes through the same requests
twice, and their answers must be the same to the bit. Time is the CPU's, for each request at
its best. The peak is the whole process's. Memory when idle is read ten seconds or more after the
last request, and a process's own leaves out mapped files. The cache is already filled. The first
run downloads 150 MB of models.
"""

import json
import re
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from pydoc_data.topics import topics
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import pytensor as pt
from benchmarks import Row
from benchmarks._rows import Unit
from benchmarks._timing import best_times
from examples.models import download

_PROSE = " ".join(re.findall(r"[A-Za-z]+[.,]?", topics["specialnames"]))  # From Python's manual.
_PROGRAM = Path(__file__).with_name("_published.py")
_EXEC = sys.executable, "-m", "pytensor", "exec"
_OURS, _NO_CACHE, _PLAIN, _SWITCHED = "pytensor", "no cache", "as it ships", "arena switched"
_IDLE_SECONDS = 10
_RUNS = 20

Command = Sequence[str | Path]


class _Process(NamedTuple):
    child: "subprocess.Popen[str]"

    def ask(self, request: object) -> tuple[float, object]:
        assert self.child.stdin and self.child.stdout
        print(json.dumps(request), file=self.child.stdin, flush=True)
        seconds, answer = json.loads(self.child.stdout.readline())
        return seconds, answer

    def read_bytes(self, file: str, key: str) -> int:
        text = Path("/proc", str(self.child.pid), file).read_text()
        return 1024 * int(re.findall(rf"\b{key}:\s*(\d+) kB", text)[0])


@contextmanager
def _started(command: Command) -> Iterator[_Process]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as child:
        yield _Process(child)


def _versions(package: str, *files: Path, has_arena: bool, cache: Path) -> dict[str, Command]:
    if find_spec(package) is None:
        raise ModuleNotFoundError(f"No module named {package!r}")

    def program(arena: bool) -> Command:
        return [sys.executable, "-P", _PROGRAM, package, "on" if arena else "off", *files]

    return {
        _OURS: [*_EXEC, "--cache", cache, "--", *program(has_arena)],
        _NO_CACHE: [*_EXEC, "--", *program(has_arena)],
        _PLAIN: program(has_arena),
        _SWITCHED: program(not has_arena),
    }


class _Figures(NamedTuple):
    seconds: dict[str, float]
    peak_bytes: dict[str, int]
    idle_bytes: dict[str, int]


def _contest(
    versions: Mapping[str, Command], requests: Sequence[object], quick: bool, *, idles: bool = True
) -> _Figures:
    with _started(versions[_OURS]) as filling_the_cache:
        filling_the_cache.ask(requests[0])
    times, expected, rounds = {}, None, 1 if quick else 2
    with ExitStack() as stack:
        processes = {name: stack.enter_context(_started(x)) for name, x in versions.items()}
        for name, process in processes.items():
            seconds, answers = zip(*map(process.ask, [*requests] * rounds), strict=True)
            times[name] = fmean(np.reshape(seconds, (rounds, -1)).min(0))
            expected = expected or answers
            assert all(answers) and answers == expected, f"{name!r} gives other answers"
        time.sleep(_IDLE_SECONDS if idles and not quick else 0)
        return _Figures(
            times,
            {name: each.read_bytes("status", "VmHWM") for name, each in processes.items()},
            {name: each.read_bytes("status", "RssAnon") for name, each in processes.items()},
        )


def _row(name: str, values: Mapping[str, float], unit: Unit, target: float | None = None) -> Row:
    peers = {version: value for version, value in values.items() if version != _OURS}
    return Row(name, values[_OURS], peers, unit, target, against=_PLAIN)


def _passages(lengths: Sequence[int]) -> list[str]:
    """Each is one sentence of so many words."""
    words = iter(_PROSE.replace(".", ",").split())
    return [" ".join(next(words) for _ in range(length)).rstrip(",") + "." for length in lengths]


def rapidocr(scratch: Path, quick: bool) -> Iterator[Row]:
    sizes = [(640, 480), (1240, 1754), (900, 400), (1600, 1200), (800, 1100), (1280, 720)]
    pages = []
    for (width, height), text in zip(sizes, _passages([30] * len(sizes)), strict=True):
        page, lines = Image.new("RGB", (width, height), "white"), textwrap.fill(text, 45)
        font = ImageFont.load_default(width // 30)
        ImageDraw.Draw(page).multiline_text((30, 30), lines, "black", font, spacing=height // 16)
        pages.append(str(scratch / f"{width}.png"))
        page.save(pages[-1])
    versions = _versions("rapidocr", has_arena=False, cache=scratch / "cache")
    figures = _contest(versions, pages[:1] if quick else pages, quick)
    yield _row("RapidOCR: a page", figures.seconds, "seconds", 1.3)
    yield _row("RapidOCR: peak", figures.peak_bytes, "bytes", 1 / 0.75)
    yield _row("RapidOCR: its own memory when idle", figures.idle_bytes, "bytes", 1 / 0.45)


def piper(scratch: Path, quick: bool) -> Iterator[Row]:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    files = (download("rhasspy/piper-voices", name) for name in (voice, f"{voice}.json"))
    versions = _versions("piper", *files, has_arena=True, cache=scratch / "cache")
    figures = _contest(versions, _passages([3] if quick else [6, 20, 12, 50, 4, 25]), quick)
    yield _row("Piper: a sentence", figures.seconds, "seconds", 0.98)
    yield _row("Piper: peak", figures.peak_bytes, "bytes")
    yield _row("Piper: its own memory when idle", figures.idle_bytes, "bytes", 1 / 0.25)


def _total_pss(command: Command, requests: Sequence[object], quick: bool) -> tuple[int, int]:
    """Of four workers, straight after their requests and when idle.

    They run alone, since another version would share the cost of their libraries.
    """
    with ExitStack() as stack:
        workers = [stack.enter_context(_started(command)) for _ in range(1 if quick else 4)]

        def total() -> int:
            return sum(worker.read_bytes("smaps_rollup", "Pss") for worker in workers)

        busy = 0
        with ThreadPoolExecutor(len(workers)) as clients:
            for request in requests:
                list(clients.map(partial(_Process.ask, request=request), workers))
                busy = max(busy, total())
        time.sleep(0 if quick else _IDLE_SECONDS)
        return busy, total()


def fastembed(scratch: Path, quick: bool) -> Iterator[Row]:
    folder = scratch / "minilm"
    folder.mkdir()
    settings = "config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"
    for name in "onnx/model.onnx", *settings:
        (folder / Path(name).name).symlink_to(download("Xenova/all-MiniLM-L6-v2", name))
    batches = [[8], [20, 60, 35, 10] * 6, [12, 5, 9], [100, 40] * 8][: 1 if quick else None]
    requests = [_passages(lengths) for lengths in batches]
    versions = _versions("fastembed", folder, has_arena=True, cache=scratch / "cache")
    figures = _contest(versions, requests, quick, idles=False)
    yield _row("FastEmbed: a batch", figures.seconds, "seconds", 0.98)
    totals = {name: _total_pss(command, requests, quick) for name, command in versions.items()}
    for place, when in enumerate(("busy", "idle")):
        values = {name: pair[place] for name, pair in totals.items()}
        yield _row(f"FastEmbed: total PSS of four {when} workers", values, "bytes", 1 / 0.55)


def overheads(scratch: Path, quick: bool) -> Iterator[Row]:
    runtime, parser = import_module("onnxruntime"), import_module("onnx.parser")
    text = '<ir_version: 10, opset_import: ["": 21]> g (float[4] x) => (float[4] y) { y = Neg(x) }'
    model, feed = parser.parse_model(text).SerializeToString(), {"x": np.ones(4, "f4")}
    inner = runtime.capi._pybind_state.InferenceSession
    plain = runtime.InferenceSession(model), vars(inner)["run"]
    pt.onnxruntime.install()
    served = runtime.InferenceSession(model), vars(inner)["run"]

    def run_often(session: Any, method: object) -> None:
        if vars(inner)["run"] is not method:
            inner.run = method  # or the plain session would go through our wrapper too
        for _ in range(_RUNS):
            session.run(None, feed)

    ours, theirs = best_times([partial(run_often, *served), partial(run_often, *plain)], 5)
    yield Row("added to a tiny session.run", max(ours - theirs, 0) / _RUNS, limit=0.3e-6)

    show = "import json, os; print(json.dumps(dict(os.environ)))"
    hooked = json.loads(subprocess.check_output([*_EXEC, sys.executable, "-c", show]))
    starts = [partial(subprocess.run, [sys.executable, "-c", ""], env=x) for x in (hooked, None)]
    ours, theirs = best_times(starts, 3)
    yield Row("added to starting Python", max(ours - theirs, 0), limit=5e-3)


def rows(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        for program in rapidocr, piper, fastembed, overheads:
            yield from program(Path(scratch), quick)
