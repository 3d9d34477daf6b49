"""A model's entry in a cache: its file as we edit it, and its weights as XNNPACK packs them.

Both are mapped. The pages of the first that XNNPACK has packed are never read, and take no memory.
"""

from __future__ import annotations

import mmap
import os
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytensor.errors import ServiceError
from pytensor.memory.accounts import ModelAccount
from pytensor.services.cache import load_through_cache
from pytensor.services.children import can_start_a_child, run_in_a_child
from pytensor.services.litert.api import library
from pytensor.services.litert.loading import Kernels, LoadedModel, Owned, destroy, shift_offsets
from pytensor.services.tflite.model import Model

_MODEL, _WEIGHTS = "model.tflite", "weights"
_SPARE_BYTES = 64  # after the model, for kernels that read past an end
_CHILD = f"from {__name__} import Path, pack_weights; pack_weights(Path(sys.argv[1]))"


class Mapped(NamedTuple):
    model: LoadedModel
    kernels: Kernels
    resources: ExitStack


def map_through_cache(
    folder: Path, model: Model, prefix: bytes, kernels: Kernels, account: ModelAccount
) -> tuple[Mapped | None, str]:
    """The model in its entry, or None, and the word for `metadata["cache"]`."""

    def write(draft: Path) -> None:
        with (draft / _MODEL).open("wb") as file:
            file.writelines([prefix, model.data, bytes(_SPARE_BYTES)])
        if model.file_offsets:
            stored = np.memmap(draft / _MODEL, np.uint8, "r+", len(prefix))
            shift_offsets(stored, model.file_offsets, len(prefix))
            stored.flush()
        (draft / _WEIGHTS).touch()
        if kernels.xnnpack:
            _pack_in_a_child(draft)

    def load(entry: Path) -> Mapped:
        with ExitStack() as stack:
            stack.callback(account.mapped_files.clear)
            for name in (_MODEL, _WEIGHTS):
                account.map_weights(entry / name)
            # It is read-only, so XNNPACK cannot build anew in a file that others have mapped.
            weights = stack.enter_context((entry / _WEIGHTS).open("rb", buffering=0))
            packed = weights.fileno() if weights.seek(0, os.SEEK_END) else None
            loaded = stack.enter_context(closing(LoadedModel(model, _map(entry / _MODEL))))
            return Mapped(loaded, kernels._replace(weight_cache=packed), stack.pop_all())

    identity = "litert", library().version, kernels.xnnpack, prefix
    origin = [model.path] if model.path else []
    return load_through_cache(folder, [model.data], identity, write, load, origin)


def _map(path: Path) -> NDArray[np.uint8]:
    """The few pages that loading writes become private, and the rest stay shared."""
    with path.open("rb") as file:
        pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, np.uint8)[:-_SPARE_BYTES]


def _pack_in_a_child(draft: Path) -> None:
    """XNNPACK aborts its process if it cannot write, as on a full disk."""
    if not can_start_a_child():
        raise ServiceError("a frozen program has no interpreter to pack the weights in")
    child = run_in_a_child(_CHILD, str(draft), needs_site=True)
    if child.status:
        raise ServiceError(f"XNNPACK could not store the weights: {child.last_words}")


def pack_weights(draft: Path) -> None:
    edited = _map(draft / _MODEL)
    with (
        (draft / _MODEL).open("rb") as file,
        mmap.mmap(file.fileno(), len(edited), access=mmap.ACCESS_READ) as data,
        (draft / _WEIGHTS).open("r+b") as weights,
        closing(LoadedModel(Model(_MODEL, data, ["tflite"]), edited)) as loaded,
        ExitStack() as stack,
    ):
        owned: Owned = []
        stack.callback(destroy, owned)
        loaded.compile(Kernels(1, xnnpack=True, weight_cache=weights.fileno()), owned)
