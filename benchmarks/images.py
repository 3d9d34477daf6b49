"""Images of 224x224 to 720p into and out of a model, on one thread.

The peers are written as an expert would: folded coefficients, no temporaries that can be avoided,
and for OpenCV `blobFromImage`, and `split` with a scaled conversion or a table for each plane.
"""

from collections.abc import Iterator

import cv2
import numpy as np
import torch

import pytensor as pt
from benchmarks import Row, Work, aligned
from benchmarks._copying import MEAN, NORMALISE, STD, copier, noise, time_case, use_one_thread
from benchmarks._drawing import draw_size, draw_skip, generator
from benchmarks._rows import summarize

INT8 = pt.Quantization(0.0186, -14)
CV_DEPTHS = {"float32": cv2.CV_32F, "float16": cv2.CV_16F, "int8": cv2.CV_8S}


def _coefficients(dtype: str) -> tuple[np.ndarray, np.ndarray]:
    factor, offset = 1 / 255 / np.array(STD), -np.array(MEAN) / STD
    if dtype == "int8":
        factor, offset = factor / INT8.scale, offset / INT8.scale + INT8.zero_point
    return factor.astype("f4").reshape(3, 1, 1), offset.astype("f4").reshape(3, 1, 1)


def _peers(out: np.ndarray, frame: np.ndarray, bgr: bool) -> dict[str, list[Work]]:
    dtype = out.dtype.name
    factor, offset = _coefficients(dtype)
    order = (2, 1, 0) if bgr else (0, 1, 2)
    planes = frame.transpose(2, 0, 1)[:: -1 if bgr else 1]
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

    levels = np.arange(256, dtype="f4") * factor[:, 0] + offset[:, 0]
    tables = (np.rint(levels).clip(-128, 127) if dtype == "int8" else levels).astype(dtype)

    def opencv_tables() -> object:
        cv2.split(frame, split)
        for c, k in enumerate(order):
            cv2.LUT(split[k], tables[c], out[c])
        return out

    blob = cv2.dnn.Image2BlobParams()
    blob.scalefactor, blob.mean = factor.ravel().tolist(), (-offset / factor).ravel().tolist()
    blob.swapRB = bgr

    def opencv_blob() -> object:
        return cv2.dnn.blobFromImageWithParams(frame, out[None], blob)[0]

    return {
        "NumPy": [numpy_direct, numpy_cast_first],
        "PyTorch": [pytorch],
        "OpenCV": [opencv_split, opencv_tables, *[opencv_blob] * (dtype == "float32")],
    }


def _draw_image(random: np.random.Generator) -> tuple[int, int, int]:
    """A height and a width from 224x224 to 720p, and where the result starts in a cache line."""
    return draw_size(random, 224, 720), draw_size(random, 224, 1280), draw_skip(random)


def _normalising(random: np.random.Generator, dtype: str, speedup: float | None = None) -> Row:
    """A crop of a 1080p frame, RGB or BGR."""
    height, width, skip = _draw_image(random)
    top, left, bgr = random.integers([1080 - height, 1920 - width, 2]).tolist()
    crop = noise((1080, 1920, 3), "uint8")[top : top + height, left : left + width]
    out = aligned((3, height, width), dtype, skip)
    src = pt.as_tensor(crop[..., ::-1] if bgr else crop, layout="HWC")
    dst = pt.as_tensor(out, layout="CHW", quantization=INT8 if dtype == "int8" else None)
    return time_case(
        f"{width}x{height}, {skip} bytes into a cache line",
        copier(dst, src, **NORMALISE),
        _peers(out, crop, bgr),
        (crop.nbytes, out.nbytes),
        speedup=speedup,
        tolerance={"float32": 1e-5, "float16": 2e-3, "int8": 1}[dtype],
    )


def _back_to_pixels(random: np.random.Generator) -> Row:
    height, width, skip = _draw_image(random)
    planes = noise((3, height, width), "float32", high=1.1)
    out, real = aligned((height, width, 3), "uint8", skip), aligned(planes.shape, "float32")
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

    def opencv_unsigned() -> object:
        """For values that are known not to be negative."""
        for plane, result in zip(planes, narrow, strict=True):
            cv2.convertScaleAbs(plane, result, 255)
        return cv2.merge(narrow, out)

    return time_case(
        f"{width}x{height}, {skip} bytes into a cache line",
        copier(pt.as_tensor(out, layout="HWC"), pt.as_tensor(planes, layout="CHW"), scale=255),
        {"NumPy": numpy, "PyTorch": pytorch, "OpenCV": [opencv, opencv_unsigned]},
        (planes.nbytes, out.nbytes),
        tolerance=1,
    )


def rows(quick: bool) -> Iterator[Row]:
    use_one_thread()
    random = generator()
    count = 1 if quick else 20
    cases = [_normalising(random, "float32", speedup=2.5) for _ in range(count)]
    yield summarize(f"{count} crops to normalised float32 CHW", cases, charted=True)
    for dtype, name in ("float16", "normalised float16"), ("int8", "quantized int8"):
        cases = [_normalising(random, dtype) for _ in range(count)]
        yield summarize(f"{count} crops to {name} CHW", cases, speedup=4)
    cases = [_back_to_pixels(random) for _ in range(count)]
    yield summarize(f"{count} images from float32 CHW to uint8 HWC", cases, speedup=3, charted=True)
