"""Implicit copies: each is first allowed, then counted."""

from pytensor._core import lib
from pytensor._core.devices import HOST, Device
from pytensor._core.switches import Switch
from pytensor.errors import CopyRequiredError

forbidden = Switch()


def allow(copy: bool | None, problem: str, way_out: str) -> None:
    """Raise if `copy` is False or a `no_copies` block is open."""
    if copy is False or forbidden.holders:
        rule = "copy=False" if copy is False else "memory.no_copies()"
        raise CopyRequiredError(f"{problem}, which {rule} forbids. {way_out}")


def count(nbytes: int, reason: str, device: Device = HOST) -> None:
    lib.pt_memory_count_copy(device, nbytes, reason.encode(errors="backslashreplace"))
