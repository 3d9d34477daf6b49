"""ResNets for ImageNet: (image: f32[batch,3,224,224]) -> (logits: f32[batch,1000]).

    python -m examples.models.resnet FOLDER

writes Microsoft's ResNet-50 there as model.onnx, beside the two files that it was published with:
preprocessor_config.json says how to prepare a photo, and config.json names the classes.
"""

import argparse
import re
import shutil
from collections.abc import Mapping
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import onnx
import safetensors.numpy
from numpy.typing import NDArray

from examples.models import download, made_once
from examples.models.graph import Graph

RESNET18 = "timm/resnet18.a1_in1k"
RESNET50 = "microsoft/resnet-50"

Weights = Mapping[str, NDArray[Any]]


def export_resnet18() -> Path:
    """The ONNX file, made once from 47 MB of weights."""

    def write(path: Path) -> None:
        weights = safetensors.numpy.load_file(download(RESNET18, "model.safetensors"))
        onnx.save(_classifier(weights), path)

    return made_once("resnet18.onnx", write)


def export_resnet50() -> Path:
    """A folder with model.onnx and its two JSON files, made once from 102 MB of weights."""
    return made_once("resnet-50", write_resnet50)


def export_resnet50_maps() -> Path:
    """The ONNX file of the same weights, with the classifier applied to each 32 x 32 cell.

    (image: f32[1,3,height,width]) -> (logits: f32[1,1000,rows,columns])
    """

    def write(path: Path) -> None:
        weights = _resnet50_weights()
        weights["fc.weight"] = weights["fc.weight"][..., None, None]
        ports = "(float[1,3,height,width] image) => (float[1,1000,rows,columns] logits)"
        graph = Graph("resnet_maps", ports, weights)
        graph.node("Conv", add_backbone(graph, weights, "image"), "fc.weight", "fc.bias")
        onnx.save(graph.finish("logits"), path)

    return made_once("resnet50_maps.onnx", write)


def _resnet50_weights() -> dict[str, NDArray[Any]]:
    weights = safetensors.numpy.load_file(download(RESNET50, "model.safetensors"))
    return {timm_name(name): value for name, value in weights.items()}


def write_resnet50(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(_classifier(_resnet50_weights()), folder / "model.onnx")
    for name in "config.json", "preprocessor_config.json":
        shutil.copyfile(download(RESNET50, name), folder / name)


def timm_name(name: str) -> str:
    """What timm calls one of the weights of transformers' ResNet."""
    renamings: dict[str, Any] = {
        r"^resnet\.": "",
        r"^embedder\.embedder": "layer.0",
        r"^encoder\.stages\.(\d)\.layers": lambda found: f"layer{int(found[1]) + 1}",
        r"layer\.(\d)\.convolution": lambda found: f"conv{int(found[1]) + 1}",
        r"layer\.(\d)\.normalization": lambda found: f"bn{int(found[1]) + 1}",
        r"shortcut\.convolution": "downsample.0",
        r"shortcut\.normalization": "downsample.1",
        r"^classifier\.1": "fc",
    }
    for old, new in renamings.items():
        name = re.sub(old, new, name)
    return name


def add_backbone(graph: Graph, weights: Weights, image: str) -> str:
    """Add a ResNet whose weights have timm's names. It gives features at 1/32 of the size."""
    node = graph.node

    def convolve(x: str, conv: str, norm: str, stride: int) -> str:
        pad = weights[f"{conv}.weight"].shape[-1] // 2
        x = node("Conv", x, f"{conv}.weight", strides=[stride] * 2, pads=[pad] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        return node("BatchNormalization", x, *(f"{norm}.{part}" for part in parts))

    def add_block(x: str, block: str, stride: int) -> str:
        steps = 3 if f"{block}.conv3.weight" in weights else 2
        y = x
        for step in range(1, steps + 1):
            step_stride = stride if step == steps - 1 else 1
            y = convolve(y, f"{block}.conv{step}", f"{block}.bn{step}", step_stride)
            y = y if step == steps else node("Relu", y)
        if f"{block}.downsample.0.weight" in weights:
            x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        return node("Relu", node("Add", y, x))

    x = node("Relu", convolve(image, "conv1", "bn1", 2))
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in 1, 2, 3, 4:
        names = (f"layer{stage}.{index}" for index in count())
        for index, block in enumerate(takewhile(lambda name: f"{name}.bn1.bias" in weights, names)):
            x = add_block(x, block, 2 if stage > 1 and index == 0 else 1)
    return x


def _classifier(weights: Weights) -> onnx.ModelProto:
    graph = Graph("resnet", "(float[batch,3,224,224] image) => (float[batch,1000] logits)", weights)
    pooled = graph.node("GlobalAveragePool", add_backbone(graph, weights, "image"))
    graph.node("Gemm", graph.node("Flatten", pooled), "fc.weight", "fc.bias", transB=1)
    return graph.finish("logits")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=f"Download {RESNET50}, and write it as ONNX.")
    parser.add_argument("folder", type=Path, help="where model.onnx and its JSON files go")
    write_resnet50(parser.parse_args().folder)
