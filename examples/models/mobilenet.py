"""timm's MobileNetV3-Small: (image: f32[batch,3,224,224]) -> (logits: f32[batch,1000])."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx
import safetensors.numpy
from numpy.typing import NDArray

from examples.models import download, made_once
from examples.models.graph import Graph

REPOSITORY = "timm/mobilenetv3_small_100.lamb_in1k"
# For each stage: its number of blocks, the first one's stride, and the activation.
_STAGES = [(1, 2, "Relu"), (2, 2, "Relu"), (3, 2, "HardSwish"), (2, 1, "HardSwish")]
_STAGES += [(3, 2, "HardSwish")]


def export_mobilenet() -> Path:
    """The ONNX file, made once from 10 MB of weights."""

    def write(path: Path) -> None:
        weights = safetensors.numpy.load_file(download(REPOSITORY, "model.safetensors"))
        onnx.save(_mobilenet(weights), path)

    return made_once("mobilenetv3_small.onnx", write)


def _mobilenet(weights: Mapping[str, NDArray[Any]]) -> onnx.ModelProto:
    ports = "(float[batch,3,224,224] image) => (float[batch,1000] logits)"
    graph = Graph("mobilenet", ports, weights)
    node = graph.node

    def convolve(x: str, conv: str, norm: str, stride: int = 1) -> str:
        channels, sources, _, side = weights[f"{conv}.weight"].shape
        shape: dict[str, Any] = {"strides": [stride] * 2, "pads": [side // 2] * 4}
        x = node("Conv", x, f"{conv}.weight", group=channels if sources == 1 else 1, **shape)
        parts = ("weight", "bias", "running_mean", "running_var")
        return node("BatchNormalization", x, *(f"{norm}.{part}" for part in parts))

    def mix(x: str, conv: str) -> str:
        return node("Conv", x, f"{conv}.weight", f"{conv}.bias")

    def excite(x: str, block: str) -> str:
        if f"{block}.se.conv_reduce.weight" not in weights:
            return x
        y = node("Relu", mix(node("GlobalAveragePool", x), f"{block}.se.conv_reduce"))
        return node("Mul", x, node("HardSigmoid", mix(y, f"{block}.se.conv_expand"), alpha=1 / 6))

    x = node("HardSwish", convolve("image", "conv_stem", "bn1", 2))
    for stage, (count, stride, activation) in enumerate(_STAGES):
        for index in range(count):
            block, y = f"blocks.{stage}.{index}", x
            steps = ["conv_pw", "conv_dw", "conv_pwl"] if stage else ["conv_dw", "conv_pw"]
            for number, step in enumerate(steps, 1):
                step_stride = stride if step == "conv_dw" and index == 0 else 1
                y = convolve(y, f"{block}.{step}", f"{block}.bn{number}", step_stride)
                y = y if step == steps[-1] else node(activation, y)
                y = excite(y, block) if step == "conv_dw" else y
            x = node("Add", x, y) if index else y
    x = node("HardSwish", convolve(x, "blocks.5.0.conv", "blocks.5.0.bn1"))
    x = node("Flatten", node("HardSwish", mix(node("GlobalAveragePool", x), "conv_head")))
    node("Gemm", x, "classifier.weight", "classifier.bias", transB=1)
    return graph.finish("logits")
