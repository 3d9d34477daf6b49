"""Planning a Job for copy.cl, and launching it.

Building a kernel takes a second or so. So small jobs share one general kernel, which reads its
Form at run time, and only a large job gets a kernel with its Form compiled in.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial
from importlib.resources import files
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pytensor._core import Handle
from pytensor._core.dtypes import DType
from pytensor.errors import TargetError
from pytensor.targets.jobs import Job, Step
from pytensor.targets.opencl.library import cl, translated_errors
from pytensor.targets.opencl.queues import Queue

if TYPE_CHECKING:
    from numpy.typing import NDArray

SPECIALISED_FROM = 1 << 18  # elements
_MOST_LANES = 4
_NEAR_BYTES = 16  # strides up to this are worth compiling in; there are few of them
_CPU_CHUNK, _GPU_GROUP, _GPU_ITEMS = 16384, 256, 4

# As copy.cl numbers them.
_BOOL, _SIGNED, _UNSIGNED, _FLOAT = range(4)
_KINDS = {"b": _BOOL, "i": _SIGNED, "u": _UNSIGNED, "f": _FLOAT}
_SMALL_FLOATS = {"float16": 4, "bfloat16": 5, "float8_e4m3fn": 6, "float8_e5m2": 7}


class Type(NamedTuple):
    kind: int
    size: int

    @property
    def is_wide(self) -> bool:
        """Whether float32 cannot hold all its values."""
        return self.size >= 4 and self != (_FLOAT, 4)


class Side(NamedTuple):
    """One real number of each element: all of it, or a part of a complex one."""

    type: Type
    offset: int
    strides: tuple[int, ...]


class Axis(NamedTuple):
    size: int
    strides: tuple[int, ...]  # of dst and src in bytes, then of each step's table in entries


class Form(NamedTuple):
    """copy.cl's `form`, field for field."""

    dst_kind: int
    dst_size: int
    src_kind: int
    src_size: int
    dequantizes: bool
    normalizes: bool
    quantizes: bool
    is_wide: bool
    is_aligned: bool
    lanes: int
    tables_follow_row: bool
    has_strides: bool
    dst_lane: int
    src_lane: int
    dst_row: int
    src_row: int


@cache
def _type_of(dtype: DType) -> Type:
    if dtype.name in _SMALL_FLOATS:
        return Type(_SMALL_FLOATS[dtype.name], dtype.itemsize)
    if dtype.kind == "c":
        return Type(_FLOAT, dtype.itemsize // 2)
    return Type(_KINDS[dtype.kind], dtype.itemsize)


def run(queue: Queue, job: Job) -> None:
    for dst, src, steps in _real_and_imaginary_parts(job):
        _launch(queue, job, dst, src, steps)


def _real_and_imaginary_parts(
    job: Job,
) -> Iterator[tuple[Side, Side | None, tuple[Step | None, ...]]]:
    """The real parts, then any imaginary ones, which are scaled but not shifted. None is zeros."""
    dst, src = (_side_of(memory, as_bits=job.copies_bits) for memory in (job.dst, job.src))
    yield dst, src, job.steps
    if dst.type.size == job.dst.dtype.itemsize:
        return
    dst, src = (side._replace(offset=side.offset + side.type.size) for side in (dst, src))
    if job.src.dtype.kind != "c":
        yield dst, None, (None, None, None)
    else:
        step = job.normalize
        unshifted = step and step._replace(offsets=np.full_like(step.offsets, -0.0))
        yield dst, src, (None, unshifted, None)


def _side_of(memory: Handle, *, as_bits: bool) -> Side:
    dtype = memory.dtype
    kind = Type(_UNSIGNED, min(dtype.itemsize, 8)) if as_bits else _type_of(dtype)
    return Side(kind, memory.offset, memory.strides)


def _merged_axes(
    shape: tuple[int, ...], dst: Side, src: Side, steps: tuple[Step | None, ...]
) -> list[Axis]:
    """Sorted and merged, innermost first: the lanes, the row, and then the rest."""
    found = []
    for at, size in enumerate(shape):
        # Where the destination repeats one element, any one of the writes will do.
        if size > 1 and dst.strides[at]:
            tables = (int(step is not None and step.axis == at) for step in steps)
            found.append(Axis(size, (dst.strides[at], src.strides[at], *tables)))
    axes: list[Axis] = []
    for axis in sorted(found, key=lambda axis: abs(axis.strides[0])):
        if axes and axis.strides == tuple(axes[-1].size * stride for stride in axes[-1].strides):
            axes[-1] = Axis(axes[-1].size * axis.size, axes[-1].strides)
        else:
            axes.append(axis)
    unit = Axis(1, (0,) * 5)
    if len(axes) < 2 or axes[0].size > _MOST_LANES:
        axes.insert(0, unit)
    return axes if len(axes) > 1 else [unit, unit]


def _choose_form(dst: Side, src: Side, steps: tuple[Step | None, ...], axes: list[Axis]) -> Form:
    lanes, row = axes[:2]
    strides = (*lanes.strides[:2], *row.strides[:2])
    is_near = max(map(abs, strides)) <= _NEAR_BYTES
    is_aligned = not any(
        distance % max(side.type.size, 1)
        for column, side in enumerate((dst, src))
        for distance in (side.offset, *(axis.strides[column] for axis in axes))
    )
    return Form._make(
        (
            *dst.type,
            *src.type,
            *(step is not None for step in steps),
            steps[1] is not None and (dst.type.is_wide or src.type.is_wide),
            is_aligned,
            lanes.size,
            any(row.strides[2:]),
            is_near,
            *(strides if is_near else (0, 0, 0, 0)),
        )
    )


def _pack_table(step: Step | None, is_wide: bool) -> NDArray[np.int64]:
    """Each entry's factor and offset, as the bits of a long."""
    if step is None:
        return np.empty(0, np.int64)
    table = np.empty((len(step.factors), 2), np.int64)
    for column, values in enumerate((step.factors, step.offsets)):
        if values.dtype == np.int64 or is_wide:
            table[:, column] = values.view(np.int64)
        else:
            with np.errstate(over="ignore"):
                table[:, column] = values.astype(np.float32).view(np.int32)
    return table.ravel()


def _launch(
    queue: Queue, job: Job, dst: Side, src: Side | None, steps: tuple[Step | None, ...]
) -> None:
    # copy.cl reads an element of no bytes as zero.
    src = src or Side(Type(_UNSIGNED, 0), 0, (0,) * job.dst.ndim)
    axes = _merged_axes(job.dst.shape, dst, src, steps)
    form = _choose_form(dst, src, steps, axes)
    if form.is_wide or (_FLOAT, 8) in (dst.type, src.type):
        _require_doubles(queue, job)
    tables = [_pack_table(step, form.is_wide and at == 1) for at, step in enumerate(steps)]
    starts = np.cumsum([0, *(table.size // 2 for table in tables[:2])]).tolist()

    with translated_errors(queue.target):
        kernel, widest = _cached_kernel(queue, form if job.dst.size >= SPECIALISED_FROM else None)
        row = axes[1].size
        width = min(widest, 1 << (row - 1).bit_length())
        chunk = _CPU_CHUNK if widest == 1 else width * _GPU_ITEMS
        groups = -(-row // chunk) * prod(axis.size for axis in axes[2:])
        header = [*form, chunk, len(axes), dst.offset, src.offset, *starts]
        words = header + [word for axis in axes for word in (axis.size, *axis.strides)]
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        plan = cl.Buffer(queue.context, flags, hostbuf=np.concatenate([words, *tables]))
    sides = queue.buffer_of(job.dst), queue.buffer_of(job.src)
    start = partial(kernel, queue.raw, (groups * width,), (width,), *sides, plan)
    queue.submit(start, job.dst, job.src)


def _require_doubles(queue: Queue, job: Job) -> None:
    if not has_doubles(queue.raw.device):
        raise TargetError(
            f"this copy from {job.src.dtype} to {job.dst.dtype} needs float64 arithmetic, which "
            f"{queue.target!r} ({queue.raw.device.name}) lacks: convert on the host"
        )


def has_doubles(device: Any) -> bool:
    return bool(device.double_fp_config)


def is_cpu(device: Any) -> bool:
    return bool(device.type & cl.device_type.CPU)


def _cached_kernel(queue: Queue, form: Form | None) -> tuple[Any, int]:
    """The kernel, and the most work-items to give a group."""
    if form not in queue.kernels:
        queue.kernels[form] = _build_kernel(queue, form)
    return queue.kernels[form]


def _build_kernel(queue: Queue, form: Form | None) -> tuple[Any, int]:
    device = queue.raw.device
    exact = device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT
    macros = {
        "ON_CPU": is_cpu(device),
        "HAS_DOUBLES": has_doubles(device),
        "DIVIDES_EXACTLY": bool(exact),
    }
    lines = [f"#define {name} {int(value)}" for name, value in macros.items()]
    if form is not None:
        lines.append(f"#define FORM {', '.join(str(int(field)) for field in form)}")
    lines += [files(__package__).joinpath(name).read_text() for name in ("convert.cl", "copy.cl")]
    options = ["-cl-fp32-correctly-rounded-divide-sqrt"] if exact else []
    program = cl.Program(queue.context, "\n".join(lines)).build(options, [device])
    kernel = cl.Kernel(program, "copy")
    widest = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device)
    return kernel, 1 if is_cpu(device) else min(widest, _GPU_GROUP)
