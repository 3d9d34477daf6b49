"""XLA's CPU client, and one prepared execution on it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import jax
from jaxlib import _jax, xla_client

from pytensor._core import Handle, fast
from pytensor.errors import Error, ServiceError, StateError
from pytensor.programs.service import InnerCopy, Obstacle
from pytensor.services._adopting import Adopter
from pytensor.services._calls import Call, Request
from pytensor.tensors.info import TensorInfo
from pytensor.tensors.tensor import Tensor, tensor_of_handle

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


@lru_cache(64)
def _adopter(model: str) -> Adopter:
    return Adopter(model, "xla", fast.RELEASE_HELD)


class Execution(Call):
    def __init__(
        self, executable: Executable, names: Sequence[str], request: Request, model: str
    ) -> None:
        """`names` are the inputs', in the module's order."""
        self._model, self._execute = model, executable.loaded.execute
        self.copies, self._adopter = executable.copies, _adopter(model)
        self._wanted = [
            (place, port)
            for place, port in enumerate(executable.results)
            if port.name in request.outputs
        ]
        lend = _client().lend
        self._inputs = [
            lend(request.inputs[name]._view(), described)
            for name, described in zip(names, executable.parameters, strict=True)
        ]

    def run(self) -> Mapping[str, Tensor]:
        try:
            arrays = self._execute(self._inputs)
            _jax.batched_block_until_ready(arrays)
        except jax.errors.JaxRuntimeError as error:
            raise ServiceError(f"XLA failed to run {self._model!r}: {error}") from None
        return {
            str(port.name): tensor_of_handle(self._adopt(arrays[at], port))
            for at, port in self._wanted
        }

    def _adopt(self, array: Any, port: TensorInfo) -> Handle:
        data, shape, held = array.unsafe_buffer_pointer(), array.shape, fast.hold(array, None)
        try:
            return self._adopter.adopt(data, shape, port.dtype, held)
        except Error:
            fast.abandon(held)
            raise

    def close(self) -> None:
        self._inputs.clear()
        _jax.collect_garbage()  # jaxlib only queues the arrays that it has finished with
        fast.drain()
