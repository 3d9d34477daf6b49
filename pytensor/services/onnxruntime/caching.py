"""A model's entry in a cache: its optimised graph, and a file of weights that the runtime maps.

The file also has the weights as the kernels pack them. Without those, each process would pack a
copy of its own.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from pytensor._core.calls import CData
from pytensor.errors import Error, ServiceError
from pytensor.memory.accounts import ModelAccount, give_back_freed_memory
from pytensor.services.cache import load_through_cache
from pytensor.services.onnxruntime import devices, external_data
from pytensor.services.onnxruntime.api import library
from pytensor.services.onnxruntime.describing import read_shape
from pytensor.services.onnxruntime.external_data import LOCATION, Record
from pytensor.services.onnxruntime.model_file import StoredModel
from pytensor.services.onnxruntime.protobuf import MODEL_GRAPH, encode_field, fields, subfields
from pytensor.services.onnxruntime.settings import DATA_FOLDER, Settings

_Session = TypeVar("_Session")

_GRAPH, _WEIGHTS, _UNALIGNED = "model.onnx", "weights", "unaligned"
_AS_ONNX = {"session.save_model_format": "ONNX"}
_WITH_WEIGHTS_APART = _AS_ONNX | {
    "session.optimized_model_external_initializers_file_name": _UNALIGNED,
    "session.optimized_model_external_initializers_min_size_in_bytes": "4096",
    "session.save_external_prepacked_constant_initializers": "1",
}
_PACKED = b"prepacked"  # starts a key whose value is "kernel|offset;length;checksum|..."
_CUT_SHORT = "the runtime wrote too little: the disk may be full"
_GRAPH_INPUT, _VALUE_NAME = 11, 1  # the numbers of fields in onnx.proto
_ALIGNMENT_BYTES = 64
_COPY_BYTES = 4 << 20


class Ports(NamedTuple):
    """What a session shows of its model. An entry must show the same."""

    input_names: Collection[str | None]
    description: object


def load_with_mapped_weights(
    folder: Path,
    stored: StoredModel,
    identity: object,
    account: ModelAccount,
    *,
    save: Callable[[Path, Mapping[str, str]], Ports],
    describe: Callable[[Path], Ports],
    load: Callable[[Path], _Session],
    libraries: Sequence[Path] = (),
) -> tuple[_Session | None, str]:
    """A session that maps its weights, or None, and the word for `metadata["cache"]`.

    Args:
        identity: the runtime, and all of its options that bear on the optimised graph.
        save: loads the model with these further config entries, and has it saved at this path.
        describe: loads a saved graph for a moment, with no optimisation.
        load: loads it to keep, likewise.
        libraries: those of its custom operators.
    """
    if stored.is_ort_format:
        return None, "not used: the runtime cannot store a model that is in the .ort format"

    def write(draft: Path) -> None:
        try:
            ports = _save_draft(save, draft)
            graph = _keep_inputs((draft / _GRAPH).read_bytes(), ports.input_names)
            (draft / _GRAPH).write_bytes(_align_weights(graph, draft))
            if describe(draft / _GRAPH) != ports:
                raise ServiceError("the runtime stores it with other inputs or outputs")
        finally:
            give_back_freed_memory()

    def map_and_load(entry: Path) -> _Session:
        account.map_weights(entry / _WEIGHTS)
        try:
            return load(entry / _GRAPH)
        except BaseException:
            account.mapped_files.clear()
            raise

    # Some variables of the environment choose other kernels or fusions.
    switches = sorted(item for item in os.environ.items() if item[0].startswith(("ORT_", "MLAS_")))
    contents = [*stored.contents, *libraries]
    origin = [each for each in contents if isinstance(each, Path)]
    if not isinstance(contents[0], Path):
        origin.clear()  # other models that are given as bytes may use the same files
    return load_through_cache(folder, contents, (identity, switches), write, map_and_load, origin)


def create_cached_session(
    folder: Path,
    stored: StoredModel,
    settings: Settings,
    left_out: Collection[str],
    account: ModelAccount,
    create: Callable[[Path | bytes, Settings], CData],
) -> tuple[CData | None, str]:
    """`load_with_mapped_weights`, for a Computation."""
    if list(settings.providers) != [devices.CPU]:
        return None, "not used: only a model that runs on the CPU alone can be stored"
    config = {key: value for key, value in settings.config.items() if key != DATA_FOLDER}
    mapping = settings._replace(config=config, optimization="none")

    def describe(model: Path | bytes, settings: Settings) -> Ports:
        with create(model, settings._replace(profile="")) as session:
            shape = read_shape(session[0])
        return Ports({port.name for port in shape.parameters}, shape)

    def save(graph: Path, entries: Mapping[str, str]) -> Ports:
        saving = settings._replace(config={**settings.config, **entries}, save_as=graph)
        return describe(stored.contents[0], saving)

    identity = "onnxruntime", library().build, settings.optimization, sorted(config.items())
    return load_with_mapped_weights(
        folder,
        stored,
        (identity, sorted(left_out)),
        account,
        save=save,
        describe=lambda graph: describe(graph, mapping),
        load=lambda graph: create(graph, mapping),
        libraries=settings.custom_ops,
    )


def _save_draft(save: Callable[[Path, Mapping[str, str]], Ports], draft: Path) -> Ports:
    try:
        return save(draft / _GRAPH, _WITH_WEIGHTS_APART)
    except Error:
        # If no weight is large enough for that file, the runtime removes it. On Windows that fails
        # for a path that is not in the local code page.
        if not (draft / _UNALIGNED).exists() or (draft / _UNALIGNED).stat().st_size:
            raise
    return save(draft / _GRAPH, _AS_ONNX)


def _keep_inputs(model: bytes, names: Collection[str | None]) -> bytes:
    """An old model lists its weights as inputs, and the runtime saves those that it folded away."""
    graph = next(subfields(model, None, MODEL_GRAPH), None)
    if graph is None:
        raise ServiceError(_CUT_SHORT)
    kept = b"".join(
        model[field.tag_start : field.end]
        for field in fields(model, graph.start, graph.end)
        if field.number != _GRAPH_INPUT
        or any(
            model[name.start : name.end].decode(errors="surrogateescape") in names
            for name in subfields(model, field, _VALUE_NAME)
        )
    )
    return model[: graph.tag_start] + encode_field(graph.number, kept) + model[graph.end :]


def _align_weights(graph: bytes, draft: Path) -> bytes:
    """Copy the weights to aligned offsets, and return the graph that points at them there.

    The runtime writes small tensors at any offset, where its kernels may crash or slow down.
    """
    (draft / _UNALIGNED).touch()
    with (draft / _UNALIGNED).open("rb") as source, (draft / _WEIGHTS).open("wb") as target:

        @cache
        def move(offset: bytes, length: bytes) -> bytes:
            target.write(bytes(-target.tell() % _ALIGNMENT_BYTES))
            moved_to, left = target.tell(), int(length)
            source.seek(int(offset))
            while left:
                piece = source.read(min(left, _COPY_BYTES))
                if not piece:
                    raise ServiceError(_CUT_SHORT)
                left -= target.write(piece)
            return b"%d" % moved_to

        graph = external_data.with_records(graph, lambda record: _relocated_record(record, move))
    (draft / _UNALIGNED).unlink()
    return graph


def _relocated_record(record: Record, move: Callable[[bytes, bytes], bytes]) -> Record:
    if record[LOCATION] != _UNALIGNED.encode() or not {b"offset", b"length"} <= record.keys():
        raise ServiceError("the runtime left some of the weights where they were")
    changed = {LOCATION: _WEIGHTS.encode(), b"offset": move(record[b"offset"], record[b"length"])}
    for key, value in record.items():
        if key.startswith(_PACKED):
            kernel, *blobs = value.split(b"|")
            for index, blob in enumerate(blobs):
                offset, length, checksum = blob.split(b";")
                blobs[index] = b";".join([move(offset, length), length, checksum])
            changed[key] = b"|".join([kernel, *blobs])
    return record | changed
