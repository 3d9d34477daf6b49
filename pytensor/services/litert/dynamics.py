"""Which outputs LiteRT cannot size before a run, and which it would not write.

A kernel that learns its output's shape from data allocates that output itself. The run then
reports success and leaves the caller's memory untouched, and LiteRT has no call that says so
beforehand. It also stops working out shapes at the first such kernel.
"""

from __future__ import annotations

from typing import NamedTuple

from pytensor.errors import FormatError
from pytensor.services.tflite.model import Graph, Operation
from pytensor.services.tflite.ports import may_hide_a_batch
from pytensor.services.tflite.schema import OPERATOR_CODES, STRING

# The inputs that decide an operator's output shape, unless they are constants.
SHAPE_INPUTS = {
    "RESHAPE": [1], "RESIZE_BILINEAR": [1], "PAD": [1], "BATCH_TO_SPACE_ND": [1, 2],
    "SPACE_TO_BATCH_ND": [1, 2], "TRANSPOSE": [1], "MEAN": [1], "STRIDED_SLICE": [1, 2, 3],
    "TOPK_V2": [1], "SPLIT": [0], "ARG_MAX": [1], "PADV2": [1], "SLICE": [1, 2],
    "TRANSPOSE_CONV": [0], "SPARSE_TO_DENSE": [1], "TILE": [1], "EXPAND_DIMS": [1], "SUM": [1],
    "ARG_MIN": [1], "REDUCE_PROD": [1], "REDUCE_MAX": [1], "ONE_HOT": [1], "REDUCE_MIN": [1],
    "REDUCE_ANY": [1], "FILL": [0], "RANGE": [0, 1, 2], "RESIZE_NEAREST_NEIGHBOR": [1],
    "MIRROR_PAD": [1], "SPLIT_V": [1, 2], "NON_MAX_SUPPRESSION_V4": [2],
    "NON_MAX_SUPPRESSION_V5": [2], "SCATTER_ND": [2], "BROADCAST_TO": [1], "RFFT2D": [1],
    "REDUCE_ALL": [1], "CONV_3D_TRANSPOSE": [0], "RANDOM_STANDARD_NORMAL": [0],
    "RANDOM_UNIFORM": [0],
}  # fmt: skip
# Those that may always allocate. So may any newer operator, and most custom ones.
ALLOCATING = {
    "SKIP_GRAM", "CALL", "EMBEDDING_LOOKUP_SPARSE", "UNIQUE", "WHERE", "IF", "WHILE", "SEGMENT_SUM",
    "READ_VARIABLE", "MULTINOMIAL", "UNSORTED_SEGMENT_PROD", "UNSORTED_SEGMENT_MAX",
    "UNSORTED_SEGMENT_SUM", "UNSORTED_SEGMENT_MIN",
}  # fmt: skip
_FIRST_NEWER = OPERATOR_CODES["STABLEHLO_LOGISTIC"]
_PLAIN_CUSTOM = (
    "TFLite_Detection_PostProcess", "Convolution2DTransposeBias", "MaxPoolingWithArgmax2D",
    "MaxUnpooling2D",
)  # fmt: skip


class Dynamics(NamedTuple):
    """Outputs are named by position."""

    may_allocate: bool  # some kernel may
    late: list[int]
    unwritten: list[int]


def analyse(graph: Graph, *, trust_shapes: bool) -> Dynamics:
    """`trust_shapes` is False if inputs may have other sizes than the graph declares."""
    values = graph.values
    # What kernels may compute as they are prepared, into memory of their own.
    foldable = {place for place, value in enumerate(values) if value.is_constant}
    written: set[int] = set()
    may_allocate = any(values[place].type == STRING for place in graph.outputs)
    for operation in graph.operations:
        inputs = set(operation.inputs) - {-1}
        if _may_allocate(operation, graph):
            may_allocate = True
        elif operation.kind in ("SHAPE", "RANK") or (inputs and inputs <= foldable):
            foldable.update(operation.outputs)
        else:
            written.update(operation.outputs)
    late, unwritten, inputs_of_graph = [], [], [values[place] for place in graph.inputs]
    for position, place in enumerate(graph.outputs):
        value = values[place]
        is_declared = trust_shapes and value.is_shape_reliable and -1 not in value.dims
        is_known = is_declared and not may_hide_a_batch(inputs_of_graph, value)
        if value.type == STRING or (may_allocate and not is_known):
            late.append(position)
        if value.type != STRING and place not in written:  # LiteRT copies strings out itself
            unwritten.append(position)
        written.discard(place)  # a tensor has one address, even if it is two outputs
    return Dynamics(may_allocate, late, unwritten)


def _may_allocate(operation: Operation, graph: Graph) -> bool:
    kind = operation.kind
    given = {n: graph.values[place] for n, place in enumerate(operation.inputs) if place != -1}
    if any(graph.values[place].type == STRING for place in operation.outputs if place != -1):
        return True
    if kind == "CUSTOM":
        return operation.custom_name not in _PLAIN_CUSTOM
    if kind in ("TOPK_V2", "SLICE") and 0 in given and -1 in given[0].dims:
        return True
    if kind in SHAPE_INPUTS:
        if any(n < len(operation.inputs) and n not in given for n in SHAPE_INPUTS[kind]):
            # Its kernel would follow a null pointer.
            raise FormatError(f"the model is damaged: a {kind} leaves out an input that it needs")
        return any(not given[n].is_constant for n in SHAPE_INPUTS[kind] if n in given)
    return kind in ALLOCATING or OPERATOR_CODES.get(kind, _FIRST_NEWER) >= _FIRST_NEWER
