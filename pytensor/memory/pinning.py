"""Small views that keep large memory alive."""

import gc
import sys
from bisect import bisect_right
from collections import Counter
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from pytensor._core.descriptions import counted_bytes
from pytensor.display import counted, size_text, table
from pytensor.memory.holders import MOST_ROWS, Root, group_roots, rows_left_out

# Memory is pinned if it has at least this size, and its holders see at most this share of it.
_PINNED_BYTES = 64_000
_PINNED_SHARE = 1 / 8
_WORTH_SHOWING_BYTES = 1_000_000


class _Viewed(NamedTuple):
    """An array that nothing holds but its views."""

    address: int
    nbytes: int
    viewed_bytes: int
    owns_memory: bool
    description: str


def pinned_table(roots: list[Root]) -> list[str]:
    """No lines if nothing is pinned."""
    groups = group_roots(_pinned_roots(roots))
    if not groups:
        return []
    rows = [
        (
            size_text(sum(root.viewed_bytes for root in g.roots)),
            size_text(g.nbytes),
            len(g.roots),
            *g.name_and_origin,
        )
        for g in groups[:MOST_ROWS]
    ]
    copy = "view.to()" if "tensor" in groups[0].holders else "view.copy()"
    return [
        f"Small views pin these large buffers. Keep {copy} instead, and the rest can go.",
        *table([("viewed", "pinned", "buffers", "name", "origin"), *rows], right=range(3)),
        *rows_left_out(groups),
    ]


def pinned_arrays() -> list[str]:
    """The same for memory that NumPy allocated, in one line for the most common kind of array."""
    pinned = [x for x in _viewed_arrays() if x.owns_memory and _is_pinned(x.nbytes, x.viewed_bytes)]
    nbytes = sum(each.nbytes for each in pinned)
    if nbytes < _WORTH_SHOWING_BYTES:
        return []
    [(usual, _)] = Counter(each.description for each in pinned).most_common(1)
    return [
        f"Small views pin {size_text(nbytes)} in {counted(len(pinned), 'NumPy array')}, such as "
        f"{usual}. Keep view.copy() instead."
    ]


def _is_pinned(nbytes: int, viewed_bytes: int) -> bool:
    return nbytes >= _PINNED_BYTES and viewed_bytes <= nbytes * _PINNED_SHARE


def _pinned_roots(roots: list[Root]) -> list[Root]:
    large = [
        root
        for root in roots
        if root.holders and root.holders.keys() <= {"tensor", "export"}
        if counted_bytes(root.description) >= _PINNED_BYTES
    ]
    exported = sorted(
        (x.description.ptr, at) for at, x in enumerate(large) if "export" in x.holders
    )
    # To pytensor, the slice of an exported array looks like the whole of it.
    for array in _viewed_arrays() if exported else ():
        if position := bisect_right(exported, (array.address, len(large))):
            start, at = exported[position - 1]
            if (
                array.address < start + large[at].description.requested_bytes
                and not array.owns_memory
            ):
                viewed_bytes = large[at].viewed_bytes - array.nbytes + array.viewed_bytes
                large[at] = large[at]._replace(viewed_bytes=max(viewed_bytes, array.viewed_bytes))
    return [x for x in large if _is_pinned(counted_bytes(x.description), x.viewed_bytes)]


def _viewed_arrays() -> list[_Viewed]:
    """An array does not know its views, so this goes through every object of the process."""
    views = _views_in_containers()
    counts, viewed = Counter[int](), Counter[int]()
    for view in views:
        counts[id(view.base)] += 1
        viewed[id(view.base)] += view.nbytes
    found = []
    for key, view in {id(view.base): view for view in views}.items():
        # Its views, and the argument of this call.
        if sys.getrefcount(view.base) == counts[key] + 1:
            address = view.base.__array_interface__["data"][0]
            description = f"{view.base.dtype}{list(view.base.shape)}"
            owns_memory = view.base.flags.owndata
            found.append(_Viewed(address, view.base.nbytes, viewed[key], owns_memory, description))
    return found


def _views_in_containers() -> list[Any]:
    # In one step of the interpreter: holding a tuple that another thread is filling would break it.
    held = next(starmap(gc.get_referents, map(gc.get_objects, [None])))
    views, seen = {}, set()
    while held:
        # The collector does not list a tuple or a dict that holds only arrays and numbers.
        unlisted = []
        for each in held:
            kind = type(each)
            if kind is np.ndarray and type(each.base) is np.ndarray:
                views[id(each)] = each
            elif (
                (kind is tuple or kind is dict) and not gc.is_tracked(each) and id(each) not in seen
            ):
                seen.add(id(each))
                unlisted.append(each)
        held = gc.get_referents(*unlisted)
    return list(views.values())
