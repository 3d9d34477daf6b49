"""A real server under `pytensor profile -m`, from its start to Ctrl-C."""

import os
import re
import signal
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests import onnx_models
from tests.memory.profiled import COMMAND, first_screen
from tests.support import need_installed
from tests.systems import needs_proc

pytestmark = needs_proc

SECONDS = float(os.environ.get("CLEAN_SERVICE_SECONDS", 12))
APP = """\
import asyncio, functools, json, os
import numpy as np, pytensor as pt

model = pt.Computation.load("m.onnx", threads=1)
table, weights, seen = np.ones(2_000_000, "u1"), pt.zeros(1000), []

@functools.lru_cache(16)
def features(size):
    return np.ones(size * 1000, "f4")

def answer(size):
    vector = model.run({"x": features(size)})["y"].numpy()
    if os.environ["LEAKS"] == "yes":
        seen.append(vector[:10_000] + 1)
    return json.dumps(vector[:200].tolist()).encode()

async def app(scope, receive, send):
    body = await asyncio.to_thread(answer, int(scope["path"][1:]))
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": body})
"""


@contextmanager
def served(folder, *options, leaks):
    """A function that makes requests from four threads, the process, and a list for the profile."""
    need_installed("uvicorn")
    graph = "(float[n] x) => (float[n] y) { t = Relu(x) y = Add(t, x) }"
    (folder / "m.onnx").write_bytes(onnx_models.model(graph))
    (folder / "app.py").write_text(APP)
    server = ["uvicorn", "app:app", "--host=127.0.0.1", "--port=0", "--lifespan=off", *options]
    direct, printed = urllib.request.build_opener(urllib.request.ProxyHandler({})), []
    with subprocess.Popen(
        [*COMMAND, "-m", *server, "--no-access-log"],
        cwd=folder,
        env={**os.environ, "LEAKS": leaks},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            lines = iter(process.stderr)
            url = next(filter(None, (re.search(r"http://127[\d.:]+", x) for x in lines)))[0]
            for _ in range(2 if options else 0):
                next(line for line in lines if "Started server process" in line)

            def ask(step):
                with direct.open(f"{url}/{10 + step * 37 % 41}", timeout=60) as reply:
                    assert reply.read().startswith(b"[2.0, ")

            def load(seconds):
                end = time.monotonic() + seconds
                with ThreadPoolExecutor(4) as threads:
                    while time.monotonic() < end:
                        list(threads.map(ask, range(41)))

            time.sleep(0.5)
            yield load, process, printed
        finally:
            os.killpg(process.pid, signal.SIGINT)
            printed.append(process.communicate(timeout=60)[0])


def private_bytes_of_child(process):
    child = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()[0]
    _, resident, shared, *_ = map(int, Path(f"/proc/{child}/statm").read_text().split())
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE")


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    with served(tmp_path_factory.mktemp("clean"), leaks="no") as (load, process, printed):
        load(SECONDS / 3)
        early = private_bytes_of_child(process)
        load(SECONDS * 2 / 3)
        grown = private_bytes_of_child(process) - early
    return printed[0], grown


def test_a_clean_service_gets_no_false_alarm(clean):
    printed, _ = clean
    assert re.match(r"\nLeaks: (none|no steady growth was seen) in pytensor's buffers, N", printed)
    assert "growing" not in printed
    assert "Small views" not in printed


def test_a_profiled_service_does_not_grow_with_its_requests(clean):
    assert clean[1] < 10_000_000


def test_a_leak_in_a_servers_workers_is_named_although_they_then_stood_idle(tmp_path):
    with served(tmp_path, "--workers=2", leaks="yes") as (load, _, printed):
        load(4)
        time.sleep(2)
    growing = r"still growing at the end.\n.* MB  app.py:14: NumPy arrays, in process \d+"
    assert re.search(growing, first_screen(printed[0])), printed[0]
