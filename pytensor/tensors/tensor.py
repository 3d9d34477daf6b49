"""TensorBase, which every kind of tensor derives from, and the plain Tensor that its views are."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self, SupportsIndex

from pytensor._core import Handle, dtypes, fast, ffi, lib
from pytensor._core.calls import root_of
from pytensor._core.descriptions import AllocationDescription, describe
from pytensor._core.devices import Device, parse_target, target_name
from pytensor.errors import StateError
from pytensor.tensors import copying, dlpack, packing, pickling, printing, sharing, views
from pytensor.tensors.info import Shape, ShapeLike, TensorInfo, axis_order, offset_at
from pytensor.tensors.quantization import Quantization, quantization_of
from pytensor.tensors.values import Values

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike, NDArray


class TensorBase(Values):
    """The base class of Tensor, SubTensor and IOTensor, with all that they have in common.

    Indexing follows NumPy's basic rules and always gives a view. NumPy, PyTorch and others take a
    tensor with no copy. Any use of one that has been released, or has no memory, raises StateError.
    Another thread may release or re-point a tensor at any time: a call that has begun is unharmed.
    """

    __slots__ = ("__weakref__",)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        sharing.add_kind(cls)

    def _root_handle(self) -> Handle:
        """A handle on the root that exists already, so that asking does not add a reference."""
        return self._view()

    def release(self) -> None:
        """Let go of the memory now. Views, exported arrays and calls in flight keep it alive.

        Leaving a `with` block does the same.
        """
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    @property
    def shape(self) -> Shape:
        """The size of each axis."""
        return self._view().shape

    @property
    def dtype(self) -> dtypes.DType:
        """The NumPy dtype of the stored elements."""
        return self._view().dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._view().ndim

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._view().size

    @property
    def nbytes(self) -> int:
        """The size of its own elements in bytes, whatever the size of the buffer behind them."""
        return self._view().nbytes

    @property
    def strides(self) -> Shape:
        """For each axis, the bytes from one element to the next."""
        return self._view().strides

    @property
    def layout(self) -> str | None:
        """A letter for each axis, such as "NCHW", or None if the axes have no labels."""
        return self._view().layout

    @property
    def quantization(self) -> Quantization | None:
        """How the stored integers stand for real values, or None."""
        return quantization_of(self._view())

    @property
    def info(self) -> TensorInfo:
        """Its shape, dtype and labels, as a TensorInfo that holds no memory."""
        return views.info_of(self._view())

    @property
    def target(self) -> str:
        """The device that its memory is on, such as "cpu" or "cuda:1"."""
        return target_name(self._view().device)

    @property
    def readonly(self) -> bool:
        """Whether writes to it are refused."""
        return self._view().readonly

    @property
    def is_contiguous(self) -> bool:
        """Whether it is dense and row-major."""
        return self._view().is_contiguous

    @property
    def address(self) -> int:
        """The address of the first element; 0 with no buffer, and for OpenCL memory."""
        return self._view().address

    @property
    def offset(self) -> int:
        """The bytes from the start of the underlying buffer to the first element."""
        return self._view().offset

    def calc_offset(self, coords: ShapeLike) -> int:
        """Return the bytes from the first element to the one at `coords`.

        Raises:
            BoundsError: the coordinates are outside the tensor.
        """
        handle = self._view()
        return offset_at(handle.shape, handle.strides, coords)

    def describe(self) -> AllocationDescription | None:
        """Describe the underlying buffer: its size, allocator, name and origin.

        Returns:
            An AllocationDescription, or None if there is no buffer, as with no elements.
        """
        fast.drain()
        handle = self._root_handle()
        return describe(root_of(handle), own_references=handle.is_passing)

    def shares_buffer_with(self, other: Any) -> bool:
        """Return whether both have the same underlying buffer, even if they do not overlap.

        Args:
            other: a tensor or a TensorReference.
        """
        root = self._root()
        return root != 0 and root == root_address(other)

    def _root(self) -> int:
        return self._root_handle().root

    def __len__(self) -> int:
        return _length(self._view())

    def __iter__(self) -> Iterator[Tensor]:
        handle = self._view().clone()
        return (tensor_of_handle(handle.index(i)) for i in range(_length(handle)))

    def __getitem__(self, key: object) -> Tensor:
        return tensor_of_handle(self._view().index(key))

    def __setitem__(self, key: object, value: object) -> None:
        copying.assign(self._view().index(key), value, None, None, None, None)

    def reshape(self, *shape: ShapeLike) -> Tensor:
        """Return a view of the same elements with another shape, and no layout.

        Args:
            shape: the sizes, together or one by one. One of them may be -1.

        Raises:
            ShapeError: the number of elements differs.
            CopyRequiredError: no strides can express it. `to()` makes a dense copy.
        """
        dims = fast.integers(shape[0] if len(shape) == 1 else shape, "shape")
        return tensor_of_handle(fast.make(lib.pt_tensor_reshape, self._view(), len(dims), dims))

    def transpose(self, *axes: ShapeLike | str | None) -> Tensor:
        """Return a view with the axes in another order.

        Args:
            axes: their numbers, or a layout with the same letters; by default they are reversed.

        Raises:
            ShapeError: they do not name each axis once.

        >>> import pytensor as pt
        >>> pt.empty((4, 6, 3), layout="HWC").transpose("CHW").shape
        (3, 4, 6)
        """
        handle = self._view()
        given: Any = axes[0] if len(axes) == 1 else axes or None
        if isinstance(given, str):
            return tensor_of_handle(views.in_layout(handle, given).clone())
        order = ffi.NULL if given is None else axis_order(given, "axes", handle.ndim)
        return tensor_of_handle(fast.make(lib.pt_tensor_transpose, handle, order))

    def view(self, dtype: DTypeLike) -> Tensor:
        """Return a view of the same bytes as another dtype, with no quantization.

        If the elements' size differs, the last axis grows or shrinks, as in NumPy. That axis then
        has to be dense, and a whole number of the new elements.
        """
        return tensor_of_handle(
            fast.make(lib.pt_tensor_reinterpret, self._view(), dtypes.code_of(dtype))
        )

    def padded(self) -> Tensor:
        """Return a view that includes the border that `padding=` asked for."""
        return tensor_of_handle(fast.make(lib.pt_tensor_padded, self._view()))

    def copy_from(
        self,
        src: object,
        *,
        src_layout: str | None = None,
        scale: ArrayLike | None = None,
        mean: ArrayLike | None = None,
        std: ArrayLike | None = None,
    ) -> None:
        """Overwrite this tensor with `(src * scale - mean) / std`, in one pass.

        The same pass reorders the axes, converts the dtype, quantizes, and moves between devices.

        Args:
            src: a tensor, an array or a number. Axes are matched by letter if both sides have a
                layout, and otherwise broadcast as in NumPy.
            src_layout: the layout of a source that has none, such as "HWC".
            scale: a number, or one for each channel.
            mean: likewise.
            std: likewise.

        Raises:
            ShapeError, DTypeError: the source does not fit. Nothing has been written.
            ReadOnlyError: this tensor cannot be written.

        >>> import numpy as np, pytensor as pt
        >>> planes = pt.empty((2, 1, 2), layout="CHW")
        >>> planes.copy_from(np.array([[[2, 4], [6, 8]]], "uint8"), src_layout="HWC", scale=0.5)
        >>> planes.tolist()
        [[[1.0, 3.0]], [[2.0, 4.0]]]
        """
        dst = self._view()
        # The usual case makes no further Python call: each is a few percent of a small copy.
        source = src._handle if type(src) is Tensor else fast.borrow_array(src)
        if source is not None and dst.on_host and source.on_host:
            fast.copy(dst, source, src_layout, scale, mean, std)
        else:
            copying.assign(dst, src, src_layout, scale, mean, std)

    def fill(self, value: complex) -> None:
        """Set every element to a number. A quantized tensor stores the integer that stands for it.

        Raises:
            ReadOnlyError: this tensor cannot be written.
        """
        copying.fill(self._view(), value)

    def to(
        self,
        dtype: DTypeLike | None = None,
        *,
        layout: str | None = None,
        src_layout: str | None = None,
        quantization: Quantization | None = None,
        target: str | None = None,
        scale: ArrayLike | None = None,
        mean: ArrayLike | None = None,
        std: ArrayLike | None = None,
    ) -> Tensor:
        """Return a new dense copy, converted as `copy_from` would. What is left out stays as it is.

        Args:
            dtype: the copy's.
            layout: the order to put the axes in, such as "NCHW".
            src_layout: what this tensor's axes are, if it has no layout.
            quantization: the copy's.
            target: the device to put it on.
            scale: as for `copy_from`.
            mean: likewise.
            std: likewise.

        Raises:
            ShapeError, DTypeError, TargetError: that conversion is not possible.

        >>> import pytensor as pt
        >>> pt.as_tensor([0.5, -1.0]).to("int8", quantization=pt.Quantization(0.25)).tolist()
        [2, -4]
        """
        src = views.labelled(self._view(), src_layout)
        device = None if target is None else parse_target(target)
        return tensor_of_handle(
            copying.converted(src, device, dtype, layout, quantization, (scale, mean, std))
        )

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: Device | None = None,
        copy: bool | None = None,
    ) -> Any:
        return dlpack.produce(
            self._view(),
            copying.converted,
            stream=stream,
            max_version=max_version,
            dl_device=dl_device,
            copy=copy,
        )

    def __dlpack_device__(self) -> Device:
        return self._view().device

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return pickling.restore, packing.pack(self._view(), int(protocol))

    def __repr__(self) -> str:
        return printing.show(type(self).__name__, self._view)

    def _repr_html_(self) -> str | None:
        return printing.show_html(type(self).__name__, self._view)


class Tensor(TensorBase):
    """An array of numbers in memory that lives as long as anything can reach it.

    Make one with `empty`, `zeros`, `as_tensor`, `from_dlpack` or `from_pointer`. Its elements can
    be written, but its shape, dtype and place in memory never change. A view shares its buffer.

    >>> import pytensor as pt
    >>> with pt.zeros((2, 2), "int32") as whole:
    ...     row = whole[1]
    >>> row.tolist()  # the view keeps the buffer alive
    [0, 0]
    """

    __slots__ = ("_handle",)
    _handle: Handle | None

    def __init__(self, *_: object, **__: object) -> None:
        raise TypeError("make a Tensor with empty, zeros, as_tensor, from_dlpack or from_pointer")

    def _view(self) -> Handle:
        handle = self._handle
        if handle is None:
            raise StateError("this Tensor has been released")
        return handle

    def numpy(self) -> NDArray[Any]:
        return (self._handle or self._view()).numpy()  # one call fewer, for each result of a run

    def release(self) -> None:
        self._handle = None
        fast.drain()

    def __copy__(self) -> Tensor:
        return self.to()

    def __deepcopy__(self, memo: object) -> Tensor:
        return self.to()


fast.configure_tensors(Tensor)
# It takes the handle over. Pass `handle.clone()` if something else may hold it too.
tensor_of_handle: Callable[[Handle], Tensor] = fast.tensor_of_handle


def check_is_tensor(given: object) -> None:
    if not isinstance(given, TensorBase):
        raise TypeError(f"expected a tensor, got {type(given).__name__}: use as_tensor")


def handle_of(tensor: TensorBase) -> Handle:
    """The memory that it shows at this moment."""
    return tensor._view()


def root_address(holder: Any) -> int:
    """Of a tensor's or a TensorReference's pt_buffer, or 0."""
    if not hasattr(holder, "_root"):
        raise TypeError(f"expected a tensor or a TensorReference, got {type(holder).__name__}")
    return int(holder._root())


def _length(handle: Handle) -> int:
    if handle.ndim == 0:
        raise TypeError("a tensor of rank 0 has no length: use item()")
    return handle.shape[0]
