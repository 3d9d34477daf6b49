"""Leaving out the ports that pytensor cannot use, for a runtime that would want them all."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable

from pytensor.programs.service import Inputs, PortNotes
from pytensor.programs.shape import OpaqueInfo, ProgramShape


class UsablePorts:
    """The ports that the runtime is given: `inputs` and `outputs`, and their places in `shape`."""

    def __init__(self, shape: ProgramShape, needing: Callable[[int], Collection[int]]) -> None:
        """`needing` gives the places of the outputs that cannot do without the input at a place."""
        unusable = {n: p for n, p in enumerate(shape.parameters) if isinstance(p, OpaqueInfo)}
        self.unusable_inputs = frozenset(str(port.name) for port in unusable.values())
        lacking = {
            str(shape.results[output].name): str(port.name)
            for place, port in unusable.items()
            for output in needing(place)
        }
        self.notes = PortNotes(unread=self.unusable_inputs, lacking=lacking)
        self.input_places = [n for n in range(len(shape.parameters)) if n not in unusable]
        self.output_places = [
            place
            for place, port in enumerate(shape.results)
            if not isinstance(port, OpaqueInfo) and port.name not in lacking
        ]
        self.inputs = tuple(shape.parameters[n] for n in self.input_places)
        self.outputs = tuple(shape.results[n] for n in self.output_places)

    def usable_among(self, inputs: Inputs) -> Inputs:
        """Those of a run's inputs that the runtime takes."""
        return tuple([inputs[n] for n in self.input_places]) if self.unusable_inputs else inputs

    def places_of(self, outputs: Iterable[str]) -> list[int]:
        """Where each is in `outputs`."""
        places = {port.name: n for n, port in enumerate(self.outputs)}
        return [places[name] for name in outputs]
