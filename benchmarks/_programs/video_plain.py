"""The logits of each I420 frame."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def main(frames: Iterator[np.ndarray], model: Path) -> Iterator[np.ndarray]:
    cv2.setNumThreads(1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    batch, rgb = np.empty((1, 3, 224, 224), np.float32), None
    for frame in frames:
        rgb = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_I420, rgb)
        planes = cv2.split(cv2.resize(rgb, (224, 224)))
        for out, plane, mean, std in zip(batch[0], planes, MEAN, STD, strict=True):
            cv2.addWeighted(plane, 1 / 255 / std, plane, 0, -mean / std, out, cv2.CV_32F)
        yield session.run(None, {"image": batch})[0]
