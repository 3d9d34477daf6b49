"""What the conformance suite needs of a service: small models in its format, and its own call.

kits/NAME.py defines a subclass called `Models`. Each model method writes a file or folder under
`self.folder` and returns its path; the suite calls it once. Ports are taken by position, so their
names are free. Where the runtime cannot run a kind of model, `lacks` says why.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

_random = np.random.default_rng(0)
CONV_FILTER = _random.normal(size=(3, 3, 3, 4)).astype("f4") / 4  # height, width, in, out
CONV_BIAS = _random.normal(size=4).astype("f4") / 4
DENSE = _random.normal(size=(4, 5)).astype("f4")
CONSTANT = np.array([1, 2, 3, 4], "f4")


def convnet_in_numpy(image):
    patches = np.lib.stride_tricks.sliding_window_view(image, (3, 3), axis=(1, 2))
    features = np.einsum("nhwcyx,yxco->nhwo", patches, CONV_FILTER) + CONV_BIAS
    return np.maximum(features, 0).mean(axis=(1, 2)) @ DENSE


class Kit(ABC):
    lacks: ClassVar[dict[str, str]] = {}  # a model method's name, and why there is no such model

    def __init__(self, folder):
        """Import the runtime's tools here, with `tests.support.need`."""
        self.folder = folder

    @abstractmethod
    def run_directly(self, path, inputs):
        """A list of arrays from a list of arrays, through the runtime's own Python API."""

    def damage(self, path, keep):
        """Cut a copy of a model to the fraction `keep` of its length. Override it for folders."""
        data = path.read_bytes()
        path.write_bytes(data[: int(len(data) * keep)])

    def affine(self):
        """x: f32[n,4] -> 2x + 1"""
        raise NotImplementedError

    def relu(self):
        """x: f32[n,4] -> relu(x), in one operation that needs no working memory"""
        raise NotImplementedError

    def pair(self):
        """a: f32[2,4], b: f32[2,4] -> a + b, a - b"""
        raise NotImplementedError

    def scalar(self):
        """x: f32[] -> 2x"""
        raise NotImplementedError

    def identity(self):
        """x: f32[2,4] -> x, as directly as the format allows"""
        raise NotImplementedError

    def constant(self):
        """x: f32[4] -> x + 1, CONSTANT (the model's own weight, returned as it is)"""
        raise NotImplementedError

    def boxes(self):
        """x: f32[8,4] -> the rows whose first value is positive: f32[k,4]"""
        raise NotImplementedError

    def cache(self):
        """past: f32[1,8,n,128], new: f32[1,8,1,128] -> both, joined along axis 2"""
        raise NotImplementedError

    def bfloat16(self):
        """x: bf16[4] -> 2x, as bf16"""
        raise NotImplementedError

    def hungry(self):
        """x: f32[n] -> the sum of relu(outer(x, x)): f32[] or f32[1], with n * n floats at work"""
        raise NotImplementedError

    def failing(self):
        """x: f32[n] -> x reshaped to [2,2], plus 1: it fails inside a run unless n is 4"""
        raise NotImplementedError

    def strings(self):
        """Any model with a port that holds no numbers, such as strings."""
        raise NotImplementedError

    def convnet(self):
        """image: f32[1,16,16,3] -> f32[1,5], as `convnet_in_numpy`"""
        raise NotImplementedError


def uses(*models):
    """Marks a test that runs only for the services that do not lack these models."""

    def mark(test):
        test.models = models
        return test

    return mark
