"""Runs a pickle of ONNX's operator cases, and prints a line for each. It imports no pytensor.

Its second argument is the step from one case to the next.
"""

import hashlib
import pickle
import sys
from pathlib import Path

import numpy as np
import onnxruntime


def plain(value):
    if isinstance(value, list):
        return [plain(each) for each in value]
    if isinstance(value, np.ndarray):
        return (
            str(value.dtype),
            value.shape,
            value.tolist() if value.dtype == object else value.tobytes(),
        )
    return value


def outcome(model, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = onnxruntime.InferenceSession(model, options, enable_fallback=0)
        # The second run of a shape has its memory planned as one block.
        results = [plain(session.run(None, inputs)) for _ in range(2)]
    except Exception as error:
        return f"failed {error!r}"
    return f"ran {hashlib.sha256(repr(results).encode()).hexdigest()}"


if __name__ == "__main__":
    onnxruntime.set_default_logger_severity(4)
    for name, model, inputs in pickle.loads(Path(sys.argv[1]).read_bytes())[:: int(sys.argv[2])]:
        print(name, outcome(model, inputs))
    print("pytensor" in sys.modules and sys.modules["pytensor"].memory.stats().num_allocs)
