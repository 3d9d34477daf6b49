"""A frame onto an OpenCL device, normalised and reordered.

One peer normalises in NumPy, with folded coefficients and no temporaries, and uploads into a buffer
that it has already. The other uploads the bytes, and has a kernel written for this one job. Each
side is timed until the result is on the device. With PoCL the device is the CPU, whose cores a
kernel uses, and an upload is only a memcpy.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyopencl as cl

import pytensor as pt
from benchmarks import Row, aligned, compare
from benchmarks._copying import MEAN, NORMALISE, STD, noise

_NUMPY = "NumPy and pyopencl"
_KERNEL = """
#pragma OPENCL FP_CONTRACT OFF
kernel void normalise(global const uchar *pixels, global float *planes, float4 by, float4 plus) {
    size_t at = get_global_id(0), count = get_global_size(0);
    planes[at] = pixels[3 * at] * by.x + plus.x;
    planes[count + at] = pixels[3 * at + 1] * by.y + plus.y;
    planes[2 * count + at] = pixels[3 * at + 2] * by.z + plus.z;
}
"""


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

    pixels = cl.Buffer(queue.context, cl.mem_flags.READ_ONLY, frame.nbytes)
    kernel = cl.Program(queue.context, _KERNEL).build().normalise
    kernel.set_args(pixels, buffer, *(np.append(each, np.float32(0)) for each in (factor, offset)))

    def own_kernel() -> None:
        cl.enqueue_copy(queue, pixels, frame, is_blocking=False)
        cl.enqueue_nd_range_kernel(queue, kernel, (height * width,), None).wait()

    # The answers are on the device, so `compare` cannot check them.
    ours()
    peers = {_NUMPY: [numpy_direct, numpy_cast_first], "a hand-written kernel": [own_kernel]}
    for peer, forms in peers.items():
        for form in forms:
            cl.enqueue_fill_buffer(queue, buffer, np.float32(0), 0, real.nbytes)
            form()
            cl.enqueue_copy(queue, real, buffer)
            if not np.array_equal(tensor.to(target="cpu"), real):
                raise AssertionError(f"{name}: {peer} gives another answer than pytensor")
    title = f"{name} RGB to float32 CHW on {queue.device.name}"
    row = compare(title, ours, peers, speedup=speedup, tolerance=None, effort=2)
    return replace(row, against=_NUMPY)


def rows(quick: bool) -> Iterator[Row]:
    yield _upload("640x640", 640, 640, None)
    if not quick:
        yield _upload("1080p", 1080, 1920, 2)
