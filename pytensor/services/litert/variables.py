"""What a model remembers between runs, where LiteRT would lose it without a word."""

from __future__ import annotations

from pytensor.errors import StateError
from pytensor.services.tflite.model import Graph, Model
from pytensor.tensors.info import Shape


class Variables:
    """Refuses what would lose the state that runs have written since the last restart."""

    def __init__(self, model: Model, graph: Graph) -> None:
        self._name = model.name
        self._has_resources = model.writes_resources(graph)
        self._has_fused_state = model.has_fused_state(graph)
        self.exist = self._has_resources or self._has_fused_state
        self.written_for: tuple[Shape, ...] | None = None  # the inputs of the last run, if any

    def check_resize(self, inputs: tuple[Shape, ...]) -> None:
        if self._has_fused_state and self.written_for not in (None, inputs):
            raise StateError(
                f"{self._name!r} has a fused LSTM or RNN, whose state LiteRT zeroes when an input "
                f"changes its shape: the last run had {self.written_for}, and this has {inputs}. "
                "Keep to one shape, or call restart() first."
            )

    def check_snapshot(self) -> None:
        if self._has_resources and self.written_for is not None:
            raise StateError(
                f"runs of {self._name!r} have written its variables, which LiteRT cannot read back "
                "for a snapshot. For the model as it was loaded, take the snapshot before the "
                "first run, or call restart() first."
            )
