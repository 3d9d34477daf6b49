"""Which steps share a run, and what is done when a shared run fails."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import copy

from pytensor.errors import ArgumentError, CancelledError, DeadlineError
from pytensor.programs.batching import Hazards
from pytensor.programs.shape import OpaqueInfo, unknown_name
from pytensor.programs.streams.axes import Axes
from pytensor.programs.streams.stacking import Splitter, Stacker, Unsplittable, check_alike
from pytensor.programs.streams.steps import Call, Seat, Step, Stop
from pytensor.programs.streams.stores import Results, Store, require_idle
from pytensor.tensors.tensor import tensor_of_handle

_MOST_CHOICES = 256  # of outputs, that are remembered


class Engine:
    def __init__(
        self,
        name: str,
        axes: Axes,
        pairs: Mapping[str, str],
        store: Store,
        hazards: Hazards,
        *,
        in_place: bool,
    ) -> None:
        self._name, self._axes, self._pairs, self._store = name, axes, pairs, store
        self._hazards = hazards
        self._stacker = Stacker(axes, pairs.values())
        self._carried = frozenset(pairs.values())
        self._may_pad_state = in_place or all(
            axes.find_cuts(output, axes.of_inputs[name] or 0) == []
            for output, name in pairs.items()
        )
        self._splitters: dict[tuple[str, ...], Splitter] = {}
        self._usual_outputs = tuple(
            name for name in axes.of_outputs if not isinstance(axes.outputs[name], OpaqueInfo)
        )

    def warn_if_apart(self, stack_level: int) -> None:
        if why := self._splitter_for(self._usual_outputs).why_apart:
            self._warn(why, stack_level + 1)

    def _warn(self, why: str, stack_level: int = 1) -> None:
        text = f"streams of {self._name!r} run one at a time, and gain nothing, since {why}"
        warnings.warn(text, RuntimeWarning, stack_level + 1)

    def _splitter_for(self, outputs: tuple[str, ...]) -> Splitter:
        if splitter := self._splitters.get(outputs):
            return splitter
        axes, why = self._axes, self._hazards.mixing or self._axes.why_fixed
        for name in outputs:
            if name in self._pairs:
                raise ArgumentError(f"output {name!r} is carried: read it with save()")
            if name not in axes.outputs:
                raise unknown_name("output", name, axes.outputs)
            if self._hazards.has_sizes_from_values and not axes.is_named(name):
                why = why or f"the size of its output {name!r} may depend on the values"
        splitter = Splitter(axes, self._stacker, outputs, why)
        splitter.may_pad &= self._may_pad_state
        if len(self._splitters) >= _MOST_CHOICES:
            self._splitters.clear()
        return self._splitters.setdefault(outputs, splitter)

    def choose_outputs(self, outputs: Iterable[str] | None) -> Splitter:
        if outputs is None:
            return self._splitter_for(self._usual_outputs)
        return self._splitter_for(
            (outputs,) if isinstance(outputs, str) else (*dict.fromkeys(outputs),)
        )

    def begin(self, seat: Seat, call: Call, inputs: Mapping[str, object], wanted: Splitter) -> Step:
        """Make the stream busy until the call is over."""
        if type(inputs) is not dict and not isinstance(inputs, Mapping):
            raise TypeError(f"a step's inputs must be a dict by name, got {type(inputs).__name__}")
        if not self._carried.isdisjoint(inputs):
            name = min(self._carried.intersection(inputs))
            raise ArgumentError(f"input {name!r} is carried: to set it, open a saved stream")
        last = seat.call
        # Another thread may step it during `locked`, but not between the last test and the store.
        if not seat.is_open or (last and last.locked()) or seat.call is not last:
            require_idle(seat)
        seat.call = call
        step = Step(seat, call, inputs, wanted.names)
        self._stacker.read(step, wanted.may_pad)
        return step

    def group(self, steps: Iterable[Step]) -> Iterable[list[Step]]:
        """The steps that may share a run, in the order of each group's first."""
        groups: defaultdict[Hashable, list[Step]] = defaultdict(list)
        for step in steps:
            groups[step.key].append(step)
        return groups.values()

    def perform(self, group: Sequence[Step], stop: Stop) -> None:
        """Give each step that is still wanted its results or its error.

        Only the runtime knows every rule of its operators. So a shared run that fails is made again
        in halves, until each step has been answered or has failed alone.

        Raises:
            DeadlineError, CancelledError: `stop` ended a run.
        """
        steps = [step for step in group if step.call.locked()]
        if len(steps) > 1:
            splitter = self._splitter_for(steps[0].outputs)
            if splitter.why_apart or not self._stacker.can_stack(steps[0]):
                for step in steps:
                    self.perform([step], stop)
            elif not self._run_together(steps, splitter, stop):
                self.perform(steps[: len(steps) // 2], stop)
                self.perform(steps[len(steps) // 2 :], stop)
        elif steps:
            try:
                steps[0].results = self._run_alone(steps[0], stop)
            except (DeadlineError, CancelledError):
                raise
            except Exception as error:
                steps[0].error = error

    def _run_alone(self, step: Step, stop: Stop) -> Results:
        return self._store.run([step], lambda _: step.inputs, stop)

    def _run_together(self, steps: list[Step], splitter: Splitter, stop: Stop) -> bool:
        try:
            parts = splitter.split(self._store.run(steps, self._stacker.stack, stop), steps)
            if not splitter.is_tried:
                self._try_one_alone(steps, parts, stop)
                splitter.is_tried = True
        except (DeadlineError, CancelledError):
            raise
        except Unsplittable as why:
            splitter.why_apart = str(why)
            self._warn(splitter.why_apart)
            return False
        except Exception:
            return False
        for step, part in zip(steps, parts, strict=True):
            step.results = part
        return True

    def _try_one_alone(self, steps: list[Step], parts: list[Results], stop: Stop) -> None:
        """An axis may have the batch's size by chance, and a graph's own arithmetic may mix rows.

        The step that was padded most is taken, and of those the last.
        """
        ragged = self._axes.ragged
        lengths = [[self._stacker.length_of(step, name) or 0 for name in ragged] for step in steps]
        place = min(reversed(range(len(steps))), key=lengths.__getitem__)
        again = copy(steps[place])
        alone = self._run_alone(again, stop) | self._next_state_of(again)
        check_alike(parts[place] | self._next_state_of(steps[place]), alone)

    def _next_state_of(self, step: Step) -> Results:
        _, values = step.state
        tensors = (tensor_of_handle(value.clone()) for value in values)
        return dict(zip(self._pairs, tensors, strict=False))  # in place, there are none
