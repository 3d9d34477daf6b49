"""What runs have in common whatever their memory: it is worked out once for a choice of outputs."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import NamedTuple, TypeAlias

from pytensor._core import fast
from pytensor.memory.accounts import ModelAccount
from pytensor.programs import staging, values
from pytensor.programs.service import Copy, Program
from pytensor.programs.shape import OpaqueInfo, ProgramShape, unknown_name
from pytensor.tensors import views
from pytensor.tensors.info import TensorInfo
from pytensor.tensors.tensor import Tensor

# What `outputs=` and `ops=` were, or None if both were left out.
Wish: TypeAlias = tuple[tuple[str, ...] | None, tuple[str, ...]] | None

_OPEN = _NOWHERE = -1
_describe_copy = lru_cache(256)(Copy)  # finding one is quicker than making it


class Carried(NamedTuple):
    """What `Binding.carry` was given."""

    pairs: tuple[tuple[str, str], ...] = ()  # an output, and its input
    in_place: bool = False


class Output(NamedTuple):
    name: str
    carried_to: int | None  # an input's place
    is_returned: bool  # False if it is computed only to be carried


class Plan:
    """It holds no address and no shape of any run, so every binding and thread can share it."""

    def __init__(
        self,
        program: Program,
        account: ModelAccount,
        shape: ProgramShape,
        wish: Wish,
        carried: Carried,
    ) -> None:
        names, ops = wish or (None, ())
        places = {str(port.name): place for place, port in enumerate(shape.results)}
        if names is None:
            names = tuple(str(p.name) for p in shape.results if not isinstance(p, OpaqueInfo))
        for name in names:
            if name not in places:
                raise unknown_name("output", name, places)
            if isinstance(port := shape.results[places[name]], OpaqueInfo):
                raise values.unusable(f"output {name!r}", port)
        program.check_ops(ops)

        input_places = {str(port.name): place for place, port in enumerate(shape.parameters)}
        targets = {output: input_places[input_] for output, input_ in carried.pairs}
        returned = set(names)
        wanted = tuple(dict.fromkeys([*names, *targets]))
        self.outputs = [Output(name, targets.get(name), name in returned) for name in wanted]
        self.no_memory = (None,) * len(wanted)
        self.runner = program.runner(wanted, ops)
        self.run = self.runner.run
        self.may_be_absent = shape.optional.union(self.runner.unread)
        # Whether a run whose memory is all plain needs only `gather`, `run` and `finish`.
        self.has_shortcut = not carried.in_place and not self.runner.copies_inside

        first_cell = len(shape.parameters)
        shortcut = fast.Shortcut(
            Tensor,
            tuple(self._input_rule(program, port) for port in shape.parameters),
            tuple(
                _output_rule(each, shape.results[places[each.name]], first_cell + places[each.name])
                for each in self.outputs
            ),
            program.overread_bytes,
            account.runs_address,
        )
        self.gather, self.finish = shortcut.gather, shortcut.finish
        rules = tuple(_realigning_rule(program, account.name, port) for port in shape.parameters)
        self.realign = partial(fast.realign, rules)

    def _input_rule(self, program: Program, port: TensorInfo) -> tuple[object, ...]:
        """The fields of an input_rule in csrc/python/shortcut.c."""
        dims = (None,) * len(port.layout) if port.shape is None and port.layout else port.shape
        return (
            port.name,
            None if port.dtype.hasobject else port.dtype,
            None if dims is None else [size if isinstance(size, int) else _OPEN for size in dims],
            port.layout,
            staging.alignment_for(program, port.dtype),
            port.quantization is not None,
            port.name in self.may_be_absent,
            port.name not in self.runner.input_obstacles,
        )


def _realigning_rule(program: Program, model: str, port: TensorInfo) -> tuple[object, ...]:
    """The items of a rule in csrc/python/realigning.c."""
    name, alignment = str(port.name), staging.alignment_for(program, port.dtype)
    reason = staging.misaligned(alignment).reason
    return name, staging.staged_name(model, name), alignment, reason, _describe_copy


def _output_rule(output: Output, port: TensorInfo, cell: int) -> tuple[object, ...]:
    """The fields of an output_rule in csrc/python/shortcut.c."""
    label = partial(views.with_defaults, info=port) if views.has_defaults(port) else None
    carried_to = _NOWHERE if output.carried_to is None else output.carried_to
    return output.name, cell, label, carried_to, output.is_returned
