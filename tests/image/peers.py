"""What OpenCV and PyTorch compute, from NumPy arrays to NumPy arrays.

A recipe has the bytes that they give on x86, whatever the CPU. So under an emulator of another CPU,
the host's Python runs this file, and answers each pickled call on its input.
"""

import pickle
import sys

import numpy as np


def opencv_resize(picture, height, width, method):
    import cv2

    flag = getattr(cv2, f"INTER_{method.upper()}")
    return cv2.resize(picture, (width, height), interpolation=flag)


def torch_resize(picture, height, width, method):
    import torch

    batch = torch.from_numpy(np.atleast_3d(picture).copy()).permute(2, 0, 1)[None]
    resized = torch.nn.functional.interpolate(batch, (height, width), mode=method, antialias=True)
    return resized[0].permute(1, 2, 0).numpy().reshape(height, width, *picture.shape[2:])


def torch_interpolate(planes, size):
    import torch

    batch = torch.from_numpy(planes).double()[None]
    return torch.nn.functional.interpolate(batch, size, mode="bilinear")[0].numpy()


def torch_grid_sample(planes, points):
    import torch

    batch, grid = torch.from_numpy(planes).double()[None], torch.from_numpy(points)[None]
    found = torch.nn.functional.grid_sample(batch, grid, "bilinear", "border", align_corners=False)
    return found[0].numpy()


if __name__ == "__main__":
    while sys.stdin.buffer.peek(1):
        name, arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = globals()[name](*arguments)
        except Exception as error:
            answer = error
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()
