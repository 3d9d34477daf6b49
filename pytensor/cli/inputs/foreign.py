"""Kinds of file that people give to a model, and that the commands do not read."""

from __future__ import annotations

from pathlib import PurePath

import pytensor as pt
from pytensor.comparing.values import is_text

_SUFFIXES = {
    "a table": ".csv .tsv .tab .psv .jsonl .ndjson .parquet .pq .arrow .feather .xls .xlsx .ods",
    "JSON": ".json",
    "sound": ".wav .wave .flac .mp3 .m4a .aac .ogg .oga .opus .aif .aiff .wma .pcm",
    "a video": ".mp4 .m4v .mov .mkv .webm .avi .mpg .mpeg .wmv .ts .mts .3gp",
    "text": ".txt",
    "another library's data": ".pt .pth .pkl .pickle .h5 .hdf5 .mat .pb",
}
_KINDS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_AS_ARRAY = "read it in Python, and save the array as .npy with numpy.save"
_TO_NUMBERS = {
    "a table": "save the columns that the model takes as .npy, as in "
    'numpy.save("x.npy", table[columns].to_numpy("float32"))',
    "sound": "save its samples at the model's rate as .npy, as in "
    'numpy.save("x.npy", soundfile.read(path, dtype="float32")[0])',
    "a video": "save its frames in a folder, as with `ffmpeg -i VIDEO frames/%d.png`",
}
_TO_STRINGS = (
    "save the one column or field that the model takes as .npy with numpy.save, or as .txt with "
    "an entry on each line and no header. If its raw lines are the entries, rename it to .txt"
)


def foreign_kind(path: str) -> str | None:
    """Such as "a table", by the file's suffix, for one that is neither an image nor an array."""
    return _KINDS.get(PurePath(path).suffix.lower())


def why_unreadable(port: pt.TensorInfo, path: str) -> str | None:
    """A sentence with the way out, if this input cannot take such a file."""
    kind = foreign_kind(path)
    if kind is None or (kind == "text" and is_text(port)):
        return None
    said = f"{path!r} is {kind} ({PurePath(path).suffix[1:].upper()}), and input {port.name!r}"
    if is_text(port):
        return f"{said} takes strings: {_TO_STRINGS}"
    return f"{said} takes an image or an array: {_TO_NUMBERS.get(kind, _AS_ARRAY)}"


def check_readable(port: pt.TensorInfo, path: str) -> None:
    if reason := why_unreadable(port, path):
        raise pt.FormatError(reason)
