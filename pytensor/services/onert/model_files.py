"""A model file or an nnpackage folder, as the user stores it."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any

from pytensor.errors import FormatError
from pytensor.programs.service import ModelSource
from pytensor.programs.snapshot import Snapshot
from pytensor.services.onert.recognising import MANIFEST
from pytensor.services.tflite import IDENTIFIER
from pytensor.services.tflite.model import FORMATS, Graph
from pytensor.services.watched_files import WatchedFiles

_WIRING = ("pkg-inputs", "pkg-outputs", "model-connect")

Place = tuple[int, int]  # a model, and a position among its inputs or its outputs
_Ports = dict[str, tuple[Place, tuple[int, ...]]]  # by the name in a manifest, with the shape


class ModelFiles:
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

    def outer_ports(self, graphs: Sequence[Graph]) -> tuple[list[Place], list[Place]]:
        """The package's inputs and outputs, given each model's first graph."""
        inputs = _ports(graphs, lambda graph: graph.inputs)
        outputs = _ports(graphs, lambda graph: graph.outputs)
        given, taken = list(inputs), list(outputs)
        if self.wiring:
            given, taken = (self._names(self.wiring, key) for key in ("pkg-inputs", "pkg-outputs"))
            self._check_wiring(inputs, outputs, given, taken)
        return [inputs[name][0] for name in given], [outputs[name][0] for name in taken]

    def _check_wiring(
        self, inputs: _Ports, outputs: _Ports, given: list[str], taken: list[str]
    ) -> None:
        """onert does not, and would run a model on memory that nothing has written."""
        manifest, fed = f"the {MANIFEST} of {self._source.name!r}", list(given)
        if not taken or not outputs.keys() >= set(taken):
            raise FormatError(
                f"{manifest} has 'pkg-outputs': {taken}; it needs some of {list(outputs)}"
            )
        edges = self.wiring["model-connect"]
        for edge in edges if isinstance(edges, list) else ():
            for target in self._names(edge, "to"):
                start, end = outputs.get(str(edge.get("from"))), inputs.get(target)
                if not (start and end and start[0][0] < end[0][0] and start[1] == end[1]):
                    raise FormatError(
                        f"{manifest} connects {edge.get('from')!r} to {target!r}, which is not an "
                        "output to a later model's input of the same shape"
                    )
                fed.append(target)
        if sorted(fed) != sorted(inputs):
            raise FormatError(f"{manifest} feeds {fed}, and must feed each of {list(inputs)} once")

    def snapshot(self) -> Snapshot:
        """Weights never change, so the stored model is the current one."""
        path = self._source.path
        if path and self._members:
            files = {name: self._files.read(path / name) for name in self._members}
            return Snapshot("nnpackage", None, files)
        data = self._files.read_source(self._source)
        return Snapshot(FORMATS[data[IDENTIFIER]], data)


def _ports(graphs: Sequence[Graph], side: Callable[[Graph], Sequence[int]]) -> _Ports:
    return {
        f"{model}:0:{position}": ((model, position), graph.values[place].dims)
        for model, graph in enumerate(graphs)
        for position, place in enumerate(side(graph))
    }
