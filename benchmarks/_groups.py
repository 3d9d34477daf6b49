"""Finding the groups, and running each in a fresh process, clear of the others' threads."""

import importlib
import multiprocessing
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks._drawing import use_seed
from benchmarks._rows import Row
from benchmarks._timing import hurry


def names() -> list[str]:
    found = pkgutil.iter_modules([str(Path(__file__).parent)])
    return [module.name for module in found if not module.name.startswith("_")]


def _measure(name: str, quick: bool, seed: int) -> tuple[str, list[Row]]:
    use_seed(seed)
    if quick:
        hurry()
    group = importlib.import_module(f"benchmarks.{name}")
    return (group.__doc__ or name).splitlines()[0].rstrip("."), list(group.rows(quick))


def run(name: str, quick: bool, seed: int) -> tuple[str, list[Row]]:
    """The group's title and rows."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure, name, quick, seed).result()
