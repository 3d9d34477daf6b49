"""A folder of photos through a classifier, without pytensor: MODEL FOLDER BATCH OUT.npy WAY.

The way "loop" is the usual one, in which the runtime spreads each batch over the cores. With
"threads", each core decodes and runs batches of its own. "draft" also has the decoder shrink each
JPEG, which gives other pixels.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def main(model: str, folder: str, size: int, out: str, way: str) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 0 if way == "loop" else 1
    session = onnxruntime.InferenceSession(model, options)
    factor = (1 / 255 / np.array(STD)).astype("f4").reshape(3, 1, 1)
    offset = (-np.array(MEAN) / STD).astype("f4").reshape(3, 1, 1)

    def run(some: list[Path]) -> np.ndarray:
        batch = np.empty((len(some), 3, 224, 224), "f4")
        for slot, path in zip(batch, some, strict=True):
            with Image.open(path) as photo:
                if way == "draft":
                    photo.draft("RGB", (224, 224))
                ImageOps.exif_transpose(photo, in_place=True)
                pixels = np.asarray(ImageOps.fit(photo, (224, 224)))
            np.multiply(pixels.transpose(2, 0, 1), factor, out=slot)
            slot += offset
        return np.asarray(session.run(None, {"image": batch})[0])

    paths, results = sorted(Path(folder).iterdir()), []
    batches = [paths[start : start + size] for start in range(0, len(paths), size)]
    with ThreadPoolExecutor(1 if way == "loop" else os.cpu_count()) as threads:
        for some, logits in zip(batches, threads.map(run, batches), strict=True):
            for path, best in zip(some, logits.argmax(axis=1), strict=True):
                print(path, best)
            results.append(logits)
    np.save(out, np.concatenate(results))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4], sys.argv[5])
