"""Running a model over a Ray Data dataset. This module neither imports nor starts Ray."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from pytensor.errors import ArgumentError, DTypeError, ShapeError, UnknownNameError
from pytensor.programs.computation import Computation
from pytensor.programs.snapshot import Snapshot

if TYPE_CHECKING:
    from numpy.typing import NDArray

__all__ = ["Predictor"]


class Predictor:
    """A class for `map_batches`, which makes one in each actor.

        dataset.map_batches(Predictor, fn_constructor_args=[model.snapshot()], batch_size=64)

    A column that is named as an input of the model is read where it lies, and left out of the
    result. Each output becomes a column, and the other columns pass through. `outputs` names those
    wanted. `threads` is as for `Computation.load`, and `copy` as for `Computation.bind`.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        *,
        outputs: Iterable[str] | None = None,
        threads: int | None = None,
        copy: bool | None = None,
    ) -> None:
        self._model = Computation.load(snapshot, threads=threads)
        self._outputs = outputs if outputs is None or isinstance(outputs, str) else list(outputs)
        self._copy = copy

    def __call__(self, batch: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        # A binding of its own holds nothing in the object store afterwards, and lets threads call.
        io = self._model.bind(copy=self._copy)
        fed = {name: column for name, column in batch.items() if name in io.inputs}
        if not fed:
            raise UnknownNameError(
                f"the batch's columns are {list(batch)}, and the model's inputs are "
                f"{list(io.inputs)}: match them with Dataset.rename_columns"
            )
        for name, column in fed.items():
            if column.dtype == object:
                raise DTypeError(
                    f"column {name!r} holds objects, or rows that differ in shape: "
                    "make each row an array of the same shape first"
                )

        rows = len(next(iter(fed.values())))
        columns = {name: column for name, column in batch.items() if name not in fed}
        for name, result in io.run(fed, self._outputs).items():
            if result.shape[:1] != (rows,):
                raise ShapeError(
                    f"output {name!r} has shape {result.shape}, so it is not a column of {rows} "
                    "rows: leave it out of outputs="
                )
            if name in columns:
                raise ArgumentError(
                    f"output {name!r} would replace the column of that name: rename or drop that"
                )
            columns[name] = result.numpy()
        return columns
