"""The folder behind `cache=`: models in the form that a runtime computes from, for any service.

An entry is a folder whose name says which model it is and what its files must hold. It is written
as a draft, by the process that holds the lock, and then renamed.
"""

from __future__ import annotations

import mmap
import os
import platform
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from blake3 import blake3
from xxhash import xxh3_64

from pytensor._core import lib, system
from pytensor._core.calls import py_text
from pytensor.errors import Error, OutOfMemoryError, StateError

_Loaded = TypeVar("_Loaded")
Content = Path | bytes | mmap.mmap

_DRAFT = ".pytensor-draft-"
_ENTRY = re.compile(r"[0-9a-f]{40}(-[0-9a-f]+)+-[0-9a-f]{16}")  # nothing else is ever removed
_LONGEST_INSIDE = 109  # what an entry and one of its files add to the folder's path
_UNUSED_SECONDS = 30 * 24 * 3600
_READ_BYTES = 256 << 10
_CPU_FACTS = {"vendor_id", "flags", "CPU implementer", "CPU part", "Features", "isa"}


class _Name(NamedTuple):
    """The parts of an entry's name, each in hexadecimal digits."""

    key: str  # of all that the entry depends on
    origin: str  # of where the model was read from; "0" if it was given as bytes
    version: str  # of what was there then
    checksum: str = ""  # of the entry's own files
    token: str = ""  # random, so that a path never comes to name other contents


def load_through_cache(
    folder: Path,
    contents: Iterable[Content],
    settings: object,
    write: Callable[[Path], None],
    load: Callable[[Path], _Loaded],
    origin: Iterable[Path] = (),
) -> tuple[_Loaded | None, str]:
    """Load a model from its entry in `folder`, which is stored first if there is no sound one.

    Args:
        contents: everything that the model is made from, as files or bytes.
        settings: whatever else an entry depends on, such as the runtime's version. Its `repr` must
            be the same in every process.
        write: puts the entry's files into an empty folder.
        load: loads them from an entry's folder. It leaves nothing behind if it raises.
        origin: the files that `contents` come from. Storing removes the entries that were made
            from what those held before.

    Returns:
        What `load` gave, with "hit" or "stored". If either function raised OSError or an error of
        ours, or the folder cannot be used: None, with the reason. Load the model as usual then.
    """
    contents, origin = list(contents), list(origin)
    if len(str(folder.absolute())) > (most := system.LONGEST_PATH - _LONGEST_INSIDE):
        return (
            None,
            f"not used: this system needs a folder whose path has at most {most} characters",
        )
    try:
        name = _name_for(contents, settings, origin)
        if (loaded := _load_stored(folder, name.key, load)) is not None:
            return loaded, "hit"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with _locked(folder):
            if (loaded := _load_stored(folder, name.key, load)) is not None:
                return loaded, "hit"
            _remove_stale(folder, name)
            with _draft(folder) as draft:
                write(draft)
                if _name_for(contents, settings, origin) != name:
                    raise StateError("the model's files changed while it was being stored")
                entry = _publish(draft, name)
            return _load_or_remove(entry, load), "stored"
    except OutOfMemoryError:
        raise
    except (OSError, Error) as error:
        return None, f"not used: {error}"


def _load_stored(folder: Path, key: str, load: Callable[[Path], _Loaded]) -> _Loaded | None:
    for entry in sorted(folder.glob(f"{key}-*")):
        with suppress(OSError, Error):
            if not system.is_own(entry):
                continue
            if not _is_sound(entry):
                shutil.rmtree(entry)
                continue
            with suppress(OSError):  # the folder may be read-only
                os.utime(entry)
            return _load_or_remove(entry, load)
    return None


def _is_sound(entry: Path) -> bool:
    """The runtime executes what is there, so it must be what this user stored, to the last bit."""
    return (
        system.is_private(entry)
        and entry.is_dir()
        and all(system.is_private(file) and file.is_file() for file in entry.iterdir())
        and _checksum(entry) in entry.name.split("-")
    )


def _load_or_remove(entry: Path, load: Callable[[Path], _Loaded]) -> _Loaded:
    try:
        return load(entry)
    except (OSError, Error) as error:
        if not isinstance(error, OutOfMemoryError):
            shutil.rmtree(entry, ignore_errors=True)
        raise


def _remove_stale(folder: Path, new: _Name) -> None:
    """Those of this user's that have long had no hit, or whose model has been overwritten."""
    for entry in folder.iterdir():
        if not _ENTRY.fullmatch(entry.name):
            continue
        with suppress(OSError):
            _, origin, version, *_ = entry.name.split("-")
            is_overwritten = origin == new.origin != "0" and version != new.version
            is_unused = time.time() - entry.lstat().st_mtime > _UNUSED_SECONDS
            if (is_overwritten or is_unused) and system.is_own(entry):
                shutil.rmtree(entry)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The lock goes with its process, so a draft that its next holder finds has been abandoned."""
    with system.locking_folder(folder) as is_locked:
        # Without locks, as on some network file systems, each process stores for itself.
        for abandoned in folder.glob(f"{_DRAFT}*") if is_locked else ():
            shutil.rmtree(abandoned, ignore_errors=True)
        yield


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    draft = folder / f"{_DRAFT}{os.urandom(8).hex()}"
    try:
        system.make_private_folder(draft)
        _require_private(draft)
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _require_private(path: Path) -> None:
    """An entry that no later load would trust is not worth storing."""
    if not system.is_private(path):
        raise PermissionError("its file system does not let this user keep files from others")


def _publish(draft: Path, name: _Name) -> Path:
    for path in draft.iterdir():
        system.seal_file(path)  # a disk that is full may say so only now
        _require_private(path)
    name = name._replace(checksum=_checksum(draft), token=draft.name.removeprefix(_DRAFT))
    return draft.rename(draft.with_name("-".join(name)))


def _name_for(contents: list[Content], settings: object, origin: list[Path]) -> _Name:
    """Sizes and times are not trusted: every byte is hashed."""
    digests = [_digest(content) for content in contents]
    machine = py_text(lib.pt_version()), system.user_id(), _cpu_features()
    return _Name(
        key=_hashed((machine, settings, digests), 20),
        origin=_hashed([os.fspath(path.absolute()) for path in origin], 4) if origin else "0",
        version=_hashed(digests, 4),
    )


def _hashed(value: object, nbytes: int) -> str:
    return blake3(repr(value).encode()).hexdigest(nbytes)


def _digest(content: Content) -> bytes:
    """BLAKE3, since SHA-256 takes as long as loading the model without a cache on many CPUs."""
    digest = blake3()
    for piece in _pieces(content) if isinstance(content, Path) else [memoryview(content)]:
        digest.update(piece)
    return digest.digest()


def _checksum(entry: Path) -> str:
    """It guards against accidents alone, so it can be XXH3, which is several times quicker."""
    checksum = xxh3_64()
    for file in sorted(entry.iterdir()):
        checksum.update(repr((file.name, file.stat().st_size)).encode())
        for piece in _pieces(file):
            checksum.update(piece)
    return checksum.hexdigest()


def _pieces(path: Path) -> Iterator[memoryview]:
    """A file's bytes. Each piece is overwritten by the next."""
    room = memoryview(bytearray(_READ_BYTES))
    with path.open("rb", buffering=0) as file:
        left = os.fstat(file.fileno()).st_size  # a device has none, and might never end
        while left and (count := file.readinto(room[:left])):
            yield room[:count]
            left -= count


@cache
def _cpu_features() -> object:
    """Linux lists more of them. NumPy asks the CPU itself, which under an emulator is another."""
    start = system.kernel_file("cpuinfo", 16 << 10)  # the rest is the other cores, and is slow
    first_core = start.decode(errors="replace").partition("\n\n")[0]
    listed = [x for x in first_core.splitlines() if x.partition(":")[0].strip() in _CPU_FACTS]
    found = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found")
    return platform.system(), platform.machine(), listed, found
