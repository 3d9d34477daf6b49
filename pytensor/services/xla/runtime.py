"""XLA's CPU client, and the runs of its executables."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import jax
from jaxlib import _jax, xla_client

from pytensor._core import Handle, Stop, fast
from pytensor.errors import ServiceError, StateError
from pytensor.memory.accounts import ModelAccount
from pytensor.programs.service import InnerCopy, Inputs, Obstacle, Outputs, Results, Runner
from pytensor.services._usable import UsablePorts
from pytensor.tensors.info import Shape, TensorInfo

_PASSED_THROUGH = Obstacle(
    "XLA copies a result that is only an input or a constant", "Remove it from the module."
)


class Executable(NamedTuple):
    loaded: Any
    parameters: list[Any]  # JAX's description of each
    results: tuple[TensorInfo, ...]  # with nothing open
    copies: list[InnerCopy]


class Client:
    """It is apart from JAX's backends, so it claims no GPU and fixes none of JAX's settings."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self._client = xla_client.make_cpu_client(asynchronous=False, num_devices=1)
        self._devices = self._client.devices()
        self._sharding = jax.sharding.SingleDeviceSharding(self._devices[0])

    def compile(
        self,
        code: bytes,
        parameters: Sequence[TensorInfo],
        results: tuple[TensorInfo, ...],
        passed_through: Sequence[bool],
    ) -> Executable:
        options = xla_client.CompileOptions()
        options.executable_build_options.use_shardy_partitioner = True
        return Executable(
            self._client.compile_and_load(code, self._devices, options),
            [jax.core.ShapedArray(port.shape, port.dtype) for port in parameters],
            results,
            [
                InnerCopy(str(port.name), port.nbytes, _PASSED_THROUGH)
                for port, is_copied in zip(results, passed_through, strict=True)
                if is_copied and port.nbytes
            ],
        )

    def lend(self, memory: Handle, described: Any) -> Any:
        """A JAX array on the same bytes. `jax.device_put` would narrow 64-bit types."""
        array = _jax.batched_device_put(
            described, self._sharding, [memory.numpy()], self._devices, enable_x64=True
        )
        if memory.size and array.unsafe_buffer_pointer() != memory.address:
            raise ServiceError("this version of jaxlib copies aligned memory: use jaxlib 0.10")
        return array


_client = cache(Client)


def client() -> Client:
    found = _client()
    if found.pid != os.getpid():  # compiling would wait for ever on threads that were left behind
        raise StateError(
            "XLA was running before this process was made by fork, and cannot run in it: use the "
            'start method "spawn" or "forkserver", or load no XLA model until after the fork'
        )
    return found


class ExecutableRunner(Runner):
    def __init__(
        self,
        executable_for: Callable[[tuple[Shape, ...]], Executable],
        ports: UsablePorts,
        outputs: Sequence[str],
        account: ModelAccount,
        *,
        copies_inside: bool,
    ) -> None:
        self._executable_for, self._ports, self._account = executable_for, ports, account
        self._places = ports.places_of(outputs)
        self.unread, self.copies_inside = ports.unusable_inputs, copies_inside

    def run(self, inputs: Inputs, outputs: Outputs, stop: Stop) -> Results:
        arrays: list[Any] = []
        try:
            return self._execute(self._lend(inputs, arrays), arrays)
        finally:
            _let_go(arrays)

    def set_up(self, inputs: Inputs, outputs: Outputs) -> Callable[[Stop], Results]:
        arrays = _LentArrays()
        executable = self._lend(inputs, arrays)
        return lambda stop: self._execute(executable, arrays)

    def inner_copies(
        self, inputs: Inputs, outputs: Outputs, results: Results | None
    ) -> Sequence[InnerCopy]:
        return self._executable_for(
            tuple([x.shape for x in self._ports.usable_among(inputs)])
        ).copies

    def _lend(self, inputs: Inputs, arrays: list[Any]) -> Executable:
        """Fill `arrays`, for the executable that is returned."""
        inputs = self._ports.usable_among(inputs)
        executable = self._executable_for(tuple([memory.shape for memory in inputs]))
        arrays += map(_client().lend, inputs, executable.parameters)
        return executable

    def _execute(self, executable: Executable, inputs: list[Any]) -> Results:
        try:
            arrays = executable.loaded.execute(inputs)
            _jax.batched_block_until_ready(arrays)
        except jax.errors.JaxRuntimeError as error:
            raise ServiceError(f"XLA failed to run {self._account.name!r}: {error}") from None
        return [self._wrap(arrays[at], executable.results[at]) for at in self._places]

    def _wrap(self, array: Any, port: TensorInfo) -> Handle:
        described = array.unsafe_buffer_pointer(), array.shape, port.dtype
        result = fast.wrap(*described, None, False, array, None, self._account.name, "xla")
        self._account.charge(result)
        return result


def _let_go(arrays: list[Any]) -> None:
    arrays.clear()
    _jax.collect_garbage()  # jaxlib only queues the arrays that it has finished with
    fast.drain()


class _LentArrays(list[Any]):
    __del__ = _let_go
