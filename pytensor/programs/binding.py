"""Memory bound to a model's inputs and outputs, for repeated runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, NoReturn

from pytensor._core import fast, lib
from pytensor.errors import ArgumentError
from pytensor.programs import state
from pytensor.programs.graph_tensor import GraphTensor
from pytensor.programs.loaded import Loaded
from pytensor.programs.ports import Ports
from pytensor.programs.service import Copy
from pytensor.programs.shape import format_briefly
from pytensor.programs.state import State
from pytensor.programs.stopping import CancelToken
from pytensor.tensors.info import ShapeLike, TensorInfo
from pytensor.tensors.matching import contract_of
from pytensor.tensors.tensor import Tensor, tensor_of_handle

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


class Binding:
    """A model's inputs and outputs with memory bound to them. `Computation.bind` makes one.

    `binding[name] = array` binds an array or a tensor with no copy, and checks it at once; None
    unbinds it. `binding[name]` is the GraphTensor of that input or output, or of the input if both
    have the name. One thread at a time may run a binding, and any thread may cancel it.

    >>> import numpy as np, onnx.parser, pytensor as pt
    >>> graph = '<ir_version: 10, opset_import: ["": 21]> g (float[n] x) => (float[n] y)'
    >>> doubler = onnx.parser.parse_model(graph + "{ y = Add(x, x) }").SerializeToString()
    >>> io = pt.Computation.load(doubler).bind()
    >>> io["x"] = x = np.ones(1, "float32")
    >>> x += 2  # each run reads what the memory holds then
    >>> io.run()["y"].item()
    6.0
    >>> io.carry({"y": "x"})  # each result is now the next input
    >>> [io.run()["y"].item() for _ in range(3)]
    [6.0, 12.0, 24.0]
    """

    __slots__ = ("__weakref__", "_model", "_ports")

    def __init__(self, loaded: Loaded, copy: bool | None) -> None:
        self._ports, self._model = Ports(loaded, forbids_copies=copy is False), loaded.model

    @property
    def inputs(self) -> Mapping[str, GraphTensor]:
        """The inputs by name, in the model's order."""
        return self._by_name(self._ports.input_tensors)

    @property
    def outputs(self) -> Mapping[str, GraphTensor]:
        """The outputs by name, in the model's order."""
        return self._by_name(self._ports.output_tensors)

    def _by_name(self, tensors: Mapping[str, GraphTensor]) -> Mapping[str, GraphTensor]:
        self._model.require()
        return MappingProxyType(tensors)

    @property
    def copies(self) -> dict[str, Copy]:
        """The copies that the last successful run could not avoid, by the name of their port."""
        found: dict[str, list[tuple[int, str]]] = {}  # a name may be in and out
        for name, nbytes, reason in self._ports.slots.copies():
            found.setdefault(name.decode(errors="surrogateescape"), []).append((nbytes, reason))
        return {
            name: Copy(sum(n for n, _ in each), "; ".join(dict.fromkeys(why for _, why in each)))
            for name, each in found.items()
        }

    @property
    def state(self) -> State:
        """The carried inputs, which can be saved, restored, reordered and rewound together."""
        return State(self._ports)

    def __getitem__(self, name: str) -> GraphTensor:
        return self._ports.find(name)

    def __setitem__(self, name: str, tensor: object) -> None:
        self._ports.find(name).set_tensor(tensor)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self.inputs, *self.outputs]))

    def allocate(
        self,
        name: str,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        layout: str | None = None,
    ) -> Tensor:
        """Bind new, zeroed memory to an input or output. Every runtime can use it with no copy.

        For an input that the model can update in place, it costs only the pages that are written.

        Args:
            name: the input or output.
            shape: needed if the model leaves a dimension open.
            dtype: only checked against the model's.
            layout: the order of `shape`'s axes, such as "NHWC". Runs copy if it is not the model's.

        Returns:
            The tensor, with the model's layout and quantization.

        Raises:
            UnknownNameError, ShapeError, DTypeError: it does not fit the model.
        """
        port = self._ports.find(name)
        if dtype is not None:
            dims = None if shape is None else fast.integers(shape, "shape")
            port._contract.check_values(contract_of(TensorInfo(dims, dtype)))
        loaded = self._ports.loaded
        is_paged = name in loaded.require().pasts
        memory = port._contract.allocate(shape, layout or None, is_paged)
        if is_paged:
            loaded.account.charge(memory)
        tensor = tensor_of_handle(memory)
        port.set_tensor(tensor)
        return tensor

    def carry(self, outputs_to_inputs: Mapping[str, str], *, in_place: bool = False) -> None:
        """Feed outputs back to inputs after each successful run, with no copy.

        What each input holds now becomes its initial value, which `restart` goes back to and runs
        never write. Assigning the input later replaces that: to rewind or fork, use `state`. The
        carried outputs' results are read-only, since they are the next run's inputs.

        Args:
            outputs_to_inputs: the name of each output, and of its input. `{}` stops carrying.
            in_place: have the model update each input's own memory, which is allocated at its full
                capacity. It is for key-value caches. Results are then views of that memory.

        Raises:
            DTypeError, ShapeError: an output does not fit its input.
            StateError: an output has memory given, or the binding is running.
            ArgumentError: the model's graph does not show `in_place` to be safe.
        """
        find, slots = self._model.find, self._ports.slots
        places = tuple(
            (find(output, lib.PT_SIDE_OUTPUT), find(input_, lib.PT_SIDE_INPUT))
            for output, input_ in outputs_to_inputs.items()
        )
        if in_place and places:
            slots.check_carry(places)
            self._ports.loaded.require().check_in_place(dict(outputs_to_inputs))
        slots.carry(places, bool(in_place))

    def restart(self) -> None:
        """Start a new sequence: put every carried input back to its initial value.

        The initial value is the one that the input had when `carry` was called, or was last
        assigned. State that is carried in place is zeroed instead, and its pages go back.

        Raises:
            StateError: the model has been reset, or the binding is running.
        """
        state.restart(self._ports)

    def run(
        self,
        inputs: Mapping[str, object] | None = None,
        outputs: Iterable[str] | None = None,
        *,
        ops: Iterable[str] = (),
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> dict[str, Tensor]:
        """Run the model on what the inputs hold now. A run that fails changes no port.

        Args:
            inputs: arrays or tensors by name, bound for this run only.
            outputs: the names of those wanted; by default, all that can be used.
            ops: the names of operations to run for their effect, such as a training step.
            timeout: the seconds after which the run is stopped. Waiting for a turn counts.
            cancel: a token that stops the run, even if it is cancelled before the run starts.

        Returns:
            A Tensor for each output, by name; for text, a NumPy array.

        Raises:
            StateError: an input has no memory, or another thread is running this binding.
            CopyRequiredError: the run needs a copy, and copies are forbidden.
            DeadlineError, CancelledError: the run was stopped.
            OutOfMemoryError: the run is too large for a limit.
            ServiceError: the runtime failed.
        """
        ports = self._ports
        return self._model.run(ports.slots, ports.tensors, inputs, outputs, ops, timeout, cancel)

    async def run_async(
        self,
        inputs: Mapping[str, object] | None = None,
        outputs: Iterable[str] | None = None,
        *,
        ops: Iterable[str] = (),
        timeout: float | None = None,
    ) -> dict[str, Tensor]:
        """Run the model as `run` does, without blocking the event loop.

        Cancelling the task stops the run, and a call that raises has not advanced carried state. If
        the runtime cannot be stopped, the binding stays busy until the run ends.

        Args:
            inputs, outputs, ops: as for `run`. The inputs are read when the run starts, so leave
                their memory alone until this returns.
            timeout: the seconds from now after which the run is stopped, even if it is waiting.

        Returns:
            What `run` returns.

        Raises:
            Error: whatever `run` raises.
        """
        from pytensor.programs.awaiting import complete  # asyncio is slow to import

        model, ports = self._model, self._ports
        call = model.begin(ports.slots, ports.tensors, inputs, outputs, ops, timeout, None)
        return await complete(model, call)

    def cancel(self) -> None:
        """Stop the run in flight, from any thread. It raises CancelledError in its own.

        With no run in flight, this does nothing.

        Raises:
            ArgumentError: the model's runtime cannot be stopped.
        """
        if refusal := self._model.no_cancel:
            raise ArgumentError(f"cancel() {refusal}")
        self._ports.slots.cancel()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Binding cannot be copied or pickled: call bind() again")

    def __repr__(self) -> str:
        loaded = self._ports.loaded
        return f"<Binding of {loaded.name!r}: {format_briefly(loaded.shape)}>"
