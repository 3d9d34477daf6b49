"""What a session says of its model."""

from __future__ import annotations

from typing import Any

from pytensor._core.calls import CData
from pytensor.errors import DTypeError
from pytensor.services.onnxruntime.api import ELEMENT_TYPES, Api, decode, encode, ffi
from pytensor.tensors.info import Dimension, TensorInfo

_TENSOR = 1
# ONNXType
_OTHER_KINDS = {2: "a sequence", 3: "a map", 4: "opaque", 5: "a sparse tensor", 6: "an optional"}
_STRING = 8
_NO_VERSION = 2**63 - 1


def read_ports(api: Api, session: CData, group: str) -> tuple[TensorInfo, ...]:
    """`group` is "Input", "Output" or "OverridableInitializer"."""
    get_count, get_name, get_type = (
        getattr(api, f"SessionGet{group}{part}") for part in ("Count", "Name", "TypeInfo")
    )
    ports = []
    for index in range(api.get(get_count, session, kind="size_t *")):
        name = api.text(get_name, session, index, api.allocator)
        who = f"{'output' if group == 'Output' else 'input'} {name!r}"
        with api.borrow(api.ReleaseTypeInfo, get_type, session, index) as type_info:
            ports.append(_port(api, type_info, name, who))
    return tuple(ports)


def _port(api: Api, type_info: CData, name: str, who: str) -> TensorInfo:
    kind = api.get(api.GetOnnxTypeFromTypeInfo, type_info, kind="int *")
    if kind != _TENSOR:
        what = _OTHER_KINDS.get(kind, "of an unknown kind")
        raise DTypeError(f"{who} is {what}, and ports must be tensors of numbers")
    info = api.get(api.CastTypeInfoToTensorInfo, type_info)
    element = api.get(api.GetTensorElementType, info, kind="int *")
    if element not in ELEMENT_TYPES:
        what = "strings" if element == _STRING else f"ONNX element type {element}"
        raise DTypeError(f"{who} holds {what}, which pytensor has no dtype for")
    shape = _shape(api, info) if api.TensorTypeAndShape_HasShape(info) else None
    return TensorInfo(shape, ELEMENT_TYPES[element], name=name)


def _shape(api: Api, info: CData) -> list[Dimension]:
    sizes = api.dimensions(info)
    names = ffi.new("char *[]", len(sizes))
    api.check(api.GetSymbolicDimensions(info, names, len(sizes)))
    return [size if size >= 0 else decode(name) for size, name in zip(sizes, names, strict=True)]


def read_metadata(api: Api, session: CData) -> dict[str, Any]:
    with api.borrow(api.ReleaseModelMetadata, api.SessionGetModelMetadata, session) as model:
        version = api.get(api.ModelMetadataGetVersion, model, kind="int64_t *")
        return {
            "producer": api.text(api.ModelMetadataGetProducerName, model, api.allocator),
            "graph": api.text(api.ModelMetadataGetGraphName, model, api.allocator),
            "domain": api.text(api.ModelMetadataGetDomain, model, api.allocator),
            "description": api.text(api.ModelMetadataGetDescription, model, api.allocator),
            "version": None if version == _NO_VERSION else version,
            "custom": _custom(api, model),
        }


def _custom(api: Api, model: CData) -> dict[str, str]:
    array = ffi.new("void ***")
    list_keys = api.ModelMetadataGetCustomMetadataMapKeys
    count = api.get(list_keys, model, api.allocator, array, kind="int64_t *")
    keys = [api.take_text(array[0][index]) for index in range(count)]
    api.check(api.AllocatorFree(api.allocator, array[0]))
    look_up = api.ModelMetadataLookupCustomMetadataMap
    return {key: api.text(look_up, model, api.allocator, encode(key)) for key in sorted(keys)}
