"""Telling a StableHLO module from other files, with no runtime loaded."""

from pytensor.programs.service import ModelSource

BYTECODE_MAGIC = b"ML\xefR"


def recognises(source: ModelSource) -> bool:
    if source.data is None:
        return source.suffix in (".mlir", ".mlirbc")
    return BYTECODE_MAGIC in source.data or b"func.func" in source.data
