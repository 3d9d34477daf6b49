"""A grouped convolution with no split and no concatenation, on the host and on OpenCL.

    pip install ".[onnx,opencl]"
    python examples/grouped_convolution.py [cpu] [opencl]

Each group is a plain convolution that reads a window of the one input and writes a window of the
one output. The reference is ONNX Runtime's own grouped convolution.
"""

import sys
from collections.abc import Sequence

import numpy as np
import onnx
from numpy.typing import NDArray

import pytensor as pt

GROUPS, INPUTS, OUTPUTS, SIZE = 4, 8, 6, 56  # channels are per group

KERNEL = """
kernel void convolve(global const float *x, long x_first, global const float *w, long w_first,
                     global float *y, long y_first, int inputs) {
  const int size = get_global_size(0);
  const int column = get_global_id(0), row = get_global_id(1), output = get_global_id(2);
  x += x_first;
  w += w_first + output * inputs * 9;
  float sum = 0;
  for (int input = 0; input < inputs; input++)
    for (int i = row - 1; i <= row + 1; i++)
      for (int j = column - 1; j <= column + 1; j++, w++)
        if (0 <= i && i < size && 0 <= j && j < size) sum += *w * x[(input * size + i) * size + j];
  y[y_first + (output * size + row) * size + column] = sum;
}
"""

Group = tuple[pt.SubTensor, pt.SubTensor, pt.SubTensor]


def groups_of(x: pt.Tensor, w: pt.Tensor, y: pt.Tensor) -> list[Group]:
    """Windows, not copies. With one NCHW image, a run of channels is also dense."""
    inputs = pt.split(x, [INPUTS] * GROUPS, axis=1)
    filters = pt.split(w, [OUTPUTS] * GROUPS, axis=0)
    outputs = pt.split(y, [OUTPUTS] * GROUPS, axis=1)
    return list(zip(inputs, filters, outputs, strict=True))


def run_on_host(groups: Sequence[Group]) -> None:
    with pt.Computation.load(convolution(groups=1)) as model:
        io = model.bind(copy=False)
        for io["x"], io["w"], io["y"] in groups:
            io.run()


def run_on_opencl(groups: Sequence[Group]) -> None:
    queue = pt.opencl.queue()
    import pyopencl

    kernel = pyopencl.Program(queue.context, KERNEL).build().convolve
    with pt.ReferenceSet() as in_flight:  # Your own kernels' memory is yours to hold.
        for group in groups:
            arguments = []
            for window in group:
                in_flight.add(window)
                array = pt.opencl.as_array(window)  # The parent's cl_mem, and an offset into it.
                arguments += [array.base_data, np.int64(array.offset // 4)]
            kernel(queue, (SIZE, SIZE, OUTPUTS), None, *arguments, np.int32(INPUTS))
        queue.finish()


def grouped(image: NDArray[np.float32], weights: NDArray[np.float32], target: str) -> pt.Tensor:
    x, w = (pt.as_tensor(array).to(target=target) for array in (image, weights))
    y = pt.empty((1, GROUPS * OUTPUTS, SIZE, SIZE), target=target)
    with pt.memory.no_copies():
        (run_on_host if target == "cpu" else run_on_opencl)(groups_of(x, w, y))
    return y


def convolution(groups: int) -> bytes:
    text = f"""<ir_version: 8, opset_import: ["": 17]>
        convolution (float[1,c,h,w] x, float[m,{INPUTS},3,3] w) => (float[1,m,h,w] y) {{
            y = Conv<group = {groups}, pads = [1, 1, 1, 1]>(x, w)
        }}"""
    return bytes(onnx.parser.parse_model(text).SerializeToString())


def sample() -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Small whole numbers, so that sums are exact in any order."""
    random = np.random.default_rng(0)
    image = random.integers(0, 256, (1, GROUPS * INPUTS, SIZE, SIZE))
    weights = random.integers(-8, 8, (GROUPS * OUTPUTS, INPUTS, 3, 3))
    return image.astype(np.float32), weights.astype(np.float32)


def main(targets: Sequence[str]) -> int:
    image, weights = sample()
    with pt.Computation.load(convolution(GROUPS)) as model:
        unsplit = model.run({"x": image, "w": weights})["y"]
    status = 0
    for target in targets:
        before = pt.memory.stats().bytes_copied
        equal = np.array_equal(grouped(image, weights, target).to(target="cpu"), unsplit)
        print(
            f"{target}: {GROUPS} groups {'equal' if equal else 'DIFFER FROM'} the unsplit result, "
            f"with {pt.memory.stats().bytes_copied - before} bytes of hidden copies"
        )
        status |= not equal
    return status


if __name__ == "__main__":
    if set(sys.argv[1:]) - {"cpu", "opencl"}:
        sys.exit("usage: grouped_convolution.py [cpu] [opencl]")
    try:
        sys.exit(main(sys.argv[1:] or ["cpu", "opencl"]))
    except pt.TargetError as error:
        sys.exit(str(error))
