"""Which command queue each of "opencl", "opencl:1"... stands for."""

from __future__ import annotations

import atexit
from itertools import chain
from typing import Any

from pytensor._core import fast, lib, system
from pytensor._core.calls import struct
from pytensor._core.devices import Device, target_name
from pytensor._core.locks import ForkSafeLock
from pytensor.errors import TargetError
from pytensor.targets.opencl.library import cl, devices, translated_errors
from pytensor.targets.opencl.queues import Queue

_TARGET_COUNT = 64  # as many as the ledger has accounts for

_queues: dict[int, Queue] = {}
_lock = ForkSafeLock()
_inherited: list[Queue] = []


def queue_of_target(device: Device) -> Queue:
    """Unless the user gave one, it is made on first use, in a context of its own."""
    index = device[1]
    with _lock:
        if index not in _queues:
            _refuse_if_forked()
            chosen = _device_at(index)
            with translated_errors(target_name(device)):
                _queues[index] = Queue(device, cl.CommandQueue(cl.Context([chosen])))
        return _queues[index]


def _device_at(index: int) -> Any:
    found = devices()
    if not found:
        raise TargetError(
            "there is no OpenCL device: install your GPU's OpenCL driver, or PoCL to use the CPU "
            '(`apt install pocl-opencl-icd`, or `pip install "pyopencl[pocl]"`)'
        )
    if index >= len(found):
        listed = ", ".join(
            f"{_target_name_at(at)!r} is {each.name}" for at, each in enumerate(found)
        )
        raise TargetError(f"there is no device {_target_name_at(index)!r}: {listed}")
    return found[index]


def use_queue(device: Device, raw: Any) -> None:
    _refuse_if_forked()
    if device[1] >= _TARGET_COUNT:
        raise TargetError(f"the last target is {_target_name_at(_TARGET_COUNT - 1)!r}")
    if before := _queues.get(device[1]):
        before.finish()
    with _lock:
        before = _queues.get(device[1])
        if before and before.context != raw.context and (size := _bytes_alive(device)):
            raise TargetError(
                f"{target_name(device)!r} still has {size} bytes in another context: release "
                "its tensors first, or give this queue a target of its own"
            )
        _queues[device[1]] = Queue(device, raw)
    if before:
        before.close()


def queue_for_context(context: Any, raw: Any) -> Queue:
    """For memory in the user's context, which they use with the queue `raw` or with None.

    A context that no target has yet takes the target of its device if that is still unused, and
    else the first free one past the devices.
    """
    _refuse_if_forked()
    with _lock:
        known = [queue for queue in _queues.values() if queue.context == context]
        if known:
            return next((queue for queue in known if queue.raw == raw), known[0])
        raw = cl.CommandQueue(context) if raw is None else raw
        own = [index for index, device in enumerate(devices()) if device == raw.device]
        for index in chain(own, range(len(devices()), _TARGET_COUNT)):
            if index not in _queues:
                _queues[index] = Queue((lib.PT_DEVICE_OPENCL, index), raw)
                return _queues[index]
    raise TargetError(
        f"all {_TARGET_COUNT} OpenCL targets have a context: use fewer contexts, or give this "
        "one a target with pytensor.opencl.use_queue(queue, target)"
    )


def _target_name_at(index: int) -> str:
    return target_name((lib.PT_DEVICE_OPENCL, index))


def _bytes_alive(device: Device) -> int:
    fast.drain()
    found = struct("pt_memory_stats")
    lib.pt_memory_get_stats([device], found)
    return int(found.bytes_in_use + found.bytes_borrowed)


def _refuse_if_forked() -> None:
    if _inherited:
        raise TargetError(
            "OpenCL was in use when this process was forked, and its drivers do not survive "
            'that: start the process with the "spawn" or "forkserver" method'
        )


def _after_fork() -> None:
    _inherited.extend(_queues.values())  # kept, since even releasing one may hang
    _queues.clear()


def release_finished(*, wait: bool) -> None:
    for queue in list(_queues.values()):
        queue.release_finished(wait=wait)


@atexit.register
def _close_queues() -> None:
    """A driver that is still at work, or a thread still inside pyopencl, would abort the exit."""
    for queue in list(_queues.values()):
        queue.close()


system.on_fork(after_in_child=_after_fork)
