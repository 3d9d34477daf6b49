"""Which outputs LiteRT cannot size before a run, and which it would not write.

A kernel that learns its output's shape from data allocates that output itself. The run then
reports success and leaves the caller's memory untouched, and LiteRT has no call that says so
beforehand. It also stops working out shapes at the first such kernel.
"""

from __future__ import annotations

from typing import NamedTuple

from pytensor.services._flat.model import Graph, Model, Operation

# An operator's number, and the inputs that decide its output's shape unless they are constants.
SHAPE_INPUTS = {
    "RESHAPE": (22, [1]), "RESIZE_BILINEAR": (23, [1]), "PAD": (34, [1]),
    "BATCH_TO_SPACE_ND": (37, [1, 2]), "SPACE_TO_BATCH_ND": (38, [1, 2]), "TRANSPOSE": (39, [1]),
    "MEAN": (40, [1]), "STRIDED_SLICE": (45, [1, 2, 3]), "TOPK_V2": (48, [1]), "SPLIT": (49, [0]),
    "ARG_MAX": (56, [1]), "PADV2": (60, [1]), "SLICE": (65, [1, 2]), "TRANSPOSE_CONV": (67, [0]),
    "SPARSE_TO_DENSE": (68, [1]), "TILE": (69, [1]), "EXPAND_DIMS": (70, [1]), "SUM": (74, [1]),
    "ARG_MIN": (79, [1]), "REDUCE_PROD": (81, [1]), "REDUCE_MAX": (82, [1]), "ONE_HOT": (85, [1]),
    "REDUCE_MIN": (89, [1]), "REDUCE_ANY": (91, [1]), "FILL": (94, [0]), "RANGE": (96, [0, 1, 2]),
    "RESIZE_NEAREST_NEIGHBOR": (97, [1]), "MIRROR_PAD": (100, [1]), "SPLIT_V": (102, [1, 2]),
    "NON_MAX_SUPPRESSION_V4": (120, [2]), "NON_MAX_SUPPRESSION_V5": (121, [2]),
    "SCATTER_ND": (122, [2]), "BROADCAST_TO": (130, [1]), "RFFT2D": (131, [1]),
    "REDUCE_ALL": (140, [1]), "CONV_3D_TRANSPOSE": (141, [0]),
    "RANDOM_STANDARD_NORMAL": (146, [0]), "RANDOM_UNIFORM": (148, [0]),
}  # fmt: skip
# Those that may always allocate. So may any operator past LAST_CLASSIC, and most custom ones.
ALLOCATING = {
    "SKIP_GRAM": 30, "CALL": 31, "EMBEDDING_LOOKUP_SPARSE": 33, "UNIQUE": 103, "WHERE": 109,
    "IF": 118, "WHILE": 119, "SEGMENT_SUM": 125, "READ_VARIABLE": 143, "MULTINOMIAL": 149,
    "UNSORTED_SEGMENT_PROD": 153, "UNSORTED_SEGMENT_MAX": 154, "UNSORTED_SEGMENT_SUM": 155,
    "UNSORTED_SEGMENT_MIN": 157,
}  # fmt: skip
LAST_CLASSIC = 161
_CUSTOM, _TOPK_V2, _SLICE, _SHAPE, _RANK, _VAR_HANDLE = 32, 48, 65, 77, 110, 142
_PLAIN_CUSTOM = (
    "TFLite_Detection_PostProcess", "Convolution2DTransposeBias", "MaxPoolingWithArgmax2D",
    "MaxUnpooling2D",
)  # fmt: skip
_SHAPE_INPUTS = dict(SHAPE_INPUTS.values())


class Dynamics(NamedTuple):
    """Outputs are named by position."""

    may_allocate: bool  # some kernel may
    late: list[int]
    unwritten: list[int]


def analyse(graph: Graph) -> Dynamics:
    values = graph.values
    # What kernels may compute as they are prepared, into memory of their own.
    foldable = {place for place, value in enumerate(values) if value.is_constant}
    written: set[int] = set()
    may_allocate = False
    for operation in graph.operations:
        inputs = set(operation.inputs) - {-1}
        if _may_allocate(operation, graph):
            may_allocate = True
        elif operation.code in (_SHAPE, _RANK) or (inputs and inputs <= foldable):
            foldable.update(operation.outputs)
        else:
            written.update(operation.outputs)
    late, unwritten = [], []
    for position, place in enumerate(graph.outputs):
        if may_allocate and (-1 in values[place].dims or not values[place].is_shape_reliable):
            late.append(position)
        if place not in written:
            unwritten.append(position)
        written.discard(place)  # a tensor has one address, even if it is two outputs
    return Dynamics(may_allocate, late, unwritten)


def has_state(model: Model) -> bool:
    return any(
        any(value.state_flag for value in graph.values)
        or any(operation.code == _VAR_HANDLE for operation in graph.operations)
        for graph in model.graphs
    )


def _may_allocate(operation: Operation, graph: Graph) -> bool:
    code, inputs = operation.code, [graph.values[place] for place in operation.inputs]
    if code == _CUSTOM:
        return operation.custom_name not in _PLAIN_CUSTOM
    if code in (_TOPK_V2, _SLICE) and any(-1 in value.dims for value in inputs[:1]):
        return True
    if code in _SHAPE_INPUTS:
        return any(not inputs[n].is_constant for n in _SHAPE_INPUTS[code] if n < len(inputs))
    return code > LAST_CLASSIC or code in ALLOCATING.values()
