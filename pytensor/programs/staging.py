"""Deciding, port by port, whether a runtime can use memory where it is."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from pytensor._core import Handle, fast
from pytensor._core.devices import target_name
from pytensor._core.dtypes import DType
from pytensor.programs.service import Obstacle, Program
from pytensor.tensors import copying, views
from pytensor.tensors.info import TensorInfo

_ALLOCATE = "Use the memory that binding.allocate() gives."

STRIDED = Obstacle("the memory is strided", _ALLOCATE)
OTHER_LAYOUT = Obstacle("the memory is in another layout", _ALLOCATE)
ALIASED = Obstacle("the memory overlaps another port's", "Give each output memory of its own.")
SHAPE_UNKNOWN = Obstacle(
    "the shape is not known before the run",
    "Give the output no memory, or a tensor of exactly the shape that it will have.",
)
ALIASES_INPUT = Obstacle(
    "the result is an input's own memory", "Leave it out of outputs=, and read the input instead."
)
TEXT = Obstacle("strings are always copied", "Allow copies, or leave the port out.")
AT_THE_EDGE = Obstacle(
    "the memory ends at the edge of a page, and the runtime reads past the end", _ALLOCATE
)


def in_port_order(memory: Handle, port: TensorInfo) -> Handle:
    return views.in_layout(memory, port.layout) if port.layout and memory.layout else memory


def obstacle_for(program: Program, given: Handle, ordered: Handle) -> Obstacle | None:
    """What keeps any runtime from this memory. `ordered` is `given` in the port's order."""
    if ordered.size == 0 and ordered.on_host:
        return None
    target = "cpu" if ordered.on_host else target_name(ordered.device)
    if target not in program.targets:
        return Obstacle(
            f"the memory is on {target}, where the model does not run",
            'Move it yourself, with to(target="cpu") or copy_from.',
        )
    if not ordered.is_contiguous:
        return OTHER_LAYOUT if given.is_contiguous else STRIDED
    alignment = alignment_for(program, ordered.dtype)
    return misaligned(alignment) if ordered.address % alignment else None


def alignment_for(program: Program, dtype: DType) -> int:
    return max(program.alignment, dtype.alignment)


@cache
def misaligned(alignment: int) -> Obstacle:
    return Obstacle(f"the memory is not aligned to {alignment} bytes", _ALLOCATE)


def input_obstacle(program: Program, given: Handle, ordered: Handle) -> Obstacle | None:
    obstacle = obstacle_for(program, given, ordered)
    if obstacle is None and not fast.can_be_overread(ordered, program.overread_bytes):
        return AT_THE_EDGE
    return obstacle


def overlaps_any(memory: Handle, others: Iterable[object]) -> bool:
    return any(type(other) is Handle and memory.overlaps(other) for other in others)


def staged_name(model: str, port: str) -> str:
    """In the ledger."""
    return f"{model}: staged {port}"


def dense_copy(memory: Handle, name: str) -> Handle:
    """The stored values, in new host memory."""
    made = fast.allocate(memory.shape, memory.dtype, None, False, name)
    copy_bits(made, memory)
    return made


def copy_bits(dst: Handle, src: Handle) -> None:
    copying.copy(views.unlabelled(dst), views.unlabelled(src))
