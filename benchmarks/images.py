"""Images into and out of a model, on one thread.

The peers are written as an expert would: folded coefficients, no temporaries that can be avoided,
and for OpenCV both `blobFromImage` and the faster `split` with a scaled conversion of each plane.
memcpy moves as many bytes as the larger side has. The int8 outputs are quantized.
"""

from collections.abc import Iterator

import cv2
import numpy as np
import torch

import pytensor as pt
from benchmarks import Row, Work, aligned, compare
from benchmarks._copying import MEAN, NORMALISE, STD, copier, noise, use_one_thread

SIZES = {"224x224": (224, 224), "640x640": (640, 640), "1080p": (1080, 1920)}
INT8 = pt.Quantization(0.0186, -14)
CV_DEPTHS = {"float32": cv2.CV_32F, "float16": cv2.CV_16F, "int8": cv2.CV_8S}


def _coefficients(dtype: str) -> tuple[np.ndarray, np.ndarray]:
    factor, offset = 1 / 255 / np.array(STD), -np.array(MEAN) / STD
    if dtype == "int8":
        factor, offset = factor / INT8.scale, offset / INT8.scale + INT8.zero_point
    return factor.astype("f4").reshape(3, 1, 1), offset.astype("f4").reshape(3, 1, 1)


def _peers(frame: np.ndarray, bgr: bool, dtype: str) -> dict[str, list[Work]]:
    factor, offset = _coefficients(dtype)
    order = (2, 1, 0) if bgr else (0, 1, 2)
    planes = frame.transpose(2, 0, 1)[:: -1 if bgr else 1]
    out = aligned(planes.shape, dtype)
    real = out if dtype == "float32" else aligned(planes.shape, "float32")

    def finish_with_numpy() -> object:
        np.add(real, offset, out=real)
        if dtype == "int8":
            np.clip(np.rint(real, out=real), -128, 127, out=real)
        if out is not real:
            np.copyto(out, real, casting="unsafe")
        return out

    def numpy_direct() -> object:
        np.multiply(planes, factor, out=real)
        return finish_with_numpy()

    def numpy_cast_first() -> object:
        np.copyto(real, planes)
        np.multiply(real, factor, out=real)
        return finish_with_numpy()

    t_out, t_real, t_factor, t_offset = map(torch.from_numpy, (out, real, factor, offset))
    t_planes = [(t_real[c], torch.from_numpy(frame)[..., order[c]]) for c in range(3)]

    def pytorch() -> object:
        for plane, channel in t_planes:
            plane.copy_(channel)
        t_real.mul_(t_factor).add_(t_offset)
        if dtype == "int8":
            t_real.round_().clamp_(-128, 127)
        return t_out if out is real else t_out.copy_(t_real)

    split = list(aligned(planes.shape, "uint8"))
    scalings = [
        (split[k], factor[c].item(), split[k], 0, offset[c].item(), out[c], CV_DEPTHS[dtype])
        for c, k in enumerate(order)
    ]

    def opencv_split() -> object:
        cv2.split(frame, split)
        for scaling in scalings:
            cv2.addWeighted(*scaling)
        return out

    blob = cv2.dnn.Image2BlobParams()
    blob.scalefactor, blob.mean = factor.ravel().tolist(), (-offset / factor).ravel().tolist()
    blob.swapRB = bgr

    def opencv_blob() -> object:
        return cv2.dnn.blobFromImageWithParams(frame, out[None], blob)[0]

    return {
        "NumPy": [numpy_direct, numpy_cast_first],
        "PyTorch": [pytorch],
        "OpenCV": [opencv_split, opencv_blob] if dtype == "float32" else [opencv_split],
    }


def _normalising(size: str, dtype: str, kind: str = "RGB") -> Row:
    height, width = SIZES[size]
    frame = noise((height, width, 3), "uint8")
    if kind == "BGR crop":
        frame = noise((height + 100, width + 200, 3), "uint8")[50:-50, 99:-101]
    src = pt.as_tensor(frame if kind == "RGB" else frame[..., ::-1], layout="HWC")
    quantization = INT8 if dtype == "int8" else None
    dst = pt.as_tensor(aligned((3, height, width), dtype), layout="CHW", quantization=quantization)
    return compare(
        f"normalise {size} {kind} to {'int8' if quantization else dtype} CHW",
        copier(dst, src, **NORMALISE),
        _peers(frame, kind != "RGB", dtype),
        speedup=4,
        memcpy_bytes=dst.nbytes,
        memcpy_limit=1.3 if dtype == "float32" else None,
        tolerance={"float32": 1e-5, "float16": 2e-3, "int8": 1}[dtype],
        charted=(size, kind) == ("640x640", "RGB"),
    )


def _back_to_pixels(size: str) -> Row:
    height, width = SIZES[size]
    planes = noise((3, height, width), "float32", high=1.1)
    out, real = aligned((height, width, 3), "uint8"), aligned(planes.shape, "float32")
    narrow = list(aligned(planes.shape, "uint8"))
    t_planes, t_real, t_out = map(torch.from_numpy, (planes, real, out))

    def numpy() -> object:
        np.clip(np.rint(np.multiply(planes, 255, out=real), out=real), 0, 255, out=real)
        for channel in range(3):
            np.copyto(out[..., channel], real[channel], casting="unsafe")
        return out

    def pytorch() -> object:
        torch.mul(t_planes, 255, out=t_real).round_().clamp_(0, 255)
        for channel in range(3):
            t_out[..., channel].copy_(t_real[channel])
        return t_out

    def opencv() -> object:
        for plane, result in zip(planes, narrow, strict=True):
            cv2.addWeighted(plane, 255, plane, 0, 0, result, cv2.CV_8U)
        return cv2.merge(narrow, out)

    dst = pt.as_tensor(aligned(out.shape, "uint8"), layout="HWC")
    return compare(
        f"{size} float32 CHW to uint8 HWC",
        copier(dst, pt.as_tensor(planes, layout="CHW"), scale=255),
        {"NumPy": numpy, "PyTorch": pytorch, "OpenCV": opencv},
        speedup=3,
        memcpy_bytes=planes.nbytes,
        tolerance=1,
        charted=True,
    )


def rows(quick: bool) -> Iterator[Row]:
    use_one_thread()
    sizes = list(SIZES)[: 1 if quick else None]
    for size in sizes:
        for kind in ("RGB", "BGR", "BGR crop"):
            yield _normalising(size, "float32", kind)
    for dtype in ("float16", "int8"):
        for size in sizes:
            yield _normalising(size, dtype)
    yield _back_to_pixels(sizes[-1])
