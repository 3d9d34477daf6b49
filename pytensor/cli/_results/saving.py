"""What `--out` writes."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np

import pytensor as pt
from pytensor.cli._results.describing import real
from pytensor.cli._running.account import Results
from pytensor.formats.atomic import check_replaceable
from pytensor.formats.kinds import TENSOR_SUFFIXES, kind_of
from pytensor.formats.stored import bytes_of


def check_out(out: Path, outputs: Sequence[pt.TensorInfo]) -> None:
    if out.suffix.lower() not in TENSOR_SUFFIXES:
        raise pt.ArgumentError(f"--out must end in .npz, .safetensors or .npy, got {str(out)!r}")
    if len(outputs) != 1 and not kind_of(out).has_names:
        raise pt.ArgumentError(
            f"{str(out)!r} holds one tensor, and the model has {len(outputs)} outputs: use .npz"
        )
    check_replaceable(out)


def _storable(out: Path, results: Results) -> Results:
    keeps_all = kind_of(out).keeps_quantization
    return {name: tensor if keeps_all else real(tensor) for name, tensor in results.items()}


def save_results(out: Path, results: Results) -> None:
    tensors = _storable(out, results)
    pt.save(out, tensors if kind_of(out).has_names else tensors.popitem()[1])


class Rows:
    """A row for each file's results. They wait on disk beside `out`, so memory does not grow."""

    def __init__(self, out: Path, closing: ExitStack) -> None:
        self._out, self._closing = out, closing
        self._spools: dict[str, tuple[pt.TensorInfo, IO[bytes]]] = {}
        self.count = 0

    def mismatch(self, results: Results) -> str | None:
        """Why these cannot join the earlier rows."""
        for name, (first, _) in self._spools.items():
            if results[name].shape != first.shape:
                return (
                    f"its output {name!r} has shape {results[name].shape}, where the earlier rows "
                    f"of --out have {first.shape}"
                )
        return None

    def add(self, results: Results) -> int:
        """The row that they have."""
        for name, tensor in _storable(self._out, results).items():
            if name not in self._spools:
                spool = tempfile.TemporaryFile(dir=self._out.parent)  # noqa: SIM115
                self._spools[name] = tensor.info, self._closing.enter_context(spool)
            dense = tensor if tensor.is_contiguous else tensor.to()
            self._spools[name][1].write(bytes_of(dense.numpy()))
        self.count += 1
        return self.count - 1

    def save(self) -> None:
        save_results(self._out, {name: self._joined(*each) for name, each in self._spools.items()})

    def _joined(self, row: pt.TensorInfo, spool: IO[bytes]) -> pt.Tensor:
        """Along the first axis if that has size 1, and else along a new one."""
        dims = tuple(size for size in row.shape or () if isinstance(size, int))
        has_axis = dims[:1] == (1,)
        shape = (self.count, *(dims[1:] if has_axis else dims))
        spool.flush()
        array = (
            np.memmap(spool, row.dtype, "r", 0, shape) if row.nbytes else np.empty(shape, row.dtype)
        )
        quantization = row.quantization
        if quantization and quantization.axis is not None:
            axis = quantization.axis + (not has_axis)
            quantization = pt.Quantization(quantization.scale, quantization.zero_point, axis)
        return pt.as_tensor(array, quantization=quantization)
