"""The two ways that a model is stored: loading each into a session, and taking its snapshot."""

from __future__ import annotations

import tempfile
from collections.abc import Collection, Sequence
from hashlib import sha256
from pathlib import Path

from pytensor.errors import ArgumentError, FormatError, ServiceError
from pytensor.programs.service import ModelSource
from pytensor.programs.shape import unknown_name
from pytensor.programs.snapshot import Snapshot
from pytensor.services.tensorflow import messages, saved_copies
from pytensor.services.tensorflow.flow import Wiring, edge_of
from pytensor.services.tensorflow.messages import Message, as_dict
from pytensor.services.tensorflow.saver import make_saver, variables_of
from pytensor.services.tensorflow.session import Session
from pytensor.services.watched_files import WatchedFiles

_BINARY, _TEXT = "saved_model.pb", "saved_model.pbtxt"
# What a snapshot takes from the folder. Not `fingerprint.pb`, which covers the old weights.
_UNCHANGING = (_BINARY, _TEXT, "keras_metadata.pb", "assets/**/*", "assets.extra/**/*")
_SERVE = "serve"
_INITIALIZER = "__saved_model_init_op"


def open_model(source: ModelSource, tags: Sequence[str] | None) -> SavedModel | PlainGraph:
    path = source.path
    if path is not None and (path.is_dir() or path.name in (_BINARY, _TEXT)):
        return SavedModel(path if path.is_dir() else path.parent, tags)
    if tags is not None:
        raise ArgumentError(f"{source.name!r} is not a SavedModel, so it has no 'tags'")
    return PlainGraph(source)


class SavedModel:
    def __init__(self, folder: Path, tags: Sequence[str] | None) -> None:
        self._folder, self._tags = folder, tags
        self._paths = [p for pattern in _UNCHANGING for p in folder.glob(pattern) if p.is_file()]
        self._checkpoint_paths = list(folder.glob("variables/variables.*"))
        self._has_checkpoint = (folder / "variables/variables.index").exists()
        self._files = WatchedFiles([*self._paths, *self._checkpoint_paths])
        self._digests: dict[Path, bytes] = {}  # of the files in the last snapshot

    def load(self, session: Session) -> Message:
        """Returns the MetaGraphDef."""
        self._files.check_all([*self._checkpoint_paths, *self._paths])
        meta = session.load_saved_model(self._folder, self._choose_tags(session.name, self._tags))
        self._has_variables = bool(variables_of(meta.graph_def))
        # A copy, since a part of a message keeps all of it alive.
        self._saver = messages.parse("SaverDef", meta.saver_def.SerializeToString(), session.name)
        if self._has_variables and not self._has_checkpoint:  # the runtime would not mind
            raise FormatError(
                f"{session.name!r} has variables, but not their values: 'variables/variables.index'"
                " is missing from the folder"
            )
        self._is_from_objects = bool(meta.object_graph_def)  # by TensorFlow 2
        self._copies, self._unset = dict[str, str](), set[str]()
        if self._is_from_objects:  # an older graph may leave variables for `ops=` to set
            self._find_unset_variables(meta)
        if self._copies:
            session.extend(saved_copies.make_copiers(meta.graph_def, self._copies))
            session.run_operation(saved_copies.FROM_COPIES, "load")
        return meta

    def _find_unset_variables(self, meta: Message) -> None:
        setters = [self._saver.restore_op_name]
        if initializer := as_dict(meta.signature_def).get(_INITIALIZER):
            setters += [port.value.name for port in initializer.outputs]
        restored = Wiring(meta.graph_def).upstream(map(edge_of, setters))
        self._copies = saved_copies.find_copies(meta.graph_def, restored)
        self._unset = {v.name for v in variables_of(meta.graph_def)} - restored - set(self._copies)

    def check_variables(self, model: str, nodes: Collection[str]) -> None:
        """Refuse the model if one of these nodes is a variable that loading has given no value."""
        if unset := sorted(self._unset.intersection(nodes)):
            raise FormatError(
                f"{model!r} computes with the variable {unset[0]!r}, which its checkpoint does not "
                "hold: save a Keras model with model.export(folder)"
            )

    def restore_variables(self, session: Session) -> bool:
        """Give every variable its value at loading, unless the graph has no sure way to."""
        if not (self._is_from_objects and self._has_checkpoint):
            return False
        self._files.check_all(self._checkpoint_paths)
        feed = edge_of(self._saver.filename_tensor_name), self._folder / "variables/variables"
        session.run_operation(edge_of(self._saver.restore_op_name).node, "restart", feed)
        if self._copies:
            session.run_operation(saved_copies.FROM_COPIES, "restart")
        return True

    def _choose_tags(self, model: str, tags: Sequence[str] | None) -> Sequence[str]:
        if not (self._folder / _BINARY).is_file():
            return [_SERVE] if tags is None else tags
        saved = messages.parse("SavedModel", self._files.read(self._folder / _BINARY), model)
        known = [sorted(meta.meta_info_def.tags) for meta in saved.meta_graphs]
        if not known:
            raise FormatError(f"{model!r} is damaged: its {_BINARY!r} has no graph")
        if tags is None:
            tags = known[0] if len(known) == 1 else [_SERVE]
        if sorted(set(tags)) not in known:
            raise unknown_name("tags", ",".join(tags), map(",".join, known))
        return tags

    def snapshot(self, session: Session) -> Snapshot:
        files = {p.relative_to(self._folder).as_posix(): self._read(p) for p in self._paths}
        if self._saver.save_tensor_name and self._has_checkpoint:
            if self._copies:
                session.run_operation(saved_copies.TO_COPIES, "save")
            files |= _checkpoint(session, self._saver)
        elif self._has_variables:
            raise ServiceError(f"{session.name!r} has no saver, to write its variables with")
        return Snapshot("saved_model", None, files)

    def _read(self, path: Path) -> bytes:
        """Saving a snapshot over the model's own folder replaces each file by an equal one."""
        if path in self._digests and path.is_file():
            content = path.read_bytes()
            if sha256(content).digest() == self._digests[path]:
                return content
        content = self._files.read(path)
        self._digests[path] = sha256(content).digest()
        return content


class PlainGraph:
    """A GraphDef. If it is not frozen, it gets a saver and its snapshot is a SavedModel."""

    def __init__(self, source: ModelSource) -> None:
        self._source = source
        self._files = WatchedFiles([source.path] if source.path else [])
        self._added, self._saver = b"", None

    def load(self, session: Session) -> Message:
        """Returns a MetaGraphDef with only the graph."""
        data, meta = self._files.read_source(self._source), messages.new("MetaGraphDef")
        messages.parse_into(meta.graph_def, data, session.name)
        if not meta.graph_def.node:
            raise FormatError(
                f"{session.name!r} is not a TensorFlow GraphDef: it has no operations. For a "
                "SavedModel, load the folder."
            )
        if variables := variables_of(meta.graph_def):
            self._added, self._saver = make_saver(variables)
        session.load_graph(data + self._added)
        return meta

    def check_variables(self, model: str, nodes: Collection[str]) -> None:
        """A GraphDef holds no values, so its variables are for `ops=` to set."""

    def restore_variables(self, session: Session) -> bool:
        return False  # they had no values

    def snapshot(self, session: Session) -> Snapshot:
        data = self._files.read_source(self._source)
        if self._saver is None:
            return Snapshot("pb", data)
        meta = {
            "meta_info_def": {"tags": [_SERVE]},
            "graph_def": messages.parse("GraphDef", data + self._added, session.name),
            "saver_def": self._saver,
        }
        saved = messages.new("SavedModel", saved_model_schema_version=1, meta_graphs=[meta])
        files = {_BINARY: saved.SerializeToString(), **_checkpoint(session, self._saver)}
        return Snapshot("saved_model", None, files)


def _checkpoint(session: Session, saver: Message) -> dict[str, bytes]:
    """The files of the folder `variables`, with the values of this moment."""
    with tempfile.TemporaryDirectory(prefix="pytensor-") as folder:
        feed = edge_of(saver.filename_tensor_name), Path(folder, "variables")
        session.run_operation(edge_of(saver.save_tensor_name).node, "save", feed)
        return {f"variables/{p.name}": p.read_bytes() for p in Path(folder).glob("variables.*")}
