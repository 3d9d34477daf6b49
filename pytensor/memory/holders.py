"""Who holds each live root. It is worked out when asked for, so holding costs nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pytensor._core import fast, ffi
from pytensor._core.descriptions import (
    AllocationDescription,
    counted_bytes,
    describe,
    read_description,
)
from pytensor._core.devices import target_name
from pytensor.display import counted, printable, short_path, size_text
from pytensor.memory.accounts import open_accounts
from pytensor.memory.ledger import census
from pytensor.tensors.reference import reference_counts

MOST_ROWS = 50
_MOST_USES = 3
_NATIVE = "native reference"


class Root(NamedTuple):
    description: AllocationDescription
    target: str
    holders: Counter[str]
    viewed_bytes: int  # by its tensors and exports, added up
    account_id: int  # 0 if it is no model's
    uses: list[str]  # such as "output 'y' of a binding of 'm.onnx'"

    @property
    def needs_releasing(self) -> bool:
        """Whether only an explicit call can free it. A model releases its own."""
        return not self.uses and not self.holders.keys().isdisjoint({_NATIVE, "TensorReference"})


class Group(NamedTuple):
    """Roots that were made in the same place for the same purpose, and for the same model."""

    name: str | None
    origin: str | None
    allocator: str
    account_id: int
    roots: list[Root]

    @property
    def nbytes(self) -> int:
        return sum(counted_bytes(root.description) for root in self.roots)

    @property
    def name_and_origin(self) -> tuple[str, str]:
        return self.name or "-", short_path(self.origin or "-")

    @property
    def allocator_text(self) -> str:
        if self.allocator != "paged":
            return self.allocator
        reserved = sum(root.description.requested_bytes for root in self.roots)
        return f"paged, {size_text(reserved)} reserved"

    @property
    def holders(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for root in self.roots:
            total.update(root.holders)
        return total

    @property
    def held_by(self) -> str:
        text = ", ".join(counted(count, kind) for kind, count in self.holders.most_common())
        uses = list(dict.fromkeys(use for root in self.roots for use in root.uses))
        if len(uses) > _MOST_USES:
            uses[_MOST_USES:] = [f"{len(uses) - _MOST_USES} more"]
        return f"{text}: {printable(', '.join(uses))}" if uses else text


def live_roots(since: int | None) -> list[Root]:
    found = [
        (
            read_description(entry),
            (entry.device.kind, entry.device.index),
            entry.reference_count,
            entry.account_id,
        )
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

    ports = _ports_by_allocation()
    weights = {each.ids[0]: [f"the weights of {each.name!r}"] for each in open_accounts()}

    roots = []
    for root, device, count, account_id in found:
        known = holders[root.allocation_id]
        if count > known.total():
            known[_NATIVE] = count - known.total()
        uses = weights.get(account_id) or ports.get(root.allocation_id, [])
        roots.append(
            Root(root, target_name(device), known, viewed[root.allocation_id], account_id, uses)
        )
    return roots


def _ports_by_allocation() -> dict[int, list[str]]:
    ports: dict[int, list[str]] = {}
    for account in open_accounts():
        for port, memory in account.list_ports():
            if root := describe(ffi.cast("pt_buffer *", memory.root)):
                use = f"{port} of a binding of {account.name!r}"
                ports.setdefault(root.allocation_id, []).append(use)
    return ports


def footnotes(roots: list[Root]) -> list[str]:
    note = f"A {_NATIVE} is a DLPack export, a runtime or C code."
    return [note] if any(_NATIVE in root.holders for root in roots) else []


def group_roots(roots: Iterable[Root]) -> list[Group]:
    """The largest first."""
    members: defaultdict[tuple[str | None, str | None, str, int], list[Root]] = defaultdict(list)
    for root in roots:
        made = root.description
        where = "" if root.target in ("cpu", made.allocator_name) else f" on {root.target}"
        members[made.name, made.origin, made.allocator_name + where, root.account_id].append(root)
    return sorted((Group(*key, same) for key, same in members.items()), key=lambda g: -g.nbytes)


def rows_left_out(groups: list[Group]) -> list[str]:
    """What a list that stops at MOST_ROWS leaves out."""
    rest = groups[MOST_ROWS:]
    size = size_text(sum(group.nbytes for group in rest))
    return [f"... and {size} in {counted(len(rest), 'smaller row')}."] if rest else []
