"""Name what is in a photo with ResNet-50, prepared exactly as the model was published.

    pip install ".[onnx]" huggingface_hub
    python examples/classify.py [PHOTO ...]

The first run downloads microsoft/resnet-50 (102 MB) and writes it as ONNX, in Hugging Face's cache.
The answers are those of transformers, which it does not need.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import get_data_path

sys.path.append(str(Path(__file__).parent.parent))  # For examples.models.

import pytensor as pt
from examples.models.resnet import export_resnet50
from pytensor.image import Recipe

SAMPLE_PHOTO = Path(get_data_path(), "sample_data", "grace_hopper.jpg")


def classify(model: pt.Computation, recipe: Recipe, paths: Sequence[Path]) -> pt.Tensor:
    """The logits for photos of any size."""
    io = model.bind(copy=False)  # A hidden copy is now an error.
    batch = io.allocate("image", (len(paths), 3, 224, 224), layout="NCHW")
    # Threads decode the files, then resize, crop and normalise into what the runtime reads.
    recipe.write_batch(batch, list(paths))
    return io.run()["logits"]


def main(paths: Sequence[Path]) -> None:
    folder = export_resnet50()
    recipe = Recipe.from_file(folder / "preprocessor_config.json")
    names = json.loads((folder / "config.json").read_bytes())["id2label"]

    # Whatever is allocated in this block and outlives it is reported, with its line.
    with pt.memory.leak_check():
        with pt.Computation.load(folder / "model.onnx") as model:
            print(model.program_shape)
            logits = classify(model, recipe, paths)
        with logits:  # A result stays valid when its model has gone.
            odds = np.exp(logits.numpy())  # NumPy reads the tensor's own memory.

    for path, chances in zip(paths, odds / odds.sum(axis=1, keepdims=True), strict=True):
        print(path.name)
        for best in np.argsort(-chances)[:3]:
            print(f"  {chances[best]:6.1%}  {names[str(best)]}")
    account = pt.memory.stats()
    print(
        f"peak {account.peak_bytes_in_use / 1e6:.1f} MB, {account.bytes_copied} bytes of hidden "
        f"copies, {account.bytes_in_use} bytes still in use"
    )


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]] or [SAMPLE_PHOTO])
