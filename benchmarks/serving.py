"""A served model's memory: MiniLM and ResNet-50 in worker processes, on one thread each.

It needs Linux, and the first run downloads the models.
"""

import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import mean, median

import numpy as np
import onnx.parser

import pytensor as pt
from benchmarks import Row
from benchmarks._worker import NO_ARENA, OURS, PLAIN, SAVED, SHRINKING, Worker, inputs_of
from examples.models import download
from examples.models.resnet import export_resnet50

Shape = tuple[int, ...]
SENTENCE, PICTURE = (1, 64), (1, 3, 224, 224)
_TINY = """<ir_version: 10, opset_import: ["": 21]>
    tiny (float[1] x) => (float[1] y) { y = Relu(x) }"""


@contextmanager
def _workers(model: Path, *runtimes: str, cache: Path | None = None) -> Iterator[list[Worker]]:
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(runtime)) for runtime in runtimes]
        for worker in workers:
            worker.load(model, cache)
        yield workers


def _run_each(workers: Sequence[Worker], shape: Shape, pause: float = 0) -> list[float]:
    """The seconds that each took for the same request.

    A core that has been idle is slower at first, so every worker follows the same pause.
    """
    seconds, answers = [], []
    for worker in workers:
        if pause:
            time.sleep(pause)
        taken, answer = worker.run(*shape)
        seconds.append(taken)
        answers.append(answer)
    if not np.allclose(answers, answers[0], atol=1e-4):
        raise AssertionError(f"the workers disagree on a request of shape {shape}")
    return seconds


def _row(name: str, figures: Mapping[str, float], **fields: object) -> Row:
    peers = {runtime: figure for runtime, figure in figures.items() if runtime != OURS}
    return Row(name, figures[OURS], peers, **fields)  # type: ignore[arg-type]


def _four_workers(runtime: str, model: Path, shape: Shape, scratch: Path) -> tuple[int, int]:
    """Their total PSS, and the private memory that the model adds to the last one."""
    onnx.save(onnx.parser.parse_model(_TINY), tiny := scratch / "tiny.onnx")
    with _workers(tiny, *[runtime] * 4) as workers:
        before = workers[-1].memory("Private_Clean", "Private_Dirty")
        for worker in workers:
            worker.load(model, scratch / "cache")
        for _ in range(3):
            _run_each(workers, shape)
        added = workers[-1].memory("Private_Clean", "Private_Dirty") - before
        return sum(worker.memory("Pss") for worker in workers), added


def _cached(name: str, model: Path, shape: Shape, most: float, quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        scratch, runtimes = Path(folder), (OURS, PLAIN, SAVED)
        shared = {runtime: _four_workers(runtime, model, shape, scratch) for runtime in runtimes}
        totals, added = ({key: pair[at] for key, pair in shared.items()} for at in (0, 1))
        yield _row(
            f"{name}: PSS of four workers", totals, unit="bytes", speedup=1 / most, against=PLAIN
        )
        limit = 10e6 if shape == SENTENCE else None
        yield _row(f"{name}: private memory of each further one", added, unit="bytes", limit=limit)

        with _workers(model, *runtimes, cache=scratch / "cache") as workers:
            rounds = range(1 if quick else 5)
            loads = [[worker.load(model, scratch / "cache") for worker in workers] for _ in rounds]
            runs = [_run_each(workers, shape) for _ in range(2 if quick else 60)]
        loads_by, runs_by = (dict(zip(runtimes, np.min(t, 0), strict=True)) for t in (loads, runs))
        yield _row(f"{name}: loading from a warm cache", loads_by, speedup=1.2, against=PLAIN)
        yield _row(f"{name}: a run, with the cache", runs_by, speedup=1 / 1.02)


def _oversized(model: Path, quick: bool) -> Row:
    """One request in twenty is past the limit, on four threads."""
    shapes = [(32, 256) if turn % 20 == 0 else (1, 32) for turn in range(20 if quick else 200)]
    with pt.Computation.load(model, threads=1, memory_limit=50_000_000) as limited:

        def fails(shape: Shape) -> bool:
            try:
                limited.run(inputs_of(*shape))
            except pt.OutOfMemoryError:
                return True
            return False

        with ThreadPoolExecutor(4) as threads:
            failed = list(threads.map(fails, shapes))
    failed_shapes = [shape for shape, has_failed in zip(shapes, failed, strict=True) if has_failed]
    if failed_shapes.count((32, 256)) != shapes.count((32, 256)):
        raise AssertionError("a request past the limit was served")
    innocent = failed_shapes.count((1, 32))
    return Row("small requests that fail beside oversized ones", innocent, unit="requests", limit=0)


def _burst(model: Path, quick: bool) -> Iterator[Row]:
    runtimes = OURS, PLAIN, SHRINKING, NO_ARENA
    with _workers(model, *runtimes) as workers:
        for batch in (4,) if quick else (16, 32, 32):
            _run_each(workers, (batch, 256))
        end, times = time.monotonic() + (0.1 if quick else 10), []
        while time.monotonic() < end:
            times.append(_run_each(workers, SENTENCE, pause=0.02))
        resident = {
            key: worker.memory("Rss") for key, worker in zip(runtimes, workers, strict=True)
        }
    name = "10 s into light traffic after a burst"
    yield _row(f"{name}: resident", resident, unit="bytes", speedup=1, against=SHRINKING)
    typical = dict(zip(runtimes, map(median, zip(*times, strict=True)), strict=True))
    yield _row(f"{name}: a request", typical, speedup=1, against=PLAIN)


def _varying(model: Path, quick: bool) -> Iterator[Row]:
    runtimes, random = (OURS, PLAIN, SHRINKING, NO_ARENA), np.random.default_rng(0)
    with _workers(model, *runtimes) as workers:
        end, times, resident = time.monotonic() + (0.1 if quick else 60), [], []
        while time.monotonic() < end:
            shape = int(random.integers(1, 9)), int(random.integers(8, 257))
            times.append(_run_each(workers, shape))
            resident.append([worker.memory("Rss") for worker in workers])
    name = "a minute of requests of varying length"
    most = dict(zip(runtimes, np.max(resident, 0), strict=True))
    yield _row(f"{name}: most resident", most, unit="bytes", speedup=1, against=PLAIN)
    yield _row(
        f"{name}: a request", dict(zip(runtimes, map(mean, zip(*times, strict=True)), strict=True))
    )


def rows(quick: bool) -> Iterator[Row]:
    minilm = download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    yield from _cached("MiniLM", minilm, SENTENCE, 0.4, quick)
    yield from _cached("ResNet-50", export_resnet50() / "model.onnx", PICTURE, 0.55, quick)
    yield _oversized(minilm, quick)
    yield from _burst(minilm, quick)
    yield from _varying(minilm, quick)
