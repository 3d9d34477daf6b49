"""Telling a model of onert's from other files, with no runtime loaded."""

from pytensor.programs.service import ModelSource
from pytensor.services.tflite import IDENTIFIER

MANIFEST = "metadata/MANIFEST"  # what makes a folder an nnpackage


def recognises(source: ModelSource) -> bool:
    if source.path is None:
        return (source.data or b"")[IDENTIFIER] == b"CIR0"
    return source.suffix == ".circle" or (source.path / MANIFEST).is_file()
