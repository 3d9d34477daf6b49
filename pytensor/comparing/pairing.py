"""Two models whose ports are paired, so that they can be given the same real values."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pytensor.comparing import axes
from pytensor.comparing.axes import Order
from pytensor.comparing.matching import match_inputs, match_outputs
from pytensor.comparing.values import (
    Array,
    Value,
    convert_for_port,
    is_text,
    require_usable_outputs,
    usable_ports,
)
from pytensor.errors import DTypeError, ShapeError
from pytensor.programs.batching import along, batch_axis, batch_dimension
from pytensor.programs.shape import ProgramShape, by_name, unknown_name
from pytensor.tensors.info import Dimension, Shape, TensorInfo


@dataclass(frozen=True)
class InputPair:
    reference: TensorInfo
    other: TensorInfo
    order: Order | None  # None if the axes are in the same order
    common: TensorInfo  # the reference's, with the sizes that either fixes
    # For each side, the fixed batch that one entry is repeated to fill; or None.
    repeats: tuple[int | None, int | None] = (None, None)

    def arrange(self, values: Array) -> tuple[Array, Array]:
        """The real values for each side, as views."""
        theirs = values if self.order is None else values.transpose(self.order)
        first, second = (
            np.broadcast_to(each, (count, *each.shape[1:])) if count else each
            for each, count in zip((values, theirs), self.repeats, strict=True)
        )
        return first, second


@dataclass(frozen=True)
class OutputPair:
    reference: TensorInfo
    other: TensorInfo


class Pairing:
    """Which port goes with which, and how their axes correspond."""

    def __init__(
        self,
        reference: ProgramShape,
        other: ProgramShape,
        outputs: Mapping[str, str | None] | None = None,
    ) -> None:
        """`outputs` names the reference's to compare, each with the other's or None."""
        self.inputs = {str(a.name): _pair_input(a, b) for a, b in match_inputs(reference, other)}
        require_usable_outputs(reference)
        require_usable_outputs(other)
        ours, theirs = usable_ports(reference.results), usable_ports(other.results)
        matched = match_outputs(ours, theirs, outputs or {})
        self.outputs = {name: OutputPair(*ports) for name, ports in matched.items()}
        if not ours:
            raise DTypeError("the reference has no output of numbers or strings to compare")
        # The reference's outputs that were to be compared, and have no counterpart.
        self.unpaired = [name for name in outputs or by_name(ours) if name not in self.outputs]
        optional = frozenset(
            name
            for name, pair in self.inputs.items()
            if name in reference.optional and pair.other.name in other.optional
        )
        common = tuple(pair.common for pair in self.inputs.values())
        self.shape = ProgramShape(common, ours, optional)
        moves = (axes.channel_move_of(pair.order) for pair in self.inputs.values() if pair.order)
        self._move = next(filter(None, moves), None)

    def wanted(self) -> tuple[list[str], list[str]]:
        """The outputs to ask each model for."""
        return list(self.outputs), [str(pair.other.name) for pair in self.outputs.values()]

    def store(self, sample: Mapping[str, Array]) -> tuple[dict[str, Value], dict[str, Value]]:
        """Each model's inputs, from real values in the reference's order of axes."""
        ours, theirs = {}, {}
        for name, values in sample.items():
            if name not in self.inputs:
                raise unknown_name("input", name, self.inputs)
            pair = self.inputs[name]
            if pair.common.shape is not None and not axes.shapes_could_match(
                values.shape, pair.common.shape
            ):
                raise ShapeError(
                    f"input {name!r} must be {pair.common} to suit both models, and has shape "
                    f"{values.shape}"
                )
            first, second = pair.arrange(values)
            ours[name] = convert_for_port(pair.reference, first)
            theirs[str(pair.other.name)] = convert_for_port(pair.other, second)
        return ours, theirs

    def drop_repeats(self, ours: Array, theirs: Array) -> tuple[Array, Array]:
        """Of a result whose batch was filled with copies of one entry, only the first."""

        def first(side: int, result: Array, other: Array) -> Array:
            counts = [pair.repeats[side] for pair in self.inputs.values()]
            for axis, (size, wanted) in enumerate(zip(result.shape, other.shape, strict=False)):
                if size in counts and wanted == 1:
                    return result[along(axis, slice(1))]
            return result

        return first(0, ours, theirs), first(1, theirs, ours)

    def output_order(self, name: str, ours: Sequence[int], theirs: Sequence[int]) -> Order | None:
        """How the other's result is reordered, if it is: as layouts say, or as an input was.

        Shapes alone never reorder it, since a transposed result may be the very fault.
        """
        pair = self.outputs[name]
        if labelled := axes.order_by_letters(pair.reference.layout, pair.other.layout):
            orders = [labelled]
        elif self._move is None or (len(ours) == 3 and tuple(ours) == tuple(theirs)):
            # Three axes that fit as they are: more likely boxes than a square map of features.
            ranks = [len(each.order) for each in self.inputs.values() if each.order]
            orders = [p.order for p in self.inputs.values() if p.order] if 3 in ranks else []
        else:
            orders = axes.channel_orders(len(ours), self._move)
        fitting = (o for o in orders if len(o) == len(ours) and axes.permuted(ours, o) == theirs)
        order = next(fitting, None)
        return None if order == tuple(range(len(ours))) else order

    def class_axis(self, name: str, shape: Shape, inputs: Mapping[str, Shape]) -> int | None:
        """The axis along which a result's scores compete, or None if it has one channel.

        That is the channels of a map such as a segmentation, and else the last axis.
        """
        port, rank = self.outputs[name].reference, len(shape)
        if math.prod(shape) <= 1:
            return None
        if port.layout and "C" in port.layout:
            axis = port.layout.index("C")
            return axis if shape[axis] > 1 else None
        axis = rank - 1
        for key, given in inputs.items():
            common = self.inputs[key].common
            layout = axes.likely_layout(common) or ""
            if rank == 1 and _is_batch_of(port, common, shape[0], given):
                return None
            sides = tuple(given[layout.index(each)] for each in "HW" if each in layout)
            if rank < len(given) and len(sides) == 2 and shape[-2:] == sides:
                return None  # a mask with no axis for its channel
            if rank == len(given) > 3:
                has_one_first = shape[1] == 1 and shape[-1] > 1
                axis = layout.index("C") if "C" in layout else 1 if has_one_first else axis
                break
        if shape[axis] > 1:
            return axis
        # Scores that a convolution left as [N,1000,1,1] or [N,1,1,1000].
        long = [at for at in range(1, rank) if shape[at] > 1]
        return long[0] if rank == 4 and long in ([1], [3]) else None


def _is_batch_of(output: TensorInfo, leading: TensorInfo, length: int, given: Shape) -> bool:
    """Whether a vector of this length has a value for each row of the input that was given."""
    axis = batch_axis(leading)
    if axis is None or batch_axis(output, leading) != 0:
        return False
    # A vector of fixed length is more likely one sample than a batch.
    is_batch = len(given) > 1 or not isinstance(batch_dimension(leading), int)
    return is_batch and given[axis:][:1] == (length,)


def _pair_input(ours: TensorInfo, theirs: TensorInfo) -> InputPair:
    both = (
        f"the reference's input {ours.name!r} is {ours}, and the other's {theirs.name!r} {theirs}"
    )
    if is_text(ours) != is_text(theirs):
        raise DTypeError(f"{both}: strings cannot be converted to numbers")
    if ours.shape is None or theirs.shape is None:
        order = axes.order_by_letters(ours.layout, theirs.layout)
        shape = ours.shape or theirs.shape
        if ours.shape is None and shape and order:
            shape = axes.permuted(shape, axes.inverse(order))
        return InputPair(ours, theirs, order, replace(ours, shape=shape))

    first, second, repeats = _with_one_batch(ours, theirs)
    order = axes.input_order(first, second)
    if order is None:
        raise ShapeError(f"{both}, so no values suit both, wherever the channels are")
    assert first.shape is not None and second.shape is not None
    sizes = zip(first.shape, axes.permuted(second.shape, axes.inverse(order)), strict=True)
    common = replace(ours, shape=tuple(_more_exact(*each) for each in sizes))
    return InputPair(ours, theirs, None if sorted(order) == list(order) else order, common, repeats)


def _with_one_batch(
    ours: TensorInfo, theirs: TensorInfo
) -> tuple[TensorInfo, TensorInfo, tuple[int | None, int | None]]:
    """Where one is fixed to a batch of 1 and one to more, both as if they took 1."""
    first, second = ours.shape or (), theirs.shape or ()
    if min(len(first), len(second)) > 1 and axes.input_order(ours, theirs) is None:
        if first[0] == 1 and isinstance(second[0], int):
            return ours, replace(theirs, shape=(1, *second[1:])), (None, second[0])
        if second[0] == 1 and isinstance(first[0], int):
            return replace(ours, shape=(1, *first[1:])), theirs, (first[0], None)
    return ours, theirs, (None, None)


def _more_exact(ours: Dimension, theirs: Dimension) -> Dimension:
    return theirs if isinstance(theirs, int) or ours is None else ours
