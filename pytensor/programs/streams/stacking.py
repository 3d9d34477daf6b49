"""Putting streams' rows together for one run, and sharing out its results.

Nothing is refused here. What cannot be stacked runs alone, as it was given, and so gets the answer
or the error of any other run.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from pytensor._core import fast
from pytensor.errors import Error
from pytensor.programs.batching import along
from pytensor.programs.shape import TextInfo
from pytensor.programs.streams.axes import Axes
from pytensor.programs.streams.steps import Step
from pytensor.tensors.creation import as_tensor
from pytensor.tensors.info import TensorInfo
from pytensor.tensors.tensor import Tensor, handle_of, tensor_of_handle

if TYPE_CHECKING:
    from numpy.typing import NDArray

_PLAIN_VALUES = frozenset((int, float, bool, type(None)))


def as_array(value: object, port: TensorInfo) -> NDArray[Any] | None:
    """The value's own memory, if that means to the port what the value does."""
    try:
        if isinstance(port, TextInfo):
            return np.array(value, object) if isinstance(value, (list, np.ndarray)) else None
        if isinstance(value, np.generic):
            return np.asarray(value)
        if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
            return value if type(value) is np.ndarray else None
        tensor = as_tensor(value, copy=False)
        labels = (tensor.layout, port.layout), (tensor.quantization, port.quantization)
        return tensor.numpy() if all(its in (None, ports) for its, ports in labels) else None
    except (Error, ValueError, TypeError, BufferError, RuntimeError):
        return None


def stack(rows: Sequence[NDArray[Any]], axis: int, name: str, is_ragged: bool) -> object:
    """Arrays that have one entry each along `axis`, in new memory."""
    first = rows[0]
    if first.dtype == object:
        return np.concatenate(rows, axis)
    shape = [*first.shape[:axis], len(rows), *first.shape[axis + 1 :]]
    if is_ragged:
        shape[-1] = max(row.shape[-1] for row in rows)
    batch = fast.allocate(shape, first.dtype, None, is_ragged, name)
    if is_ragged:
        entries = np.moveaxis(batch.numpy(), axis, 0)
        for entry, row in zip(entries, rows, strict=True):
            entry[..., : row.shape[-1]] = row.squeeze(axis)
    else:
        np.concatenate(rows, axis, batch.numpy())
    return tensor_of_handle(batch)


@lru_cache(64)
def row_keys(axis: int, count: int) -> Sequence[tuple[slice, ...]]:
    """The index of each row of a batch, which keeps the axis."""
    return [along(axis, slice(row, row + 1)) for row in range(count)]


class Stacker:
    """The inputs that are not carried."""

    def __init__(self, axes: Axes, carried: Iterable[str]) -> None:
        carried = set(carried)
        self._has_state = bool(carried)
        self._inputs = [
            (name, port, axes.of_inputs[name], name in axes.ragged, isinstance(port, TextInfo))
            for name, port in axes.inputs.items()
            if name not in carried
        ]
        self._places = {name: place for place, (name, *_) in enumerate(self._inputs)}
        self._ragged = [self._places[name] for name in axes.ragged]

    def read(self, step: Step, may_pad: bool) -> None:
        """Set the step's rows, and its key."""
        inputs, rows = step.inputs, []
        key: list[object] = [step.outputs, step.seat.state[0], len(inputs)]
        for name, port, axis, is_ragged, is_text in self._inputs:
            value: Any = inputs.get(name)
            if (kind := type(value)) in _PLAIN_VALUES:
                key += kind, repr(value) if kind is float else value  # 0.0 equals -0.0
            elif (kind is not np.ndarray or is_text) and (value := as_array(value, port)) is None:
                key.append(object())
            elif axis is None or not (shape := value.shape):
                key += value.shape, value.dtype, _contents_of(value)
            else:
                key += shape[:-1] if is_ragged else shape, value.dtype
            rows.append(value)
        if self._ragged:
            key.append(self._kind_of_lengths(rows, may_pad))
        step.rows, step.key = rows, tuple(key)

    def _kind_of_lengths(self, rows: list[Any], may_pad: bool) -> Hashable:
        """With state, inputs that are shorter than the longest are the new part of a sequence.

        An operator finds where that goes from their lengths, so they are padded only in steps that
        have no old part.
        """
        lengths = [getattr(rows[place], "shape", ())[-1:] for place in self._ragged]
        if not may_pad:
            return tuple(lengths)
        longest = max(lengths)
        return self._has_state and tuple([length != longest and length for length in lengths])

    def can_stack(self, step: Step) -> bool:
        """Whether steps with this one's key can be."""
        if step.seat.state[0] is None or not step.inputs.keys() <= self._places.keys():
            return False
        return all(
            axis is None or not _has_axes(row) or row.shape[axis:][:1] == (1,)
            for row, (_, _, axis, _, _) in zip(step.rows, self._inputs, strict=True)
        )

    def stack(self, steps: Sequence[Step]) -> dict[str, object]:
        feed = dict(steps[0].inputs)
        columns = zip(*[step.rows for step in steps], strict=True)
        for rows, (name, _, axis, is_ragged, _) in zip(columns, self._inputs, strict=True):
            if axis is not None and _has_axes(rows[0]):
                feed[name] = stack(rows, axis, name, is_ragged)
        return feed

    def length_of(self, step: Step, ragged_input: str) -> int | None:
        row = step.rows[self._places[ragged_input]]
        return row.shape[-1] if _has_axes(row) else None


def _has_axes(row: object) -> bool:
    return isinstance(row, np.ndarray) and row.ndim > 0


def _contents_of(value: NDArray[Any]) -> Hashable:
    return repr(value.tolist()) if value.dtype == object else value.tobytes()


class Unsplittable(Exception):
    """Its message is a clause about the model."""


class Splitter:
    """How one choice of outputs is shared out, and what is known of whether that is right.

    Attributes:
        why_apart: why such steps cannot share a run, as a clause; or None.
        may_pad: whether each stream's part can be found after ragged inputs were padded.
        is_tried: whether a stream's part of a shared run has been compared with its own run.
    """

    def __init__(
        self, axes: Axes, stacker: Stacker, outputs: tuple[str, ...], why_apart: str | None
    ) -> None:
        self.names, self._stacker = outputs, stacker
        self.why_apart, self.may_pad, self.is_tried = why_apart, True, False
        self._outputs: list[tuple[str, int, list[tuple[int, str]]]] = []
        for name in outputs:
            if (axis := axes.of_outputs[name]) is None:
                clause = f"its output {name!r}, {axes.outputs[name]}, has no entry for each stream"
                self.why_apart = self.why_apart or clause
                continue
            cuts = axes.find_cuts(name, axis) if axes.ragged else []
            self.may_pad &= cuts is not None
            self._outputs.append((name, axis, cuts or []))

    def split(self, results: Mapping[str, Any], steps: Sequence[Step]) -> list[dict[str, Any]]:
        """Each step's results, as views."""
        parts: list[dict[str, Any]] = [{} for _ in steps]
        for name, axis, cuts in self._outputs:
            result = results.get(name)
            if result is None or result.shape[axis:][:1] != (len(steps),):
                raise Unsplittable(f"its output {name!r} has no entry for each stream")
            keys = row_keys(axis, len(steps))
            if cuts:
                keys = [
                    self._cut(*each, cuts, result.ndim) for each in zip(keys, steps, strict=True)
                ]
            views: Iterable[object]
            if isinstance(result, Tensor):
                views = map(tensor_of_handle, map(handle_of(result).index, keys))
            else:
                views = (result[key].copy() for key in keys)
            for part, view in zip(parts, views, strict=True):
                part[name] = view
        return parts

    def _cut(
        self, key: tuple[slice, ...], step: Step, cuts: list[tuple[int, str]], rank: int
    ) -> tuple[slice, ...]:
        slices = [*key, *[slice(None)] * (rank - len(key))]
        for axis, ragged_input in cuts:
            slices[axis] = slice(self._stacker.length_of(step, ragged_input))
        return tuple(slices)


def check_alike(shared: Mapping[str, Any], alone: Mapping[str, Any]) -> None:
    """Compare a stream's part of a shared run with its own run. Rounding may differ."""
    for name, part in shared.items():
        if name not in alone or part.shape != alone[name].shape:
            raise Unsplittable(f"its output {name!r} has another shape when streams share a run")
        if part.dtype.kind in "fV" and part.size:  # a close call may tip whole numbers either way
            ours, own = (np.asarray(each).astype(np.float64) for each in (part, alone[name]))
            largest = np.abs(own[np.isfinite(own)]).max(initial=0)
            share = 1e-3 if part.dtype.itemsize > 2 else 5e-2
            if not np.allclose(ours, own, 0, share * max(largest, 0.1), equal_nan=True):
                raise Unsplittable(f"its output {name!r} has other values when streams share a run")
