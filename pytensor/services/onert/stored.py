"""A model file or an nnpackage folder, as the user stores it."""

from __future__ import annotations

import json
from typing import Any

from pytensor.errors import FormatError
from pytensor.programs.files import WatchedFiles
from pytensor.programs.service import ModelSource
from pytensor.programs.snapshot import Snapshot
from pytensor.services._flat.model import FORMATS
from pytensor.services.onert import MANIFEST

_WIRING = ("pkg-inputs", "pkg-outputs", "model-connect")


class Stored:
    """`models` are its model files, and `wiring` the manifest's entries that connect several."""

    def __init__(self, source: ModelSource) -> None:
        self._source = source
        self.models, self.wiring = [source], dict[str, Any]()
        self._members: list[str] = []
        path = source.path
        if path is None or not path.is_dir():
            self._files = WatchedFiles([path] if path else [])
            return
        if not (path / MANIFEST).is_file():
            raise FormatError(f"{source.name!r} is not an nnpackage: it has no {MANIFEST}")
        try:
            manifest = json.loads((path / MANIFEST).read_bytes())
        except ValueError as error:
            raise FormatError(f"the {MANIFEST} of {source.name!r} is not JSON: {error}") from None
        names = self._names(manifest, "models")
        if not names:
            raise FormatError(f"the {MANIFEST} of {source.name!r} names no model")
        for name in names:
            if not (path / name).is_file():
                raise FormatError(f"{source.name!r} lacks {name!r}, which its {MANIFEST} names")
        self.models = [ModelSource(f"{source.name}/{name}", path / name) for name in names]
        if len(names) > 1:
            self.wiring = {key: manifest.get(key, []) for key in _WIRING}
        configs = [f"metadata/{name}" for name in self._names(manifest, "configs")]
        self._members = [MANIFEST, *names, *(name for name in configs if (path / name).is_file())]
        self._files = WatchedFiles(path / name for name in self._members)

    def _names(self, manifest: object, key: str) -> list[str]:
        names = manifest.get(key, []) if isinstance(manifest, dict) else None
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise FormatError(f"the {MANIFEST} of {self._source.name!r} has no list of {key!r}")
        return names

    def exposed(self, key: str, counts: list[int]) -> list[tuple[int, int]]:
        """The model and position of each of the "pkg-inputs" or "pkg-outputs".

        `counts` says how many such ports each model has.
        """
        if not self.wiring:
            return [(0, position) for position in range(counts[0])]
        ports = {f"{m}:0:{n}": (m, n) for m, count in enumerate(counts) for n in range(count)}
        names = self._names(self.wiring, key)
        if not names or not ports.keys() >= set(names):
            raise FormatError(
                f"the {MANIFEST} of {self._source.name!r} has {key!r}: {names}; it needs some of "
                f"{list(ports)}"
            )
        return [ports[name] for name in names]

    def snapshot(self) -> Snapshot:
        """Weights never change, so the stored model is the current one."""
        path = self._source.path
        if path and self._members:
            files = {name: self._files.read(path / name) for name in self._members}
            return Snapshot("nnpackage", None, files)
        data = self._files.read(path) if path else self._source.data or b""
        return Snapshot(FORMATS[data[4:8]], data)
