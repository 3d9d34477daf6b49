"""A frame onto an OpenCL device, normalised and reordered.

The peer normalises in NumPy, with folded coefficients and no temporaries, and uploads into a buffer
that it has already. Each side is timed until the result is on the device. With PoCL the device is
the CPU, whose cores the kernel uses, and an upload is only a memcpy.
"""

from collections.abc import Iterator

import numpy as np
import pyopencl as cl

import pytensor as pt
from benchmarks import Row, aligned, compare
from benchmarks._copying import MEAN, NORMALISE, STD, noise


def _upload(name: str, height: int, width: int, speedup: float | None) -> Row:
    queue = pt.opencl.queue()
    frame = noise((height, width, 3), "uint8")
    planes = frame.transpose(2, 0, 1)
    factor = (1 / 255 / np.array(STD)).astype("f4").reshape(3, 1, 1)
    offset = (-np.array(MEAN) / STD).astype("f4").reshape(3, 1, 1)
    real = aligned(planes.shape, "float32")
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, real.nbytes)
    tensor = pt.empty(planes.shape, layout="CHW", target="opencl")

    def ours() -> None:
        tensor.copy_from(frame, src_layout="HWC", **NORMALISE)
        pt.opencl.finish()

    def add_and_upload() -> None:
        np.add(real, offset, out=real)
        cl.enqueue_copy(queue, buffer, real, is_blocking=False).wait()

    def numpy_direct() -> None:
        np.multiply(planes, factor, out=real)
        add_and_upload()

    def numpy_cast_first() -> None:
        np.copyto(real, planes)
        np.multiply(real, factor, out=real)
        add_and_upload()

    # The answers are on the device, so `compare` cannot check them.
    ours()
    for peer in (numpy_direct, numpy_cast_first):
        peer()
        if not np.array_equal(tensor.to(target="cpu"), real):
            raise AssertionError(f"{name}: NumPy gives another answer than pytensor")
    peers = {"NumPy and pyopencl": [numpy_direct, numpy_cast_first]}
    title = f"{name} RGB to float32 CHW on {queue.device.name}"
    return compare(title, ours, peers, speedup=speedup, tolerance=None, effort=2)


def rows(quick: bool) -> Iterator[Row]:
    yield _upload("640x640", 640, 640, None)
    if not quick:
        yield _upload("1080p", 1080, 1920, 2)
