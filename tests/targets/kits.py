"""For each target, a way to make and read its memory that does not go through pytensor."""

import ctypes
import importlib.util
import subprocess
from pathlib import Path

import numpy as np
import pytest

import pytensor as pt
from tests.exchange import capsules
from tests.support import lacking, need, need_installed, need_tool

NORMALISE = {"scale": 1 / 255, "mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


def need_opencl():
    cl = need("pyopencl")
    need("pyopencl.array")
    if not pt.opencl.devices():
        lacking("an OpenCL platform")
    return cl


def need_gpu():
    torch = need("torch")
    if not torch.cuda.is_available():
        pytest.skip("it needs an NVIDIA GPU, and PyTorch built for CUDA")
    return torch


def compile_with_cuda_header(*arguments):
    need_installed("nvidia")
    folders = importlib.util.find_spec("nvidia").submodule_search_locations
    found = [path for folder in folders for path in Path(folder).glob("cuda_runtime/include")]
    if not found:
        lacking("the package 'nvidia-cuda-runtime-cu12'")
    command = [need_tool("cc"), "-Wall", "-Werror", "-isystem", found[0], *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


class Host:
    target = "cpu"

    def foreign(self, array):
        return array.copy()

    def read(self, foreign):
        return foreign


class OpenCL:
    target = "opencl"

    def __init__(self):
        self.cl = need_opencl()

    def foreign(self, array):
        return self.cl.array.to_device(pt.opencl.queue(), array)

    def read(self, foreign):
        return foreign.get()


class Gpu:
    target = "cuda"

    def __init__(self):
        self.torch = need_gpu()

    def foreign(self, array):
        return self.torch.from_numpy(array).cuda()

    def read(self, foreign):
        return foreign.cpu().numpy()


class StandIn:
    """Host memory that says it is CUDA's, and the driver of stand_in_driver.c."""

    target = "cuda"

    def __init__(self, path):
        self._library = ctypes.CDLL(str(path))
        self.pointer_device = ctypes.c_int.in_dll(self._library, "pointer_device")
        self.pointer_device.value = 0
        self.take_calls()

    def foreign(self, array, **fields):
        fields = {"device_type": capsules.CUDA, **fields}
        return capsules.Producer(array.copy(), array.shape, array.dtype, **fields)

    def read(self, foreign):
        return foreign.data

    def take_calls(self):
        log = (ctypes.c_char * 65536).in_dll(self._library, "calls")
        lines, log.value = log.value.decode().splitlines(), b""
        return [line.removesuffix(" 0") for line in lines]


def noise(shape, dtype="uint8", seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape).astype(dtype)


def values(t):
    return t.to(target="cpu").numpy()
