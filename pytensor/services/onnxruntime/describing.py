"""What a session says of its model."""

from __future__ import annotations

from typing import Any

from pytensor._core import lib
from pytensor._core.calls import CData
from pytensor._core.dtypes import short_name
from pytensor.programs.shape import OpaqueInfo, ProgramShape, TextInfo, by_name
from pytensor.services.onnxruntime.api import ELEMENT_TYPES, STRING, Api, decode, encode, ffi
from pytensor.tensors.info import Dimension, TensorInfo, format_dimensions

# ONNXType
_TENSOR, _SEQUENCE, _MAP, _SPARSE_TENSOR, _OPTIONAL = 1, 2, 3, 5, 6
_OTHER_ELEMENTS = {
    STRING: "str", 18: "float8_e4m3fnuz", 20: "float8_e5m2fnuz", 21: "uint4", 22: "int4",
    23: "float4_e2m1fn", 24: "float8_e8m0fnu",
}  # fmt: skip
_NO_VERSION = 2**63 - 1


def read_shape(api: Api, session: CData) -> ProgramShape:
    inputs, defaulted, outputs = (
        _read_ports(api, session, group) for group in ("Input", "OverridableInitializer", "Output")
    )
    optional = [port for port, is_optional in inputs if is_optional] + [p for p, _ in defaulted]
    return ProgramShape(
        tuple(port for port, _ in inputs + defaulted),
        tuple(port for port, _ in outputs),
        frozenset(by_name(optional)),
    )


def read_optional_outputs(api: Api, session: CData) -> set[str]:
    """Those that a run may give no value."""
    ports = _read_ports(api, session, "Output")
    return {str(port.name) for port, is_optional in ports if is_optional}


def _read_ports(api: Api, session: CData, group: str) -> list[tuple[TensorInfo, bool]]:
    """Each port, and whether its type is an optional one."""
    get_count, get_name, get_type = (
        getattr(api, f"SessionGet{group}{part}") for part in ("Count", "Name", "TypeInfo")
    )
    ports = []
    for index in range(api.get(get_count, session, kind="size_t *")):
        name = api.text(get_name, session, index, api.allocator)
        with api.borrow(api.ReleaseTypeInfo, get_type, session, index) as type_info:
            ports.append((_describe(api, type_info, name), _kind(api, type_info) == _OPTIONAL))
    return ports


def _kind(api: Api, type_info: CData) -> int:
    return int(api.get(api.GetOnnxTypeFromTypeInfo, type_info, kind="int *"))


def _describe(api: Api, type_info: CData, name: str) -> TensorInfo:
    def describe_part(get_part: Any, whole: CData) -> TensorInfo:
        with api.borrow(api.ReleaseTypeInfo, get_part, whole) as part:
            return _describe(api, part, name)

    kind = _kind(api, type_info)
    if kind == _TENSOR:
        return _describe_tensor(api, api.get(api.CastTypeInfoToTensorInfo, type_info), name)
    if kind == _OPTIONAL:
        optional = api.get(api.CastTypeInfoToOptionalTypeInfo, type_info)
        return describe_part(api.GetOptionalContainedTypeInfo, optional)
    if kind == _SEQUENCE:
        sequence = api.get(api.CastTypeInfoToSequenceTypeInfo, type_info)
        return OpaqueInfo(f"seq({describe_part(api.GetSequenceElementType, sequence)})", name=name)
    if kind == _MAP:
        entries = api.get(api.CastTypeInfoToMapTypeInfo, type_info)
        key = api.get(api.GetMapKeyType, entries, kind="int *")
        keys = short_name(ELEMENT_TYPES[key]) if key in ELEMENT_TYPES else "str"
        return OpaqueInfo(f"map({keys}, {describe_part(api.GetMapValueType, entries)})", name=name)
    return OpaqueInfo("a sparse tensor" if kind == _SPARSE_TENSOR else "opaque", name=name)


def _describe_tensor(api: Api, info: CData, name: str) -> TensorInfo:
    element = api.get(api.GetTensorElementType, info, kind="int *")
    shape = _shape(api, info) if api.TensorTypeAndShape_HasShape(info) else None
    if (element == STRING or element in ELEMENT_TYPES) and len(shape or ()) <= lib.PT_MAX_RANK:
        if element == STRING:
            return TextInfo(shape, name=name)
        return TensorInfo(shape, ELEMENT_TYPES[element], name=name)
    kind = _OTHER_ELEMENTS.get(element) or ELEMENT_TYPES.get(element, f"element type {element}")
    return OpaqueInfo(f"{kind}[{format_dimensions(shape)}]", name=name)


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
