"""Several callers' rows in one run: where the batch is in each port, and whether that is safe."""

from __future__ import annotations

import mmap
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from pytensor.errors import ShapeError
from pytensor.programs.shape import ProgramShape, by_name
from pytensor.programs.snapshot import Snapshot
from pytensor.tensors.creation import as_tensor, empty
from pytensor.tensors.info import TensorInfo

# What a model was loaded from. With None, a snapshot is taken, which copies its weights.
Source: TypeAlias = str | os.PathLike[str] | Snapshot | None
Values: TypeAlias = Mapping[str, Any]  # by port: tensors, or NumPy's arrays

_SEQUENCE = re.compile(r"seq(?!uences)|time|len|frame|step|token", re.IGNORECASE)
_SEQUENCE_LETTERS, _BATCH_LETTERS = ("t", "l", "s"), ("n", "b", "bs")
# Names that exporters make up, such as "unk__12", "Addlogits_dim_0" and "?".
_MEANINGLESS = re.compile(r"^.$|\d|none|dynamic|unk", re.IGNORECASE)

# By service: the module whose `find_hazards(name, data)` knows its graphs. XLA has neither hazard.
_READERS = {
    "onnxruntime": "onnxruntime.rows",
    "tensorflow": "tensorflow.rows",
    "litert": "tflite.rows",
    "onert": "tflite.rows",
}
_GRAPHS_IN_FOLDERS = ("saved_model.pb", "saved_model.pbtxt", ".tflite", ".circle")


class Model(Protocol):
    """What is used here of a Computation."""

    @property
    def service(self) -> str: ...
    @property
    def program_shape(self) -> ProgramShape: ...
    @property
    def is_stateful(self) -> bool: ...
    def snapshot(self) -> Snapshot: ...


class Hazards(NamedTuple):
    """What a graph does that matters once its rows belong to different callers."""

    mixing: str | None = None  # why rows affect each other, as a clause
    has_sizes_from_values: bool = False  # as with NonZero, so that rows may differ in length


def batch_axis(port: TensorInfo, leading: TensorInfo | None = None) -> int | None:
    """Say which axis of a port has one entry for each row of a batch.

    Args:
        port: an input or an output.
        leading: the input whose rows make the batch, if that is not `port` itself.

    Returns:
        The axis that a layout or a dimension's name shows, and else 0. None for a scalar, and
        where they show that there is no such axis, as in `[detections]` or `[batch, batch]`.
    """
    if port.layout or not port.shape:
        return None if port.shape == () else _find(port.layout or "N", "N".__eq__)
    first = port.shape[0]
    if leading is None or (leading.name, leading.shape) == (port.name, port.shape):
        return _leading_axis([str(size).lower() for size in port.shape])
    if named := _named_axes(port, leading):
        return named[0] if len(named) == 1 else None
    if isinstance(first, int):  # an exporter may have written down the 1 that it traced with
        return 0 if first in (1, batch_dimension(leading)) else None
    is_another = first and (first in (leading.shape or ()) or not _MEANINGLESS.search(first))
    return None if is_another else 0


def batch_dimension(leading: TensorInfo) -> int | str | None:
    """The batch's fixed size or its name, if the input declares one."""
    axis = batch_axis(leading)
    return None if axis is None or leading.shape is None else leading.shape[axis]


def _find(names: Sequence[str], suits: Callable[[str], bool]) -> int | None:
    return next((axis for axis, name in enumerate(names) if suits(name)), None)


def _leading_axis(names: Sequence[str]) -> int | None:
    if (axis := _find(names, lambda name: "batch" in name)) is not None:
        return axis
    lettered = _find(names, _BATCH_LETTERS.__contains__)
    if _SEQUENCE.search(names[0]):
        return lettered
    return (lettered or 0) if names[0] in _SEQUENCE_LETTERS else 0


def _named_axes(port: TensorInfo, leading: TensorInfo) -> list[int]:
    """Those with the name of the leading input's batch, or else with a usual one."""
    batch = batch_dimension(leading)
    names = {axis: size for axis, size in enumerate(port.shape or ()) if isinstance(size, str)}
    return [axis for axis, name in names.items() if name == batch] or [
        axis for axis, name in names.items() if re.fullmatch(r"batch.?(size)?", name.lower())
    ]


def why_rows_mix(model: Model, source: Source = None) -> str | None:
    """Say why one row's results depend on the others in its batch, as a clause, or return None.

    It knows the operators that are made to work over a whole batch, such as dynamic quantization.
    It does not follow a graph's own arithmetic, such as a mean over the first axis.
    """
    return find_hazards(model, source).mixing


def find_hazards(model: Model, source: Source = None) -> Hazards:
    """Read the model's graph, without its weights where `source` is a path."""
    return read_hazards(model.service, lambda: source or model.snapshot())


def read_hazards(service: str, source: Callable[[], str | os.PathLike[str] | Snapshot]) -> Hazards:
    """`source` is called only if that service's graphs can have any."""
    if service not in _READERS:
        return Hazards()
    reader = import_module(f"pytensor.services.{_READERS[service]}")
    found = [reader.find_hazards(*graph) for graph in _graphs(source())]
    return Hazards(
        next((each.mixing for each in found if each.mixing), None),
        any(each.has_sizes_from_values for each in found),
    )


def _graphs(source: str | os.PathLike[str] | Snapshot) -> Iterator[tuple[str, bytes | mmap.mmap]]:
    """The name and the contents of each file that holds a graph."""
    if isinstance(source, Snapshot):
        if source.data is not None:
            yield "", source.data
        else:
            yield from (each for each in source.files.items() if _holds_graph(each[0]))
        return
    path = Path(source)
    for each in filter(_holds_graph, path.rglob("*")) if path.is_dir() else [path]:
        with each.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield each.name, data


def _holds_graph(file: str | Path) -> bool:
    return str(file).endswith(_GRAPHS_IN_FOLDERS) and not Path(file).name.startswith(".")


def along(axis: int, rows: slice) -> tuple[slice, ...]:
    """The index that takes these entries of that axis."""
    return (*[slice(None)] * axis, rows)


def take_rows(value: Any, rows: Sequence[int], axis: int) -> Any:
    """A new value with these entries of that axis."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "OSTU":
        return value.take(rows, axis)
    source = as_tensor(value)
    shape = (*source.shape[:axis], len(rows), *source.shape[axis + 1 :])
    taken = empty(shape, source.dtype, layout=source.layout, quantization=source.quantization)
    source.numpy().take(rows, axis, out=taken.numpy())
    return taken


class Splitter:
    """Finds the axis of each result that has one entry for each row. Any thread may use it.

    A size that equals the number of rows proves nothing. So where neither a layout nor a name shows
    the axis, the model is run again on other rows, to see which axis follows them. That is done
    once, unless the graph's sizes depend on its values.
    """

    def __init__(self, model: Model, leading: TensorInfo, source: Source | Hazards = None) -> None:
        """`source` may be what `find_hazards` gave, so that a snapshot need not be kept."""
        self._model, self._leading, self._source = model, leading, source
        self._is_fixed = isinstance(batch_dimension(leading), int)
        self._known: dict[str, int] = {}
        self._outputs = by_name(model.program_shape.results)
        for name, port in self._outputs.items():
            is_shown = port.layout or _named_axes(port, leading)
            if is_shown and (axis := batch_axis(port, leading)) is not None:
                self._known[name] = axis

    @cached_property
    def _has_sizes_from_values(self) -> bool:
        known = self._source
        hazards = known if isinstance(known, Hazards) else find_hazards(self._model, known)
        return hazards.has_sizes_from_values

    def find_axes(
        self, results: Values, count: int, run_rows: Callable[[list[int]], Values]
    ) -> dict[str, int]:
        """Return each result's batch axis.

        Args:
            results: those of a batch of `count` rows.
            run_rows: runs the model on a batch made of these of its rows.

        Raises:
            ShapeError: a result cannot be shared out.
        """
        known = dict(self._known)
        axes = {
            name: [
                axis
                for axis, size in enumerate(result.shape)
                if size == count and axis == known.get(name, axis)
            ]
            for name, result in results.items()
        }
        doubtful = {name: found for name, found in axes.items() if name not in known}
        # Another run would advance a model's state.
        if doubtful and all(axes.values()) and count > 1 and not self._model.is_stateful:
            if self._is_fixed:
                axes |= self._try_another_order(doubtful, results, count, run_rows)
            else:
                axes |= self._try_other_counts(doubtful, count, run_rows)
        for name, found in axes.items():
            if not found:
                raise ShapeError(
                    f"output {name!r} has shape {list(results[name].shape)}, and none of its axes "
                    f"has one entry for each of the batch's {count} rows"
                )
        return {name: found[0] for name, found in axes.items()}

    def _try_other_counts(
        self, axes: dict[str, list[int]], count: int, run_rows: Callable[[list[int]], Values]
    ) -> dict[str, list[int]]:
        trials = [[0] * (3 if count == 2 else 2)]  # not one row, whose axis a model may squeeze
        if self._has_sizes_from_values:
            trials += [[row] for row in range(count)]
        for rows in trials:
            shapes = {name: result.shape for name, result in run_rows(rows).items()}
            axes = {
                name: [axis for axis in found if shapes.get(name, ())[axis:][:1] == (len(rows),)]
                for name, found in axes.items()
            }
        # Where two axes follow the batch, each row's part depends on the others.
        axes = {name: found if len(found) == 1 else [] for name, found in axes.items()}
        if not self._has_sizes_from_values:
            self._known |= {name: found[0] for name, found in axes.items() if found}
        return axes

    def _try_another_order(
        self,
        axes: dict[str, list[int]],
        results: Values,
        count: int,
        run_rows: Callable[[list[int]], Values],
    ) -> dict[str, list[int]]:
        """For a batch of fixed size. The axis is the one along which the results move too."""
        order = [*range(1, count), 0]
        moved, chosen = run_rows(order), {}
        for name, found in axes.items():
            before, after = np.asarray(results[name]), np.asarray(moved[name])
            gaps = {axis: _distance(before.take(order, axis), after) for axis in found}
            unmoved, least = _distance(before, after), min(gaps.values())
            chosen[name] = [axis for axis, gap in gaps.items() if gap == least <= unmoved]
            # A list of all the rows' detections can move as if each row had one.
            declared = self._outputs[name].shape
            open_axes = [axis for axis in found if not declared or declared[axis:][:1] != (count,)]
            if open_axes and self._has_sizes_from_values:
                chosen[name] = [axis for axis in chosen[name] if axis not in open_axes]
            if len(chosen[name]) == 1 and least < unmoved:
                self._known[name] = chosen[name][0]
        return chosen


def _distance(first: np.ndarray[Any, Any], second: np.ndarray[Any, Any]) -> float:
    if first.shape != second.shape:
        return np.inf
    if first.dtype.kind in "OSTU":
        return float(np.count_nonzero(first != second))
    with np.errstate(all="ignore"):
        gaps = np.abs(np.subtract(first, second, dtype=np.result_type(first, np.float64)))
    return float(gaps[np.isfinite(gaps)].sum())
