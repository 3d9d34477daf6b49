"""A private nnpackage of checked models, in memory, which is all that onert is shown.

onert loads only from paths, and a model with open dimensions is loaded again for each new shape,
when the user's files may have changed or gone.
"""

from __future__ import annotations

import hashlib
import json
import os
import struct
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BufferedRandom
from pathlib import Path
from typing import Any, NamedTuple

from pytensor.errors import FormatError
from pytensor.services.onert.recognising import MANIFEST
from pytensor.services.tflite import schema
from pytensor.services.tflite.editing import Edit
from pytensor.services.tflite.model import Model, Value
from pytensor.services.usable import UsablePorts
from pytensor.tensors.info import Shape


class _StoredModel(NamedTuple):
    file: BufferedRandom
    format: str
    prefix_bytes: int


class Package:
    def __init__(self, wiring: Mapping[str, Any], threads: int | None) -> None:
        self._wiring, self._threads = wiring, threads
        self._models: list[_StoredModel] = []
        self._input_dims: list[tuple[BufferedRandom, int]] = []

    def add(self, model: Model, ports: UsablePorts | None) -> None:
        """With `ports`, it keeps only those."""
        if model.file_offsets:
            raise FormatError(
                f"{model.name!r} keeps its weights after its tables, as models over 2 GB do, and "
                "onert does not read those"
            )
        edit = Edit(model, 0)
        if ports:
            edit.keep_ports(ports.input_places, ports.output_places)
        edit.pin_reshapes()
        prefix = edit.prefix()
        file = os.fdopen(os.memfd_create("pytensor-onert"), "w+b")
        self._models.append(_StoredModel(file, model.format, len(prefix)))
        file.write(prefix)
        file.write(model.data)
        file.flush()

    def add_input(self, model: int, value: Value) -> None:
        file, _, start = self._models[model]
        table, field = value.table, schema.Tensor
        at = table.vector(field.SHAPE_SIGNATURE, 4)[0] or table.vector(field.SHAPE, 4)[0]
        self._input_dims.append((file, start + at))

    def declare(self, shapes: Sequence[Shape]) -> None:
        """Write the inputs' shapes into the models: onert's API refuses a dimension of 0."""
        for (file, at), shape in zip(self._input_dims, shapes, strict=True):
            os.pwrite(file.fileno(), struct.pack(f"<{len(shape)}i", *shape), at)

    @property
    def files(self) -> list[BufferedRandom]:
        return [model.file for model in self._models]

    @property
    def nbytes(self) -> int:
        return sum(os.fstat(file.fileno()).st_size for file in self.files)

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """A path for onert. It also works in a child process that inherits `files`."""
        kinds = [model.format for model in self._models]
        names = [f"{place}.{kind}" for place, kind in enumerate(kinds)]
        manifest = {**self._wiring, "models": names, "model-types": kinds, "configs": ["config"]}
        with tempfile.TemporaryDirectory(prefix="pytensor-") as scratch:
            folder = Path(scratch)
            (folder / "metadata").mkdir()
            (folder / MANIFEST).write_text(json.dumps(manifest))
            (folder / "metadata/config").write_text(f"NUM_THREADS={self._threads or -1}\n")
            for name, file in zip(names, self.files, strict=True):
                (folder / name).symlink_to(f"/proc/self/fd/{file.fileno()}")
            yield folder

    def fingerprint(self) -> bytes:
        digest = hashlib.sha256(repr(self._wiring).encode())
        for file in self.files:
            file.seek(0)
            digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.digest()

    def close(self) -> None:
        while self._models:
            self._models.pop().file.close()
