"""What each loaded model holds: its weights, and the memory of its runs and their results."""

import mmap
import os
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from pytensor._core import Handle, check, fast, ffi, lib
from pytensor._core.calls import CData, address_of, c_text, struct
from pytensor._core.switches import Switch
from pytensor.memory.counts import read_count
from pytensor.memory.resident import Footprint, MappedFiles, footprint
from pytensor.tensors import roots

# It gives the memory that a model's ports hold, each with such words as "output 'y'".
PortLister: TypeAlias = Callable[[], Iterable[tuple[str, Handle]]]
_MOST_CLOSED = 50


class ModelStats(NamedTuple):
    """One model's memory, in bytes. `Computation.memory_stats` returns it.

    Attributes:
        bytes_in_use: what its runs in flight hold, and its results that are still alive.
        peak_bytes_in_use: the most of that at once, since loading or `memory.reset_peak()`.
        bytes_limit: its `memory_limit`, or None.
        bytes_mapped: the weights that it maps from its `cache`; 0 if it does not use one.
    """

    bytes_in_use: int
    peak_bytes_in_use: int
    bytes_limit: int | None
    bytes_mapped: int


class ModelSummary(NamedTuple):
    """One model's memory at one moment."""

    name: str
    stats: ModelStats
    is_shared: bool | None  # its mapped weights; None if it has none, or the system does not say
    private_bytes: int  # the weights that are in the ledger and not mapped
    outside_bytes: int  # how far the process grew outside the ledger as it was loaded
    remark: str


class ModelAccount:
    """One model's two accounts in the ledger. It is in reports from `open` to `close`."""

    def __init__(self, name: str, limit: int | None = None) -> None:
        c_text(name, "name")  # refuses what the ledger cannot hold
        if limit is not None:
            limit = read_count(limit, "'memory_limit' must be a number of bytes")
        self.name, self.limit = name, limit
        self.weights, self.runs = _new_account(None), _new_account(limit)
        self.ids: tuple[int, int] = lib.pt_account_id(self.weights), lib.pt_account_id(self.runs)
        self.mapped_files: dict[str, Handle] = {}  # by real path
        self.first_mark: int = lib.pt_memory_mark()
        self.outside_bytes = 0  # how far loading grew the process outside the ledger
        self.remark = ""  # for its row in reports
        self.list_ports: PortLister = tuple
        self._before_loading = current_footprint()

    @property
    def runs_address(self) -> int:
        return address_of(self.runs)

    def open(self, list_ports: PortLister = tuple) -> None:
        """Call it once the model is loaded."""
        self.list_ports = list_ports
        _open[self.ids[0]] = self
        self.outside_bytes = current_footprint().growth_outside_ledger(self._before_loading)

    def charge(self, result: Handle) -> None:
        """Count a result that the runtime's allocator has not counted already."""
        lib.pt_account_charge(self.runs, ffi.cast("pt_buffer *", result.root))

    def charge_weights(self, memory: Handle) -> None:
        lib.pt_account_charge(self.weights, ffi.cast("pt_buffer *", memory.root))

    def map_weights(self, path: os.PathLike[str]) -> None:
        """Enter a file that the runtime has mapped in the ledger, as borrowed memory.

        This mapping of our own is never read, so it takes addresses and no memory.
        """
        with open(path, "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            found = os.fstat(file.fileno())
            if not found.st_size:
                return
            pages = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        root = roots.wrap(
            pages.ctypes.data,
            pages.size,
            "uint8",
            readonly=True,
            owner=pages,
            name=self.name,
            allocator_name="mmap",
        )
        self.charge_weights(root)
        self.mapped_files[os.path.realpath(path)] = root

    def stats(self) -> ModelStats:
        """Runs no deleter, so it suits a thread that is not the user's."""
        runs = _read_stats(self.runs)
        # What a runtime allocates for a result is borrowed, and held all the same.
        held = runs.bytes_in_use + runs.bytes_borrowed
        mapped = _read_stats(self.weights).bytes_borrowed
        return ModelStats(held, runs.peak_bytes_in_use, self.limit, mapped)

    def private_weight_bytes(self) -> int:
        """What the runtime took from our allocator as it loaded, and still has."""
        return int(_read_stats(self.weights).bytes_in_use)

    def remember(self) -> None:
        """Call it just before the runtime lets go of the model."""
        if remembering.holders:
            closed_models.extend(summarize([self]))

    def close(self) -> None:
        """Call it once the runtime has let go of the model."""
        _open.pop(self.ids[0], None)
        self.mapped_files.clear()
        give_back_freed_memory()


# While this is held, `closed_models` gets each model as it was just before it went.
remembering = Switch()
closed_models: deque[ModelSummary] = deque(maxlen=_MOST_CLOSED)
_open: weakref.WeakValueDictionary[int, ModelAccount] = weakref.WeakValueDictionary()


def open_accounts() -> list[ModelAccount]:
    """In the order in which the models were loaded."""
    return [account for held in _open.valuerefs() if (account := held())]


def summarize(accounts: Sequence[ModelAccount]) -> list[ModelSummary]:
    files = MappedFiles() if any(account.mapped_files for account in accounts) else None
    return [
        ModelSummary(
            account.name,
            account.stats(),
            files.are_shared(list(account.mapped_files)) if files else None,
            account.private_weight_bytes(),
            account.outside_bytes,
            account.remark,
        )
        for account in accounts
    ]


def current_footprint() -> Footprint:
    return footprint(sum(account.stats().bytes_mapped for account in open_accounts()))


def give_back_freed_memory() -> None:
    """Return what a model has just freed to the system, except what other models will reuse."""
    fast.drain()
    needed = sum(_read_stats(account.runs).peak_bytes_in_use for account in open_accounts())
    lib.pt_memory_trim_to(2 * needed)  # with room for the gaps between their blocks
    lib.heap_trim()


def _new_account(limit: int | None) -> CData:
    out = ffi.new("pt_account **")
    check(lib.pt_account_create(-1 if limit is None else limit, out))
    return ffi.gc(out[0], lib.pt_account_release)


def _read_stats(account: CData) -> CData:
    found = struct("pt_memory_stats")
    check(lib.pt_account_get_stats(account, found))
    return found
