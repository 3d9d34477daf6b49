"""Operations that save and restore the variables of a plain graph, which has no SaverDef."""

from __future__ import annotations

from pytensor.services.tensorflow import messages
from pytensor.services.tensorflow.api import STRING
from pytensor.services.tensorflow.messages import Message

_SCOPE = "save_pytensor"
_CHECKPOINT_V2 = 2


def variables_of(graph: Message) -> list[Message]:
    return [node for node in graph.node if node.op in ("VarHandleOp", "VariableV2", "Variable")]


def make_saver(variables: list[Message]) -> tuple[bytes, Message]:
    """More of the GraphDef, to be appended to its bytes, and the SaverDef that describes that."""
    graph = messages.new("GraphDef")

    def add(name: str, kind: str, *inputs: str, **attributes: object) -> str:
        entries = [{"key": key, "value": value} for key, value in attributes.items()]
        graph.node.add(name=f"{_SCOPE}/{name}", op=kind, input=inputs, attr=entries)
        return f"{_SCOPE}/{name}"

    def add_strings(name: str, values: list[bytes]) -> str:
        shape = {"dim": [{"size": len(values)}]}
        tensor = {"dtype": STRING, "tensor_shape": shape, "string_val": values}
        return add(name, "Const", dtype={"type": STRING}, value={"tensor": tensor})

    types = [entry.value.type for v in variables for entry in v.attr if entry.key == "dtype"]
    checkpoint = (
        add("filename", "Placeholder", dtype={"type": STRING}),
        add_strings("names", [variable.name.encode() for variable in variables]),
        add_strings("slices", [b""] * len(variables)),
    )
    stored = add("stored", "RestoreV2", *checkpoint, dtypes={"list": {"type": types}})
    values, assignments = [], []
    for at, (variable, kind) in enumerate(zip(variables, types, strict=False)):
        operands, dtype = (variable.name, f"{stored}:{at}"), {"type": kind}
        if variable.op == "VarHandleOp":
            values.append(add(f"read_{at}", "ReadVariableOp", variable.name, dtype=dtype))
            assignment = add(f"assign_{at}", "AssignVariableOp", *operands, dtype=dtype)
        else:
            values.append(variable.name)
            assignment = add(f"assign_{at}", "Assign", *operands, T=dtype)
        assignments.append(f"^{assignment}")
    save = add("save", "SaveV2", *checkpoint, *values, dtypes={"list": {"type": types}})
    saved = add("saved", "Identity", checkpoint[0], f"^{save}", T={"type": STRING})
    saver = messages.new(
        "SaverDef",
        filename_tensor_name=f"{checkpoint[0]}:0",
        save_tensor_name=f"{saved}:0",
        restore_op_name=add("restore", "NoOp", *assignments),
        version=_CHECKPOINT_V2,
    )
    return graph.SerializeToString(), saver
