"""Reading one input's array or strings from a file, and nothing else that the file holds."""

from __future__ import annotations

import zipfile
from pathlib import Path

import numpy as np

import pytensor as pt
from pytensor.comparing.values import Array
from pytensor.formats.entries import Unreadable
from pytensor.formats.kinds import TENSOR_SUFFIXES, kind_of


def read_array(name: str, path: str) -> pt.Tensor:
    """Of a file that holds several, the one of that name, or else the only tensor."""
    if not kind_of(Path(path)).has_names:
        tensor: pt.Tensor = pt.load(path)
    else:
        [tensor] = pt.load(path, names=[_choose_entry(name, path, is_text=False)]).values()
    return tensor


def _choose_entry(name: str, path: str, *, is_text: bool) -> str:
    entries = kind_of(Path(path)).describe(Path(path))
    likely = [key for key, entry in entries.items() if isinstance(entry, Unreadable) == is_text]
    if name in entries:
        return name
    if len(likely or entries) == 1:
        return next(iter(likely or entries))
    held = ", ".join(map(repr, entries)) or "none"
    raise pt.UnknownNameError(f"{path!r} has no tensor named {name!r}; it has {held}")


def read_strings(name: str, path: str) -> Array:
    """A NumPy file's array of strings, or the lines of any other file."""
    suffix = Path(path).suffix.lower()
    if suffix not in TENSOR_SUFFIXES:
        return _read_lines(path)
    entry = _choose_entry(name, path, is_text=True) if suffix != ".npy" else ""
    strings = None
    try:
        if suffix == ".npy":
            with Path(path).open("rb") as file:
                strings = np.lib.format.read_array(file, allow_pickle=False)
        elif suffix == ".npz":
            with np.load(path, allow_pickle=False) as archive:
                strings = np.asarray(archive[entry])
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise pt.FormatError(f"{path!r} cannot be read as an array of strings: {error}") from None
    if strings is None or strings.dtype.kind not in "SU":
        raise pt.DTypeError(f"input {name!r} takes strings, and {path!r} holds numbers")
    return strings.astype(object)


def _read_lines(path: str) -> Array:
    try:
        text = Path(path).read_text("utf-8-sig").rstrip()
    except UnicodeDecodeError as error:
        raise pt.FormatError(f"{path!r} is not text in UTF-8: {error}") from None
    if "\0" in text:
        raise pt.FormatError(
            f"{path!r} is not text in UTF-8: it has NUL characters, as UTF-16 and binary files do. "
            "Save it as UTF-8."
        )
    if not text:
        raise pt.FormatError(f"{path!r} is empty")
    return np.array([line.rstrip() for line in text.split("\n")], object)
