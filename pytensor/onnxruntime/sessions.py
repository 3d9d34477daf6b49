"""Making an InferenceSession with our allocator.

The runtime makes its session in one method, for the constructor and for `set_providers`. That is
wrapped here, for good: without settings it only passes the call on.
"""

import os
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from pathlib import Path
from typing import Any, NamedTuple

from pytensor._core import check, fast, ffi, lib
from pytensor._core.calls import CData, address_of, c_text
from pytensor._core.locks import ForkSafeLock
from pytensor.errors import Error, ServiceError
from pytensor.memory.accounts import ModelAccount
from pytensor.onnxruntime import option_calls, runs
from pytensor.onnxruntime.request import OUR_ENTRY, Request
from pytensor.programs.service import ModelSource
from pytensor.services.onnxruntime import copies
from pytensor.services.onnxruntime.model_file import StoredModel

_ON_THE_HOST = {"CPUExecutionProvider", "AzureExecutionProvider"}  # the second has no kernels
# With a memory pattern, a run takes one block that is up to 40% larger than its tensors need. It
# saves microseconds, which count only where there are fewer weights than this to go through.
_SMALL_MODEL_BYTES = 4 << 20


class Settings(NamedTuple):
    cache: Path | None
    memory_limit: int | None


class _State:
    settings: Settings | None = None
    module: Any = None  # onnxruntime, once it has been wrapped
    may_be_seeded = False


_lock = ForkSafeLock()  # sessions may share options, which are changed while one is made
_this_thread = threading.local()


def serve(module: Any, settings: Settings, *, is_fresh: bool) -> None:
    """`is_fresh` says that the program cannot have used the module yet."""
    with _lock:
        if _State.module is None:
            if not hasattr(module.InferenceSession, "_create_inference_session"):
                raise ServiceError(f"pytensor does not know ONNX Runtime {module.__version__}")
            copies.of_module()
            _wrap(module)
            _State.module, _State.may_be_seeded = module, not is_fresh
        _State.settings = settings
        copies.only_the_modules.set(True)


def stop_serving() -> None:
    _State.settings = None
    copies.only_the_modules.set(False)


def _wrap(module: Any) -> None:
    create, set_seed = module.InferenceSession._create_inference_session, module.set_seed

    @wraps(create)
    def create_served(session: Any, *arguments: Any, **named: Any) -> None:
        _create(Request(module, session, create, arguments, named))

    @wraps(set_seed)
    def note_seed(*arguments: Any, **named: Any) -> None:
        _State.may_be_seeded = True
        set_seed(*arguments, **named)

    option_calls.start_recording(module.SessionOptions)
    runs.wrap_runs(module)
    module.set_seed = module.capi._pybind_state.set_seed = note_seed
    module.InferenceSession._create_inference_session = create_served


def _create(request: Request) -> None:
    settings = _State.settings
    if settings is None or not isinstance(request.options, request.module.SessionOptions):
        _create_as_it_is(request)
    elif reason := _why_not_served(request):
        account = ModelAccount(request.name)
        _create_as_it_is(request)
        account.remark = f"left as it is: {reason}"
        _keep_until_freed(request, account, ffi.NULL)
    else:
        _lock.call(_create_served, request, settings)


def _why_not_served(request: Request) -> str | None:
    options = request.options
    if others := sorted(request.providers() - _ON_THE_HOST):
        return f"it runs on {others[0]}"
    if options.has_providers():
        return "its options choose the providers"
    if request.session._read_config_from_model:
        return "it takes its options from the model"
    if request.entry(OUR_ENTRY) not in (None, "1"):
        return f"its options switch {OUR_ENTRY} off"
    if getattr(_this_thread, "is_creating", False):
        return "it was made in the middle of making another"
    return None


def _with_allocator(allocator: CData, create: Callable[[], None]) -> None:
    """The runtime has one place for an allocator. With NULL, this only keeps others' out of it."""
    _this_thread.is_creating = True
    try:
        fast.call_with_ort_allocator(address_of(copies.of_module()), address_of(allocator), create)
    finally:
        _this_thread.is_creating = False


def _create_as_it_is(request: Request) -> None:
    """Its options may have our entry from an earlier session, or get it from another thread's."""
    may_share = _State.settings is not None and request.session._sess_options is not None
    may_have_entry = may_share or request.entry(OUR_ENTRY) == "1"
    if may_have_entry and not getattr(_this_thread, "is_creating", False):
        _with_allocator(ffi.NULL, request.create_unchanged)
    else:
        request.create_unchanged()


def _create_served(request: Request, settings: Settings) -> None:
    account = ModelAccount(request.name, settings.memory_limit)
    # Under a limit, a pattern could make a request pass once and fail the next time.
    may_plan = settings.memory_limit is None and _is_small(request.source)
    ort = copies.of_module()
    allocator = lib.pt_ort_allocator_create(
        c_text(account.name), account.weights, ort.allocator, ort.throw_bad_alloc
    )
    if not allocator:
        check(lib.PT_ERROR_OUT_OF_MEMORY)

    def create(model: str | bytes, options: Any) -> bool:
        _with_allocator(allocator, partial(request.create, model, options, may_plan=may_plan))
        return True

    try:
        is_made = False
        if settings.cache:
            from pytensor.onnxruntime.caching import create_from_cache

            is_made = create_from_cache(
                settings.cache, request, account, create, _State.may_be_seeded
            )
        if not is_made:
            create(request.model, request.options)
    except BaseException:
        if request.session._sess is None:
            lib.pt_ort_allocator_release(allocator)
        raise
    lib.pt_ort_allocator_finish_loading(allocator, account.runs, False)
    runs.add(
        request.session._sess, allocator, account, has_arena=request.options.enable_cpu_mem_arena
    )
    lib.heap_trim()  # loading frees a copy of the weights, which malloc would keep
    _keep_until_freed(request, account, allocator)


def _is_small(source: ModelSource | None) -> bool:
    if source is None:
        return False
    with suppress(OSError, ValueError, Error):  # the runtime will say what is wrong
        if _size_bytes(source.path or source.data or b"") < _SMALL_MODEL_BYTES:
            return sum(map(_size_bytes, StoredModel(source).contents)) < _SMALL_MODEL_BYTES
    return False


def _size_bytes(content: Path | bytes) -> int:
    return len(content) if isinstance(content, bytes) else os.stat(content).st_size  # noqa: PTH116


def _keep_until_freed(request: Request, account: ModelAccount, allocator: CData) -> None:
    """The runtime's inner object may outlive the session, in a binding or a run in flight."""
    inner = request.session._sess
    weakref.finalize(inner, _close, id(inner), account, allocator).atexit = False
    account.open()


def _close(key: int, account: ModelAccount, allocator: CData) -> None:
    runs.remove(key)
    lib.pt_ort_allocator_release(allocator)
    account.remember()
    account.close()
