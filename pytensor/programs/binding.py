"""Memory bound to a program's ports, for repeated runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from threading import get_ident
from types import MappingProxyType
from typing import TYPE_CHECKING, NoReturn

from pytensor._core import Handle, dtypes, fast, runs
from pytensor.errors import ArgumentError, ShapeError, StateError
from pytensor.programs.graph_tensor import GraphTensor, PlanCache
from pytensor.programs.loaded import Dependent, Loaded
from pytensor.programs.plan import Plan
from pytensor.programs.service import Copy, Program
from pytensor.programs.shape import unknown_name
from pytensor.tensors import matching, roots
from pytensor.tensors.info import Shape, ShapeLike, TensorInfo, fixed_shape
from pytensor.tensors.iotensor import GIVEN, upstream_of
from pytensor.tensors.quantization import following
from pytensor.tensors.tensor import Tensor, own

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

# What `outputs=` and `ops=` were, or None if both were left out.
_Wish = tuple[tuple[str, ...] | None, tuple[str, ...]] | None


class Binding(Dependent):
    """What `Computation.bind` returns. `binding[name]` is a port; a name in both means the input.

    One thread at a time may run it.
    """

    __slots__ = ("_cache", "_carried", "_copies", "_copy", "_inputs", "_loaded", "_outputs")

    def __init__(self, loaded: Loaded, copy: bool | None) -> None:
        self._loaded, self._copy = loaded, copy
        self._cache = PlanCache()
        self._inputs = self._ports(loaded.shape.parameters, is_input=True)
        self._outputs = self._ports(loaded.shape.results, is_input=False)
        self._carried: list[tuple[str, GraphTensor]] = []  # an output's name, and its input
        self._copies: dict[str, Copy] = {}
        loaded.dependents.add(self)

    def _ports(self, infos: Iterable[TensorInfo], *, is_input: bool) -> dict[str, GraphTensor]:
        return {str(info.name): GraphTensor(info, is_input, self._cache) for info in infos}

    def _let_go(self) -> None:
        self._cache.clear()
        self._inputs, self._outputs, self._carried = {}, {}, []

    @property
    def inputs(self) -> Mapping[str, GraphTensor]:
        ports = self._inputs
        self._loaded.require()
        return MappingProxyType(ports)

    @property
    def outputs(self) -> Mapping[str, GraphTensor]:
        ports = self._outputs
        self._loaded.require()
        return MappingProxyType(ports)

    @property
    def copies(self) -> dict[str, Copy]:
        """The implicit copies of the last run that succeeded, by port."""
        return dict(self._copies)

    def __getitem__(self, name: str) -> GraphTensor:
        inputs, outputs = self._inputs, self._outputs
        self._loaded.require()
        port = inputs.get(name, outputs.get(name))
        if port is None:
            raise unknown_name("port", name, [*inputs, *outputs])
        return port

    def __setitem__(self, name: str, tensor: object) -> None:
        self[name].set_tensor(tensor)

    def __iter__(self) -> Iterator[str]:
        return iter({**self.inputs, **self.outputs})

    def allocate(
        self,
        name: str,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        layout: str | None = None,
    ) -> Tensor:
        """Give the port a new zeroed Tensor, and return it. The defaults are the model's."""
        port = self[name]
        info = port.orig_info
        dims = _default_shape(port, layout) if shape is None else fast.integers(shape, "shape")
        if dtype is not None:
            matching.check_dtype(port._who, info, dtypes.normalise(dtype), dims)
        port._check(dims, TensorInfo(dims, info.dtype, layout=layout).layout, None)
        quantization = following(info.quantization, info.layout, layout)
        made = roots.allocate(
            dims, info.dtype, layout or info.layout, quantization, name, zeroed=True
        )
        tensor = own(made)
        port.set_tensor(tensor)
        return tensor

    def carry(self, outputs_to_inputs: Mapping[str, str]) -> None:
        """After each successful run, point these inputs at that run's outputs. `{}` stops.

        What an input holds now is its initial state, which is never written.
        """
        pairs = [
            (_find("output", source, self.outputs), _find("input", target, self.inputs))
            for source, target in outputs_to_inputs.items()
        ]
        if len({target.name for _, target in pairs}) < len(pairs):
            raise ArgumentError(f"two outputs are carried to one input in {outputs_to_inputs}")
        for source, target in pairs:
            if source._link is not None and source._link.kind in GIVEN:
                raise StateError(f"{source._who} has memory given, so it cannot be carried")
            info = source.orig_info
            matching.check_dtype(target._who, target.orig_info, info.dtype, info.shape)
            target._check(info.shape, info.layout, info.quantization)
        for port in (*self.inputs.values(), *self.outputs.values()):
            port._carried, port._initial = False, None
        for source, target in pairs:
            source._carried = target._carried = True
            target._initial = target._link
        self._carried = [(source.name, target) for source, target in pairs]
        self._cache.clear()

    def restart(self) -> None:
        """Point each carried input at its initial state again."""
        self._loaded.require()
        for _, port in self._carried:
            port._point(port._initial)

    def run(
        self,
        inputs: Mapping[str, object] | None = None,
        outputs: Iterable[str] | None = None,
        *,
        ops: Iterable[str] = (),
    ) -> dict[str, Tensor]:
        """Run on what the inputs hold now, and return the outputs by name.

        `inputs` are bound for this run only. `outputs` names those wanted, by default all. `ops`
        are run for their effect.
        """
        loaded, token = self._loaded, (get_ident(),)
        try:
            if loaded.users.setdefault(self, token) is not token:
                raise StateError("this binding is running already: give each thread its own")
            program = loaded.require()
            wish = None if outputs is None and not ops else (_names(outputs), _names(ops) or ())
            cached = self._cache.slot[0]
            plan = cached[1] if inputs is None and cached and cached[0] == wish else None
            if plan and plan.settled is not None and program.concurrent and not runs.observers:
                plan.call.run()
                self._copies = plan.copies
                return {name: own(memory.clone()) for name, memory in plan.settled}
            if program.concurrent and not runs.observers:
                return self._execute(program, plan, inputs, wish)
            with ExitStack() as stack, loaded.turn:
                for observer in runs.observers:
                    stack.enter_context(observer(loaded.name))
                return self._execute(program, plan, inputs, wish)
        finally:
            if loaded.users.get(self) is token:
                loaded.leave(self)

    def _execute(
        self, program: Program, plan: Plan | None, inputs: Mapping[str, object] | None, wish: _Wish
    ) -> dict[str, Tensor]:
        names, ops = wish or (None, ())
        carried = self._carried
        if plan is None:
            slot = self._cache.slot
            memory, is_direct = self._read_inputs({} if inputs is None else inputs)
            ports = list(self._outputs.values()) if names is None else self._wanted(names)
            if ops:
                program.check_ops(ops)
            if len(memory) < len(self._inputs):
                self._check_left_out(program, memory, [port.name for port in ports], ops)
            plan = Plan(self._loaded, program, memory, ports, ops, self._copy)
            # What points at a lazy tensor can change without this binding hearing of it.
            if is_direct and plan.is_reusable and not inputs and not carried:
                slot[0] = wish, plan
        else:
            plan.copies = {}
        results = plan.execute(carried)
        self._copies = plan.copies
        return results if names is None else {name: results[name] for name in names}

    def _wanted(self, names: tuple[str, ...]) -> list[GraphTensor]:
        wanted = dict.fromkeys([*names, *(name for name, _ in self._carried)])
        return [_find("output", name, self._outputs) for name in wanted]

    def _read_inputs(self, given: Mapping[str, object]) -> tuple[dict[GraphTensor, Handle], bool]:
        """Each input's view of this moment, and whether all point straight at their memory."""
        if not isinstance(given, (dict, Mapping)):  # the first is much quicker to test
            raise TypeError(
                f"'inputs' must be a dict by name, with keys from {list(self._inputs)}; "
                f"got {type(given).__name__}"
            )
        for name in given:
            _find("input", name, self._inputs)
        memory, is_direct = {}, True
        for name, port in self._inputs.items():
            link = port._accept(given[name]) if name in given else port._link
            if link is not None:
                upstream = upstream_of(link)
                memory[port] = port._derive(upstream, link)
                is_direct = is_direct and upstream is link.source
        return memory, is_direct

    def _check_left_out(
        self,
        program: Program,
        given: Mapping[GraphTensor, Handle],
        outputs: list[str],
        ops: tuple[str, ...],
    ) -> None:
        for name, port in self._inputs.items():
            if port not in given and program.needs_input(name, outputs, ops):
                raise port._null_error()

    def __del__(self) -> None:
        self._cache.clear()  # a plan and its ports hold each other

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Binding cannot be copied or pickled: call bind() again")

    def __repr__(self) -> str:
        return f"<Binding of {self._loaded.name!r}: {self._loaded.shape}>"


def _find(kind: str, name: str, ports: Mapping[str, GraphTensor]) -> GraphTensor:
    if name not in ports:
        raise unknown_name(kind, name, ports)
    return ports[name]


def _names(given: Iterable[str] | None) -> tuple[str, ...] | None:
    return None if given is None else (given,) if isinstance(given, str) else tuple(given)


def _default_shape(port: GraphTensor, layout: str | None) -> Shape:
    info = port.orig_info
    shape = fixed_shape(info)
    if shape is None:
        raise ShapeError(f"{port._who} is {info}, which has open dimensions: give a shape")
    if layout and info.layout and sorted(layout) == sorted(info.layout):
        return tuple(shape[info.layout.index(letter)] for letter in layout)
    return shape
