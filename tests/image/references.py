"""What the libraries themselves give for each filter and fit."""

import atexit
import os
import pickle
from functools import cache
from subprocess import PIPE, Popen

import numpy as np
from PIL import Image, ImageOps

from pytensor.image import Recipe
from tests.image import peers
from tests.support import lacking, need

PILLOW = ["pillow-nearest", "pillow-box", "pillow-bilinear", "pillow-bicubic", "pillow-lanczos"]
FILTERS = [*PILLOW, "torch-bilinear", "torch-bicubic", "opencv-nearest", "opencv-linear"]


def noise(seed, *shape):
    """Half of the values are 0 or 255, so that filters with negative weights clip."""
    return np.random.default_rng(seed).integers(-128, 384, shape).clip(0, 255).astype(np.uint8)


def pixels(src, region=None, **fields):
    """What a recipe gives, as an HWC array of bytes."""
    return Recipe(**fields).apply(src, "uint8", layout="HWC", region=region).numpy()


@cache
def _host():
    process = Popen([os.environ["HOST_PYTHON"], peers.__file__], stdin=PIPE, stdout=PIPE)
    atexit.register(process.communicate)
    return process


def ask(package, function, *arguments):
    """The result of a function in `peers`, which needs that package. The host may run it."""
    if "HOST_PYTHON" not in os.environ:
        need(package)
        return function(*arguments)
    pickle.dump((function.__name__, arguments), _host().stdin)
    _host().stdin.flush()
    answer = pickle.load(_host().stdout)
    if isinstance(answer, ModuleNotFoundError):
        lacking(f"the host's package {package!r}", package)
    if isinstance(answer, Exception):
        raise answer
    return answer


def resize(picture, height, width, filter):
    library, method = filter.split("-")
    if library == "pillow":
        resample = Image.Resampling[method.upper()]
        return np.asarray(Image.fromarray(picture).resize((width, height), resample))
    if library == "opencv":
        return ask("cv2", peers.opencv_resize, picture, height, width, method)
    return ask("torch", peers.torch_resize, picture, height, width, method)


def cover(picture, height, width, filter):
    resample = Image.Resampling[filter.split("-")[1].upper()]
    return np.asarray(ImageOps.fit(Image.fromarray(picture), (width, height), resample))


def cut(picture, box, pad):
    """A box that may stick out of the picture."""
    return np.asarray(
        Image.fromarray(picture).transform(
            (box[2] - box[0], box[3] - box[1]), Image.Transform.EXTENT, box, fillcolor=pad
        )
    )


def letterbox(picture, height, width, filter, pad, centred=True):
    ratio = min(height / picture.shape[0], width / picture.shape[1])
    rows, columns = (max(1, round(side * ratio)) for side in picture.shape[:2])
    top, left = ((height - rows) // 2, (width - columns) // 2) if centred else (0, 0)
    result = np.full((height, width, 3), pad, np.uint8)
    result[top : top + rows, left : left + columns] = resize(picture, rows, columns, filter)
    return result


def crop(picture, height, width, filter, short_side, rounding):
    short = min(picture.shape[:2])
    rows, columns = (int(short_side * side / short) for side in picture.shape[:2])
    half = (lambda spare: round(spare / 2)) if rounding == "even" else (lambda spare: spare // 2)
    top, left = half(rows - height), half(columns - width)
    return resize(picture, rows, columns, filter)[top : top + height, left : left + width]


def homography(corners, height, width):
    """The matrix that takes a rectangle's corners to these, by solving for it."""
    rows, values = [], []
    rectangle = [(0, 0), (width, 0), (width, height), (0, height)]
    for (x, y), (u, v) in zip(rectangle, corners, strict=True):
        rows += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
        values += [u, v]
    return np.append(np.linalg.solve(rows, values), 1).reshape(3, 3)


def warp(picture, corners, height, width, pad):
    """Bilinear sampling in float64, where what is outside the picture is `pad`."""
    y, x = np.mgrid[:height, :width] + 0.5
    u, v, depth = np.tensordot(homography(corners, height, width), [x, y, np.ones_like(x)], 1)
    u, v = u / depth - 0.5, v / depth - 0.5
    result = np.zeros((height, width, 3))
    for row in np.floor(v), np.floor(v) + 1:
        for column in np.floor(u), np.floor(u) + 1:
            inside = (row >= 0) & (row < picture.shape[0])
            inside &= (column >= 0) & (column < picture.shape[1])
            taps = picture[(row * inside).astype(int), (column * inside).astype(int)]
            weight = (1 - abs(v - row)) * (1 - abs(u - column))
            result += weight[..., None] * np.where(inside[..., None], taps, pad)
    return result
