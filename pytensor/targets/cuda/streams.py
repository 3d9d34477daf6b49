"""Streams, as DLPack and the CUDA array interface spell them."""

from pytensor.errors import ArgumentError
from pytensor.targets.cuda.driver import LEGACY_STREAM


def parse_non_default_stream(stream: object) -> int | None:
    """None where there is nothing to order against the legacy default stream."""
    if stream is not None and not (type(stream) is int and 0 < stream < 2**64):
        raise ArgumentError(
            f"{stream!r} is not a CUDA stream: give None or 1 for the legacy default stream, 2 for "
            "the per-thread one, or a stream's address"
        )
    return None if stream == LEGACY_STREAM else stream
