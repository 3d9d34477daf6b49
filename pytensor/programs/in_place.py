"""Writing state that a model updates in place, at the cost of only its pages in use."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from pytensor._core import Handle, fast
from pytensor.tensors import copying, pages, roots, views
from pytensor.tensors.quantization import quantization_of


class Write(NamedTuple):
    """Of the stored bits, or with no source of zeros."""

    to: Handle
    source: Handle | None = None


def entry_of(memory: Handle, axis: int, entry: int) -> Handle:
    return memory.index((*[slice(None)] * axis, slice(entry, entry + 1)))


def write(writes: Sequence[Write]) -> None:
    """On the host, no bytecode runs between the first and the last, so no exception splits them."""
    edits: list[pages.Edit] = []
    for to, source in writes:
        if not pages.suit(to, source or to) or (source is None and to.is_quantized):
            return write_every_element(writes)
        edits += pages.edits_of(pages.SHARE if source else pages.CLEAR, to, source or to)
    return pages.apply(edits)


def write_every_element(writes: Sequence[Write]) -> None:
    """The same, for memory of any kind."""
    destinations = [views.unlabelled(to) if source else to for to, source in writes]
    sources = [views.unlabelled(source) if source else _zero_for(to) for to, source in writes]
    on_host = all(each.on_host for each in (*destinations, *sources))
    list(map(fast.copy if on_host else copying.copy, destinations, sources, *[repeat(None)] * 4))


def _zero_for(memory: Handle) -> Handle:
    return fast.allocate((), "float32" if memory.is_quantized else memory.dtype, None, True, None)


def _allocate_like(memory: Handle, name: str | None = None) -> Handle:
    labels = memory.layout, quantization_of(memory), name
    allocator = "paged" if memory.on_host else "pool"
    return roots.allocate(
        memory.shape, memory.dtype, *labels, allocator=allocator, device=memory.device
    )


def copy_of(memory: Handle, name: str) -> Handle:
    made = _allocate_like(memory, name)
    write([Write(made, memory)])
    return made


def writes_to_reorder(
    memory: Handle, axis: int, sources: list[int], spares: dict[object, Handle]
) -> Iterator[Write]:
    """Those that give each entry its source's old value. `spares` may serve many tensors."""
    for to, source in _moves(sources):
        one = entry_of(memory, axis, source if to is None else to)
        if to is not None and source is not None:
            yield Write(one, entry_of(memory, axis, source))
            continue
        if (kind := (one.shape, one.dtype, one.device)) not in spares:
            spares[kind] = _allocate_like(one)
        yield Write(spares[kind], one) if to is None else Write(one, spares[kind])


def _moves(sources: list[int]) -> Iterator[tuple[Any, Any]]:
    """Copies, as (to, from), that give each entry its source's old value. None is a spare entry."""
    pending = {to: source for to, source in enumerate(sources) if to != source}
    readers = np.bincount(np.array([*pending.values()], int), minlength=len(sources))
    unread = [to for to in pending if not readers[to]]
    while unread:
        to = unread.pop()
        source = pending.pop(to)
        yield to, source
        readers[source] -= 1
        if not readers[source] and source in pending:
            unread.append(source)
    while pending:  # what is left goes round in circles
        first, source = pending.popitem()
        yield None, first
        to = first
        while source != first:
            yield to, source
            to, source = source, pending.pop(source)
        yield to, None
