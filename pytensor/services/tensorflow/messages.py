"""The fields that we use of TensorFlow's protocol buffers.

Their generated classes cannot be imported without all of `tensorflow`. A message keeps the fields
that are not listed here, and writes them out again.
"""

from __future__ import annotations

from typing import Any, TypeAlias

from pytensor.errors import FormatError
from pytensor.services.wheels import not_installed_error

try:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
    from google.protobuf.message import DecodeError
except ImportError:
    raise not_installed_error("tensorflow", "tensorflow") from None

Message: TypeAlias = Any

# Each field's number and type. "*" is repeated, and a map is its repeated entries. A test checks
# every line against the real classes.
SCHEMA = {
    "SavedModel": {
        "saved_model_schema_version": "1 int64",
        "meta_graphs": "2 *MetaGraphDef",
    },
    "MetaGraphDef": {
        "meta_info_def": "1 MetaInfoDef",
        "graph_def": "2 GraphDef",
        "saver_def": "3 SaverDef",
        "signature_def": "5 *SignatureEntry",
        "object_graph_def": "7 bytes",
    },
    "MetaInfoDef": {"tags": "4 *string", "tensorflow_version": "5 string"},
    "SaverDef": {
        "filename_tensor_name": "1 string",
        "save_tensor_name": "2 string",
        "restore_op_name": "3 string",
        "version": "7 int32",
    },
    "SignatureEntry": {"key": "1 string", "value": "2 SignatureDef"},
    "SignatureDef": {"inputs": "1 *PortEntry", "outputs": "2 *PortEntry"},
    "PortEntry": {"key": "1 string", "value": "2 TensorInfo"},
    "TensorInfo": {
        "name": "1 string",
        "dtype": "2 int32",
        "tensor_shape": "3 TensorShapeProto",
        "coo_sparse": "4 CooSparse",
        "composite_tensor": "5 CompositeTensor",
    },
    "CooSparse": {"values_tensor_name": "1 string"},
    "CompositeTensor": {"components": "2 *Component"},
    "Component": {"name": "1 string"},
    "TensorShapeProto": {"dim": "2 *Dim", "unknown_rank": "3 bool"},
    "Dim": {"size": "1 int64"},
    "GraphDef": {"node": "1 *NodeDef", "library": "2 FunctionDefLibrary"},
    "FunctionDefLibrary": {"function": "1 *FunctionDef"},
    "FunctionDef": {"signature": "1 OpDef", "node_def": "3 *NodeDef", "ret": "4 *ReturnEntry"},
    "ReturnEntry": {"key": "1 string", "value": "2 string"},
    "OpDef": {
        "name": "1 string",
        "input_arg": "2 *ArgDef",
        "output_arg": "3 *ArgDef",
        "is_stateful": "17 bool",
    },
    "ArgDef": {"name": "1 string", "is_ref": "16 bool"},
    "NodeDef": {"name": "1 string", "op": "2 string", "input": "3 *string", "attr": "5 *AttrEntry"},
    "AttrEntry": {"key": "1 string", "value": "2 AttrValue"},
    "AttrValue": {
        "list": "1 ListValue",
        "type": "6 int32",
        "shape": "7 TensorShapeProto",
        "tensor": "8 TensorProto",
        "func": "10 NameAttrList",
    },
    "ListValue": {"type": "6 *int32", "func": "9 *NameAttrList"},
    "NameAttrList": {"name": "1 string"},
    "TensorProto": {
        "dtype": "1 int32",
        "tensor_shape": "2 TensorShapeProto",
        "string_val": "8 *bytes",
    },
    "ConfigProto": {
        "device_count": "1 *CountEntry",
        "intra_op_parallelism_threads": "2 int32",
        "inter_op_parallelism_threads": "5 int32",
        "allow_soft_placement": "7 bool",
        "use_per_session_threads": "9 bool",
    },
    "CountEntry": {"key": "1 string", "value": "2 int32"},
    "RunOptions": {"timeout_in_ms": "2 int64", "inter_op_thread_pool": "3 int32"},
}


def _describe() -> Any:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="tensorflow.proto", syntax="proto3")
    for name, fields in SCHEMA.items():
        message = file.message_type.add(name=name)
        for field_name, spelled in fields.items():
            number, kind = spelled.replace("*", "").split()
            label = kinds.LABEL_REPEATED if "*" in spelled else kinds.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=int(number), label=label)
            if kind in SCHEMA:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


_pool = _describe()
_CLASSES = {
    name: message_factory.GetMessageClass(_pool.FindMessageTypeByName(name)) for name in SCHEMA
}


def new(kind: str, /, **fields: object) -> Message:
    return _CLASSES[kind](**fields)


def parse(kind: str, data: bytes | memoryview, model: str) -> Message:
    return parse_into(new(kind), data, model)


def parse_into(message: Message, data: bytes | memoryview, model: str) -> Message:
    try:
        message.MergeFromString(data)
    except DecodeError as error:
        kind = message.DESCRIPTOR.name
        raise FormatError(f"{model!r} is damaged, or not a TensorFlow {kind}: {error}") from None
    return message


def as_dict(entries: Message) -> dict[str, Message]:
    """A map, by its sorted keys. Protocol buffers store it in any order."""
    return dict(sorted({entry.key: entry.value for entry in entries}.items()))
