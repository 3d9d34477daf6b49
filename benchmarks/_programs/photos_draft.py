"""The logits of each photo, prepared as the model's `config.json` says.

The decoder shrinks each JPEG first, which is the quickest way, and gives the model other pixels.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image, ImageOps


def main(photos: Iterator[Path], model: Path, config: Path) -> Iterator[np.ndarray]:
    published = json.loads(config.read_bytes())["pretrained_cfg"]
    mean, std = (np.array(published[key], np.float32)[:, None, None] for key in ("mean", "std"))
    short_side, batch = int(224 / published["crop_pct"]), np.empty((1, 3, 224, 224), np.float32)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    for path in photos:
        with Image.open(path) as photo:
            photo.draft("RGB", (short_side, short_side))
            ImageOps.exif_transpose(photo, in_place=True)
            resized = np.array(photo.size) * short_side // min(photo.size)
            corner = np.round((resized - 224) / 2)
            box = np.ravel(np.array([corner, corner + 224]) * photo.size / resized)
            crop = photo.resize((224, 224), Image.Resampling.BICUBIC, tuple(box)).convert("RGB")
        np.multiply(np.asarray(crop).transpose(2, 0, 1), 1 / 255 / std, out=batch[0])
        batch -= mean / std
        yield session.run(None, {"image": batch})[0]
