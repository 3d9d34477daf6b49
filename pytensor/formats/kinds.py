"""Which module handles which file, and the checks that come before any of them writes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
from io import TextIOBase
from pathlib import Path
from typing import Protocol, cast

from pytensor.errors import ArgumentError, DTypeError
from pytensor.formats.atomic import replacing
from pytensor.formats.entries import Unreadable
from pytensor.tensors.creation import as_tensor
from pytensor.tensors.info import TensorInfo
from pytensor.tensors.tensor import Tensor, TensorBase

TENSOR_SUFFIXES = (".npy", ".npz", ".safetensors")
_UNNAMED = "arr_0"  # as numpy.savez calls it


class Kind(Protocol):
    """A module of this package. A file that holds one tensor gives it the name ""."""

    has_names: bool
    keeps_quantization: bool

    def describe(self, path: Path) -> Mapping[str, TensorInfo | Unreadable]:
        """List every entry, including those that `read` would refuse."""

    def read(
        self, path: Path, mapped: bool, names: Sequence[str] | None = None
    ) -> dict[str, Tensor]:
        """Read the named entries, or all. `names` is only for a kind that `has_names`."""

    def writer(self, path: Path, tensors: Mapping[str, Tensor]) -> Callable[[Path], None]:
        """Refuse what the format cannot hold. The result writes `path`'s contents elsewhere."""


def kind_of(path: Path) -> Kind:
    """Pillow knows an image by its contents, so it gets whatever has another suffix."""
    suffix = path.suffix.lower()
    module = suffix[1:] if suffix in TENSOR_SUFFIXES else "images"
    return cast(Kind, import_module(f"pytensor.formats.{module}"))


def read(path: Path, mapped: bool, names: Iterable[str] | None) -> Tensor | dict[str, Tensor]:
    kind = kind_of(path)
    if kind.has_names:
        return kind.read(path, mapped, None if names is None else _list_names(names))
    if names is not None:
        raise ArgumentError(
            f"{str(path)!r} holds one tensor, with no name: names= is for .npz and .safetensors"
        )
    return kind.read(path, mapped)[""]


def read_encoded(given: object, mapped: bool, names: Iterable[str] | None) -> Tensor:
    """The picture in a file's bytes, or in what is left of an open file."""
    from pytensor.formats import images

    if names is not None:
        raise ArgumentError("a picture has no named entries: names= is for .npz and .safetensors")
    if isinstance(given, TextIOBase):
        raise TypeError('the file is open as text: open it with "rb"')
    data = given.read() if hasattr(given, "read") else given
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(
            "give a path, the bytes of a picture or an open binary file, not a "
            f"{type(given).__name__}"
        )
    return images.read(bytes(data), mapped)[""]


def _list_names(names: Iterable[str]) -> list[str]:
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    for name in listed:
        if not isinstance(name, str):
            raise ArgumentError(f"names= takes the entries' names as text, got {name!r}")
    return listed


def write(path: Path, given: object) -> None:
    kind = kind_of(path)
    if not isinstance(given, Mapping):
        given = {_UNNAMED if kind.has_names else "": given}
    elif not kind.has_names:
        raise ArgumentError(f"{str(path)!r} holds one tensor: save a dict as .npz or .safetensors")
    tensors = {_check_name(name): _on_host(value) for name, value in given.items()}
    for name, tensor in tensors.items():
        if tensor.quantization and not kind.keeps_quantization:
            raise DTypeError(
                f"{str(path)!r} cannot hold quantization{f' (in {name!r})' if name else ''}. Use "
                '.safetensors, or save to("float32") for the real values or '
                f'view("{tensor.dtype.name}") for the stored ones.'
            )
    write_to = kind.writer(path, tensors)
    with replacing(path) as scratch:
        write_to(scratch)


def _check_name(name: object) -> str:
    if not isinstance(name, str) or any(c == "\0" or "\ud800" <= c <= "\udfff" for c in name):
        raise ArgumentError(f"a saved tensor's name must be text with no NUL in it, got {name!r}")
    return name


def _on_host(value: object) -> Tensor:
    try:
        tensor = value[...] if isinstance(value, TensorBase) else as_tensor(value, copy=False)
    except BufferError:  # saving is an explicit copy, so this one is not counted
        tensor = as_tensor(value, copy=True)
    return tensor if tensor.target == "cpu" else tensor.to(target="cpu")
