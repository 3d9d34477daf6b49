"""A whole model, held in memory in its runtime's own format."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytensor._core import system
from pytensor.errors import FormatError


@dataclass(frozen=True, repr=False)
class Snapshot:
    """A whole model in memory, as `Computation.snapshot` returns it.

    It needs the model's files no more. It can be pickled, saved, and given to `Computation.load`.

    Attributes:
        format: the runtime's format, such as "onnx" or "saved_model". The other fields are for
            services.
    """

    format: str  # such as "onnx" or "saved_model"
    # The model's file and those that lie beside it; or None, and the files of the model's folder.
    data: bytes | None
    files: Mapping[str, bytes] = field(default_factory=dict)
    # How the model was loaded: the defaults when the snapshot is.
    service: str = ""
    name: str = ""
    layouts: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as the file or folder that its runtime loads.

        It is written aside and then renamed, so a failure leaves what was there.

        Args:
            path: a new place, a file to replace, or a folder that holds only a model of this kind.

        Raises:
            FileExistsError: saving would destroy something that is no part of this model.
        """
        target = Path(path).resolve()
        self._check_replaceable(target)
        with tempfile.TemporaryDirectory(prefix=".pytensor-", dir=target.parent) as scratch:
            new = Path(scratch, "new")
            for name, content in self.files.items():
                _write(_path_inside(new, name), content)
            if self.data is None:
                _swap_folder(new, target, Path(scratch, "old"))
                return
            _write(Path(scratch, "model"), self.data)
            moves = {_path_inside(target.parent, name): new / name for name in self.files}
            moves[target] = Path(scratch, "model")
            for old in moves:  # or the model would be left with another's weights
                system.check_not_in_use(old)
            for old, written in moves.items():
                old.parent.mkdir(parents=True, exist_ok=True)
                system.replace_file(written, old)

    def _check_replaceable(self, target: Path) -> None:
        if self.data is None and target.exists():
            if not target.is_dir():
                raise FileExistsError(f"{str(target)!r} is a file, and this model is a folder")
            ours = {Path(name).parts[0] for name in self.files} | {"assets", "fingerprint.pb"}
            for entry in target.iterdir():
                if entry.name not in ours:
                    raise FileExistsError(
                        f"saving would delete {str(entry)!r}, which is no part of this model: "
                        "choose a new folder"
                    )
        elif self.data is not None and not target.exists():
            for name, content in self.files.items():
                beside = _path_inside(target.parent, name)
                if beside.exists() and beside.read_bytes() != content:
                    raise FileExistsError(
                        f"saving would overwrite {str(beside)!r}, which another model may need: "
                        "choose another folder"
                    )

    def __repr__(self) -> str:
        nbytes = len(self.data or b"") + sum(map(len, self.files.values()))
        return f"<Snapshot of {self.name!r}: {self.format}, {nbytes} bytes>"


def _path_inside(folder: Path, name: str) -> Path:
    if Path(name).anchor or ".." in Path(name).parts:
        raise FormatError(f"the model names a file outside its own folder: {name!r}")
    return folder / name


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _swap_folder(new: Path, target: Path, old: Path) -> None:
    if target.exists():
        target.rename(old)
    try:
        new.rename(target)
    except OSError:
        if old.exists():
            old.rename(target)
        raise
