"""Who holds each live root. It is worked out when asked for, so holding costs nothing."""

import gc
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from pytensor._core import fast
from pytensor._core.descriptions import AllocationDescription, read_description
from pytensor._core.devices import target_name
from pytensor.errors import StateError
from pytensor.memory.ledger import census
from pytensor.memory.text import counted
from pytensor.tensors.reference import TensorReference

NATIVE = "native reference"
NATIVE_NOTE = (
    f"A {NATIVE} is a DLPack export, a runtime, C code, or a TensorReference that was dropped "
    "without unref()."
)


class Root(NamedTuple):
    description: AllocationDescription
    target: str
    holders: Counter[str]
    viewed_bytes: int  # by its tensors and exports, added up


class Group(NamedTuple):
    """Roots that were made in the same place for the same purpose."""

    name: str | None
    origin: str | None
    allocator: str
    roots: list[Root]

    @property
    def nbytes(self) -> int:
        return sum(root.description.requested_bytes for root in self.roots)

    @property
    def holders(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for root in self.roots:
            total.update(root.holders)
        return total

    @property
    def held_by(self) -> str:
        return ", ".join(counted(count, kind) for kind, count in self.holders.most_common())


def live_roots(since: int | None) -> list[Root]:
    found = [
        (read_description(entry), (entry.device.kind, entry.device.index), entry.reference_count)
        for entry in census(since)
    ]
    if not found:
        return []
    holders: defaultdict[int, Counter[str]] = defaultdict(Counter)
    viewed: Counter[int] = Counter()
    for allocation_id, nbytes, is_export in fast.live_handles():
        holders[allocation_id]["export" if is_export else "tensor"] += 1
        viewed[allocation_id] += nbytes
    if any(count > holders[root.allocation_id].total() for root, _, count in found):
        for allocation_id in _referenced_ids():
            holders[allocation_id]["TensorReference"] += 1

    roots = []
    for root, device, count in found:
        known = holders[root.allocation_id]
        if count > known.total():
            known[NATIVE] = count - known.total()
        roots.append(Root(root, target_name(device), known, viewed[root.allocation_id]))
    return roots


def _referenced_ids() -> Iterable[int]:
    for candidate in gc.get_objects():
        # Not isinstance, which would wake the lazy proxies of other packages.
        if issubclass(type(candidate), TensorReference):
            with suppress(StateError, AttributeError):  # given up, or still being made
                if root := candidate.describe():
                    yield root.allocation_id


def grouped(roots: Iterable[Root]) -> list[Group]:
    """The largest first."""
    members: defaultdict[tuple[str | None, str | None, str], list[Root]] = defaultdict(list)
    for root in roots:
        made = root.description
        where = "" if root.target in ("cpu", made.allocator_name) else f" on {root.target}"
        members[made.name, made.origin, made.allocator_name + where].append(root)
    return sorted((Group(*key, same) for key, same in members.items()), key=lambda g: -g.nbytes)
