"""CUDA memory that another library allocated.

What a tensor holds is ready on its device's legacy default stream: an import makes that stream wait
for the producer's, and an export makes the consumer's wait for it.
"""

from __future__ import annotations

from typing import NoReturn

from pytensor._core import Handle
from pytensor._core.devices import Device, target_name
from pytensor.errors import TargetError
from pytensor.targets import Backend
from pytensor.targets.cuda import driver
from pytensor.targets.cuda.streams import parse_non_default_stream
from pytensor.targets.jobs import Job

_NO_ORDERING = -1


class Cuda:
    has_kernels = False

    def allocator(self, device: Device) -> NoReturn:
        raise TargetError(
            f"pytensor does not allocate on {target_name(device)!r}: make the memory with "
            "PyTorch, CuPy or JAX, and wrap it with as_tensor"
        )

    def run(self, job: Job) -> NoReturn:
        raise TargetError(
            f"pytensor has no kernel to copy within {target_name(job.dst.device)!r}: export both "
            "sides through DLPack, and copy with PyTorch, CuPy or JAX"
        )

    def write(self, dst: Handle, src: Handle) -> None:
        driver.load().upload(dst.device[1], dst.address, src.address, dst.nbytes)

    def read(self, dst: Handle, src: Handle) -> None:
        driver.load().download(src.device[1], dst.address, src.address, dst.nbytes)

    def wait(self, memory: Handle) -> None:
        # Its owner may have queued more work since the import, on any stream.
        driver.load().synchronize(memory.device[1])

    def hand_over(self, memory: Handle, stream: object) -> None:
        consumer = None if stream == _NO_ORDERING else parse_non_default_stream(stream)
        if consumer is not None and memory.size:
            driver.load().make_stream_wait(memory.device[1], driver.LEGACY_STREAM, consumer)


BACKEND: Backend = Cuda()
