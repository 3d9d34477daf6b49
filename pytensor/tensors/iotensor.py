"""A stable name for a model's input or output, whose memory changes."""

from __future__ import annotations

import weakref
from dataclasses import replace
from enum import Enum, auto
from operator import index
from typing import Any, NamedTuple

import numpy as np

from pytensor._core import Handle, fast
from pytensor._core.locks import ForkSafeLock
from pytensor.errors import CapacityError, CopyRequiredError, DTypeError, ShapeError, StateError
from pytensor.tensors import importing, roots, views
from pytensor.tensors.info import Shape, ShapeLike, TensorInfo, fixed_shape, format_type
from pytensor.tensors.lazy import LazyTensor
from pytensor.tensors.matching import contract_of
from pytensor.tensors.quantization import Quantization

# Two threads that link two IOTensors to each other must not both find no cycle.
_linking = ForkSafeLock()
# Replaced whenever the middle of a chain changes, which voids every `_stand_in`.
_chains_version = object()


class Kind(Enum):
    TENSOR = auto()  # given by set_tensor
    BYTES = auto()  # given by set_user_tensor
    OWN = auto()  # allocated by apply_shape
    RESULT = auto()  # adopted from a run, so others hold it and it is never reused


GIVEN = (Kind.TENSOR, Kind.BYTES)
_RAW = (Kind.BYTES, Kind.OWN)  # with no description but the original's


class Pointee(NamedTuple):
    source: Handle | LazyTensor
    kind: Kind
    capacity: int = 0  # of a Handle; a lazy source is asked each time
    has_shape: bool = True
    new_shape: Shape | None = None  # set if the shape was changed


class IOTensor(LazyTensor):
    """A tensor that can be pointed at other memory, and checks whatever it is pointed at.

    Windows of it, and other IOTensors that point at it, follow it. It starts with no memory.

    Args:
        info: what the memory has to be. Its open dimensions may have any size.

    >>> import numpy as np, pytensor as pt
    >>> frame = pt.IOTensor(pt.TensorInfo((None, 3), "uint8"))
    >>> frame.set_tensor(np.ones((5, 3), "uint8"))
    >>> frame.shape
    (5, 3)
    """

    __slots__ = ("_contract", "_dynamic", "_info", "_label", "_stand_in")
    _link: Pointee | None

    def __init__(self, info: TensorInfo) -> None:
        if not isinstance(info, TensorInfo):
            raise TypeError(f"expected a TensorInfo, got {type(info).__name__}")
        self._link = None
        label = f"IOTensor {info.name!r}" if info.name else "this IOTensor"
        self._describe_by(info, contract_of(info, label))

    def _describe_by(self, info: TensorInfo, contract: fast.Contract) -> None:
        self._info, self._contract, self._label = info, contract, contract.label
        self._is_source = self._dynamic = False
        self._stand_in: tuple[object, weakref.ref[IOTensor]] | None = None

    @property
    def orig_info(self) -> TensorInfo:
        """The TensorInfo that it was made with."""
        return self._info

    @property
    def orig_layout(self) -> str | None:
        """The layout that it was made with, or None."""
        return self._info.layout

    @property
    def is_null(self) -> bool:
        """Whether there is no memory at the end of what it points to."""
        return any(link is None for _, link in self._chain())

    @property
    def is_dynamic(self) -> bool:
        """Whether its shape may differ from the declared one, here or in what it points at.

        That is so with an open dimension, after `set_dynamic`, and after a change of shape.
        """
        return any(
            node._dynamic
            or fixed_shape(node._info) is None
            or bool(link and link.new_shape is not None)
            for node, link in self._io_chain()
        )

    @property
    def is_constant(self) -> bool:
        """Whether its description, or that of what it points at, makes it read-only."""
        return any(isinstance(node, IOTensor) and node._info.constant for node, _ in self._chain())

    @property
    def info(self) -> TensorInfo:
        """The description of the memory that it shows now, under its own name."""
        return replace(super().info, name=self._info.name, constant=self.is_constant)

    @property
    def layout(self) -> str | None:
        """The layout of what it points at, or else the one that it was made with."""
        return self._known_info().layout

    @property
    def quantization(self) -> Quantization | None:
        """The quantization of what it points at, or else the one that it was made with."""
        return self._known_info().quantization

    @property
    def total_size(self) -> int:
        """The bytes of the memory that it was given, which a new shape may use."""
        last, link = self._io_chain()[-1]
        if link is None:
            raise last._null_error()
        return link.capacity if isinstance(link.source, Handle) else link.source.nbytes

    def set_dynamic(self) -> None:
        """Accept memory of any shape from now on. A GraphTensor still keeps to its model's."""
        self._dynamic = True

    def set_tensor(self, tensor: object) -> None:
        """Point it at other memory, with no copy.

        Args:
            tensor: an array or any kind of tensor, which is kept alive; or None, for no memory.

        Raises:
            DTypeError: the dtype or the quantization differs, or the memory cannot be shared.
            ShapeError: the rank or a fixed dimension differs.
            StateError: IOTensors would point at each other in a circle.
        """
        self._point(None if tensor is None else self._accept(tensor))

    def _accept(self, given: object) -> Pointee:
        """Check what is given, and change nothing."""
        if isinstance(given, LazyTensor):
            self._check(contract_of(given._known_info()))
            return Pointee(given, Kind.TENSOR)
        handle = share_for(self._label, self._info, given)
        self._check(handle)
        return Pointee(self._contract.labelled(handle), Kind.TENSOR, handle.nbytes)

    def _check(self, given: Handle | fast.Contract) -> None:
        self._contract.check_values(given)
        if not self._dynamic:
            self._contract.check_shape(given)

    def set_user_tensor(self, buffer: Any, size: int | None = None) -> None:
        """Point it at raw bytes, which it sees with its own dtype and shape.

        If a dimension is open, it has no shape until `set_shape` or a run gives it one.

        Args:
            buffer: any contiguous buffer. It is kept alive, and cannot be resized meanwhile.
            size: how many of its first bytes may be used; by default, all.

        Raises:
            CapacityError: the bytes are too few.
            CopyRequiredError: the buffer is not contiguous.
        """
        raw = _raw_bytes(self._label, buffer)
        capacity = raw.nbytes if size is None else index(size)
        if not 0 <= capacity <= raw.nbytes:
            raise CapacityError(f"'size' is {size}, but the buffer has {raw.nbytes} bytes")
        link = Pointee(raw, Kind.BYTES, capacity, has_shape=False)
        shape = fixed_shape(self._info)
        self._point(link if shape is None else self._reshaped(link, shape, self._info))

    def set_shape(self, shape: ShapeLike) -> None:
        """See the same memory with another shape. Views that were taken earlier stay valid.

        Raises:
            CapacityError: the memory is too small.
            CopyRequiredError: the memory is strided.
            StateError: it has no memory.
        """
        self._change_shape(shape, allocate=False)

    def apply_shape(self, shape: ShapeLike) -> None:
        """Take a shape, and allocate memory for it unless some was given.

        Memory of its own grows as needed, with unspecified contents. With memory that was given,
        this is `set_shape`.
        """
        self._change_shape(shape, allocate=True)

    def _change_shape(self, shape: ShapeLike, *, allocate: bool) -> None:
        dims = fast.integers(shape, "shape")
        if min(dims, default=0) < 0:
            raise ShapeError(f"{self._label} cannot take shape {dims}: a dimension is negative")
        chain = self._io_chain()
        last, link = chain[-1]
        if allocate and (link is None or link.kind is Kind.RESULT or last._outgrown(link, dims)):
            info = last._info
            order = info.minor_to_major if len(info.minor_to_major or ()) == len(dims) else None
            made = roots.allocate(dims, info.dtype, name=info.name, minor_to_major=order)
            before = fixed_shape(info) if link is None else None
            changed = Pointee(last._contract.labelled(made), Kind.OWN, made.nbytes)
            changed = changed._replace(new_shape=None if dims == before else dims)
        elif link is None:
            raise last._null_error()
        else:
            changed = last._with_shape(link, dims)
        shown = last._derive(upstream_of(changed), changed)
        for node, _ in chain:
            node._check_new_shape(shown)
        last._point(changed)

    def _check_new_shape(self, memory: Handle) -> None:
        """An IOTensor takes any; a GraphTensor does not."""

    def _outgrown(self, link: Pointee, shape: Shape) -> bool:
        return link.kind is Kind.OWN and TensorInfo(shape, self._info.dtype).nbytes > link.capacity

    def _with_shape(self, link: Pointee, shape: Shape) -> Pointee:
        if link.has_shape and self._derive(upstream_of(link), link).shape == shape:
            return link
        link = link._replace(new_shape=shape)
        if isinstance(link.source, LazyTensor):
            return link
        return self._reshaped(link, shape, self._info if link.kind in _RAW else None)

    def _reshaped(self, link: Pointee, shape: Shape, info: TensorInfo | None) -> Pointee:
        handle = self._fit(upstream_of(link), link.capacity, shape, info)
        return link._replace(source=self._contract.labelled(handle), has_shape=True)

    def _fit(self, handle: Handle, capacity: int, shape: Shape, info: TensorInfo | None) -> Handle:
        """`handle`'s bytes as `shape`: as raw bytes seen with `info`, or else as a dense tensor."""
        needed = TensorInfo(shape, self._info.dtype).nbytes
        if needed > capacity:
            raise CapacityError(
                f"{self._label} needs {needed} bytes for {format_type(self._info.dtype, shape)}, "
                f"but its memory has {capacity}. Give it a larger buffer."
            )
        if info is None and not handle.is_contiguous:
            raise CopyRequiredError(
                f"{self._label} points at strided memory, which has no dense bytes to see as "
                f"{shape}. Point it at a dense copy, from to()."
            )
        return views.redescribed(handle, shape, info)

    def _point(self, link: Pointee | None) -> None:
        global _chains_version
        previous = self._link  # held, so that its deleters run outside the lock
        try:
            if link is not None and isinstance(link.source, LazyTensor):
                _linking.call(self._link_to_lazy, link, link.source)
            else:
                self._link = link
        finally:
            if self._is_source:
                _chains_version = object()
        del previous

    def _link_to_lazy(self, link: Pointee, source: LazyTensor) -> None:
        # Only what is pointed at can be in a circle, so a growing chain's head is not walked.
        if source is self or (self._is_source and any(n is self for n, _ in source._chain())):
            raise StateError(f"{self._label} cannot point at something that points at it")
        source._is_source = True
        self._link = link

    def _known_info(self) -> TensorInfo:
        return LazyTensor._known_info(self._find_stand_in())

    def _find_stand_in(self) -> IOTensor:
        """The furthest IOTensor down the chain that looks just as this one does.

        Each link remembers it, so building a long chain does not walk it again and again.
        """
        version, passed, found = _chains_version, [], self
        while type(found) is IOTensor:
            known, link = found._stand_in, found._link
            if known and known[0] is version and (remembered := known[1]()) is not None:
                found = remembered
                break
            if not (link and isinstance(link.source, IOTensor) and link.new_shape is None):
                break
            passed.append(found)
            found = link.source
        for node in reversed(passed):
            if any(_defaults(node._info)) and _defaults(node._info) != _defaults(found._info):
                found = node
            node._stand_in = version, weakref.ref(found)
        return found

    def release(self) -> None:
        self._point(None)
        fast.drain()

    def _io_chain(self) -> list[tuple[IOTensor, Pointee | None]]:
        """This and the IOTensors that it forwards to directly."""
        chain = [(self, self._link)]
        while (link := chain[-1][1]) and isinstance(link.source, IOTensor):
            chain.append((link.source, link.source._link))
        return chain

    def _null_error(self) -> Exception:
        return StateError(f"{self._label} has no memory: give it some with set_tensor")

    def _derive(self, upstream: Handle, link: Pointee) -> Handle:
        if not link.has_shape:
            raise StateError(
                f"{self._label} has a buffer, but {self._info} has open dimensions: call set_shape"
            )
        if upstream is link.source:
            return upstream  # checked and labelled when it was given
        if link.new_shape is not None:
            upstream = self._fit(upstream, upstream.nbytes, link.new_shape, None)
        self._contract.check_values(upstream)
        self._check_new_shape(upstream)
        return self._contract.labelled(upstream)

    def _declare(self, upstream: TensorInfo | None, link: Pointee | None) -> TensorInfo:
        info = self._info
        if upstream is None:
            return replace(info, shape=None) if self._dynamic else info
        fits = upstream.shape is None or len(info.layout or "") == len(upstream.shape)
        return replace(
            upstream,
            layout=upstream.layout or (info.layout if fits else None),
            quantization=upstream.quantization or info.quantization,
        )


def _defaults(info: TensorInfo) -> tuple[object, ...]:
    return info.layout, info.quantization, info.constant


def share_for(label: str, info: TensorInfo, given: object) -> Handle:
    """The memory of what is to be bound, which is never a copy."""
    handle = importing.share(given)
    if handle is None:
        raise DTypeError(
            f"{label} expects {info}, but {importing.why_not_shared(given)}. "
            "Binding never copies or converts: allocate it and use copy_from."
        )
    return handle


def upstream_of(link: Pointee) -> Handle:
    return link.source if isinstance(link.source, Handle) else link.source._view()


def _raw_bytes(label: str, buffer: Any) -> Handle:
    """A handle whose first element is the buffer's first byte."""
    if isinstance(buffer, (np.ndarray, fast.BufferExporter)):
        handle = importing.share(buffer)  # the buffer protocol would refuse bfloat16
    else:
        try:
            view = memoryview(buffer)
        except TypeError:
            raise DTypeError(f"{label} needs a buffer, got {type(buffer).__name__}") from None
        handle = importing.share(np.frombuffer(view, np.uint8)) if view.c_contiguous else None
    if handle is None or not handle.is_contiguous:
        raise CopyRequiredError(
            f"{label} needs a contiguous buffer: use set_tensor for strided memory"
        )
    return handle.clone()
