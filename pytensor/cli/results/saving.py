"""What `--out` writes."""

from __future__ import annotations

import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

import pytensor as pt
from pytensor.cli.account import Results
from pytensor.comparing.values import Array, Value, is_text, real_values
from pytensor.formats.atomic import check_replaceable, replacing
from pytensor.formats.dense import bytes_of
from pytensor.formats.kinds import TENSOR_SUFFIXES, kind_of


def check_out(out: Path, outputs: Sequence[pt.TensorInfo]) -> None:
    if out.suffix.lower() not in TENSOR_SUFFIXES:
        raise pt.ArgumentError(f"--out must end in .npz, .safetensors or .npy, got {str(out)!r}")
    if len(outputs) != 1 and not kind_of(out).has_names:
        raise pt.ArgumentError(
            f"{str(out)!r} holds one tensor, and the model has {len(outputs)} outputs: use .npz"
        )
    if out.suffix.lower() == ".safetensors" and (text := next(filter(is_text, outputs), None)):
        raise pt.ArgumentError(f"{str(out)!r} cannot hold the strings of {text.name!r}: use .npz")
    check_replaceable(out)


def _storable(out: Path, results: Results) -> Results:
    keeps_all = kind_of(out).keeps_quantization
    return {name: each if keeps_all else real_values(each) for name, each in results.items()}


def save_results(out: Path, results: Results) -> None:
    values, has_names = _storable(out, results), kind_of(out).has_names
    if any(map(is_text, values.values())):
        _save_with_strings(out, values, has_names)
    else:
        pt.save(out, values if has_names or not values else values.popitem()[1])


def _save_with_strings(out: Path, values: Mapping[str, Value], has_names: bool) -> None:
    """As NumPy's fixed-width text, which loads without pickle."""
    arrays = {n: _fixed_width(np.asarray(v)) if is_text(v) else v for n, v in values.items()}
    with replacing(out) as scratch, scratch.open("wb") as file:
        if not has_names:
            np.save(file, arrays.popitem()[1])
            return
        with zipfile.ZipFile(file, "w") as archive:  # np.savez cannot take every name
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    np.save(entry, array)


def _fixed_width(strings: Array) -> Array:
    if any(each[-1:] in ("\0", b"\0") for each in strings.flat):
        raise pt.DTypeError(
            "a result has a string that ends in NUL, which NumPy's files would drop"
        )
    if not any(isinstance(each, bytes) for each in strings.flat):
        return strings.astype(str)
    encoded = [each if isinstance(each, bytes) else each.encode() for each in strings.flat]
    return np.array(encoded, bytes).reshape(strings.shape)


class _Column:
    """One output's rows. Numbers wait on disk beside `out`, so memory does not grow."""

    def __init__(self, first: Value, out: Path, closing: ExitStack) -> None:
        self.shape, self._dtype = first.shape, first.dtype
        self._quantization: pt.Quantization | None = getattr(first, "quantization", None)
        self._strings: list[Array] = []
        self._spool = tempfile.TemporaryFile(dir=out.parent)  # noqa: SIM115
        closing.callback(self._discard)

    def _discard(self) -> None:
        with suppress(OSError):  # it would try again to write what a full disk refused
            self._spool.close()

    def add(self, row: Value) -> None:
        if is_text(row):
            self._strings.append(np.asarray(row))
        else:
            self._spool.write(bytes_of(np.asarray(row, order="C")))
            self._spool.flush()

    def join(self, count: int) -> Value:
        """Along the first axis if that has size 1, and else along a new one."""
        has_axis = self.shape[:1] == (1,)
        shape = (count, *(self.shape[1:] if has_axis else self.shape))
        if self._strings:
            return np.stack(self._strings).reshape(shape)
        dtype, quantization = self._dtype, self._quantization
        array = (
            np.memmap(self._spool, dtype, "r", 0, shape) if all(shape) else np.empty(shape, dtype)
        )
        if quantization and quantization.axis is not None:
            axis = quantization.axis + (not has_axis)
            quantization = pt.Quantization(quantization.scale, quantization.zero_point, axis)
        return pt.as_tensor(array, quantization=quantization)


class Rows:
    """A row for each file's results, to be saved at the end."""

    def __init__(self, out: Path, closing: ExitStack) -> None:
        self._out, self._closing = out, closing
        self._columns: dict[str, _Column] = {}
        self.count = 0

    def mismatch(self, results: Results) -> str | None:
        """Why these cannot join the earlier rows."""
        if self.count and results.keys() != self._columns.keys():
            return f"its outputs are {list(results)}, and the earlier rows' {list(self._columns)}"
        for name, column in self._columns.items():
            if results[name].shape != column.shape:
                return (
                    f"its output {name!r} has shape {results[name].shape}, where the earlier rows "
                    f"of --out have {column.shape}"
                )
        return None

    def add(self, results: Results) -> int:
        """The row that they have."""
        with self._naming_the_file():
            for name, value in _storable(self._out, results).items():
                if name not in self._columns:
                    self._columns[name] = _Column(value, self._out, self._closing)
                self._columns[name].add(value)
        self.count += 1
        return self.count - 1

    def save(self) -> None:
        save_results(self._out, {n: column.join(self.count) for n, column in self._columns.items()})

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = f"{error.strerror}, while its rows were being collected beside it"
            raise OSError(error.errno, reason, str(self._out)) from None
