"""ResNet-18 in ONNX Runtime, on one thread. The first run downloads its weights.

Both sides run the same kernels, so this shows what the checks and the ledger cost a real model.
"""

from collections.abc import Iterator

import onnxruntime

import pytensor as pt
from benchmarks import Row, compare
from benchmarks._copying import noise
from examples.models.resnet import export_resnet18


def _run(size: int, model: pt.Computation, session: onnxruntime.InferenceSession) -> Row:
    inputs = {"image": noise((size, 3, 224, 224), "float32")}
    binding = model.bind(copy=False)
    binding["image"] = inputs["image"]
    return compare(
        f"binding.run(), batch of {size}",
        lambda: binding.run()["logits"],
        {"InferenceSession.run": lambda: session.run(None, inputs)[0]},
        speedup=1,
        tolerance=1e-4,
        effort=4,
    )


def rows(quick: bool) -> Iterator[Row]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(export_resnet18(), options)
    with pt.Computation.load(export_resnet18(), threads=1) as model:
        for size in (1,) if quick else (1, 8):
            yield _run(size, model, session)
