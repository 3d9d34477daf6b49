"""XLA's CPU client, and the runs of its executables."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import jax
from jaxlib import _jax, xla_client

from pytensor._core import Handle, fast
from pytensor.errors import ServiceError, StateError
from pytensor.memory.accounts import ModelAccount
from pytensor.programs.service import Forecast, Inputs, Obstacle, Outputs, Results, Runner, Stop
from pytensor.services.usable import UsablePorts
from pytensor.tensors.info import Shape, TensorInfo, fixed_shape

_ALLOCATED = Obstacle("the runtime allocates its own results", "Give the output no memory.")
_PASSED_THROUGH = Obstacle(
    "XLA copies a result that is only an input or a constant", "Remove it from the module."
)


class Executable(NamedTuple):
    loaded: Any
    parameters: list[Any]  # JAX's description of each
    results: tuple[TensorInfo, ...]  # with nothing open
    forecasts: dict[str, Forecast]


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
            {
                str(port.name): Forecast(
                    fixed_shape(port),
                    _ALLOCATED,
                    inner_copy=_PASSED_THROUGH if is_copied and port.nbytes else None,
                )
                for port, is_copied in zip(results, passed_through, strict=True)
            },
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
        self.copies_inside = copies_inside

    def foresee(self, inputs: Inputs) -> dict[str, Forecast]:
        return self._executable(self._ports.usable_among(inputs)).forecasts

    def run(self, inputs: Inputs, outputs: Outputs, stop: Stop) -> Results:
        inputs = self._ports.usable_among(inputs)
        executable = self._executable(inputs)
        arrays: list[Any] = []
        try:
            arrays += map(_client().lend, inputs, executable.parameters)
            return self._execute(executable, arrays)
        finally:
            arrays.clear()
            _jax.collect_garbage()  # jaxlib only queues the arrays that it has finished with
            fast.drain()

    def _executable(self, inputs: Inputs) -> Executable:
        return self._executable_for(tuple([memory.shape for memory in inputs]))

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
