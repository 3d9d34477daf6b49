"""Running a model over a Ray Data dataset. This module neither imports nor starts Ray."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Iterable, Mapping
from itertools import accumulate, groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pytensor.comparing.axes import picture_layouts
from pytensor.comparing.values import require_usable_outputs
from pytensor.errors import ArgumentError, DTypeError, Error, ShapeError, UnknownNameError
from pytensor.formats.columns import refuse_nulls, stack_rows
from pytensor.image import Recipe
from pytensor.image.ports import with_fixed_sides
from pytensor.image.recipe_fields import channel_count
from pytensor.programs.batching import Splitter, batch_axis, find_hazards, take_rows
from pytensor.programs.computation import Computation
from pytensor.programs.snapshot import Snapshot
from pytensor.tensors.info import TensorInfo, format_type

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from pytensor.programs.binding import Binding

__all__ = ["Predictor"]

_MOST_CHANNELS = 4
_ANY_PICTURE = np.broadcast_to(np.uint8(0), (256, 256))  # which sizes a batch with no rows


class Predictor:
    """Run a model on each batch of a Ray Data dataset.

    Give the class to `map_batches`, which makes one in each actor:

        dataset.map_batches(Predictor, fn_constructor_args=[model.snapshot()], batch_size=64)

    A column with the name of one of the model's inputs feeds it, and is left out of the result.
    Each output becomes a column, and the other columns pass through. Rows go along the axis that
    a port's layout or dimensions name as the batch's. A model that keeps state is restarted before
    each batch. A RuntimeWarning says so, or that the model's rows affect each other.

    Args:
        snapshot: the model, from `Computation.snapshot`.
        outputs: the names of the outputs wanted. The default is all of them.
        threads: how many a run may use. Match it to the actor's `num_cpus`.
        copy: False makes it an error if a column cannot be read where it lies.
        recipes: a `pytensor.image.Recipe` for each input that takes pictures, by its name. That
            column's rows are uint8 pictures or the bytes of files, which may differ in size. If
            the input's size follows the picture, only neighbours of one size run together.
        cache: a folder, through which the actors on one machine share one copy of the model's
            weights. If it cannot be used, a RuntimeWarning says why.

    Raises:
        UnknownNameError: a recipe is for an input that the model lacks.
        ShapeError: a recipe's input is not a batch of pictures.
        DTypeError: the model has no output of numbers or strings.
        Error: whatever `Computation.load` raises.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        *,
        outputs: Iterable[str] | None = None,
        threads: int | None = None,
        copy: bool | None = None,
        recipes: Mapping[str, Recipe] | None = None,
        cache: str | os.PathLike[str] | None = None,
    ) -> None:
        self._model = Computation.load(snapshot, threads=threads, cache=cache)
        # Nobody can look at an actor's model, but Ray passes its warnings on to the driver.
        if cache is not None and (use := self._model.metadata["cache"]) not in ("hit", "stored"):
            warnings.warn(f"the cache {os.fspath(cache)!r} was {use}", RuntimeWarning, stacklevel=2)
        require_usable_outputs(self._model.program_shape)
        self._alone = threading.Lock() if self._model.is_stateful else None
        if self._alone:
            message = "this model keeps state, so it is restarted before each batch"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        hazards = find_hazards(self._model, snapshot)
        if reason := hazards.mixing:
            message = (
                f"each row's results depend on the others in its batch, since {reason}: give "
                "batch_size=1 for results that do not"
            )
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        self._splitters = {
            str(port.name): Splitter(self._model, port, hazards)
            for port in self._model.program_shape.parameters
        }
        self._outputs = outputs if outputs is None or isinstance(outputs, str) else list(outputs)
        self._copy = copy
        inputs = self._model.bind().inputs
        self._picture_inputs = {}
        for name, recipe in (recipes or {}).items():
            if name not in inputs:
                raise UnknownNameError(
                    f"there is a recipe for {name!r}, but the model's inputs are {list(inputs)}"
                )
            self._picture_inputs[name] = _PictureInput(inputs[name].orig_info, recipe)

    def __call__(self, batch: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """Run the model on one batch. Several threads may call at once.

        Args:
            batch: the columns by name, as NumPy arrays. One that feeds an input has its dtype.
                If its rows are lists or arrays of one shape, they are stacked.

        Returns:
            The columns that fed no input, then the outputs.

        Raises:
            UnknownNameError: no column has an input's name.
            DTypeError: a column has another dtype than its input, a null, or rows that differ in
                shape.
            ShapeError: a column does not fit its input, or a port has not one entry per row.
            FormatError: a row holds a file that cannot be decoded.
            ArgumentError: an output has the name of a column that passes through.
            CopyRequiredError: a column needs a copy, and `copy` is False.
        """
        fed = {name: batch[name] for name in self._splitters if name in batch}
        if not fed:
            raise UnknownNameError(
                f"the batch's columns are {list(batch)}, and the model's inputs are "
                f"{list(self._splitters)}: match them with Dataset.rename_columns"
            )
        columns = {name: column for name, column in batch.items() if name not in fed}
        pictures = {
            name: port.read(fed[name], self._copy)
            for name, port in self._picture_inputs.items()
            if name in fed
        }
        parts = [
            self._predict_alone({name: each[rows] for name, each in (fed | pictures).items()})
            for rows in _runs_of_one_size(list(pictures.values()))
        ]
        for name in parts[0]:
            if name in columns:
                raise ArgumentError(
                    f"output {name!r} would replace the column of that name: rename or drop that"
                )
            columns[name] = _joined([part[name] for part in parts])
        return columns

    def _predict_alone(self, fed: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
        if self._alone is None:
            return self._predict(fed)
        with self._alone:
            self._model.restart()
            return self._predict(fed)

    def _predict(self, fed: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
        # A binding of its own holds nothing in the object store afterwards, and lets threads call.
        io = self._model.bind(copy=self._copy)
        leading, inputs, axes = next(iter(fed)), {}, {}
        for name, column in fed.items():
            port = io.inputs[name].orig_info
            axes[name] = _axis_of_rows(port, io.inputs[leading].orig_info)
            if name in self._picture_inputs:
                inputs[name] = self._picture_inputs[name].fill(io, column)
            else:
                inputs[name] = _as_input(port, column, axes[name], self._copy)
        arrays = {name: each for name, each in inputs.items() if name not in self._picture_inputs}
        results = io.run(arrays, self._outputs)

        def run_rows(rows: list[int]) -> Mapping[str, Any]:
            taken = {name: take_rows(each, rows, axes[name]) for name, each in inputs.items()}
            return self._model.run(taken, self._outputs)

        try:
            found = self._splitters[leading].find_axes(results, len(fed[leading]), run_rows)
        except ShapeError as error:
            raise ShapeError(f"{error}: leave it out of outputs=") from None
        return {
            name: np.moveaxis(np.asarray(each), found[name], 0) for name, each in results.items()
        }


def _runs_of_one_size(columns: list[list[_Row]]) -> list[slice]:
    """Padding them to one size would make a row's results depend on the others in its batch."""
    sizes = zip(*([row.size for row in column] for column in columns), strict=True)
    ends = list(accumulate(len(list(run)) for _, run in groupby(sizes)))
    return list(map(slice, [0, *ends], ends)) or [slice(None)]


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """Rows that differ in shape make a column of arrays, as Ray takes them."""
    if len(parts) == 1:
        return parts[0]
    if len({part.shape[1:] for part in parts}) == 1:
        return np.concatenate(parts)
    return np.fromiter((row for part in parts for row in part), object)


def _axis_of_rows(port: TensorInfo, leading: TensorInfo) -> int:
    axis = batch_axis(port, leading) or batch_axis(port)
    if axis is None:
        raise ShapeError(
            f"input {port.name!r} is {port}, which shows no axis for a batch's rows. If it has "
            "one, label it N with layouts= before taking the snapshot."
        )
    return axis


def _as_input(port: TensorInfo, column: NDArray[Any], axis: int, copy: bool | None) -> NDArray[Any]:
    values: NDArray[Any] = stack_rows(f"column {port.name!r}", column, port.dtype, copy)
    are_numbers = {values.dtype.kind, port.dtype.kind} <= set("biuf")
    if are_numbers and values.dtype.name != port.dtype.name:
        raise DTypeError(
            f"column {port.name!r} holds {format_type(values.dtype, values.shape)}, but its input "
            f"is {port}: cast it to {port.dtype.name} in an earlier step, or in the file's schema"
        )
    # A model that was exported from a table takes each of its columns as [N, 1].
    takes_one_per_row = port.shape is not None and port.shape[1:] == (1,)
    if takes_one_per_row and values.ndim == 1:
        return values.reshape(-1, 1)
    return np.moveaxis(values, 0, axis) if 0 < axis < values.ndim else values


class _Row(NamedTuple):
    source: object
    size: tuple[int, int]  # of the input that it needs
    number: int  # in its column


class _PictureInput:
    """An input that a recipe fills from a column of pictures."""

    def __init__(self, port: TensorInfo, recipe: Recipe) -> None:
        if not isinstance(recipe, Recipe):
            raise TypeError(
                f"the recipe for {port.name!r} is a {type(recipe).__name__}: give a "
                "pytensor.image.Recipe, such as Recipe.from_file(path)"
            )
        self._name, self._label = str(port.name), f"column {port.name!r}"
        self._channels = channel_count(recipe.channels)
        self._layout = port.layout or _only_layout(port, self._channels)
        if not self._layout.startswith("N") or not {"H", "W"} <= set(self._layout):
            raise ShapeError(
                f"input {port.name!r} is {port} {self._layout}, but a batch of pictures needs the "
                "axis N first, and H and W"
            )
        declared = zip(self._layout, port.shape or (), strict=False)
        fixed = {axis: length for axis, length in declared if isinstance(length, int)}
        self._recipe = with_fixed_sides(recipe, fixed.get("H"), fixed.get("W"))

    def read(self, column: NDArray[Any], copy: bool | None) -> list[_Row]:
        """No file is decoded yet."""
        refuse_nulls(self._label, column)
        return [self._read_row(row, number, copy) for number, row in enumerate(column)]

    def _read_row(self, row: Any, number: int, copy: bool | None) -> _Row:
        label = f"row {number} of {self._label}"
        if isinstance(row, str | os.PathLike):
            raise DTypeError(
                f"{self._label} holds paths, where a recipe takes pixels or the bytes of files: "
                "read them first, as ray.data.read_binary_files does"
            )
        if not isinstance(row, bytes):
            row = _without_added_axis(stack_rows(label, row, np.dtype("u1"), copy))
        try:
            return _Row(row, self._recipe.size_for(row), number)
        except (Error, TypeError) as error:
            raise type(error)(f"{label}: {error}") from None

    def fill(self, io: Binding, rows: list[_Row]) -> Any:
        height, width = rows[0].size if rows else self._recipe.size_for(_ANY_PICTURE)
        lengths = {"N": len(rows), "C": self._channels, "H": height, "W": width}
        shape = [lengths.get(axis, 1) for axis in self._layout]
        batch = io.allocate(self._name, shape, layout=self._layout)
        try:
            self._recipe.write_batch(batch, [row.source for row in rows])
        except (Error, TypeError) as error:
            start = f", from row {rows[0].number}" if rows and rows[0].number else ""
            raise type(error)(f"{self._label}{start}: {error}") from None
        return batch


def _without_added_axis(picture: Any) -> Any:
    """Ray gives all of a column's rows one rank, so a grey picture among colour ones is 1xHxW."""
    shape: tuple[int, ...] = getattr(picture, "shape", ())
    is_grey = len(shape) == 3 and shape[0] == 1 and shape[2] > _MOST_CHANNELS
    return picture[0] if is_grey else picture


def _only_layout(port: TensorInfo, channels: int) -> str:
    fitting = picture_layouts(port.shape, channels)
    if len(fitting) != 1:
        raise ShapeError(
            f"input {port.name!r} is {port}, which does not show where the recipe's {channels} "
            f"channels go. Name its axes before taking the snapshot, as in Computation.load(..., "
            f"layouts={{{port.name!r}: 'NCHW'}})"
        )
    return fitting[0]
