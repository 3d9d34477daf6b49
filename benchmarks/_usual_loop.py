"""A folder of photos through ResNet-18 as it is usually done: MODEL FOLDER BATCH OUT.npy."""

import os
import sys
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def main(model: str, folder: str, size: int, out: str) -> None:
    session = onnxruntime.InferenceSession(model)
    factor = (1 / 255 / np.array(STD)).astype("f4").reshape(3, 1, 1)
    offset = (-np.array(MEAN) / STD).astype("f4").reshape(3, 1, 1)
    paths = sorted(Path(folder).iterdir())
    batch = np.empty((size, 3, 224, 224), "f4")
    results = []
    for start in range(0, len(paths), size):
        some = paths[start : start + size]
        for slot, path in zip(batch, some, strict=False):
            with Image.open(path) as photo:
                ImageOps.exif_transpose(photo, in_place=True)
                pixels = np.asarray(ImageOps.fit(photo, (224, 224)))
            np.multiply(pixels.transpose(2, 0, 1), factor, out=slot)
            slot += offset
        [logits] = session.run(None, {"image": batch[: len(some)]})
        for path, best in zip(some, logits.argmax(axis=1), strict=True):
            print(path, best)
        results.append(logits)
    np.save(out, np.concatenate(results))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4])
