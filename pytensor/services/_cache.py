"""The folder behind `cache=`: models in the form that a runtime computes from, for any service.

An entry is a folder named KEY-SIZE-TOKEN. The key says which model it is, the size of its files
shows whether it is whole, and the random token means that a path never comes to name other
contents. It is written as a draft, by the process that holds the lock, and then renamed.
"""

from __future__ import annotations

import fcntl
import mmap
import os
import platform
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np
from blake3 import blake3

from pytensor._core import lib
from pytensor._core.calls import py_text
from pytensor.errors import Error, OutOfMemoryError, StateError

_Loaded = TypeVar("_Loaded")
Content = Path | bytes | mmap.mmap

_DRAFT = ".pytensor-draft-"
_READ_BYTES = 256 << 10
_CPU_FACTS = {"vendor_id", "flags", "CPU implementer", "CPU part", "Features", "isa"}


def load_through_cache(
    folder: Path,
    contents: Iterable[Content],
    settings: object,
    write: Callable[[Path], None],
    load: Callable[[Path], _Loaded],
) -> tuple[_Loaded | None, str]:
    """Load a model from its entry in `folder`, which is stored first if there is none.

    Args:
        contents: everything that the model is made from, as files or bytes.
        settings: whatever else an entry depends on, such as the runtime's version. Its `repr` must
            be the same in every process.
        write: puts the entry's files into an empty folder.
        load: loads them from an entry's folder. It leaves nothing behind if it raises.

    Returns:
        What `load` gave, with "hit" or "stored". If either function raised OSError or an error of
        ours, or the folder cannot be used: None, with the reason. Load the model as usual then.
    """
    contents = list(contents)
    try:
        key = _key(contents, settings)
        if (loaded := _load_stored(folder, key, load)) is not None:
            return loaded, "hit"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with _locked(folder):
            if (loaded := _load_stored(folder, key, load)) is not None:
                return loaded, "hit"
            with _draft(folder) as draft:
                write(draft)
                if _key(contents, settings) != key:
                    raise StateError("the model's files changed while it was being stored")
                entry = _publish(draft, key)
            return _load_or_remove(entry, load), "stored"
    except OutOfMemoryError:
        raise
    except (OSError, Error) as error:
        return None, f"not used: {error}"


def _load_stored(folder: Path, key: str, load: Callable[[Path], _Loaded]) -> _Loaded | None:
    for entry in sorted(folder.glob(f"{key}-*")):
        with suppress(OSError, Error):
            # The runtime executes what is there, so only this user may have written it.
            found = entry.lstat()
            if found.st_uid != os.geteuid() or found.st_mode & 0o022:
                continue
            if entry.name.startswith(f"{key}-{_size_of(entry)}-"):
                return _load_or_remove(entry, load)
            shutil.rmtree(entry)
    return None


def _load_or_remove(entry: Path, load: Callable[[Path], _Loaded]) -> _Loaded:
    try:
        return load(entry)
    except (OSError, Error) as error:
        if not isinstance(error, OutOfMemoryError):
            shutil.rmtree(entry, ignore_errors=True)
        raise


def _size_of(entry: Path) -> int:
    return sum(file.stat().st_size for file in entry.iterdir())


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The lock goes with its process, so a draft that its next holder finds has been abandoned."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        # Without locks, as on some network file systems, each process stores for itself.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            for abandoned in folder.glob(f"{_DRAFT}*"):
                shutil.rmtree(abandoned, ignore_errors=True)
        yield
    finally:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child would otherwise keep it
        os.close(descriptor)


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    draft = folder / f"{_DRAFT}{os.urandom(8).hex()}"
    try:
        draft.mkdir(0o700)
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _publish(draft: Path, key: str) -> Path:
    for path in draft.iterdir():
        with path.open("rb") as file:
            os.fchmod(file.fileno(), 0o400)
            os.fsync(file.fileno())  # or a power cut could leave the right size and other bytes
    token = draft.name.removeprefix(_DRAFT)
    return draft.rename(draft.with_name(f"{key}-{_size_of(draft)}-{token}"))


def _key(contents: list[Content], settings: object) -> str:
    """Sizes and times are not trusted: every byte is hashed."""
    machine = py_text(lib.pt_version()), os.geteuid(), _cpu_features()
    whole = repr((machine, settings, [_digest(content) for content in contents]))
    return blake3(whole.encode()).hexdigest(20)


def _digest(content: Content) -> bytes:
    """BLAKE3, since SHA-256 takes as long as loading the model without a cache on many CPUs."""
    if not isinstance(content, Path):
        return blake3(memoryview(content)).digest()
    digest, room = blake3(), memoryview(bytearray(_READ_BYTES))
    with content.open("rb", buffering=0) as file:
        left = os.fstat(file.fileno()).st_size  # a device has none, and might never end
        while left and (count := file.readinto(room[:left])):
            digest.update(room[:count])
            left -= count
    return digest.digest()


@cache
def _cpu_features() -> object:
    """Linux lists more of them. NumPy asks the CPU itself, which under an emulator is another."""
    listed = []
    with suppress(OSError), Path("/proc/cpuinfo").open(errors="replace") as lines:
        for line in iter(lambda: lines.readline().strip(), ""):  # the first core's
            if line.partition(":")[0].strip() in _CPU_FACTS:
                listed.append(line)
    found = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found")
    return platform.system(), platform.machine(), listed, found
