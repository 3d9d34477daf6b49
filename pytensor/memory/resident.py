"""The process's memory as the system sees it, beside the ledger's. Only Linux says."""

import os
import re
from collections.abc import Collection
from typing import NamedTuple

from pytensor._core import check, ffi, lib
from pytensor._core.calls import struct

# Growth outside the ledger is worth a mention from here on: importing a library takes less.
NOTABLE_BYTES = 20_000_000
OUTSIDE = "NumPy arrays, Python objects, or a library's or runtime's own memory"


class Footprint(NamedTuple):
    """The process at one moment. The figures are 0 where the system does not say."""

    resident_bytes: int
    private_bytes: int  # of those, what is no file's and no shared memory's
    ledger_bytes: int  # on the host: in use, borrowed or cached

    def growth_outside_ledger(self, earlier: "Footprint") -> int:
        """A lower bound, since some of the ledger may be files, or pages that were never used."""
        grown = self.private_bytes - earlier.private_bytes
        return max(grown - max(self.ledger_bytes - earlier.ledger_bytes, 0), 0)


def footprint(mapped_bytes: int) -> Footprint:
    """`mapped_bytes` of the ledger are known to be files."""
    try:
        with open("/proc/self/statm", "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            _, resident, of_files, *_ = map(int, file.read().split())
    except OSError:
        return Footprint(0, 0, 0)
    host = struct("pt_memory_stats")
    check(lib.pt_memory_get_stats(ffi.new("pt_device *", (lib.PT_DEVICE_CPU, 0)), host))
    ours = host.bytes_in_use + host.bytes_borrowed + host.bytes_cached - mapped_bytes
    page = os.sysconf("SC_PAGE_SIZE")
    return Footprint(resident * page, (resident - of_files) * page, ours)


def is_mapped_elsewhere(paths: Collection[str]) -> bool | None:
    """Whether most of what is resident of these files is mapped twice or more; None if unknown."""
    try:
        with open("/proc/self/smaps", "rb") as file:  # noqa: PTH123
            mappings = file.read()
    except OSError:
        return None
    resident = private = 0
    for path in paths:
        header = re.escape(os.fsencode(path)) + rb"(?: \(deleted\))?\n"
        figures = rb".*?\nRss: +(\d+).*?\nPrivate_Clean: +(\d+).*?\nPrivate_Dirty: +(\d+)"
        for total, clean, dirty in re.findall(header + figures, mappings, re.DOTALL):
            resident, private = resident + int(total), private + int(clean) + int(dirty)
    return 2 * private < resident if resident else None
