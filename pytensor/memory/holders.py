"""Who holds each live root. It is worked out when asked for, so holding costs nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pytensor._core import fast
from pytensor._core.descriptions import AllocationDescription, read_description
from pytensor._core.devices import target_name
from pytensor.memory.ledger import census
from pytensor.memory.text import counted, size_text
from pytensor.tensors.reference import reference_counts

MOST_ROWS = 50
_NATIVE = "native reference"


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
    for allocation_id, count in reference_counts().items():
        holders[allocation_id]["TensorReference"] = count

    roots = []
    for root, device, count in found:
        known = holders[root.allocation_id]
        if count > known.total():
            known[_NATIVE] = count - known.total()
        roots.append(Root(root, target_name(device), known, viewed[root.allocation_id]))
    return roots


def notes(roots: list[Root]) -> list[str]:
    note = f"A {_NATIVE} is a DLPack export, a runtime or C code."
    return [note] if any(_NATIVE in root.holders for root in roots) else []


def grouped(roots: Iterable[Root]) -> list[Group]:
    """The largest first."""
    members: defaultdict[tuple[str | None, str | None, str], list[Root]] = defaultdict(list)
    for root in roots:
        made = root.description
        where = "" if root.target in ("cpu", made.allocator_name) else f" on {root.target}"
        members[made.name, made.origin, made.allocator_name + where].append(root)
    return sorted((Group(*key, same) for key, same in members.items()), key=lambda g: -g.nbytes)


def remainder(groups: list[Group]) -> list[str]:
    """What a list that stops at MOST_ROWS leaves out."""
    rest = groups[MOST_ROWS:]
    size = size_text(sum(group.nbytes for group in rest))
    return [f"... and {size} in {counted(len(rest), 'smaller row')}."] if rest else []
