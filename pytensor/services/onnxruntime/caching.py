"""A model's entry in a cache: its optimised graph, and a file of weights that the runtime maps.

The file also has the weights as the kernels pack them. Without those, each process would pack a
copy of its own.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from pytensor._core import ffi
from pytensor._core.calls import CData
from pytensor.errors import ServiceError
from pytensor.memory.accounts import ModelAccount, give_back_freed_memory
from pytensor.services._cache import load_through_cache
from pytensor.services.onnxruntime import devices, external_data
from pytensor.services.onnxruntime.api import library
from pytensor.services.onnxruntime.external_data import LOCATION, Record
from pytensor.services.onnxruntime.settings import DATA_FOLDER, Settings
from pytensor.services.onnxruntime.stored import StoredModel

_GRAPH, _WEIGHTS, _UNALIGNED = "model.onnx", "weights", "unaligned"
_SAVING = {
    "session.save_model_format": "ONNX",
    "session.optimized_model_external_initializers_file_name": _UNALIGNED,
    "session.optimized_model_external_initializers_min_size_in_bytes": "4096",
    "session.save_external_prepacked_constant_initializers": "1",
}
_PACKED = b"prepacked"  # starts a key whose value is "kernel|offset;length;checksum|..."
_ALIGNMENT_BYTES = 64
_COPY_BYTES = 4 << 20


def create_cached_session(
    folder: Path,
    stored: StoredModel,
    settings: Settings,
    account: ModelAccount,
    create: Callable[[Path | bytes, Settings], CData],
) -> tuple[CData | None, str]:
    """A session that maps its weights, or None, and the word for `metadata["cache"]`."""
    if list(settings.providers) != [devices.CPU]:
        return None, "not used: only a model that runs on the CPU alone can be stored"
    if stored.is_ort_format:
        return None, "not used: the runtime cannot store a model that is in the .ort format"
    api = library()
    config = {key: value for key, value in settings.config.items() if key != DATA_FOLDER}

    def write(draft: Path) -> None:
        saving = settings._replace(
            config={**settings.config, **_SAVING}, profile="", save_as=draft / _GRAPH
        )
        try:
            ffi.release(create(stored.contents[0], saving))
            _align_weights(draft)
        finally:
            give_back_freed_memory()

    def load(entry: Path) -> CData:
        account.map_weights(entry / _WEIGHTS)
        try:
            return create(entry / _GRAPH, settings._replace(config=config, optimization="none"))
        except BaseException:
            account.mapped_files.clear()
            raise

    # Some variables of the environment choose other kernels or fusions.
    switches = sorted(item for item in os.environ.items() if item[0].startswith(("ORT_", "MLAS_")))
    identity = "onnxruntime", api.build, settings.optimization, sorted(config.items()), switches
    contents = [*stored.contents, *settings.custom_ops]
    return load_through_cache(folder, contents, identity, write, load)


def _align_weights(draft: Path) -> None:
    """The runtime writes small tensors at any offset, and its kernels then crash or slow down."""
    graph = (draft / _GRAPH).read_bytes()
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
                    raise ServiceError("the runtime wrote too little: the disk may be full")
                left -= target.write(piece)
            return b"%d" % moved_to

        graph = external_data.with_records(graph, lambda record: _moved(record, move))
    (draft / _UNALIGNED).unlink()
    (draft / _GRAPH).write_bytes(graph)


def _moved(record: Record, move: Callable[[bytes, bytes], bytes]) -> Record:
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
