"""What `pytensor profile` costs the embedding service.

Two copies of examples/embedding_service.py serve on loopback, one of them under the profiler. Four
clients keep one busy at a time, in turn. The first run downloads the model.
"""

import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from os import killpg
from pathlib import Path

from benchmarks import Row
from examples import embedding_service

_CLIENTS, _REQUESTS_IN_A_TURN = 4, 100
_TEXTS = ["It rained.", "Let the dough rise."]


@contextmanager
def _service(*prefix: str) -> Iterator[str]:
    """Its address."""
    command = [sys.executable, "-P", *prefix, str(Path(embedding_service.__file__)), "0"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            assert process.stdout
            found = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())
            if not found:
                raise RuntimeError("the embedding service did not start")
            yield found[0]
        finally:
            killpg(process.pid, signal.SIGINT)
            process.communicate()


def _seconds_per_request(url: str, clients: ThreadPoolExecutor, count: int) -> float:
    start = time.perf_counter()
    replies = list(clients.map(embedding_service.ask, [url] * count, [_TEXTS] * count))
    seconds = time.perf_counter() - start
    if {status for status, _ in replies} != {200}:
        raise AssertionError("a request failed")
    return seconds / count


def rows(quick: bool) -> Iterator[Row]:
    turns, count = (1, _CLIENTS) if quick else (40, _REQUESTS_IN_A_TURN)
    with (
        _service() as alone,
        _service("-m", "pytensor", "profile") as profiled,
        ThreadPoolExecutor(_CLIENTS) as clients,
    ):
        times = [
            [_seconds_per_request(url, clients, count) for url in (profiled, alone)]
            for _ in range(turns)
        ]
    # Means, since the profiler's cost comes in spells that the best turn would leave out.
    ours, theirs = (sum(each) / turns for each in zip(*times, strict=True))
    yield Row("a request, at full load", ours, {"not profiled": theirs}, speedup=0.9)
