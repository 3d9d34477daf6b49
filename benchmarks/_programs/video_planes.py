"""The logits of each I420 frame. Its planes are resized first, which gives other pixels."""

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
    batch, small = np.empty((1, 3, 224, 224), np.float32), np.empty((336, 224), np.uint8)
    for frame in frames:
        height = len(frame) * 2 // 3
        cv2.resize(frame[:height], (224, 224), small[:224])
        chroma = frame[height:].reshape(2, height // 2, -1)
        for plane, out in zip(chroma, small[224:].reshape(2, 112, 112), strict=True):
            cv2.resize(plane, (112, 112), out)
        planes = cv2.split(cv2.cvtColor(small, cv2.COLOR_YUV2RGB_I420))
        for out, plane, mean, std in zip(batch[0], planes, MEAN, STD, strict=True):
            cv2.addWeighted(plane, 1 / 255 / std, plane, 0, -mean / std, out, cv2.CV_32F)
        yield session.run(None, {"image": batch})[0]
