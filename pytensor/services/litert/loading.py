"""A model's bytes, as LiteRT has read them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pytensor._core.calls import CData, in_one_step
from pytensor.errors import FormatError, ServiceError
from pytensor.memory.accounts import ModelAccount
from pytensor.services.litert.api import CPU, call_for_result, check, ffi, format_status, library
from pytensor.services.tflite import schema
from pytensor.services.tflite.model import Model
from pytensor.tensors import roots

# The destructors of a compiled model's parts, in the order of their making.
Owned: TypeAlias = list[Callable[[], object]]

_INTEGER = 2  # the type of a setting
_ACCELERATORS_TO_REGISTER, _LEAST_SEVERITY_TO_LOG, _SILENT = 24, 25, 4
_ENVIRONMENT = [
    (_ACCELERATORS_TO_REGISTER, (_INTEGER, CPU)),
    (_LEAST_SEVERITY_TO_LOG, (_INTEGER, _SILENT)),  # each failure is raised
]
_REPORT_TO_STDERR, _REPORT_TO_BUFFER = 1, 2
_XNNPACK_KERNELS, _BUILTIN_KERNELS = 0, 2


class Kernels(NamedTuple):
    threads: int
    xnnpack: bool
    weight_cache: int | None = None  # an open file: XNNPACK fills an empty one, and maps a full one


def load_copy(model: Model, prefix: bytes, account: ModelAccount) -> LoadedModel:
    """The runtime reads weights where they are, and the user's file may be overwritten."""
    nbytes = len(prefix) + len(model.data)
    memory = roots.allocate(nbytes, "uint8", name=model.name, allocator="system")
    account.charge_weights(memory)
    whole = memoryview(memory)
    whole[: len(prefix)], whole[len(prefix) :] = prefix, model.data
    shift_offsets(memory.numpy()[len(prefix) :], model.file_offsets, len(prefix))
    return LoadedModel(model, memory.numpy())


def shift_offsets(file: NDArray[np.uint8], fields: Iterable[int], nbytes: int) -> None:
    for at in fields:
        file[at : at + 8].view("<i8")[0] += nbytes


class LoadedModel:
    def __init__(self, model: Model, edited: NDArray[np.uint8]) -> None:
        """`edited` is a prefix and then the model's file, with its `file_offsets` shifted."""
        lib, self.name = library().lib, model.name
        self._start, self._file_offsets = len(edited) - len(model.data), model.file_offsets
        with ExitStack() as stack:
            self._edited = edited
            stack.callback(delattr, self, "_edited")
            settings = ffi.new("Setting[]", _ENVIRONMENT)
            self._environment = call_for_result(
                lib.LiteRtCreateEnvironment, len(settings), settings
            )
            stack.callback(lib.LiteRtDestroyEnvironment, self._environment)
            self._pointer = self._load(model)
            stack.callback(lib.LiteRtDestroyModel, self._pointer)
            self._resources = stack.pop_all()

    def _load(self, model: Model) -> CData:
        out, data = ffi.new("void **"), ffi.cast("void *", self._edited.ctypes.data)
        create = library().lib.LiteRtCreateModelFromBuffer
        file, hidden = self._edited[self._start :], _refused_by_the_loader(model)
        kept, file[hidden] = file[hidden], 0
        status = create(self._environment, data, len(self._edited), out)
        file[hidden] = kept
        if status:
            raise FormatError(f"LiteRT cannot load {self.name!r}: {format_status(status)}")
        return out[0]

    def compile(self, kernels: Kernels, owned: Owned) -> CData:
        """A LiteRtCompiledModel. Even if this raises, what it made is in `owned`, for `destroy`."""
        lib, packed = library().lib, kernels.weight_cache
        # A failure takes its buffer of messages with it, so a second try prints them.
        for reporting in (_REPORT_TO_BUFFER, _REPORT_TO_STDERR):
            spare: list[int] = []  # XNNPACK closes the file that it is given
            try:
                spare.extend(map(os.dup, [] if packed is None else [packed]))
                options = _options(kernels, spare, reporting, owned)
                create = partial(
                    lib.LiteRtCreateCompiledModel, self._environment, self._pointer, options
                )
                status, made = _create(create, lib.LiteRtDestroyCompiledModel, owned, spare.clear)
            finally:
                for descriptor in spare:
                    os.close(descriptor)
            if not status:
                return made
        raise ServiceError(
            f"LiteRT cannot compile {self.name!r}: {format_status(status)}. "
            "It has written the reason to standard error."
        )

    def original(self) -> bytes:
        file = self._edited[self._start :]
        if self._file_offsets:
            shift_offsets(file := file.copy(), self._file_offsets, -self._start)
        return file.tobytes()

    def close(self) -> None:
        self._resources.close()


def destroy(owned: Owned, start: int = 0, end: int | None = None) -> None:
    """Those in this range, the latest first. If an exception cuts it short, the rest stay."""
    for place in reversed(range(len(owned))[start:end]):
        in_one_step(owned[place], partial(owned.pop, place))


def _create(create: Any, release: Any, owned: Owned, *then: Callable[[], object]) -> Any:
    """Call `create` with a last parameter to write, and add that to `owned` in the same step.

    Returns the status and the object.
    """
    out = ffi.new("void **")
    destructors = map(partial, [release], filter(None, map(itemgetter(0), [out])))
    status, *_ = in_one_step(partial(create, out), partial(owned.extend, destructors), *then)
    return status, out[0]


def _options(kernels: Kernels, cache_files: list[int], reporting: int, owned: Owned) -> CData:
    lib, libc, _ = library()
    status, options = _create(lib.LiteRtCreateOptions, lib.LiteRtDestroyOptions, owned)
    check(status)
    check(lib.LiteRtSetOptionsHardwareAccelerators(options, CPU))
    mode = _XNNPACK_KERNELS if kernels.xnnpack else _BUILTIN_KERNELS
    cpu = f"num_threads = {kernels.threads}\nkernel_mode = {mode}\n"
    cpu += "".join([f"weight_cache_file_descriptor = {file}\n" for file in cache_files])
    runtime = f"error_reporter_mode = {reporting}\n"
    for key, toml in ((b"cpu_options", cpu), (b"runtime_options_string", runtime)):
        opaque = call_for_result(
            lib.LiteRtCreateOpaqueOptions, key, libc.strdup(toml.encode()), libc.free
        )
        check(lib.LiteRtAddOpaqueOptions(options, opaque))
    return options


def _refused_by_the_loader(model: Model) -> list[int]:
    """The bytes that declare what LiteRT's loader refuses, such as a fused LSTM's state.

    The interpreter, which is built later from the same bytes, needs them and runs them well. So
    they are zero only while the loader reads.
    """
    spans = []  # where each starts (0 if it is left out), and its size
    field = schema.Operator
    for graph in model.graphs:
        spans += [(value.table.position(schema.Tensor.IS_VARIABLE), 1) for value in graph.values]
        for table in (operation.table for operation in graph.operations):
            spans += [
                (table.target(field.INTERMEDIATES), 4),  # a vector starts with its length
                (table.target(field.MUTATING_VARIABLE_INPUTS), 4),
                (table.position(field.LARGE_CUSTOM_OPTIONS_OFFSET), 8),
            ]
    return [at for start, nbytes in spans if start for at in range(start, start + nbytes)]
