"""TensorBase, which every kind of tensor derives from, and the plain Tensor that its views are."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self, SupportsIndex

from pytensor._core import Handle, dtypes, fast, ffi, lib
from pytensor._core.calls import root_of
from pytensor._core.descriptions import AllocationDescription, describe
from pytensor._core.devices import Device, parse_target, target_name
from pytensor.errors import StateError
from pytensor.tensors import copying, dlpack, packing, printing, views
from pytensor.tensors.info import Shape, ShapeLike, TensorInfo, axis_order, offset_at
from pytensor.tensors.quantization import Quantization, quantization_of
from pytensor.tensors.values import Values

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

# Each is told of every later subclass of TensorBase.
subclass_listeners: list[Callable[[type[TensorBase]], None]] = []


class TensorBase(Values):
    """What Tensor, SubTensor and IOTensor share.

    Each method takes the view of this moment once, and holds it in a local while it works, so
    another thread may release or re-point the tensor at any time.
    """

    __slots__ = ("__weakref__",)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for listener in subclass_listeners:
            listener(cls)

    def _root_handle(self) -> Handle:
        """A handle on the root that exists already, so that asking does not add a reference."""
        return self._view()

    def release(self) -> None:
        """Drop this handle now. Views, exports and calls in flight stay valid."""
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    @property
    def shape(self) -> Shape:
        return self._view().shape

    @property
    def dtype(self) -> dtypes.DType:
        return self._view().dtype

    @property
    def ndim(self) -> int:
        return self._view().ndim

    @property
    def size(self) -> int:
        return self._view().size

    @property
    def nbytes(self) -> int:
        return self._view().nbytes

    @property
    def strides(self) -> Shape:
        """In bytes."""
        return self._view().strides

    @property
    def layout(self) -> str | None:
        """One letter per axis, such as "NCHW"."""
        return self._view().layout

    @property
    def quantization(self) -> Quantization | None:
        return quantization_of(self._view())

    @property
    def info(self) -> TensorInfo:
        return views.info_of(self._view())

    @property
    def target(self) -> str:
        return target_name(self._view().device)

    @property
    def readonly(self) -> bool:
        return self._view().readonly

    @property
    def is_contiguous(self) -> bool:
        """Whether it is dense and row-major."""
        return self._view().is_contiguous

    @property
    def address(self) -> int:
        """Of the first element; 0 with no buffer, and for OpenCL memory, which has no address."""
        return self._view().address

    @property
    def offset(self) -> int:
        """The bytes from the root's start to the first element."""
        return self._view().offset

    def calc_offset(self, coords: ShapeLike) -> int:
        """The bytes from the first element to the one at `coords`."""
        handle = self._view()
        return offset_at(handle.shape, handle.strides, coords)

    def describe(self) -> AllocationDescription | None:
        """The root's description, or None with no buffer."""
        fast.drain()
        handle = self._root_handle()
        return describe(root_of(handle))

    def shares_buffer_with(self, other: Any) -> bool:
        """Whether a tensor or a TensorReference has the same root, overlapping or not."""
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
        """A view with no layout. CopyRequiredError if no strides can express it."""
        dims = fast.integers(shape[0] if len(shape) == 1 else shape, "shape")
        return tensor_of_handle(fast.make(lib.pt_tensor_reshape, self._view(), len(dims), dims))

    def transpose(self, *axes: ShapeLike | str | None) -> Tensor:
        """A view with the axes in this order, or in that of a layout; reversed by default."""
        handle = self._view()
        given: Any = axes[0] if len(axes) == 1 else axes or None
        if isinstance(given, str):
            return tensor_of_handle(views.in_layout(handle, given).clone())
        order = ffi.NULL if given is None else axis_order(given, "axes", handle.ndim)
        return tensor_of_handle(fast.make(lib.pt_tensor_transpose, handle, order))

    def view(self, dtype: DTypeLike) -> Tensor:
        """The same bytes as another dtype, with no quantization."""
        return tensor_of_handle(
            fast.make(lib.pt_tensor_reinterpret, self._view(), dtypes.code_of(dtype))
        )

    def padded(self) -> Tensor:
        """The view with the border that `padding=` asked for."""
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
        """Set this to `(src * scale - mean) / std`, reordering and converting in the same pass."""
        dst = self._view()
        # The usual case makes no further Python call: each is a few percent of a small copy.
        source = src._handle if type(src) is Tensor else fast.borrow_array(src, None)
        if source is not None and dst.on_host and source.on_host:
            fast.copy(dst, source, src_layout, scale, mean, std)
        else:
            copying.assign(dst, src, src_layout, scale, mean, std)

    def fill(self, value: complex) -> None:
        """Set every element to a real value."""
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
        """A new dense tensor, made as `copy_from` would. `layout` reorders the data."""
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
        return restore, packing.pack(self._view(), int(protocol))

    def __repr__(self) -> str:
        return printing.show(type(self).__name__, self._view)

    def _repr_html_(self) -> str | None:
        return printing.show_html(type(self).__name__, self._view)


class Tensor(TensorBase):
    """An immutable description of memory in one reference-counted root buffer."""

    __slots__ = ("_handle",)
    _handle: Handle | None

    def __init__(self, *_: object, **__: object) -> None:
        raise TypeError("make a Tensor with empty, zeros, as_tensor, from_dlpack or from_pointer")

    def _view(self) -> Handle:
        handle = self._handle
        if handle is None:
            raise StateError("this Tensor has been released")
        return handle

    def release(self) -> None:
        self._handle = None
        fast.drain()

    def __copy__(self) -> Tensor:
        return self.to()

    def __deepcopy__(self, memo: object) -> Tensor:
        return self.to()


_new = Tensor.__new__


def tensor_of_handle(handle: Handle) -> Tensor:
    """Takes the handle over. Pass `handle.clone()` if something else may hold it too."""
    tensor = _new(Tensor)
    tensor._handle = handle
    return tensor


def restore(*packed: Any) -> Tensor:
    return tensor_of_handle(packing.unpack(*packed))


restore.__module__ = (
    "pytensor.tensors.pickling"  # the name that every release's pickles have for it
)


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
