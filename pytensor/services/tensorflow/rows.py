"""The operations of a TensorFlow model that matter when its rows belong to different callers."""

from __future__ import annotations

import mmap

from pytensor.programs.batching import Hazards
from pytensor.services.tensorflow import messages
from pytensor.services.tensorflow.facts import nodes_for, with_called_nodes
from pytensor.services.tensorflow.messages import Message, as_dict
from pytensor.services.tensorflow.ports import signatures_of

_SIZES_FROM_VALUES = ("Where", "Unique", "NonMaxSuppression", "DynamicPartition")  # and versions
# The schema leaves out an attribute's bool, since a False would be lost when a graph is written.
_TRUE = b"\x28\x01"


def find_hazards(name: str, data: bytes | mmap.mmap) -> Hazards:
    """Of a SavedModel, only what its signatures run: Keras saves its training graphs too."""
    if name.endswith(".pbtxt"):
        return Hazards(has_sizes_from_values=True)  # for all that can be read of text
    if name.endswith("saved_model.pb"):
        nodes = [
            node
            for meta in messages.parse("SavedModel", data[:], name).meta_graphs
            for node in with_called_nodes(
                meta.graph_def, nodes_for(meta.graph_def, signatures_of(meta).values())
            )
        ]
    else:
        graph = messages.parse("GraphDef", data[:], name)
        nodes = with_called_nodes(graph, graph.node)
    return Hazards(
        next(filter(None, map(_why_it_mixes, nodes)), None),
        any(node.op.startswith(_SIZES_FROM_VALUES) for node in nodes),
    )


def _why_it_mixes(node: Message) -> str | None:
    def flag(key: str, *, default: bool) -> bool:
        attributes = as_dict(node.attr)
        return attributes[key].SerializeToString() == _TRUE if key in attributes else default

    if node.op.startswith("QuantizeAndDequantize"):
        if not flag("range_given", default=node.op.endswith("V3")):
            return f"its {node.op} quantizes the whole batch by one scale"
    elif node.op.startswith("FusedBatchNorm") and flag("is_training", default=True):
        return f"its {node.op} takes its mean and variance over the whole batch"
    return None
