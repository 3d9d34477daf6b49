"""How tensors print."""

from collections.abc import Callable

import numpy as np

from pytensor._core import Handle
from pytensor._core.devices import target_name
from pytensor.errors import Error
from pytensor.tensors.info import spell
from pytensor.tensors.quantization import quantization_of


def show(kind: str, view: Callable[[], Handle]) -> str:
    """A line of facts, then the values as NumPy abridges them. It never raises or transfers."""
    try:
        handle = view()
    except Error as error:
        return f"<{kind}: {error}>"
    facts = [kind, spell(handle.dtype, handle.shape), handle.layout]
    if quantization := quantization_of(handle):
        facts.append(
            f"scale={quantization.scale:g} zero_point={quantization.zero_point}"
            if quantization.axis is None
            else f"quantized along axis {quantization.axis}"
        )
    facts.append(None if handle.is_contiguous else f"strides={handle.strides}")
    facts.append("read-only" if handle.readonly else None)
    facts.append(None if handle.on_host else f"on {target_name(handle.device)}")
    line = f"<{' '.join(filter(None, facts))}>"
    if not handle.on_host:
        return line
    values = np.array2string(handle.numpy(), separator=", ")
    return line + ("\n" if "\n" in values else " ") + values
