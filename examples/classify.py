"""Name what is in a photo with ResNet-18, with no hidden copy and no leak.

    pip install ".[onnx]" huggingface_hub
    python examples/classify.py [PHOTO ...]

The first run downloads timm/resnet18.a1_in1k (47 MB) and exports it to ONNX, in Hugging Face's
cache. The export reads the weights directly, so it needs neither PyTorch nor timm, which cannot be
imported without torchvision.
"""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import numpy as np
import onnx
import safetensors.numpy
from huggingface_hub import cached_assets_path, hf_hub_download
from matplotlib import get_data_path
from numpy.typing import NDArray
from PIL import Image, ImageOps

import pytensor as pt

SAMPLE_PHOTO = Path(get_data_path(), "sample_data", "grace_hopper.jpg")
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def classify(model: pt.Computation, pictures: Sequence[NDArray[np.uint8]]) -> pt.Tensor:
    """The logits for RGB pictures of 224 x 224."""
    io = model.bind(copy=False)  # A hidden copy is now an error.
    batch = io.allocate("image", (len(pictures), 3, 224, 224))
    for slot, pixels in zip(batch, pictures, strict=True):
        # One pass converts, normalises and reorders, into the memory that the runtime reads.
        slot.copy_from(pixels, src_layout="HWC", scale=1 / 255, mean=MEAN, std=STD)
    return io.run()["logits"]


def main(paths: Sequence[Path]) -> None:
    pictures = [read_picture(path) for path in paths]
    names = class_names()

    # Whatever is allocated in this block and outlives it is reported, with its line.
    with pt.memory.leak_check():
        with pt.Computation.load(export_resnet18(), layouts={"image": "NCHW"}) as model:
            print(model.program_shape)
            logits = classify(model, pictures)
        with logits:  # A result stays valid when its model has gone.
            odds = np.exp(logits.numpy())  # NumPy reads the tensor's own memory.

    for path, chances in zip(paths, odds / odds.sum(axis=1, keepdims=True), strict=True):
        print(path.name)
        for best in np.argsort(-chances)[:3]:
            print(f"  {chances[best]:6.1%}  {names[best]}")
    account = pt.memory.stats()
    print(
        f"peak {account.peak_bytes_in_use / 1e6:.1f} MB, {account.bytes_copied} bytes of hidden "
        f"copies, {account.bytes_in_use} bytes still in use"
    )


def read_picture(path: Path) -> NDArray[np.uint8]:
    with Image.open(path) as photo:
        return np.asarray(ImageOps.fit(ImageOps.exif_transpose(photo).convert("RGB"), (224, 224)))


# The rest fetches the model, and has nothing of pytensor in it.


def class_names() -> list[str]:
    """ImageNet's. The weights' repository has none, so they come from another ResNet's."""
    config = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_bytes())
    return [config["id2label"][str(number)].partition(",")[0] for number in range(1000)]


def export_resnet18() -> Path:
    """The ONNX file, made once: (image: f32[batch,3,224,224]) -> (logits: f32[batch,1000])."""
    path = Path(cached_assets_path("pytensor", "examples", "v1"), "resnet18.onnx")
    if not path.exists():
        weights = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
        with TemporaryDirectory(dir=path.parent) as scratch:
            onnx.save(_resnet18(safetensors.numpy.load_file(weights)), Path(scratch, path.name))
            Path(scratch, path.name).replace(path)
    return path


def _resnet18(weights: dict[str, NDArray[np.float32]]) -> onnx.ModelProto:
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]>'
        "resnet18 (float[batch,3,224,224] image) => (float[batch,1000] logits) {}"
    )
    nodes = model.graph.node

    def node(kind: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(onnx.helper.make_node(kind, inputs, [f"x{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def convolve(x: str, conv: str, norm: str, stride: int) -> str:
        pad = weights[f"{conv}.weight"].shape[-1] // 2
        x = node("Conv", x, f"{conv}.weight", strides=[stride] * 2, pads=[pad] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        return node("BatchNormalization", x, *(f"{norm}.{part}" for part in parts))

    x = node("Relu", convolve("image", "conv1", "bn1", 2))
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{stage}.{index}" for stage in (1, 2, 3, 4) for index in (0, 1)):
        halves = f"{block}.downsample.0.weight" in weights
        y = node("Relu", convolve(x, f"{block}.conv1", f"{block}.bn1", 2 if halves else 1))
        y = convolve(y, f"{block}.conv2", f"{block}.bn2", 1)
        if halves:
            x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = node("Relu", node("Add", y, x))
    node("Gemm", node("Flatten", node("GlobalAveragePool", x)), "fc.weight", "fc.bias", transB=1)
    nodes[-1].output[0] = "logits"

    used = sorted(weights.keys() & {name for each in nodes for name in each.input})
    model.graph.initializer.extend(onnx.numpy_helper.from_array(weights[n], n) for n in used)
    return model


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]] or [SAMPLE_PHOTO])
