"""The process's memory as the system sees it, beside the ledger's."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from pytensor._core import check, ffi, lib, system
from pytensor._core.calls import struct

# Growth outside the ledger is worth a mention from here on: importing a library takes less.
NOTABLE_BYTES = 20_000_000
OUTSIDE = "NumPy arrays, Python objects, or a library's or runtime's own memory"
# In /proc/self/smaps: a line that ends in a path, and then one for each figure.
_FILE_MAPPING = (
    rb" (/.*?)(?: \(deleted\))?\n"
    rb"(?s:.*?)\nRss: +(\d+)(?s:.*?)\nPrivate_Clean: +(\d+).*\nPrivate_Dirty: +(\d+)"
)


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
    resident, private = system.resident_bytes()
    if not resident:
        return Footprint(0, 0, 0)
    host = struct("pt_memory_stats")
    check(lib.pt_memory_get_stats(ffi.new("pt_device *", (lib.PT_DEVICE_CPU, 0)), host))
    ours = host.bytes_in_use + host.bytes_borrowed + host.bytes_cached - mapped_bytes
    return Footprint(resident, private, ours)


class MappedFiles:
    """What is resident of each file that the process has mapped, read once. Only Linux says."""

    def __init__(self) -> None:
        self._resident_kb, self._private_kb = Counter[bytes](), Counter[bytes]()
        mappings = system.kernel_file("self/smaps")
        for path, total, clean, dirty in re.findall(_FILE_MAPPING, mappings):
            self._resident_kb[path] += int(total)
            self._private_kb[path] += int(clean) + int(dirty)

    def are_shared(self, paths: Iterable[str]) -> bool | None:
        """Whether most of what is resident of these is mapped twice or more; None if unknown."""
        names = [os.fsencode(path) for path in paths]
        resident = sum(self._resident_kb[name] for name in names)
        return 2 * sum(self._private_kb[name] for name in names) < resident if resident else None
