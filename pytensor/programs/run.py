"""One run of a model, from the caller's arrays to the results.

`Computation.run` and `Binding.run` both enter the model's gate, which calls `run` below. Its steps:

1. Find the Plan for the outputs that are wanted. That depends on the model alone.
2. Gather the inputs' memory. If all of it is plain (dense, aligned and of the right type, with no
   output given memory), the runtime runs on it at once, and the ports take the results. Small
   inputs that are only misaligned are first copied, if copies are allowed.
3. Whatever is not plain goes to a `Run`, which has every rule: it refuses what does not fit, makes
   and counts the copies that cannot be avoided, and delivers the results.

A binding keeps what a `Run` worked out for as long as it holds. No port changes before the last
step, and the carried inputs all change in one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from typing import Any

from pytensor._core import Handle, Stop, copies, fast, runs
from pytensor.errors import (
    ArgumentError,
    CopyRequiredError,
    OutOfMemoryError,
    ReadOnlyError,
    ServiceError,
)
from pytensor.programs import staging, values
from pytensor.programs.destinations import Destination
from pytensor.programs.graph_tensor import NOW, Cell, Port, set_cells
from pytensor.programs.plan import Plan
from pytensor.programs.ports import Ports
from pytensor.programs.service import Copy, Inputs, Obstacle, Outputs, Program, Results, Transient
from pytensor.programs.shape import ProgramShape, TextInfo, abridged, unknown_name
from pytensor.tensors import backends, views
from pytensor.tensors.iotensor import Pointee
from pytensor.tensors.tensor import tensor_of_handle

_NO_COPIES: Mapping[str, Copy] = {}


def run(
    stop: Stop, ports: Ports, given: Any, outputs: Iterable[str] | None, ops: Iterable[str]
) -> dict[str, Any]:
    wish = None
    if outputs is not None or ops:
        names = None if outputs is None else (outputs,) if type(outputs) is str else (*outputs,)
        wish = names, (ops,) if type(ops) is str else (*ops,)
    plan = ports.carrying[0][1].get(wish) or ports.make_plan(stop.program, wish)

    last_run = ports.last_run
    if given is None:
        if last_run[0] is not None and last_run[0].plan is plan:
            repeated: dict[str, Any] = last_run[0].repeat(stop, ports)
            return repeated
    elif type(given) is not dict:
        given = _as_dict(given, ports)

    lent, unusual = plan.gather(given, ports.cells)
    inputs, staged = lent, _NO_COPIES
    if unusual and plan.has_shortcut and ports.copy is not False and not copies.forbidden.holders:
        realigned = plan.realign(lent, unusual)
        if realigned:
            (inputs, staged), unusual = realigned, None
    # With nothing new, a run is set up once to be repeated.
    is_new = given is not None or staged or ports.carrying[0][0].pairs
    if unusual is not None or not plan.has_shortcut or not is_new:
        return _run_by_the_rules(stop, ports, plan, given, inputs, unusual, last_run)

    try:
        made = plan.run(inputs, plan.no_memory, stop)
    except Exception as error:
        _explain(error, stop, ports.loaded.shape, inputs)
        raise
    results = plan.finish(made, lent, plan.no_memory, ports.cells, stop)
    if results is None:  # a result is not plain
        return Run(stop.program, ports, plan, None, lent, None, staged).deliver(made, stop, ports)
    ports.copies = staged
    return results


def _run_by_the_rules(
    stop: Stop,
    ports: Ports,
    plan: Plan,
    given: dict[str, object] | None,
    inputs: Inputs,
    unusual: list[int] | None,
    last_run: list[Run | None],
) -> dict[str, Any]:
    # With plain inputs, what an earlier run worked out for the outputs' memory may still hold.
    placed, has_plain_inputs = ports.placed_outputs, unusual is not None and max(unusual) < 0
    reused: Run | None = None
    if has_plain_inputs and placed[0] is not None:
        reused = placed[0].with_inputs(ports, plan, given, inputs)
    this = reused or Run(stop.program, ports, plan, given, inputs, unusual)

    if given is None and this.can_repeat:
        results = this.repeat(stop, ports)
        last_run[0] = this if this.can_repeat else None
    else:
        results = this.execute(stop, ports)
    if has_plain_inputs and not reused:
        placed[0] = this.without_inputs()
    return results


def observed_run(stop: Stop, ports: Ports, *arguments: Any) -> dict[str, Any]:
    with ExitStack() as stack:
        for observer in runs.observers:
            stack.enter_context(observer(ports.loaded.name))
        return run(stop, ports, *arguments)


class Run:
    """Making one refuses what cannot run, and only then stages the inputs.

    It does not hold its Ports, which may hold it.
    """

    __slots__ = (
        "_call", "_copies", "_copy", "_destinations", "_input_shapes", "_inputs", "_is_plain",
        "_lent", "_limit", "_name", "_outputs", "_shown", "can_repeat", "plan",
    )  # fmt: skip
    _input_shapes: list[object]

    def __init__(
        self,
        program: Program,
        ports: Ports,
        plan: Plan,
        given: dict[str, object] | None,
        gathered: Inputs,
        unusual: list[int] | None,
        copied: Mapping[str, Copy] = _NO_COPIES,
    ) -> None:
        """`unusual` is as `plan.gather` gives it. `copied` has been staged already."""
        self.plan, self._name, self._copy = plan, ports.loaded.name, ports.copy
        self._copies, self._limit = dict(copied), ports.loaded.account.limit
        self._call: Callable[[Stop], Results] | None = None
        self._destinations: dict[int, Destination] = {}
        self._inputs = self._lent = gathered
        # The memory that the runtime writes, and the same as the user sees it.
        self._outputs: Outputs = plan.no_memory
        self._shown: Outputs = plan.no_memory
        self._is_plain = True  # whether the results may be left to `plan.finish`
        carried = ports.carrying[0][0]
        self.can_repeat = not carried.pairs and ports.cells is not None

        inputs, staged = list(gathered), {}
        if unusual is not None:
            if given and not given.keys() <= ports.inputs.keys():
                unknown = next(name for name in given if name not in ports.inputs)
                raise unknown_name("input", unknown, ports.inputs)
            for place in unusual:
                if place < 0:
                    continue
                port = ports.input_list[place]
                inputs[place], obstacle = self._read(program, port, given, inputs[place])
                if obstacle is not None:
                    staged[place] = obstacle
            lent = inputs.copy()
            for place in staged:
                lent[place] = None
            self._lent = tuple(lent)
        if carried.in_place:
            self._update_in_place(ports, given, staged)
        for place, obstacle in staged.items():
            self._allow(ports.input_list[place].label, obstacle)
        if unusual is not None and ports.cells is not None:
            self._place_outputs(program, ports, inputs)

        for place, obstacle in staged.items():
            inputs[place] = self._stage(ports.input_list[place], inputs[place], obstacle)
        self._inputs = tuple(inputs)
        if program.targets != ("cpu",):
            self._wait_for_devices()

    def without_inputs(self) -> Run | None:
        """What to keep of a run that has written all its given memory in place, or else None."""
        each = self._destinations.values()
        if not (each and self._is_plain and all(d.port.is_direct for d in each)):
            return None
        kept = self._twin(())
        kept._input_shapes = _shapes(self._inputs)
        return kept if all(x.on_host for x in self._outputs if x) else None

    def with_inputs(
        self, ports: Ports, plan: Plan, given: dict[str, object] | None, inputs: Inputs
    ) -> Run | None:
        """The same run on other plain inputs, unless they could change where the outputs go."""
        if (
            plan is not self.plan
            or _shapes(inputs) != self._input_shapes
            or (given and not given.keys() <= ports.inputs.keys())
            or fast.find_overlaps(self._outputs, inputs)
        ):
            return None
        return self._twin(inputs)

    def _twin(self, inputs: Inputs) -> Run:
        twin = Run.__new__(Run)
        twin.plan, twin._name, twin._copy = self.plan, self._name, self._copy
        twin._outputs, twin._shown, twin._limit = self._outputs, self._shown, self._limit
        twin._destinations, twin.can_repeat = self._destinations, self.can_repeat
        twin._inputs = twin._lent = inputs
        twin._copies, twin._call, twin._is_plain = {}, None, True
        return twin

    # Before the runtime runs.

    def _read(
        self, program: Program, port: Port, given: dict[str, object] | None, memory: Handle | None
    ) -> tuple[Any, Obstacle | None]:
        """An input in the model's order, and why it cannot be lent. `memory` is known to fit."""
        ordered = memory
        if memory is None:
            value = given.get(port.name) if given else None
            if isinstance(port.info, TextInfo):
                value = port.cell[NOW] if value is None else value
                if value is not None:
                    return values.text_for(port.label, port.info, value), staging.TEXT
            elif value is not None:
                memory = port.accept(value)
            elif not given or port.name not in given:
                memory = port.memory()
                self.can_repeat &= port.is_direct
            if memory is None:
                if port.name not in self.plan.may_be_absent:
                    raise port.unbound_error()
                return None, None
            ordered = staging.in_port_order(memory, port.info)
        assert ordered is not None
        obstacle = staging.input_obstacle(program, memory, ordered)
        if obstacle is None and ordered.size:
            obstacle = self.plan.runner.input_obstacles.get(port.name)
        return ordered, obstacle

    def _update_in_place(
        self, ports: Ports, given: dict[str, object] | None, staged: dict[int, Obstacle]
    ) -> None:
        """Give each carried output the memory of its input, which nothing else may be using."""
        outputs, others = list(self._outputs), list(self._lent)
        for place, output in enumerate(self.plan.outputs):
            if output.carried_to is None:
                continue
            port, memory = ports.input_list[output.carried_to], others[output.carried_to]
            if given and port.name in given:
                raise ArgumentError(
                    f"{port.label} is updated in place: bind it, and do not pass it"
                )
            if obstacle := staged.get(output.carried_to):
                raise CopyRequiredError(
                    f"{port.label} cannot be updated in place: {obstacle.reason}. "
                    f"{obstacle.way_out}"
                )
            if memory is None:
                raise port.unbound_error()
            if memory.readonly:
                raise ReadOnlyError(f"{port.label} is updated in place, but is read-only")
            outputs[place], others[output.carried_to] = memory, None
        self._outputs = self._shown = tuple(outputs)
        for place in fast.find_overlaps(self._outputs, tuple(others)):
            port = ports.input_list[self.plan.outputs[place].carried_to or 0]
            raise ArgumentError(
                f"{port.label} is updated in place, but its memory overlaps another input's: "
                "allocate each one"
            )
        self._is_plain = False

    def _place_outputs(self, program: Program, ports: Ports, inputs: list[Any]) -> None:
        """Let the runtime write the memory that was given, wherever it can."""
        for place, output in enumerate(self.plan.outputs):
            port = ports.outputs[output.name]
            if isinstance(port.cell[NOW], Pointee):
                self._destinations[place] = Destination(port)
                self.can_repeat &= port.is_direct
                self._is_plain = False
        given = {place: each for place, each in self._destinations.items() if each.link}
        if not given:
            return
        named = zip(ports.inputs, inputs, strict=True)
        known = program.output_shapes({name: x.shape for name, x in named if x is not None})
        outputs, shown = list(self._outputs), list(self._shown)
        for place, each in given.items():
            name = each.port.name
            is_doubted = name in known and name not in ports.loaded.misdeclared
            is_doubted = is_doubted and not each.foresee(known[name])
            if is_doubted or each.memory is None or each.ordered is None:
                each.obstacle = staging.SHAPE_UNKNOWN
            else:
                each.obstacle = staging.obstacle_for(program, each.memory, each.ordered)
                each.obstacle = each.obstacle or self.plan.runner.output_obstacle(
                    name, each.ordered
                )
            if each.obstacle is None:
                outputs[place], shown[place] = each.ordered, each.memory
        for place in fast.find_overlaps(tuple(outputs), self._lent):
            if place in given:
                outputs[place] = shown[place] = None
                given[place].obstacle = staging.ALIASED
        self._outputs, self._shown = tuple(outputs), tuple(shown)
        self._allow_copies_to_outputs()

    def _allow_copies_to_outputs(self) -> None:
        for each in self._destinations.values():
            if each.obstacle:
                self._allow(each.port.label, each.obstacle)

    def _stage(self, port: Port, memory: Any, obstacle: Obstacle) -> Any:
        self.can_repeat = False  # the copy is stale after one run
        if obstacle is staging.TEXT:
            self._count(port.name, values.text_bytes(port.label, memory), obstacle)
            return memory
        self._require_room(port, memory.nbytes, obstacle)
        copy = staging.dense_copy(memory, staging.staged_name(self._name, port.name))
        self._count(port.name, copy.nbytes, obstacle)
        return copy

    def _wait_for_devices(self) -> None:
        for memory in (*self._inputs, *self._outputs):
            if type(memory) is Handle and not memory.on_host:
                backends.wait(memory)
                self.can_repeat = False

    # The run itself.

    def repeat(self, stop: Stop, ports: Ports) -> dict[str, Any]:
        """Run again, on the same memory."""
        if self._call is None:
            self._call = self.plan.runner.set_up(self._inputs, self._outputs)
        self._copies = {}
        if not self._is_plain:
            self._allow_copies_to_outputs()  # a no_copies block may have opened since
        return self.execute(stop, ports)

    def execute(self, stop: Stop, ports: Ports) -> dict[str, Any]:
        plan, inputs, outputs = self.plan, self._inputs, self._outputs
        if plan.runner.copies_inside:
            for inner in plan.runner.inner_copies(inputs, outputs, None):
                self._allow(f"port {inner.port!r}", inner.obstacle)
        try:
            made = self._call(stop) if self._call else plan.run(inputs, outputs, stop)
        except Exception as error:
            _explain(error, stop, ports.loaded.shape, inputs)
            raise
        if plan.runner.copies_inside:
            for inner in plan.runner.inner_copies(inputs, outputs, made):
                self._count(*inner)
        results = self._is_plain and plan.finish(made, self._lent, self._shown, ports.cells, stop)
        if type(results) is not dict:
            return self.deliver(made, stop, ports)
        ports.copies = self._copies
        return results

    # After it.

    def deliver(self, made: Results, stop: Stop, ports: Ports) -> dict[str, Any]:
        """Make whatever copies the results need, and then point the ports at them."""
        stop.check()
        results, obstacles = list(made), {}
        for place, result in enumerate(results):
            if type(result) is Transient:
                results[place], obstacles[place] = result
        for place in fast.find_overlaps(tuple(results), self._lent):
            if staging.overlaps_any(results[place], self._lent):
                obstacles.setdefault(place, staging.ALIASES_INPUT)

        to_write = {}
        for place, output in enumerate(self.plan.outputs):
            port, result = ports.outputs[output.name], results[place]
            destination = self._destinations.get(place)
            if result is None:
                results[place] = self._shown[place]
            elif destination is not None and destination.link is not None:
                if destination.obstacle is None:  # it was given memory of the declared shape
                    ports.loaded.misdeclared.add(port.name)
                    destination.obstacle, self.can_repeat = staging.SHAPE_UNKNOWN, False
                    ports.forget_runs(outputs_too=True)
                destination.expect(result.shape)
                self._allow(port.label, destination.obstacle)
                to_write[place] = destination
            else:
                results[place] = self._detach(port, result, obstacles.get(place))
                if port.holds_numbers:
                    ports.loaded.account.charge(results[place])
        if to_write:
            self._write(to_write, results, obstacles)
        if ports.cells is not None:
            self._commit(ports, results)
        return {
            output.name: tensor_of_handle(result.clone()) if type(result) is Handle else result
            for output, result in zip(self.plan.outputs, results, strict=True)
            if output.is_returned and result is not None
        }

    def _detach(self, port: Port, result: Any, obstacle: Obstacle | None) -> Any:
        """A result that nothing else will change, with its port's labels."""
        if not port.holds_numbers:
            self._allow(port.label, staging.TEXT)
            self._count(port.name, values.text_bytes(port.label, result), staging.TEXT)
            return result
        if obstacle is not None:
            self._allow(port.label, obstacle)
            self._require_room(port, result.nbytes, obstacle)
            result = staging.dense_copy(result, self._name)
            self._count(port.name, result.nbytes, obstacle)
        return views.with_defaults(result, port.info)

    def _write(
        self, to_write: dict[int, Destination], results: list[Any], obstacles: dict[int, Obstacle]
    ) -> None:
        """Copy results into given memory, which may be an input's that other results show."""
        written = {place: each.ordered for place, each in to_write.items()}
        borrowed = [place for place in to_write if place in obstacles]
        sources = tuple(results[place] for place in borrowed)
        for at in fast.find_overlaps(sources, tuple(written.values())):
            place, source = borrowed[at], sources[at]
            if staging.overlaps_any(source, (x for n, x in written.items() if n != place)):
                self._count(to_write[place].port.name, source.nbytes, staging.ALIASED)
                results[place] = staging.dense_copy(source, self._name)
        for place, each in to_write.items():
            assert each.ordered and each.obstacle
            staging.copy_bits(each.ordered, results[place])
            self._count(each.port.name, each.ordered.nbytes, each.obstacle)
            results[place] = each.memory

    def _commit(self, ports: Ports, results: list[Any]) -> None:
        cells: list[Cell] = []
        contents = []
        in_place = ports.carried.in_place
        for place, (output, result) in enumerate(zip(self.plan.outputs, results, strict=True)):
            port = ports.outputs[output.name]
            if place in self._destinations and result is not None:
                port.check_chain(result)
            elif not isinstance(port.cell[NOW], Pointee):
                cells.append(port.cell)
                contents.append(result)
            if output.carried_to is not None and not in_place:
                target = ports.input_list[output.carried_to]
                cells.append(target.cell)
                contents.append(result and target.accept(tensor_of_handle(result)))
        for place, destination in self._destinations.items():
            if results[place] is not None:
                destination.commit(results[place])
        set_cells(cells, [NOW] * len(cells), contents)
        ports.copies = self._copies
        # Raw bytes have their shape now, so a repeat that copies nothing has nothing to deliver.
        each = self._destinations.values()
        self._is_plain = not in_place and all(d.link and not d.obstacle for d in each)

    def _allow(self, label: str, obstacle: Obstacle) -> None:
        if self._copy is False or copies.forbidden.holders:
            copies.allow(self._copy, f"{label} needs a copy ({obstacle.reason})", obstacle.way_out)

    def _require_room(self, port: Port, nbytes: int, obstacle: Obstacle) -> None:
        """The runtime's allocator, which keeps the model's limit, does not see these copies."""
        if self._limit is None:
            return
        total = nbytes + sum(copy.nbytes for copy in self._copies.values())
        if total > self._limit:
            raise OutOfMemoryError(
                f"{port.label} needs a copy ({obstacle.reason}), and this run's copies would take "
                f"{total} bytes under the memory_limit of {self._limit} of {self._name!r}. "
                f"{obstacle.way_out}"
            )

    def _count(self, name: str, nbytes: int, obstacle: Obstacle) -> None:
        reason = obstacle.reason
        copies.count(nbytes, reason)
        if before := self._copies.get(name):  # a name may be in and out
            nbytes += before.nbytes
            reason = "; ".join(dict.fromkeys([before.reason, reason]))
        self._copies[name] = Copy(nbytes, reason)


def _shapes(inputs: Inputs) -> list[object]:
    return [memory and memory.shape for memory in inputs]


def _as_dict(given: object, ports: Ports) -> dict[str, object]:
    if not isinstance(given, Mapping):
        raise TypeError(
            f"'inputs' must be a dict by name, with keys from [{abridged(map(repr, ports.inputs))}]"
            f"; got {type(given).__name__}"
        )
    return dict(given)


def _explain(error: Exception, stop: Stop, shape: ProgramShape, inputs: Inputs) -> None:
    """Raise a better error than the runtime's, if there is one."""
    stop.check()
    if not isinstance(error, ServiceError):
        return
    first: dict[str, tuple[str | None, int]] = {}
    for port, memory in zip(shape.parameters, inputs, strict=True):
        for dimension, size in zip(port.shape or (), getattr(memory, "shape", ()), strict=False):
            if isinstance(dimension, str):
                other, other_size = first.setdefault(dimension, (port.name, size))
                if other_size != size:
                    raise ServiceError(
                        f"the dimension {dimension!r} is {other_size} in input {other!r}, but "
                        f"{size} in input {port.name!r}. {error}"
                    ) from None
