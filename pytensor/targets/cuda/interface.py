"""Importing through `__cuda_array_interface__`, versions 0 to 3."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pytensor._core import Handle, fast, lib
from pytensor.errors import ArgumentError
from pytensor.targets.cuda import driver
from pytensor.targets.cuda.streams import parse_non_default_stream
from pytensor.tensors import roots
from pytensor.tensors.creation import checked_address


def borrow_interface(source: object, interface: Mapping[str, Any]) -> Handle:
    who = f"the __cuda_array_interface__ of this {type(source).__name__}"
    try:
        given, dtype, (address, readonly) = (interface[key] for key in ("shape", "typestr", "data"))
    except (KeyError, TypeError, ValueError):
        raise ArgumentError(
            f"{who} needs 'shape', 'typestr' and 'data' (address, read-only), got {interface!r}"
        ) from None
    if interface.get("mask") is not None:
        raise ArgumentError(f"{who} has a mask, which a tensor cannot hold: fill it in first")
    shape, producer = (
        fast.integers(given, "shape"),
        parse_non_default_stream(interface.get("stream")),
    )
    # With no elements the address is 0, and nothing says which device is meant.
    index = driver.load().device_of(address) if checked_address(address) else 0
    memory = roots.wrap(
        address,
        shape,
        dtype,
        strides=interface.get("strides"),
        readonly=readonly,
        owner=source,
        device=(lib.PT_DEVICE_CUDA, index),
    )
    if producer is not None and memory.size:
        driver.load().make_stream_wait(index, producer, driver.LEGACY_STREAM)
    return memory
