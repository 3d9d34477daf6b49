"""Memory bound to a model's inputs and outputs, for repeated runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, NoReturn

from pytensor._core import Stop, dtypes, fast
from pytensor._core.runs import observers
from pytensor.errors import ArgumentError, DTypeError, ShapeError, StateError
from pytensor.programs import state
from pytensor.programs.graph_tensor import GraphTensor, Port
from pytensor.programs.loaded import Loaded
from pytensor.programs.plan import Carried
from pytensor.programs.ports import Ports
from pytensor.programs.run import observed_run, run
from pytensor.programs.service import Copy
from pytensor.programs.shape import TextInfo, format_briefly
from pytensor.programs.state import State
from pytensor.tensors import roots
from pytensor.tensors.info import Shape, ShapeLike, TensorInfo, fixed_shape
from pytensor.tensors.quantization import reorder_quantization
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

    __slots__ = ("__weakref__", "_enter", "_ports")

    def __init__(self, loaded: Loaded, copy: bool | None) -> None:
        self._ports, self._enter = Ports(loaded, copy), loaded.gate.run

    @property
    def inputs(self) -> Mapping[str, GraphTensor]:
        """The inputs by name, in the model's order."""
        return self._tensors(self._ports.input_tensors)

    @property
    def outputs(self) -> Mapping[str, GraphTensor]:
        """The outputs by name, in the model's order."""
        return self._tensors(self._ports.output_tensors)

    def _tensors(self, tensors: Mapping[str, GraphTensor]) -> Mapping[str, GraphTensor]:
        self._ports.loaded.require()
        return MappingProxyType(tensors)

    @property
    def copies(self) -> dict[str, Copy]:
        """The copies that the last successful run could not avoid, by the name of their port."""
        return dict(self._ports.copies)

    @property
    def state(self) -> State:
        """The carried inputs, which can be saved, restored, reordered and rewound together."""
        return State(self._ports)

    def __getitem__(self, name: str) -> GraphTensor:
        return self._ports.find(name).tensor

    def __setitem__(self, name: str, tensor: object) -> None:
        self._ports.find(name).tensor.set_tensor(tensor)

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
        port.require_numbers()
        info = port.info
        dims = _default_shape(port, layout) if shape is None else fast.integers(shape, "shape")
        kind = info.dtype if dtype is None else dtypes.normalise(dtype)
        port.check(kind, dims, TensorInfo(dims, kind, layout=layout).layout)
        quantization = reorder_quantization(info.quantization, info.layout, layout)
        made = roots.allocate(dims, kind, layout or info.layout, quantization, name, zeroed=True)
        tensor = tensor_of_handle(made)
        port.tensor.set_tensor(tensor)
        return tensor

    def carry(self, outputs_to_inputs: Mapping[str, str], *, in_place: bool = False) -> None:
        """Feed outputs back to inputs after each successful run, with no copy.

        What each input holds now becomes its initial value, which `restart` goes back to and runs
        never write. Assigning the input later replaces that: to rewind or fork, use `state`.

        Args:
            outputs_to_inputs: the name of each output, and of its input. `{}` stops carrying.
            in_place: have the model update each input's own memory, which is allocated at its full
                capacity. It is for key-value caches. Results are then views of that memory.

        Raises:
            DTypeError, ShapeError: an output does not fit its input.
            StateError: an output has memory given, or the binding is running.
            ArgumentError: the model's graph does not show `in_place` to be safe.
        """
        pairs = tuple(outputs_to_inputs.items())
        carried = Carried(pairs, bool(in_place and pairs))
        self._ports.loaded.gate.visit(_carry, self._ports, self._ports, carried)

    def restart(self) -> None:
        """Start a new sequence: put every carried input back to its initial value.

        The initial value is the one that the input had when `carry` was called, or was last
        assigned. State that is carried in place is zeroed instead.

        Raises:
            StateError: the model has been reset, or the binding is running.
        """
        ports = self._ports
        ports.loaded.gate.visit(lambda _: state.restart(ports), ports)

    def run(
        self,
        inputs: Mapping[str, object] | None = None,
        outputs: Iterable[str] | None = None,
        *,
        ops: Iterable[str] = (),
        timeout: float | None = None,
    ) -> dict[str, Tensor]:
        """Run the model on what the inputs hold now. A run that fails changes no port.

        Args:
            inputs: arrays or tensors by name, bound for this run only.
            outputs: the names of those wanted; by default, all that can be used.
            ops: the names of operations to run for their effect, such as a training step.
            timeout: the seconds after which the run is stopped. Waiting for a turn counts.

        Returns:
            A Tensor for each output, by name; for text, a NumPy array.

        Raises:
            StateError: an input has no memory, or another thread is running this binding.
            CopyRequiredError: the run needs a copy, and copies are forbidden.
            DeadlineError, CancelledError: the run was stopped.
            ServiceError: the runtime failed.
        """
        ports = self._ports
        return self._enter(
            observed_run if observers else run, ports, timeout, ports, inputs, outputs, ops
        )

    def cancel(self) -> None:
        """Stop the run in flight, from any thread. It raises CancelledError in its own.

        With no run in flight, this does nothing.

        Raises:
            ArgumentError: the model's runtime cannot be stopped.
        """
        loaded = self._ports.loaded
        if why := getattr(loaded.gate.program, "no_cancel", None):
            raise ArgumentError(loaded.refusal("cancel()", why))
        loaded.gate.cancel(self._ports)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Binding cannot be copied or pickled: call bind() again")

    def __repr__(self) -> str:
        loaded = self._ports.loaded
        return f"<Binding of {loaded.name!r}: {format_briefly(loaded.shape)}>"


def _carry(stop: Stop, ports: Ports, carried: Carried) -> None:
    targets: dict[str, str] = {}
    for output, input_ in carried.pairs:
        source, target = ports.find(output, "output"), ports.find(input_, "input")
        if targets.setdefault(input_, output) != output:
            raise ArgumentError(
                f"two outputs are carried to one input, {input_!r}: {targets[input_]!r} and "
                f"{output!r}"
            )
        if isinstance(source.info, TextInfo):
            raise DTypeError(f"{source.label} holds text, and only numbers can be carried")
        source.require_numbers()
        if source.has_memory_given:
            raise StateError(f"{source.label} has memory given, so it cannot be carried")
        info = source.info
        target.check(info.dtype, info.shape, info.layout, info.quantization)
    if carried.in_place:
        stop.program.check_in_place(dict(carried.pairs))
    ports.carry(carried)


def _default_shape(port: Port, layout: str | None) -> Shape:
    info = port.info
    shape = fixed_shape(info)
    if shape is None:
        raise ShapeError(f"{port.label} is {info}, which has open dimensions: give a shape")
    if layout and info.layout and sorted(layout) == sorted(info.layout):
        return tuple(shape[info.layout.index(letter)] for letter in layout)
    return shape
