"""Between targets, such as "cuda:1", and (kind, index) pairs, which are also DLPack's."""

from typing import TypeAlias

from pytensor._core._cffi import lib
from pytensor.errors import TargetError

Device: TypeAlias = tuple[int, int]

HOST: Device = (lib.PT_DEVICE_CPU, 0)
KIND_NAMES: dict[int, str] = {
    lib.PT_DEVICE_CPU: "cpu",
    lib.PT_DEVICE_OPENCL: "opencl",
    lib.PT_DEVICE_CUDA: "cuda",
}
_KINDS = {name: kind for kind, name in KIND_NAMES.items()}


def parse_target(target: str) -> Device:
    name, colon, index = str(target).partition(":")
    if name in _KINDS and (not colon or (index.isdecimal() and len(index) < 10)):
        device = (_KINDS[name], int(index or 0))
        if name != "cpu" or device == HOST:
            return device
    raise TargetError(
        f'unknown target {target!r}: use "cpu", "opencl" or "cuda", with an index past the first '
        'device ("cuda:1")'
    )


def target_name(device: Device) -> str:
    kind, index = device
    return f"{KIND_NAMES[kind]}:{index}" if index else KIND_NAMES[kind]
