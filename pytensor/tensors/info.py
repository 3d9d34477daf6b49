"""A tensor's description, without its memory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from pytensor._core import check, dtypes, fast, ffi, lib
from pytensor.display import printable
from pytensor.errors import DTypeError, ShapeError
from pytensor.tensors.quantization import Quantization, resolve_axis

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

Dimension: TypeAlias = int | str | None
Shape: TypeAlias = tuple[int, ...]
ShapeLike: TypeAlias = int | Sequence[int]


@dataclass(frozen=True, init=False, repr=False)
class TensorInfo:
    """The description of a tensor, or of a model's input or output, with no memory. It is frozen.

    Args:
        shape: the sizes. One that is left open is None, -1 or a name. None allows any rank.
        dtype: the type of the elements.
        layout: a capital letter for each axis, such as "NCHW".
        quantization: how stored integers stand for real values.
        name: for messages.
        minor_to_major: the axes from the fastest-varying to the slowest.
        constant: whether an IOTensor with this description is read-only.

    Raises:
        ShapeError, DTypeError: the parts are not valid, or do not agree.

    >>> print(TensorInfo(("batch", 3, None), "float16"))
    f16[batch,3,?]
    """

    shape: tuple[Dimension, ...] | None
    dtype: dtypes.DType
    layout: str | None
    quantization: Quantization | None
    name: str | None
    minor_to_major: Shape | None
    constant: bool

    def __init__(
        self,
        shape: int | Iterable[Dimension] | None,
        dtype: DTypeLike = "float32",
        *,
        layout: str | None = None,
        quantization: Quantization | None = None,
        name: str | None = None,
        minor_to_major: Sequence[int] | None = None,
        constant: bool = False,
    ) -> None:
        dims = None if shape is None else read_dimensions(shape)
        vars(self).update(
            shape=dims,
            dtype=dtypes.normalise(dtype),
            layout=_check_layout(layout, dims),
            name=name,
            minor_to_major=None if minor_to_major is None else _check_order(minor_to_major, dims),
            constant=bool(constant),
        )
        vars(self)["quantization"] = _check_quantization(quantization, dims, self.dtype)
        if fixed_shape(self) is not None:
            _ = self.nbytes  # refuses a size that overflows

    @property
    def nbytes(self) -> int:
        """The size of such a tensor in bytes. ShapeError if a dimension is open."""
        shape, out = self._require_fixed_shape("nbytes"), ffi.new("int64_t *")
        check(lib.pt_shape_calc_size(dtypes.code_of(self.dtype), len(shape), shape, out))
        return int(out[0])

    @property
    def strides(self) -> Shape:
        """The byte strides of a dense tensor like this. ShapeError if a dimension is open."""
        return dense_strides(self._require_fixed_shape("strides"), self.dtype, self.minor_to_major)

    def calc_offset(self, coords: ShapeLike) -> int:
        """Return the bytes from the first element to the one at `coords`, in dense memory.

        Raises:
            BoundsError: the coordinates are outside the shape.
            ShapeError: a dimension is open.
        """
        return offset_at(self._require_fixed_shape("offsets"), self.strides, coords)

    def _require_fixed_shape(self, wanted: str) -> Shape:
        shape = fixed_shape(self)
        if shape is None:
            raise ShapeError(f"{self} has open dimensions, so it has no {wanted}")
        return shape

    def __str__(self) -> str:
        return self._format(self.shape)

    def _format(self, shape: Sequence[Dimension] | None) -> str:
        return format_type(self.dtype, shape)

    def __repr__(self) -> str:
        optional = ("layout", "quantization", "name", "minor_to_major", "constant")
        rest = "".join(f", {key}={value!r}" for key in optional if (value := getattr(self, key)))
        return f"TensorInfo({self.shape}, {self.dtype.name!r}{rest})"


def fixed_shape(info: TensorInfo) -> Shape | None:
    """The shape, if nothing in it is open."""
    if info.shape is None:
        return None
    fixed = tuple(size for size in info.shape if isinstance(size, int))
    return fixed if len(fixed) == len(info.shape) else None


def format_type(dtype: DTypeLike, shape: Sequence[Dimension] | None) -> str:
    """Such as "f32[batch,3,?]"."""
    return f"{dtypes.short_name(dtype)}[{format_dimensions(shape)}]"


def format_dimensions(shape: Sequence[Dimension] | None) -> str:
    if shape is None:
        return "..."
    return printable(",".join("?" if size is None else str(size) for size in shape))


def dense_strides(shape: Shape, dtype: DTypeLike, minor_to_major: Shape | None = None) -> Shape:
    out = ffi.new("int64_t[]", len(shape))
    order = minor_to_major or ffi.NULL
    check(lib.pt_shape_calc_strides(dtypes.code_of(dtype), len(shape), shape, order, out))
    return tuple(out)


def per_axis(given: ShapeLike, what: str, rank: int) -> Shape:
    values = fast.integers(given, what)
    if len(values) != rank:
        raise ShapeError(f"{what!r} needs an entry for each of {rank} axes, got {values}")
    return values


def offset_at(shape: Shape, strides: Shape, coords: ShapeLike) -> int:
    rank, out = len(shape), ffi.new("int64_t *")
    check(lib.pt_shape_calc_offset(rank, shape, strides, per_axis(coords, "coords", rank), out))
    return int(out[0])


def axis_order(given: ShapeLike, what: str, rank: int) -> Shape:
    """A permutation of the axes, counted from the front."""
    axes = tuple(axis + rank if axis < 0 else axis for axis in fast.integers(given, what))
    if sorted(axes) != list(range(rank)):
        raise ShapeError(f"{what!r} must name each of {rank} axes once, got {given}")
    return axes


def read_dimensions(shape: int | Iterable[Dimension]) -> tuple[Dimension, ...]:
    given = tuple(shape) if isinstance(shape, Iterable) and not isinstance(shape, str) else (shape,)
    if len(given) > lib.PT_MAX_RANK:
        raise ShapeError(f"the shape has rank {len(given)}, and the highest is {lib.PT_MAX_RANK}")
    return tuple(map(_read_dimension, given))


def _read_dimension(size: object) -> Dimension:
    if size is None or isinstance(size, str):
        return size or None
    if isinstance(size, Integral) and -1 <= int(size) < 2**63:
        return None if size == -1 else int(size)
    raise ShapeError(f"a dimension is a size, or None, -1 or a name if it is open; got {size!r}")


def _check_layout(layout: str | None, dims: tuple[Dimension, ...] | None) -> str | None:
    if not layout:
        return None
    letters = isinstance(layout, str) and layout.isascii() and layout.isalpha() and layout.isupper()
    if not letters or len(set(layout)) != len(layout):
        raise ShapeError(f'a layout is a distinct capital letter per axis ("NCHW"), got {layout!r}')
    if dims is not None and len(layout) != len(dims):
        raise ShapeError(f"layout {layout!r} has {len(layout)} letters, but the shape is {dims}")
    return layout


def _check_order(order: Sequence[int], dims: tuple[Dimension, ...] | None) -> Shape:
    return axis_order(order, "minor_to_major", len(order if dims is None else dims))


def _check_quantization(
    given: Quantization | None, dims: tuple[Dimension, ...] | None, dtype: dtypes.DType
) -> Quantization | None:
    if given is None:
        return None
    quantization = resolve_axis(given, lib.PT_MAX_RANK if dims is None else len(dims))
    if dtype.kind not in "iu":
        raise DTypeError(f"quantization is for integer dtypes, not {dtype.name!r}")
    limits, points = np.iinfo(dtype), np.atleast_1d(quantization.zero_point).tolist()
    if not all(limits.min <= point <= limits.max for point in points):
        raise DTypeError(f"zero point {quantization.zero_point} does not fit {dtype.name!r}")
    if dims is None:
        return given
    size = None if quantization.axis is None else dims[quantization.axis]
    if isinstance(size, int) and size != len(points):
        raise ShapeError(
            f"the quantization has {len(points)} scales, but axis {quantization.axis} is {size}"
        )
    return quantization
