"""The operators of a .tflite or .circle model that matter when its rows have different callers."""

from __future__ import annotations

from pytensor.programs.batching import Hazards
from pytensor.services.tflite.model import FORMATS, Model
from pytensor.services.tflite.tables import Bytes

_SIZES_FROM_VALUES = ("WHERE", "UNIQUE", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")


def find_hazards(name: str, data: Bytes) -> Hazards:
    """No operator mixes rows: dynamic-range quantization finds a scale for each by itself."""
    graphs = Model(name, data, list(FORMATS.values())).graphs
    kinds = {operation.kind for graph in graphs for operation in graph.operations}
    return Hazards(has_sizes_from_values=not kinds.isdisjoint(_SIZES_FROM_VALUES))
