"""A StableHLO module as a Program, with an executable for each set of input shapes."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import jax
from jaxlib import lapack
from jaxlib.mlir import ir

from pytensor._core.locks import ForkSafeLock
from pytensor.errors import ArgumentError, FormatError, ServiceError, ShapeError
from pytensor.programs.service import ModelSource, Program, Runner
from pytensor.programs.snapshot import Snapshot
from pytensor.services.usable import UsablePorts
from pytensor.services.watched_files import WatchedFiles
from pytensor.services.xla import describing, runtime
from pytensor.services.xla.module import (
    Ir,
    blaming_the_file,
    message_without_notes,
    operations_of,
    parsed_module,
    specialise,
    unpack,
)
from pytensor.services.xla.runtime import Executable, ExecutableRunner
from pytensor.tensors.info import Shape, fixed_shape

MOST_EXECUTABLES = 1024
MOST_CONSTANT_BYTES = 512 << 20  # in all: each executable has its own copy of the module's
_SHAPE_ASSERTION = "Input shapes do not match the polymorphic shapes specification"


class ModuleProgram(Program):
    alignment = 64  # the runtime silently copies anything else
    no_timeout = no_cancel = "XLA cannot stop an executable"

    def __init__(self, source: ModelSource, options: Mapping[str, Any]) -> None:
        if source.path is not None and source.path.is_dir():
            raise FormatError(f"{source.name!r} is a folder, and a StableHLO module is a file")
        self._source, self._client = source, runtime.client()
        self._files = WatchedFiles([source.path] if source.path else [])
        self._format, self._code, platforms = unpack(self._files.read_source(source), source.name)
        with blaming_the_file(source.name), parsed_module(self._code, source.name) as module:
            self.shape = describing.read_shape(module)
            self._ports = UsablePorts(self.shape, partial(describing.results_that_need, module))
            self.notes = self._ports.notes
            passed_through = describing.passed_through(module)
            self._passed_through = [passed_through[at] for at in self._ports.output_places]
            self._platform_index = self._choose_platform(module, platforms, options)
            self._check_calls(module)
            attributes = module.operation.attributes
            self.metadata = {
                "module": attributes["sym_name"].value if "sym_name" in attributes else None,
                "device": "cpu",
                "runtime_version": jax.__version__,
            }
        self._executables: OrderedDict[tuple[Shape, ...], Executable] = OrderedDict()
        self._compiling = ForkSafeLock()
        shapes = [shape for p in self._ports.inputs if (shape := fixed_shape(p)) is not None]
        if len(shapes) == len(self._ports.inputs) and self._ports.outputs:
            self._executable_for(tuple(shapes))
            self._code = b""  # it is never compiled again

    def _choose_platform(
        self, module: Ir, platforms: tuple[str, ...], options: Mapping[str, Any]
    ) -> int | None:
        index, name = options.get("platform_index"), self._source.name
        if platforms and "cpu" not in platforms:
            raise ServiceError(f"{name!r} was exported for {', '.join(platforms)}, and not 'cpu'")
        if not describing.takes_platform_index(module):
            return None
        if platforms:
            return platforms.index("cpu")
        if not isinstance(index, int) or not 0 <= index < 128:
            raise ArgumentError(
                f"{name!r} was exported for several platforms, and does not say which: set the "
                f"option 'platform_index' to the place of \"cpu\" in that list, not {index!r}"
            )
        return index

    def _check_calls(self, module: Ir) -> None:
        attributes, name = module.operation.attributes, self._source.name
        for count in ("mhlo.num_partitions", "mhlo.num_replicas"):
            if count in attributes and attributes[count].value > 1:
                raise ServiceError(f"{name!r} needs {attributes[count].value} devices, not one")
        calls = (op for op in operations_of(module) if op.name == "stablehlo.custom_call")
        for target in {op.attributes["call_target_name"].value for op in calls}:
            if "python" in target and "callback" in target:
                raise ServiceError(
                    f"{name!r} calls back into the Python program that made it, as "
                    "jax.debug.print and jax.pure_callback do: lower it without them"
                )
            if target.startswith("lapack_"):
                lapack._lapack.initialize()  # until then, its kernels are null pointers

    def _executable_for(self, shapes: tuple[Shape, ...]) -> Executable:
        return self._executables.get(shapes) or self._compiling.call(self._add_executable, shapes)

    def _add_executable(self, shapes: tuple[Shape, ...]) -> Executable:
        if shapes not in self._executables:
            self._executables[shapes] = self._compile(shapes)
            fitting = max(MOST_CONSTANT_BYTES // len(self._code), 2)  # a prompt's, and a step's
            if len(self._executables) > min(fitting, MOST_EXECUTABLES):
                self._executables.popitem(last=False)
        return self._executables[shapes]

    def _compile(self, shapes: tuple[Shape, ...]) -> Executable:
        name, ports = self._source.name, self._ports
        inputs = [replace(p, shape=s) for p, s in zip(ports.inputs, shapes, strict=True)]
        by_place = dict(zip(ports.input_places, shapes, strict=True))
        every = [by_place.get(at) for at in range(len(self.shape.parameters))]
        try:
            with parsed_module(self._code, name) as module:
                code = specialise(module, every, ports.output_places, self._platform_index)
            results = ports.outputs
            if None in map(fixed_shape, results):
                with parsed_module(code, name) as module:
                    refined = zip(results, describing.read_shape(module).results, strict=True)
                results = tuple(replace(port, shape=found.shape) for port, found in refined)
            return self._client.compile(code, inputs, results, self._passed_through)
        except (ir.MLIRError, RuntimeError, ValueError) as error:
            kind = ShapeError if _SHAPE_ASSERTION in str(error) else ServiceError
            given = ", ".join(f"{port.name}: {port}" for port in inputs)
            raise kind(
                f"XLA cannot compile {name!r} for ({given}): {message_without_notes(error)}"
            ) from None

    def runner(self, outputs: tuple[str, ...], ops: tuple[str, ...]) -> Runner:
        return ExecutableRunner(
            self._executable_for,
            self._ports,
            outputs,
            self._source.account,
            copies_inside=any(self._passed_through),
        )

    def snapshot(self) -> Snapshot:
        return Snapshot(self._format, self._files.read_source(self._source))

    def close(self) -> None:
        self._executables.clear()
