"""Variables that a SavedModel computes with, but that its checkpoint does not hold.

`tf.saved_model.save` of a Keras 3 model stores a copy of each weight, whose initial value is a read
of the weight itself. TensorFlow's loader restores the copies, and leaves the weights unset.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

from pytensor.services.tensorflow import messages
from pytensor.services.tensorflow.flow import edge_of
from pytensor.services.tensorflow.messages import Message, as_dict

_SCOPE = "saved_copies_pytensor"
FROM_COPIES, TO_COPIES = f"{_SCOPE}/from", f"{_SCOPE}/to"


def find_copies(graph: Message, restored: Collection[str]) -> dict[str, str]:
    """For each variable that is not among the `restored` nodes, its copy that is."""
    nodes = {node.name: node for node in graph.node}
    copies = {}
    for node in graph.node:
        if node.op == "AssignVariableOp":
            copy, value = (nodes[edge_of(edge).node] for edge in node.input[:2])
            if value.op == "ReadVariableOp" and copy.op == "VarHandleOp" and copy.name in restored:
                weight = nodes[edge_of(value.input[0]).node]
                if weight.op == "VarHandleOp" and weight.name not in restored:
                    copies[weight.name] = copy.name
    return copies


def make_copiers(graph: Message, copies: Mapping[str, str]) -> bytes:
    """A GraphDef with the operations FROM_COPIES and TO_COPIES. The two sides share memory."""
    nodes, added = {node.name: node for node in graph.node}, messages.new("GraphDef")
    for name in (*copies, *copies.values()):  # a handle finds its variable by an attribute
        attributes = [entry for entry in nodes[name].attr if not entry.key.startswith("_")]
        added.node.add(name=f"{_SCOPE}/handle/{name}", op="VarHandleOp", attr=attributes)
    for copier, pairs in (FROM_COPIES, copies.items()), (TO_COPIES, map(reversed, copies.items())):
        assignments = []
        for target, source in pairs:
            dtype = [{"key": "dtype", "value": as_dict(nodes[source].attr)["dtype"]}]
            read, assign = f"{copier}/read/{source}", f"{copier}/assign/{target}"
            operands = [f"{_SCOPE}/handle/{source}"]
            added.node.add(name=read, op="ReadVariableOp", input=operands, attr=dtype)
            operands = [f"{_SCOPE}/handle/{target}", read]
            added.node.add(name=assign, op="AssignVariableOp", input=operands, attr=dtype)
            assignments.append(f"^{assign}")
        added.node.add(name=copier, op="NoOp", input=assignments)
    return bytes(added.SerializeToString())
