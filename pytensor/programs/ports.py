"""All that a binding holds: its slots in C, and a GraphTensor for each."""

from __future__ import annotations

from collections.abc import Iterator

from pytensor._core import Handle, fast, lib
from pytensor.programs.graph_tensor import GraphTensor, class_for
from pytensor.programs.loaded import Loaded


class Ports:
    __slots__ = ("__weakref__", "input_tensors", "loaded", "output_tensors", "slots", "tensors")

    def __init__(self, loaded: Loaded, *, forbids_copies: bool) -> None:
        model, first_output = loaded.model, len(loaded.shape.parameters)
        self.loaded, self.slots = loaded, fast.Slots(model, forbids_copies)
        # By place, until the model is reset.
        self.tensors = [
            class_for(info)(
                info, model.contract(place), self.slots.cell(place), is_input=place < first_output
            )
            for place, info in enumerate(loaded.infos)
        ]
        self.input_tensors = {tensor.name: tensor for tensor in self.tensors[:first_output]}
        self.output_tensors = {tensor.name: tensor for tensor in self.tensors[first_output:]}
        loaded.add_dependent(self)
        loaded.require()  # a reset may have come just too soon to find these

    def at(self, place: int) -> GraphTensor:
        found = self.tensors[place : place + 1]
        self.loaded.require()
        return found[0]

    def find(self, name: str, side: int = lib.PT_SIDE_EITHER) -> GraphTensor:
        """A name that both sides have means the input."""
        return self.at(self.loaded.model.find(name, side))

    def carried_names(self) -> list[str]:
        """Of the inputs, in the order that `carry` was given."""
        return [str(self.loaded.infos[place].name) for _, place in self.slots.carried]

    def carried_inputs(self) -> list[GraphTensor]:
        return [self.at(place) for _, place in self.slots.carried]

    def held_memory(self) -> Iterator[tuple[str, Handle]]:
        for tensor in self.tensors.copy():
            for memory in tensor._held_memory():
                yield tensor._label, memory

    def let_go(self) -> None:
        self.tensors, self.input_tensors, self.output_tensors = [], {}, {}
