"""A program's lifetime, which its Computation and its bindings share."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol, TypeAlias

from pytensor._core import Handle, copies, fast
from pytensor.memory import tracing
from pytensor.memory.accounts import ModelAccount
from pytensor.programs import text, values
from pytensor.programs.service import Program
from pytensor.programs.shape import ProgramShape
from pytensor.tensors import backends, copying
from pytensor.tensors.matching import contract_of


class Dependent(Protocol):
    """A binding's ports, which are emptied when the program goes."""

    def let_go(self) -> None: ...
    def held_memory(self) -> Iterator[tuple[str, Handle]]: ...


_Dependents: TypeAlias = "set[weakref.ref[Dependent]]"


class Loaded:
    """Every use of the program goes through `model`, which csrc/run/model.h describes.

    That frees the program when it is closed, or when the last owner and binding have gone. A port's
    *place* counts the inputs and then the outputs.
    """

    def __init__(
        self,
        program: Program,
        shape: ProgramShape,
        account: ModelAccount,
        service: str,
        clean_up: Callable[[], object],
    ) -> None:
        self.account, self.name, self.service, self.shape = account, account.name, service, shape
        self._dependents: _Dependents = set()
        self.infos, first_output = shape.parameters + shape.results, len(shape.parameters)
        places = [(str(info.name), place) for place, info in enumerate(self.infos)]
        self.input_places = dict(places[:first_output])
        self.output_places = dict(places[first_output:])
        notes = program.notes
        optional = {self.input_places[name] for name in shape.optional}
        optional.update(self.output_places[name] for name in notes.optional_outputs)
        refusal = f"cannot be used with {self.name!r} in {service}"
        self.model = fast.Model(
            name=self.name,
            infos=self.infos,
            contracts=tuple(
                contract_of(info, is_optional=place in optional)
                for place, info in enumerate(self.infos)
            ),
            input_count=first_output,
            input_places=self.input_places,
            output_places=self.output_places,
            account=account.runs_address,
            program=program,
            # None of these may hold `self`: the collector cannot see into a Model.
            endings=(
                partial(_let_go, self._dependents),
                account.remember,
                program.close,
                clean_up,
                account.close,
            ),
            no_timeout=program.no_timeout and f"timeout= {refusal}: {program.no_timeout}",
            no_cancel=program.no_cancel and f"{refusal}: {program.no_cancel}",
            session=program.session_address,
            device=program.device,
            alignment=program.alignment,
            overread_bytes=program.overread_bytes,
            takes_turns=not program.concurrent,
            shape_hint=program.shape_hint or None,
        )
        for name, place in places:
            lacked = notes.lacking.get(name) if place >= first_output else None
            self.model.note_port(
                place,
                is_unread=name in notes.unread,
                is_read_back=name in notes.read_back,
                is_on_device=name in notes.on_device,
                lacked_input=-1 if lacked is None else self.input_places[lacked],
            )
        account.open(partial(_held_memory, self._dependents))

    def require(self) -> Program:
        program: Program = self.model.require()
        return program

    def add_dependent(self, dependent: Dependent) -> None:
        self._dependents.add(weakref.ref(dependent, self._dependents.discard))


def _still_alive(references: _Dependents) -> list[Dependent]:
    """Other threads may add to the set meanwhile, which a WeakSet does not survive."""
    return [each for reference in references.copy() if (each := reference()) is not None]


def _let_go(dependents: _Dependents) -> None:
    for dependent in _still_alive(dependents):
        dependent.let_go()


def _held_memory(dependents: _Dependents) -> Iterator[tuple[str, Handle]]:
    for dependent in _still_alive(dependents):
        yield from dependent.held_memory()


fast.configure_runs(
    forbidders=copies.forbidden.holders,
    observers=tracing.open_traces,
    observe=tracing.begin_run,
    memory_for=values.memory_for,
    unpack_text=text.unpack,
    copy=copying.copy,
    wait_for_device=backends.wait,
)
