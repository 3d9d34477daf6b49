"""How the axes of one model's port map to those of its counterpart in another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypeAlias

from pytensor.tensors.info import Dimension, TensorInfo

Order: TypeAlias = tuple[int, ...]  # transposing the reference's tensor by it gives the other's
Dimensions: TypeAlias = Sequence[Dimension]
# Where the other model has the channels that the reference has at the opposite end.
Move: TypeAlias = Literal["last", "first"]

_PICTURE_LAYOUTS = {3: ("CHW", "HWC"), 4: ("NCHW", "NHWC")}
PICTURE_CHANNELS = (1, 3, 4)


def picture_layouts(shape: Dimensions | None, channel_count: int | None = None) -> list[str]:
    """The likeliest layouts for a picture of this shape, by which end looks like channels.

    If their count is given, only an end of that size does.
    """
    shape = shape or ()
    channels = {each: shape[each.index("C")] for each in _PICTURE_LAYOUTS.get(len(shape), ())}
    if channel_count is not None:
        return [each for each, size in channels.items() if size == channel_count]
    return (
        [each for each, size in channels.items() if size in PICTURE_CHANNELS]
        or [each for each, size in channels.items() if "channel" in str(size).lower()]
        or [each for each, size in channels.items() if not isinstance(size, int)]
    )


def permuted(shape: Dimensions, order: Order) -> tuple[Dimension, ...]:
    return tuple(shape[axis] for axis in order)


def inverse(order: Order) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def shapes_could_match(ours: Dimensions, theirs: Dimensions) -> bool:
    """Whether one tensor could have both shapes."""
    return len(ours) == len(theirs) and all(
        a == b or not (isinstance(a, int) and isinstance(b, int))
        for a, b in zip(ours, theirs, strict=True)
    )


def order_by_letters(ours: str | None, theirs: str | None) -> Order | None:
    if not ours or not theirs or sorted(ours) != sorted(theirs):
        return None
    return tuple(map(ours.index, theirs))


def channel_orders(rank: int, move: Move) -> list[Order]:
    """The channels are the second axis, or the first of three if there is no batch axis."""
    starts = [1, 0] if rank == 3 else [1] if rank > 3 else []
    to_last = [(*range(start), *range(start + 1, rank), start) for start in starts]
    return to_last if move == "last" else [inverse(order) for order in to_last]


def channel_move_of(order: Order) -> Move | None:
    moves: tuple[Move, ...] = ("last", "first")
    return next((move for move in moves if order in channel_orders(len(order), move)), None)


def input_order(ours: TensorInfo, theirs: TensorInfo) -> Order | None:
    """By their layouts, or else the order that suits their shapes best. None if none does."""
    assert ours.shape is not None and theirs.shape is not None
    shape, wanted, rank = ours.shape, theirs.shape, len(ours.shape)
    orders = [tuple(range(rank)), *channel_orders(rank, "last"), *channel_orders(rank, "first")]
    if labelled := order_by_letters(ours.layout, theirs.layout):
        orders = [labelled]
    pictured = order_by_letters(likely_layout(ours), likely_layout(theirs))

    def evidence(order: Order) -> tuple[int, bool]:
        pairs = zip(permuted(shape, order), wanted, strict=True)
        return sum(a is not None and a == b for a, b in pairs), order == pictured

    fitting = [order for order in orders if shapes_could_match(permuted(shape, order), wanted)]
    return max(fitting, key=evidence, default=None)


def likely_layout(port: TensorInfo) -> str | None:
    layouts = [port.layout] if port.layout else picture_layouts(port.shape)
    return layouts[0] if len(layouts) == 1 else None
