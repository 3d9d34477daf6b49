"""Edits that clear, copy, share or move only the pages that are in use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from math import prod
from operator import mul
from typing import TypeAlias

from pytensor._core import Handle, check, ffi, lib
from pytensor._core.calls import CData, root_of

CLEAR, SHARE, MOVE = lib.PT_PAGES_CLEAR, lib.PT_PAGES_SHARE, lib.PT_PAGES_MOVE
# A pt_page_edit's fields. It does not hold its buffers.
Edit: TypeAlias = tuple[int, int, CData, int, CData, int]

_MOST_PIECES = 4096  # of one view


def suit(*views: Handle) -> bool:
    """Whether views of one shape are on the host, and in few enough dense pieces for `edits_of`."""
    outer = views[0].shape[: _count_outer_axes(views)]
    return all(view.on_host for view in views) and prod(outer) <= _MOST_PIECES


def edits_of(kind: int, to: Handle, source: Handle) -> list[Edit]:
    """One for each dense piece. The bits are taken as they are. For a clear, give `to` twice."""
    if not to.size:
        return []
    outer = to.shape[: _count_outer_axes((to, source))]
    piece_bytes, to_root, source_root = to.nbytes // prod(outer), root_of(to), root_of(source)
    return [
        (kind, piece_bytes, to_root, _offset_of(to, at), source_root, _offset_of(source, at))
        for at in product(*map(range, outer))
    ]


def prepare(edits: Sequence[Edit]) -> Callable[[], int]:
    """A call that makes all of them or none, runs no bytecode, and returns a status."""
    return partial(lib.pt_paged_edit, len(edits), ffi.new("pt_page_edit[]", edits))


def apply(edits: Sequence[Edit]) -> None:
    check(prepare(edits)())


def _count_outer_axes(views: Sequence[Handle]) -> int:
    """Those before the axes that are dense in every view."""
    shape, dense_bytes = views[0].shape, views[0].dtype.itemsize
    for axis in reversed(range(len(shape))):
        if shape[axis] > 1 and any(view.strides[axis] != dense_bytes for view in views):
            return axis + 1
        dense_bytes *= shape[axis]
    return 0


def _offset_of(view: Handle, coordinates: Sequence[int]) -> int:
    return view.offset + int(sum(map(mul, coordinates, view.strides)))
