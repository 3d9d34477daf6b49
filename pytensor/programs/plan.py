"""One run: checked and prepared first, and then executed as often as nothing changes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from pytensor._core import Handle, copies
from pytensor.programs import staging
from pytensor.programs.destinations import Destination
from pytensor.programs.graph_tensor import GraphTensor
from pytensor.programs.loaded import Loaded
from pytensor.programs.service import Call, Copy, Obstacle, Program, Request, Transient
from pytensor.tensors import backends, views
from pytensor.tensors.tensor import Tensor, shared


class Plan:
    """Making one refuses what cannot run, and only then stages the inputs."""

    _has_close = False  # whether the call holds something of the runtime's

    def __init__(
        self,
        loaded: Loaded,
        program: Program,
        inputs: Mapping[GraphTensor, Handle],
        outputs: Iterable[GraphTensor],
        ops: tuple[str, ...],
        copy: bool | None,
    ) -> None:
        self._loaded, self._copy = loaded, copy
        self.copies: dict[str, Copy] = {}
        self.destinations = [Destination(port) for port in outputs]
        wanted = [destination.name for destination in self.destinations]

        ordered, staged = {}, {}
        self._lent: list[Handle] = []
        for port, given in inputs.items():
            memory = ordered[port.name] = staging.in_port_order(given, port._info)
            obstacle = staging.obstacle_for(program, given, memory)
            if obstacle is None and memory.size:
                obstacle = program.input_obstacle(port.name, shared(memory), wanted, ops)
            if obstacle is not None:
                self._allow(port._who, obstacle)
                staged[port.name] = obstacle
            else:
                self._lent.append(memory)
        in_place = self._place_outputs(program, ordered)

        for name, obstacle in staged.items():
            ordered[name] = staging.dense_copy(ordered[name], f"{loaded.name}: staged {name}")
            self._count(name, ordered[name].nbytes, obstacle)
        on_devices = [h for h in (*ordered.values(), *in_place.values()) if not h.on_host]
        for memory in on_devices:
            backends.wait(memory)
        request = Request(
            {name: shared(memory) for name, memory in ordered.items()},
            {name: shared(in_place[name]) if name in in_place else None for name in wanted},
            ops,
        )
        self.call = program.prepare(request)
        self._has_close = type(self.call).close is not Call.close
        if self._has_close:
            loaded.keep(self.call)
        self._request = request  # the runtime has only addresses
        # Staged memory is stale after one run, and a device has to be waited for each time.
        self.is_reusable = not staged and not on_devices
        for destination in self.destinations:
            self.is_reusable &= destination.is_direct
        # Every output is written in place, so a run has nothing to do afterwards.
        self.settled: list[tuple[str, Handle]] | None = None

    def _place_outputs(self, program: Program, inputs: Mapping[str, Handle]) -> dict[str, Handle]:
        given = [destination for destination in self.destinations if destination.link]
        if not given:
            return {}
        known = program.output_shapes({name: memory.shape for name, memory in inputs.items()})
        in_place: dict[str, Handle] = {}
        for destination in given:
            name = destination.name
            if name in known:
                destination.expect(known[name])
            memory, ordered = destination.memory, destination.ordered
            obstacle: Obstacle | None
            if memory is None or ordered is None:
                obstacle = staging.SHAPE_UNKNOWN
            elif staging.overlaps_any(ordered, [*self._lent, *in_place.values()]):
                obstacle = staging.ALIASED
            else:
                obstacle = staging.obstacle_for(program, memory, ordered)
                obstacle = obstacle or program.output_obstacle(name, shared(ordered))
                if obstacle is None:
                    in_place[name] = ordered
            if obstacle is not None:
                self._allow(destination.port._who, obstacle)
            destination.obstacle = obstacle
        return in_place

    def execute(self, carried: Sequence[tuple[str, GraphTensor]]) -> dict[str, Tensor]:
        """Run. No port changes unless everything succeeds."""
        call = self.call
        for destination in self.destinations:
            if destination.obstacle:  # a no_copies block may have opened since the plan was made
                self._allow(destination.port._who, destination.obstacle)
        for inner in call.copies:
            self._allow(f"port {inner.port!r}", inner.obstacle)
        made = call.run()
        for inner in call.copies:
            self._count(*inner)

        results = self._deliver(made)
        links = [(port, port._accept(shared(results[name]))) for name, port in carried]
        for destination in self.destinations:
            if not destination.is_direct:
                destination.check_chain(results[destination.name])
        for destination in self.destinations:
            if destination.link is None:
                destination.adopt(results[destination.name])
            else:
                destination.commit_shape()
        for port, link in links:
            port._link = link
        if not made and not call.copies:
            self.settled = list(results.items())
        return {name: shared(memory) for name, memory in results.items()}

    def _deliver(self, made: Mapping[str, Tensor | Transient]) -> dict[str, Handle]:
        """Each output's memory, after whatever copy it needs."""
        results: dict[str, Handle] = {}
        pending = []
        for destination in self.destinations:
            name = destination.name
            if name in made:
                result, obstacle = self._examine(made[name])
                if destination.link is not None:
                    destination.expect(result.shape)
                    pending.append((destination, result, obstacle))
                    results[name] = result
                    continue
                if obstacle is not None:
                    self._allow(destination.port._who, obstacle)
                    result = staging.dense_copy(result, self._loaded.name)
                    self._count(name, result.nbytes, obstacle)
                results[name] = views.with_defaults(result, destination.port._info)
            else:
                assert destination.memory is not None
                results[name] = destination.memory
        if pending:
            self._write(pending, results)
        return results

    def _write(
        self, pending: list[tuple[Destination, Handle, Obstacle | None]], results: dict[str, Handle]
    ) -> None:
        """Copy results into given memory, which may be an input's that other results show."""
        written = [d.ordered for d, _, _ in pending if d.ordered is not None]
        sources = []
        for destination, result, obstacle in pending:
            others = (memory for memory in written if memory is not destination.ordered)
            if obstacle is not None and staging.overlaps_any(result, others):
                self._count(destination.name, result.nbytes, staging.ALIASED)
                result = staging.dense_copy(result, self._loaded.name)
            sources.append(result)
        for (destination, _, _), source in zip(pending, sources, strict=True):
            assert destination.ordered and destination.memory and destination.obstacle
            staging.copy_bits(destination.ordered, source)
            self._count(destination.name, source.nbytes, destination.obstacle)
            results[destination.name] = destination.memory

    def _examine(self, result: Tensor | Transient) -> tuple[Handle, Obstacle | None]:
        if isinstance(result, Transient):
            return result.tensor._view(), result.obstacle
        memory = result._view()
        return memory, staging.ALIASES_INPUT if staging.overlaps_any(memory, self._lent) else None

    def _allow(self, who: str, obstacle: Obstacle) -> None:
        copies.allow(self._copy, f"{who} needs a copy ({obstacle.reason})", obstacle.way_out)

    def _count(self, name: str, nbytes: int, obstacle: Obstacle) -> None:
        copies.count(nbytes, obstacle.reason)
        before = self.copies.get(name, Copy(0, obstacle.reason))  # a name may be in and out
        reasons = dict.fromkeys([before.reason, obstacle.reason])
        self.copies[name] = Copy(before.nbytes + nbytes, "; ".join(reasons))

    def __del__(self) -> None:
        if self._has_close:
            self._loaded.discard(self.call)
