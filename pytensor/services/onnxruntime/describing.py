"""What a session says of its model."""

from __future__ import annotations

from typing import Any

from pytensor._core import dtypes, ffi, lib
from pytensor._core.calls import CData
from pytensor.programs.shape import OpaqueInfo, ProgramShape, TextInfo
from pytensor.services.onnxruntime.api import Api, decode, encode
from pytensor.tensors.info import TensorInfo

_NO_VERSION = 2**63 - 1


def read_shape(session: CData) -> ProgramShape:
    """`session` is a pt_ort_session, here and below."""
    inputs, outputs = _ports(session)
    return ProgramShape(
        tuple(map(_describe, inputs)), tuple(map(_describe, outputs)), _optional_among(inputs)
    )


def read_optional_outputs(session: CData) -> frozenset[str]:
    """Those that a run may give no value."""
    return _optional_among(_ports(session)[1])


def _ports(session: CData) -> tuple[list[CData], list[CData]]:
    first_output = session.input_count + session.initializer_count
    ports = [*session.ports[0 : first_output + session.output_count]]
    return ports[:first_output], ports[first_output:]


def _optional_among(ports: list[CData]) -> frozenset[str]:
    return frozenset(decode(port.name) for port in ports if port.is_optional)


def _describe(port: CData) -> TensorInfo:
    name = decode(port.name)
    if port.kind == lib.PT_PORT_OPAQUE:
        return OpaqueInfo(decode(port.type_name), name=name)
    shape = [decode(port.dimension_names[axis]) or port.shape[axis] for axis in range(port.rank)]
    dims = None if port.rank < 0 else shape
    if port.kind == lib.PT_PORT_TEXT:
        return TextInfo(dims, name=name)
    return TensorInfo(dims, dtypes.from_code(port.dtype), name=name)


def read_metadata(api: Api, session: CData) -> dict[str, Any]:
    with api.borrow(api.ReleaseModelMetadata, api.SessionGetModelMetadata, session.handle) as model:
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
