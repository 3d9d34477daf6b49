"""Linux, macOS and their kin. `import pytensor` loads this, so slow imports wait for their use."""

from __future__ import annotations

import errno
import fcntl
import mmap
import os
import stat
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathlib import Path

# Libraries

CUDA_DRIVER = "libcuda.so.1"
ONNXRUNTIME_LIBRARY = "libonnxruntime.[0-9s]*"  # a pattern, in its wheel's folder `capi`


def load_library(ffi: Any, path: str | Path) -> Any:
    """It stays loaded for good."""
    return ffi.dlopen(str(path), ffi.RTLD_NOW | ffi.RTLD_NODELETE)


def native_path(path: str | os.PathLike[str]) -> bytes:
    """As the system's own C calls take it, for CFFI to pass with a zero byte after it."""
    return os.fsencode(path)


def link_arguments(folder: Path, names: Sequence[str]) -> list[str]:
    """A library goes by its path, since a wheel cannot hold the link that `-l` looks for."""
    return [*(str(next(folder.glob(f"lib{name}.*"))) for name in names), f"-Wl,-rpath,{folder}"]


# Processes

HAS_VALGRIND = True
INTERRUPTED = -2  # the `returncode` of a child that Ctrl-C ended: minus SIGINT


def on_fork(**hooks: Callable[[], object]) -> None:
    """As `os.register_at_fork`; nothing where there is no fork."""
    os.register_at_fork(**hooks)


def command_line(arguments: Sequence[str]) -> str:
    """Quoted for the system's shell."""
    import shlex

    return shlex.join(arguments)


def expand_wildcards(argument: str) -> list[str]:
    """The paths that a command's argument stands for. Here the shell has seen to that."""
    return [argument]


def become(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Run a command in this process's place. Where that cannot be, wait, and give its status."""
    import signal

    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvpe(command[0], list(command), environment)


def cause_of_death(status: int) -> str | None:
    """What killed a child that has this `returncode`, if it did not exit by itself."""
    import signal

    return signal.strsignal(-status) if status < 0 else None


def status_for_shell(status: int) -> int:
    """What to exit with, to pass on a child's `returncode`."""
    return status if status >= 0 else 128 - status


def is_closed_pipe(error: OSError) -> bool:
    """Whether a write failed because its reader has gone."""
    return error.errno == errno.EPIPE


# Memory


def kernel_file(name: str, most_bytes: int = -1) -> bytes:
    """What Linux says in a file under /proc. Elsewhere it is empty."""
    try:
        with open(f"/proc/{name}", "rb") as file:  # noqa: PTH123
            return file.read(most_bytes)
    except OSError:
        return b""


def resident_bytes() -> tuple[int, int]:
    """All of the process's, and those that are no file's and no shared memory's; or zeros."""
    if not (pages := kernel_file("self/statm")):
        return 0, 0
    _, resident, of_files, *_ = map(int, pages.split())
    return resident * mmap.PAGESIZE, (resident - of_files) * mmap.PAGESIZE


def peak_resident_bytes() -> int:
    if status := kernel_file("self/status"):  # on Linux, getrusage starts from the parent's peak
        return int(status.partition(b"VmHWM:")[2].split()[0]) * 1024
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # in bytes on macOS


# Files

LONGEST_PATH = 4095
# Without MAP_NORESERVE, Linux refuses a copy-on-write map larger than the machine's memory.
# Python names the flag from 3.13.
_IS_COMMON_LINUX = sys.platform == "linux" and os.uname().machine in ("x86_64", "aarch64")
_NO_RESERVE: int = getattr(mmap, "MAP_NORESERVE", 0x4000 if _IS_COMMON_LINUX else 0)


def map_copy_on_write(file: IO[bytes], size_bytes: int) -> mmap.mmap:
    """The file's position stays where it is."""
    return mmap.mmap(file.fileno(), size_bytes, mmap.MAP_PRIVATE | _NO_RESERVE)


def os_error(code: int) -> OSError:
    """For one of the system's own codes, as a library reports it."""
    return OSError(code, os.strerror(code))


def check_not_in_use(path: Path) -> None:
    """Raise PermissionError if a file cannot be replaced for being open. Here any can."""


def replace_file(new: Path, old: Path) -> None:
    """In one step. If that fails, both are as they were."""
    new.replace(old)


def user_id() -> str:
    return str(os.geteuid())


def is_own(path: Path) -> bool:
    """Whether it belongs to this user. A link is not followed."""
    return path.lstat().st_uid == os.geteuid()


def is_private(path: Path) -> bool:
    """Whether it is this user's, is no link, and no other user may change it."""
    mode = path.lstat().st_mode
    return is_own(path) and not stat.S_ISLNK(mode) and not mode & (stat.S_IWGRP | stat.S_IWOTH)


def make_private_folder(path: Path) -> None:
    path.mkdir(0o700)


def seal_file(path: Path) -> None:
    """Make a new file in a private folder private too, and see it written to the disk."""
    with path.open("rb") as file:
        os.fchmod(file.fileno(), 0o400)
        os.fsync(file.fileno())


@contextmanager
def locking_folder(folder: Path) -> Iterator[bool]:
    """Wait for a lock that goes with its process. False if the file system has no locks."""
    descriptor, is_locked = os.open(folder, os.O_RDONLY | os.O_DIRECTORY), False
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            is_locked = True
        yield is_locked
    finally:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child would otherwise keep it
        os.close(descriptor)
