"""Where a stream's row is in each port, as the model and the caller say."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from operator import index

from pytensor.errors import ArgumentError, ShapeError
from pytensor.programs.batching import batch_axis
from pytensor.programs.shape import OpaqueInfo, ProgramShape, by_name, unknown_name
from pytensor.tensors.info import Dimension, TensorInfo


class Axes:
    """The batch axis of each port.

    Attributes:
        of_inputs: None for an input that the streams of a run have in common, such as a scalar.
        of_outputs: None for an output that has no entry for each stream.
        batch: the name of the batch's dimension, if it has one.
        why_fixed: why the model takes only one row, as a clause; or None.
    """

    def __init__(
        self,
        shape: ProgramShape,
        pairs: Mapping[str, str],
        given: Mapping[str, int],
        ragged: Iterable[str],
    ) -> None:
        self.inputs, self.outputs = by_name(shape.parameters), by_name(shape.results)
        ports = self.outputs | self.inputs
        for name in given:
            if name not in ports:
                raise unknown_name("port", name, ports)
        self._given = {name: _from_the_front(ports[name], axis) for name, axis in given.items()}
        for output, input_ in pairs.items():
            axis = self._given.get(input_, 0)
            if self._given.get(output, axis) != axis:
                raise ArgumentError(
                    f"output {output!r} is carried to {input_!r}, and has that input's batch axis: "
                    f"give axes={{{input_!r}: {given[output]}}}"
                )

        self._leading = self._find_leading()
        self.batch = self._leading and _dimension(self._leading, 0)
        self.of_inputs = {name: self._of_input(port) for name, port in self.inputs.items()}
        self.of_outputs = {
            name: self._of_port(port) for name, port in self.outputs.items() if name not in pairs
        }
        self.why_fixed = None if self._leading else "none of its inputs has an open batch axis"
        for name in pairs.values():
            if self.of_inputs[name] is None:
                self.why_fixed = f"its input {name!r}, {self.inputs[name]}, has no open batch axis"
            self.of_inputs[name] = self._given.get(name, 0)

        self.ragged = tuple(dict.fromkeys([ragged] if isinstance(ragged, str) else ragged))
        for name in self.ragged:
            self._check_ragged(name, name in pairs.values())

    def _find_leading(self) -> TensorInfo | None:
        """The input that best shows the batch, with that axis moved to the front."""
        found = []
        for name, port in self.inputs.items():
            axis = self._given.get(name, batch_axis(port))
            size = None if axis is None else _dimension(port, axis)
            if axis is None or isinstance(size, int) or isinstance(port, OpaqueInfo):
                continue
            others = [each for at, each in enumerate(port.shape or ()) if at != axis]
            is_shown = name in self._given or _is_marked(port, axis)
            found.append((is_shown, TensorInfo((size, *others), "bool")))
        return max(found, key=lambda each: each[0])[1] if found else None

    def _of_port(self, port: TensorInfo) -> int | None:
        name = str(port.name)
        shown, axis = batch_axis(port, self._leading), self._given.get(name, 0)
        if shown is None or shown == axis:
            return self._given.get(name, shown)
        if name in self._given and not _is_marked(port, shown):
            return axis
        raise ArgumentError(
            f"port {name!r} is {port}, which shows that its batch is on axis {shown}, not {axis}: "
            f"give axes={{{name!r}: {shown}}}"
        )

    def _of_input(self, port: TensorInfo) -> int | None:
        axis = self._of_port(port)
        return None if axis is None or isinstance(_dimension(port, axis), int) else axis

    def _check_ragged(self, name: str, is_carried: bool) -> None:
        if name not in self.inputs:
            raise unknown_name("input", name, self.inputs)
        port = self.inputs[name]
        if is_carried:
            raise ArgumentError(f"input {name!r} is carried, so it cannot be ragged")
        last = None if port.shape is None else len(port.shape) - 1
        if port.dtype == object or last in (-1, self._given.get(name, 0)):
            raise ArgumentError(
                f"input {name!r} is {port}, and only an input of numbers whose last axis is not "
                "the batch can be ragged"
            )

    def is_named(self, output: str) -> bool:
        """Whether the output's batch axis is known, and not just taken to be the first."""
        port, axis = self.outputs[output], self.of_outputs[output]
        is_batch = axis is not None and self.batch and _dimension(port, axis) == self.batch
        return bool(output in self._given or port.layout or is_batch)

    def find_cuts(self, output: str, batch: int) -> list[tuple[int, str]] | None:
        """Each axis of an output that is as long as a ragged input, with that input.

        None if an axis is open and its name does not say whether padding makes it longer.
        """
        unpadded, padded = set[Dimension](), dict[Dimension, str]()
        for name, port in self.inputs.items():
            sizes = list(port.shape or ())
            if name in self.ragged and sizes:
                padded.setdefault(sizes.pop(), name)
            unpadded.update(sizes)
        shape = self.outputs[output].shape
        opened = [(at, x) for at, x in enumerate(shape or ()) if not isinstance(x, int)]
        opened = [(at, size) for at, size in opened if at != batch]
        if shape is None or any(not x or x not in unpadded | padded.keys() for _, x in opened):
            return None
        return [(at, padded[size]) for at, size in opened if size in padded]


def _dimension(port: TensorInfo, axis: int) -> Dimension:
    return None if port.shape is None else port.shape[axis]


def _is_marked(port: TensorInfo, axis: int) -> bool:
    """Whether the axis is said to be the batch, beyond a guess from a letter."""
    if port.layout:
        return port.layout[axis] == "N"
    return "batch" in str(_dimension(port, axis)).lower()


def _from_the_front(port: TensorInfo, axis: int) -> int:
    axis = index(axis)
    if port.shape is None and axis >= 0:
        return axis
    rank = len(port.shape or ())
    if not -rank <= axis < rank:
        raise ShapeError(f"port {port.name!r} is {port}, with no axis {axis}")
    return axis % rank
