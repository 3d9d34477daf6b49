"""How tensors print. Printing never raises, and never transfers from a device."""

from collections.abc import Callable

import numpy as np

from pytensor._core import Handle
from pytensor._core.calls import root_of
from pytensor._core.descriptions import describe
from pytensor._core.devices import target_name
from pytensor.errors import Error
from pytensor.tensors.info import format_type
from pytensor.tensors.quantization import quantization_of


def show(kind: str, view: Callable[[], Handle]) -> str:
    """A line of facts, then the values as NumPy abridges them."""
    try:
        handle = view()
    except Error as error:
        return f"<{kind}: {error}>"
    line, values = f"<{kind} {_facts(handle)}>", _values(handle)
    return line + ("\n" if "\n" in values else values and " ") + values


def show_html(kind: str, view: Callable[[], Handle]) -> str | None:
    """The same for a notebook, which has room for the root too. None falls back to `show`."""
    from html import escape

    try:
        handle = view()
    except Error:
        return None
    lines = [f"<b>{kind}</b> <code>{escape(_facts(handle))}</code>"]
    if root := describe(root_of(handle)):
        name = f" {root.name!r}" if root.name else ""
        where = (
            f"{handle.nbytes:,} bytes at offset {handle.offset:,} of allocation "
            f"{root.allocation_id}{name} ({root.requested_bytes:,} bytes, {root.allocator_name})"
        )
        lines.append(f"<small>{escape(where)}</small>")
    return f"<div>{'<br>'.join(lines)}<pre>{escape(_values(handle))}</pre></div>"


def _facts(handle: Handle) -> str:
    facts = [format_type(handle.dtype, handle.shape), handle.layout]
    if quantization := quantization_of(handle):
        facts.append(
            f"scale={quantization.scale:g} zero_point={quantization.zero_point}"
            if quantization.axis is None
            else f"quantized along axis {quantization.axis}"
        )
    facts.append(None if handle.is_contiguous else f"strides={handle.strides}")
    facts.append("read-only" if handle.readonly else None)
    facts.append(None if handle.on_host else f"on {target_name(handle.device)}")
    return " ".join(filter(None, facts))


def _values(handle: Handle) -> str:
    return np.array2string(handle.numpy(), separator=", ") if handle.on_host else ""
