"""Find objects in a video with DETR, and draw their boxes on a frame.

    pip install ".[onnx]" av huggingface_hub
    python examples/detect.py [VIDEO] [--every FRAMES] [--out detections.png]

The first run downloads facebook/detr-resnet-50 (167 MB) and writes it as ONNX, in Hugging Face's
cache, for each shape of video. With no video, it makes a short one of a sample photo.
"""

import argparse
import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import av
import numpy as np
from matplotlib import get_data_path
from PIL import Image, ImageDraw

sys.path.append(str(Path(__file__).parent.parent))  # For examples.models.

import pytensor as pt
from examples.models.detr import class_names, export_detr, published_recipe
from pytensor.image import Recipe

LEAST_CHANCE = 0.9


class Detection(NamedTuple):
    name: str
    chance: float
    box: tuple[float, ...]  # x0, y0, x1, y1, in the upright frame's pixels


class Detector:
    def __init__(self, model: pt.Computation, recipe: Recipe) -> None:
        self.recipe = recipe
        self.io = model.bind(copy=False)  # A hidden copy is now an error.
        self.image = self.io.allocate("image", layout="NCHW")
        self.names = class_names()

    def __call__(self, frame: Any) -> list[Detection]:
        # One pass takes the decoder's YUV planes, upright, to the memory that the runtime reads.
        place = self.recipe.write(self.image, frame)
        outputs = self.io.run()

        odds = np.exp(outputs["logits"].numpy()[0])
        chances = (odds / odds.sum(axis=1, keepdims=True))[:, :-1]  # The last class is "nothing".
        rows, columns = place.content  # DETR's boxes are shares of this.
        shares = outputs["boxes"].numpy()[0]
        centres, sizes = np.split(shares * np.tile((columns.stop, rows.stop), 2), 2, 1)
        boxes = place.to_source(np.hstack([centres - sizes / 2, centres + sizes / 2]))
        return [
            Detection(self.names[kind], float(chances[guess, kind]), tuple(boxes[guess].tolist()))
            for guess, kind in np.argwhere(chances >= LEAST_CHANCE)
        ]


def main(video: Path, every: int, out: Path) -> None:
    frames = read_frames(video)
    if (first := next(frames, None)) is None:
        sys.exit(f"{video} has no frames")
    # DETR's size follows the picture. A video's frames are alike, so one input serves them all.
    recipe = Recipe.from_file(published_recipe())
    fullest: tuple[Any, list[Detection]] = first, []
    with pt.Computation.load(export_detr(*recipe.size_for(first))) as model:
        detect = Detector(model, recipe)
        for number, frame in islice(enumerate(chain([first], frames)), 0, None, every):
            found = detect(frame)
            print(f"frame {number}")
            for name, chance, box in found:
                print(f"  {chance:6.1%}  {name:<14} {[round(edge) for edge in box]}")
            if len(found) > len(fullest[1]):
                fullest = frame, found
    upright = Recipe().apply(fullest[0], "uint8", layout="HWC")
    draw_boxes(Image.fromarray(upright.numpy()), fullest[1]).save(out)
    print(f"{out} shows the frame with the most objects")
    print(f"{pt.memory.stats().bytes_copied} bytes of hidden copies")


# The rest reads and draws, and has nothing of pytensor in it.


def read_frames(video: Path) -> Iterator[Any]:
    with av.open(video) as container:
        for frame in container.decode(video=0):
            if frame.format.name in ("yuv420p", "yuvj420p"):
                yield frame
            else:  # Such as 10-bit video.
                yield frame.reformat(format="rgb24")


def draw_boxes(picture: Image.Image, found: list[Detection]) -> Image.Image:
    pen = ImageDraw.Draw(picture)
    for name, chance, box in found:
        pen.rectangle(box, outline="yellow", width=3)
        corner = max(box[0], 0) + 6, max(box[1], 0) + 4
        pen.text(corner, f"{name} {chance:.0%}", "yellow", font_size=20)
    return picture


def write_sample_video(path: Path, frames: int = 60) -> None:
    """A portrait that slides across a 720p frame."""
    with (
        Image.open(Path(get_data_path(), "sample_data", "grace_hopper.jpg")) as photo,
        av.open(path, "w") as container,
    ):
        stream = container.add_stream("mpeg4", 30, width=1280, height=720, bit_rate=8_000_000)
        for number in range(frames):
            canvas = Image.new("RGB", (1280, 720), "grey")
            canvas.paste(photo, (40 + 10 * number, 100))
            container.mux(stream.encode(av.VideoFrame.from_image(canvas)))
        container.mux(stream.encode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Find objects in a video.")
    parser.add_argument("video", type=Path, nargs="?", help="by default, a sample")
    parser.add_argument("--every", type=int, default=30, help="look at one in this many frames")
    parser.add_argument("--out", type=Path, default="detections.png", help="the picture to write")
    arguments = parser.parse_args()
    if arguments.every < 1:
        parser.error("--every must be 1 or more")
    with TemporaryDirectory() as scratch:
        if arguments.video is None:
            arguments.video = Path(scratch, "sample.mp4")
            write_sample_video(arguments.video)
        main(arguments.video, arguments.every, arguments.out)
