"""Telling a model of onert's from other files, with no runtime loaded."""

from pytensor.programs.service import ModelSource

MANIFEST = "metadata/MANIFEST"  # what makes a folder an nnpackage


def recognises(source: ModelSource) -> bool:
    if source.path is None:
        return (source.data or b"")[4:8] == b"CIR0"
    return source.suffix == ".circle" or (source.path / MANIFEST).is_file()
