"""Windows. What each name must do is said in `posix`."""

from __future__ import annotations

import ctypes
import errno
import mmap
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from ctypes import byref, c_void_p, sizeof
from ctypes.wintypes import BOOL, DWORD, LPWSTR
from functools import cache
from itertools import count
from typing import IO, TYPE_CHECKING, Any

from pytensor._core.system import win32

if TYPE_CHECKING:
    from pathlib import Path

assert sys.platform == "win32"

# Libraries

CUDA_DRIVER = "nvcuda.dll"
ONNXRUNTIME_LIBRARY = "onnxruntime.dll"


def load_library(ffi: Any, path: str | Path) -> Any:
    ctypes.CDLL(str(path))  # which looks beside it for what it needs, and never unloads
    return ffi.dlopen(str(path))


def native_path(path: str | os.PathLike[str]) -> bytes:
    return f"{os.fspath(path)}\0".encode("utf-16-le", "surrogatepass")


def link_arguments(folder: Path, names: Sequence[str]) -> list[str]:
    """The import libraries, which MSVC and MinGW name differently."""
    return [str(next(folder.glob(f"*{name}.*"))) for name in names]


# Processes

HAS_VALGRIND = False
INTERRUPTED = 0xC000013A


def on_fork(**hooks: Callable[[], object]) -> None:
    pass


def command_line(arguments: Sequence[str]) -> str:
    import subprocess

    return subprocess.list2cmdline(arguments)


def expand_wildcards(argument: str) -> list[str]:
    """Its shells leave * and ? to the program. No name can hold those, but one can hold a [."""
    import glob

    if "*" not in argument and "?" not in argument:
        return [argument]
    return sorted(glob.glob(argument.replace("[", "[[]"))) or [argument]  # noqa: PTH207


def become(command: Sequence[str], environment: Mapping[str, str]) -> int:
    import shutil
    import signal
    import subprocess

    # Left to itself, Windows would look beside this Python first, and miss a virtual environment.
    program = shutil.which(command[0]) or command[0]
    with subprocess.Popen([program, *command[1:]], env=environment, close_fds=False) as child:
        for told_by_the_console in signal.SIGINT, signal.SIGBREAK:
            signal.signal(told_by_the_console, signal.SIG_IGN)
        _end_with_this_process(child._handle)  # type: ignore[attr-defined]
        return status_for_shell(child.wait())


def _end_with_this_process(process: int) -> None:
    """So whoever kills `pytensor exec` kills its command. What that has started is left alone."""
    job = win32.CreateJobObject(None, None)
    limits = win32.JobLimits(flags=win32.JOB_KILL_ON_CLOSE | win32.JOB_SILENT_BREAKAWAY)
    if win32.SetInformationJobObject(job, win32.JOB_EXTENDED_LIMITS, byref(limits), sizeof(limits)):
        win32.AssignProcessToJobObject(job, process)


def cause_of_death(status: int) -> str | None:
    if status == INTERRUPTED:
        return "Interrupt"
    return f"Exception 0x{status:X}" if status >> 28 == 0xC else None


def status_for_shell(status: int) -> int:
    return ctypes.c_int32(status).value  # `sys.exit` takes no more than a signed 32 bits


def is_closed_pipe(error: OSError) -> bool:
    is_a_write = error.filename is None and not error.winerror
    return error.errno == errno.EPIPE or (error.errno == errno.EINVAL and is_a_write)


# Memory


def kernel_file(name: str, most_bytes: int = -1) -> bytes:
    return b""


def _memory_counters() -> win32.MemoryCounters:
    counters = win32.MemoryCounters()
    win32.GetProcessMemoryInfo(win32.THIS_PROCESS, byref(counters), sizeof(counters))
    return counters


def resident_bytes() -> tuple[int, int]:
    """What is committed is private, but it may never have been touched."""
    counters = _memory_counters()
    return counters.working_set, min(counters.working_set, counters.committed)


def peak_resident_bytes() -> int:
    return int(_memory_counters().peak_working_set)


# Files

LONGEST_PATH = 259  # unless both the system and the program have been set to allow more
_RETRY_SECONDS = 0.02
_MOST_RETRIES = 50
_LOCK = ".pytensor-lock"
# SYSTEM and the administrators, who are as root is; and whoever owns the file, in two spellings.
_TRUSTED = {"S-1-5-18", "S-1-5-32-544", "S-1-3-0", "S-1-3-4"}
# To write, append, delete a child, delete, change permissions or the owner; and the generic ones.
_CHANGING_RIGHTS = 0x2 | 0x4 | 0x40 | 0x10000 | 0x40000 | 0x80000 | 0x10000000 | 0x40000000
_DENYING_ENTRY = 1
_MOST_DESCRIPTOR_BYTES = 1 << 17


def map_copy_on_write(file: IO[bytes], size_bytes: int) -> mmap.mmap:
    # `mmap` rewinds the descriptor, and a buffered file would go on reading from the wrong place.
    position = os.lseek(file.fileno(), 0, os.SEEK_CUR)
    try:
        return mmap.mmap(file.fileno(), size_bytes, access=mmap.ACCESS_COPY)
    finally:
        os.lseek(file.fileno(), position, os.SEEK_SET)


def os_error(code: int) -> OSError:
    return ctypes.WinError(code)


def _in_use_error(path: Path) -> PermissionError:
    reason = (
        "Windows cannot replace a file that is open or mapped, so it is unchanged. Release the "
        "tensors that were loaded from it with mmap=True, close it in other programs, or choose "
        "another name"
    )
    return PermissionError(errno.EACCES, reason, str(path))


def check_not_in_use(path: Path) -> None:
    opening = win32.DELETE, win32.SHARE_ALL, None, win32.OPEN_EXISTING, 0, None
    handle = win32.CreateFile(str(path), *opening)
    if handle != win32.INVALID_HANDLE:
        win32.CloseHandle(handle)
    elif ctypes.get_last_error() == win32.SHARING_VIOLATION:
        raise _in_use_error(path)


def replace_file(new: Path, old: Path) -> None:
    with suppress(OSError):  # there is no old file, or its file system keeps no permissions
        win32.SetFileSecurity(str(new), win32.DACL_INFORMATION, _descriptor_of(old))
    # A virus scanner or an indexer holds a file for a moment after it is written.
    for _ in range(_MOST_RETRIES):
        with suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(_RETRY_SECONDS)
    raise _in_use_error(old)


def _sid_text(address: int | None) -> str:
    text = LPWSTR()
    win32.check(win32.ConvertSidToText(address, byref(text)))
    try:
        return str(text.value)
    finally:
        win32.LocalFree(text)


@cache
def _token_sid(kind: int) -> str:
    answer = (c_void_p * 32)()  # it starts with a pointer to a SID, which follows
    token = win32.THIS_PROCESS_TOKEN
    win32.check(win32.GetTokenInformation(token, kind, answer, sizeof(answer), byref(DWORD())))
    return _sid_text(answer[0])


def _descriptor_of(path: Path) -> ctypes.Array[ctypes.c_char]:
    descriptor = ctypes.create_string_buffer(_MOST_DESCRIPTOR_BYTES)
    parts = win32.OWNER_INFORMATION | win32.DACL_INFORMATION
    win32.check(
        win32.GetFileSecurity(str(path), parts, descriptor, len(descriptor), byref(DWORD()))
    )
    return descriptor


def user_id() -> str:
    return _token_sid(win32.TOKEN_USER)


def is_own(path: Path) -> bool:
    """What an elevated process makes belongs to the administrators."""
    descriptor, owner = _descriptor_of(path), c_void_p()
    win32.check(win32.GetSecurityDescriptorOwner(descriptor, byref(owner), byref(BOOL())))
    return bool(owner) and _sid_text(owner.value) in (user_id(), _token_sid(win32.TOKEN_OWNER))


def is_private(path: Path) -> bool:
    is_link = path.lstat().st_reparse_tag in (
        stat.IO_REPARSE_TAG_SYMLINK,
        stat.IO_REPARSE_TAG_MOUNT_POINT,
    )
    return not is_link and is_own(path) and set(_writers_of(path)) <= {user_id(), *_TRUSTED}


def _writers_of(path: Path) -> Iterator[str]:
    descriptor, entries = _descriptor_of(path), c_void_p()
    win32.check(
        win32.GetSecurityDescriptorDacl(descriptor, byref(BOOL()), byref(entries), byref(BOOL()))
    )
    if not entries:
        yield "everyone"
        return
    pointer = ctypes.POINTER(win32.AccessEntry)()
    for index in count():
        if not win32.GetAce(entries, index, byref(pointer)):
            return
        entry = pointer.contents
        if entry.kind != _DENYING_ENTRY and entry.rights & _CHANGING_RIGHTS:
            yield _sid_text(ctypes.addressof(entry) + win32.AccessEntry.sid.offset)


def make_private_folder(path: Path) -> None:
    """It inherits no permissions, and what is made in it inherits its own."""
    rules = "D:P" + "".join(f"(A;OICI;FA;;;{who})" for who in (user_id(), "SY", "BA"))
    descriptor = c_void_p()
    win32.check(win32.ConvertTextToDescriptor(rules, 1, byref(descriptor), None))
    try:
        attributes = win32.SecurityAttributes(sizeof(win32.SecurityAttributes), descriptor)
        win32.check(win32.CreateDirectory(str(path), byref(attributes)))
    finally:
        win32.LocalFree(descriptor)


def seal_file(path: Path) -> None:
    """It is not made read-only, since then it could not be removed."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def locking_folder(folder: Path) -> Iterator[bool]:
    """The lock is a file that is open with no sharing, and goes when it is closed."""
    opening = win32.GENERIC_WRITE, 0, None, win32.OPEN_ALWAYS, win32.DELETE_ON_CLOSE, None
    denials = 0  # one may mean only that the last holder's file is on its way out
    while (handle := win32.CreateFile(str(folder / _LOCK), *opening)) == win32.INVALID_HANDLE:
        denials += ctypes.get_last_error() != win32.SHARING_VIOLATION
        if denials > _MOST_RETRIES:
            yield False
            return
        time.sleep(_RETRY_SECONDS)
    try:
        yield True
    finally:
        win32.CloseHandle(handle)
