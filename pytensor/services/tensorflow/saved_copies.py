"""Variables that a SavedModel computes with, but that its checkpoint does not hold.

`tf.saved_model.save` of a Keras 3 model stores a twin of each weight, whose initial value is a read
of the weight itself. TensorFlow's loader restores the twins, and leaves the weights unset.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

from pytensor.services.tensorflow import messages
from pytensor.services.tensorflow.flow import edge_of
from pytensor.services.tensorflow.messages import Message, as_dict

_SCOPE = "twins_pytensor"
FROM_TWINS, TO_TWINS = f"{_SCOPE}/from", f"{_SCOPE}/to"


def find_twins(graph: Message, restored: Collection[str]) -> dict[str, str]:
    """For each variable that is not among the `restored` nodes, its twin that is."""
    nodes = {node.name: node for node in graph.node}
    twins = {}
    for node in graph.node:
        if node.op == "AssignVariableOp":
            twin, value = (nodes[edge_of(edge).node] for edge in node.input[:2])
            if value.op == "ReadVariableOp" and twin.op == "VarHandleOp" and twin.name in restored:
                weight = nodes[edge_of(value.input[0]).node]
                if weight.op == "VarHandleOp" and weight.name not in restored:
                    twins[weight.name] = twin.name
    return twins


def make_copiers(graph: Message, twins: Mapping[str, str]) -> bytes:
    """A GraphDef with the operations FROM_TWINS and TO_TWINS. The two sides share their memory."""
    nodes, added = {node.name: node for node in graph.node}, messages.new("GraphDef")
    for name in (*twins, *twins.values()):  # a handle finds its variable by an attribute
        attributes = [entry for entry in nodes[name].attr if not entry.key.startswith("_")]
        added.node.add(name=f"{_SCOPE}/handle/{name}", op="VarHandleOp", attr=attributes)
    for copier, pairs in (FROM_TWINS, twins.items()), (TO_TWINS, map(reversed, twins.items())):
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
