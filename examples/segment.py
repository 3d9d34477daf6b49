"""Paint where each of a photo's main things is, with ResNet-50's class maps.

    pip install ".[onnx]" huggingface_hub
    python examples/segment.py [PHOTO] [--out segments.png]

The first run downloads microsoft/resnet-50 (102 MB). Its classifier is applied to each 32 x 32 cell
of the photo instead of to their mean, which gives a coarse segmentation. A model that was trained
to segment, or to give depth, takes the same three calls: `size_for`, `write` and `map_to_source`.
"""

import argparse
import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib import get_data_path

sys.path.append(str(Path(__file__).parent.parent))  # For examples.models.

import pytensor as pt
from examples.models import download
from examples.models.resnet import RESNET50, export_resnet50_maps
from pytensor.image import Recipe

SAMPLE_PHOTO = Path(get_data_path(), "sample_data", "grace_hopper.jpg")
COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255)}
LEAST_LOGIT = 0.0  # Where no class reaches this, a pixel is left unpainted.


def whole_photo_recipe() -> Recipe:
    """The published filter and normalisation, at a size that follows the photo, with no crop."""
    published = Recipe.from_file(download(RESNET50, "preprocessor_config.json"))
    return replace(
        published, size=None, fit="stretch", size_rule="detr", short_side=384, multiple_of=32
    )


def segment(model: pt.Computation, recipe: Recipe, photo: Path) -> tuple[list[int], np.ndarray]:
    """The likeliest classes, and a mask of the photo's size: 1 for the first, or 0 for none."""
    io = model.bind(copy=False)  # A hidden copy is now an error.
    image = io.allocate("image", (1, 3, *recipe.size_for(photo)), layout="NCHW")
    place = recipe.write(image, photo)
    logits = io.run()["logits"].numpy()[0]

    classes = np.argsort(-logits.mean(axis=(1, 2)))[: len(COLOURS)].tolist()
    maps = np.stack([np.full_like(logits[0], LEAST_LOGIT), *logits[classes]])
    # The floats never exist at the photo's size: only the winner of each pixel is stored.
    return classes, place.map_to_source(maps, argmax=True)


def main(photo: Path, out: Path) -> None:
    names = json.loads(download(RESNET50, "config.json").read_bytes())["id2label"]
    with pt.Computation.load(export_resnet50_maps()) as model:
        classes, mask = segment(model, whole_photo_recipe(), photo)

    picture = Recipe().apply(photo, "uint8", layout="HWC").numpy()
    for number, (kind, (word, colour)) in enumerate(zip(classes, COLOURS.items(), strict=True), 1):
        area = mask == number
        picture[area] = picture[area] // 2 + np.array(colour, np.uint8) // 2
        print(f"{area.mean():6.1%}  {word:<6} {names[str(kind)]}")
    pt.save(out, picture)
    print(f"{out} shows them")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Paint where each of a photo's main things is.")
    parser.add_argument("photo", type=Path, nargs="?", default=SAMPLE_PHOTO)
    parser.add_argument("--out", type=Path, default="segments.png", help="the picture to write")
    arguments = parser.parse_args()
    main(arguments.photo, arguments.out)
