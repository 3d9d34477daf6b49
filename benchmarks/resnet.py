"""ResNet-18 in ONNX Runtime, on one thread. The first run downloads its weights.

Both sides run the same kernels, so this shows what the checks and the ledger cost a real model.
"""

from collections.abc import Iterator

import onnxruntime

import pytensor as pt
from benchmarks import Row, compare
from benchmarks._copying import noise
from benchmarks._sessions import bound_run, session
from examples.models.resnet import export_resnet18


def _run(size: int, model: pt.Computation, plain: onnxruntime.InferenceSession) -> Row:
    inputs = {"image": noise((size, 3, 224, 224), "float32")}
    binding = model.bind(copy=False)
    binding["image"] = inputs["image"]
    return compare(
        f"binding.run(), batch of {size}",
        lambda: binding.run()["logits"],
        {
            "session.run": lambda: plain.run(None, inputs)[0],
            "I/O binding": bound_run(plain, inputs, "logits"),
        },
        speedup=1,
        tolerance=1e-4,
        effort=4,
    )


def rows(quick: bool) -> Iterator[Row]:
    plain = session(export_resnet18())
    with pt.Computation.load(export_resnet18(), threads=1) as model:
        for size in (1,) if quick else (1, 8):
            yield _run(size, model, plain)
