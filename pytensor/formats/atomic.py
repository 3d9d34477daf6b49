"""Replacing a file all at once."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pytensor._core import system


def check_replaceable(path: Path) -> None:
    """Raise the OSError that saving to `path` would, as far as that is known without writing."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "Its folder does not exist", str(path))
    if target.exists() and not target.is_file():
        code = errno.EISDIR if target.is_dir() else errno.EINVAL
        raise OSError(code, "It exists, and is not a regular file", str(path))
    # A rename would get round the old file's own permissions.
    if not all(os.access(each, os.W_OK) for each in (target.parent, target) if each.exists()):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    system.check_not_in_use(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """An empty file beside `path`, which takes its place and permissions if the block succeeds.

    A link is followed, so that it stays a link.
    """
    check_replaceable(path)
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".pytensor-{os.urandom(8).hex()}.tmp")
    try:
        scratch.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        mode = stat.S_IMODE((target if target.exists() else scratch).stat().st_mode)
        yield scratch
        _flush(scratch, os.O_RDWR)
        scratch.chmod(mode)
        system.replace_file(scratch, target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            scratch.unlink()
    with suppress(OSError):  # not every system lets a folder be flushed
        _flush(target.parent, os.O_RDONLY)


def _flush(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
