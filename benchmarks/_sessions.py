"""The `onnxruntime` package, set up as the peer of a model that we load with `threads=1`."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import onnx.parser
import onnxruntime


def onnx_model(graph: str) -> bytes:
    """From ONNX's text, such as "(float[2] x) => (float[2] y) { y = Relu(x) }"."""
    text = f'<ir_version: 10, opset_import: ["": 21]> model {graph}'
    return bytes(onnx.parser.parse_model(text).SerializeToString())


def session(model: Path | bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def bind(
    session: onnxruntime.InferenceSession,
    inputs: Mapping[str, np.ndarray],
    outputs: Mapping[str, np.ndarray],
) -> onnxruntime.IOBinding:
    """A binding that reads and writes these dense arrays. The caller keeps the outputs alive."""
    io = session.io_binding()
    for name, array in inputs.items():
        io.bind_cpu_input(name, array)
    for name, array in outputs.items():
        io.bind_output(name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
    return io


def bound_run(
    session: onnxruntime.InferenceSession, inputs: Mapping[str, np.ndarray], output: str
) -> Callable[[], np.ndarray]:
    """The quickest way to repeat one run: everything is bound once, and the result overwritten."""
    result: np.ndarray = np.empty_like(session.run([output], inputs)[0])
    io, run = bind(session, inputs, {output: result}), session.run_with_iobinding

    def work() -> np.ndarray:
        run(io)
        return result

    return work
