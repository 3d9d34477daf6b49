"""Where stored pickles find the function that makes a tensor again. It has to stay here."""

from pytensor.tensors.tensor import restore

__all__ = ["restore"]
