"""The runs of a session that has our allocator. Most need nothing from us, and go straight through.

Two kinds do. A run under a limit must be stopped when it passes it. And a run that is told to
shrink the arena would fail for lack of one, so it empties the pool. Each gets a stand-in for the
program's RunOptions, since other runs may be using those.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial, wraps
from typing import Any, NamedTuple
from weakref import ref

from pytensor._core import fast, ffi, lib
from pytensor._core.calls import CData, address_of
from pytensor.memory.accounts import ModelAccount
from pytensor.memory.ledger import process_is_limited
from pytensor.onnxruntime import option_calls
from pytensor.services.onnxruntime import copies

_SHRINK = "memory.enable_memory_arena_shrinkage"
_CPU_ARENA = {"cpu", "cpu:0"}


class _Served(NamedTuple):
    allocator: int  # its address
    has_limit: bool
    has_arena: bool  # as far as the program knows


_served: dict[int, _Served] = {}  # by the id of the runtime's inner session
_with_limits: set[int] = set()  # likewise
_originals: dict[ref[Any], Any] = {}  # the program's options, by their stand-ins


def add(inner: Any, allocator: CData, account: ModelAccount, *, has_arena: bool) -> None:
    _served[id(inner)] = _Served(address_of(allocator), account.limit is not None, has_arena)
    if account.limit is not None:
        _with_limits.add(id(inner))


def remove(key: int) -> None:
    _served.pop(key, None)
    _with_limits.discard(key)


def wrap_runs(module: Any) -> None:
    """The methods of the inner session, through which every public one goes."""
    inner, options = module.capi._pybind_state.InferenceSession, module.RunOptions
    option_calls.start_recording(options)
    options.terminate = _reaching_stand_ins(options.terminate)
    # The place of the options among the arguments. A run that writes to memory which it was given
    # may have changed its own inputs, so it cannot be tried again.
    for name, place, carry_out in (
        ("run", 2, partial(_Run.call, may_repeat=True)),
        ("run_with_ort_values", 2, partial(_Run.call, may_repeat=True)),
        ("run_with_iobinding", 1, _Run.call),
        ("run_with_ortvaluevector", 0, _Run.call),
        ("run_async", 4, _Run.call_async),
    ):
        setattr(inner, name, _wrapped(getattr(inner, name), place, carry_out, options))
    inner.run = _with_shortcut(inner.run)


def _with_shortcut(run: Any) -> Callable[..., Any]:
    """The usual call, with no limit and no options, must cost next to nothing."""
    original, process_limit = run.__wrapped__, process_is_limited.holders

    @wraps(original)
    def run_directly(inner: Any, names: Any, feed: Any, options: Any) -> Any:
        if options is None and not _with_limits and not process_limit:
            return original(inner, names, feed, None)
        return run(inner, names, feed, options)

    return run_directly


def _wrapped(
    method: Any, place: int, carry_out: Callable[..., Any], kind: Any
) -> Callable[..., Any]:
    @wraps(method)
    def run(inner: Any, *arguments: Any, **named: Any) -> Any:
        served = _served.get(id(inner))
        if served and len(arguments) > place and not named:
            given = arguments[place]
            if given is None or isinstance(given, kind):
                is_limited = served.has_limit or bool(process_is_limited.holders)
                shrinks = served.has_arena and given is not None and _shrinks_our_arena(given)
                if is_limited or shrinks:
                    made = _Run(served.allocator, given, kind, is_limited, shrinks)
                    arguments = (*arguments[:place], made.options, *arguments[place + 1 :])
                    return carry_out(made, partial(method, inner), *arguments)
        return method(inner, *arguments, **named)

    return run


def _shrinks_our_arena(options: Any) -> bool:
    calls = option_calls.calls_on(options)
    if calls is not None and all(x is not None and x[0] != _SHRINK for _, x in calls):
        return False  # asking for an entry that is not there is slow
    arenas = option_calls.config_entry(options.get_run_config_entry, _SHRINK) or ""
    return not _CPU_ARENA.isdisjoint(arenas.split(";"))


def _reaching_stand_ins(terminate: Any) -> property:
    def set_terminate(options: Any, value: bool) -> None:
        terminate.fset(options, value)
        for held, original in _originals.copy().items():
            if original is options and (stand_in := held()) is not None:
                terminate.fset(stand_in, value)

    return property(terminate.fget, set_terminate, doc=terminate.__doc__)


def _stand_in_for(given: Any, shrinks: bool) -> Any:
    """`given` itself if it cannot be copied. The entry that would fail is then taken out of it."""
    calls = option_calls.calls_on(given)
    if calls is None or any(arguments is None for _, arguments in calls):
        if shrinks:
            given.add_run_config_entry(_SHRINK, "")
        return given
    kept = [call for call in calls if not (shrinks and _SHRINK in (call.arguments or ())[:1])]
    options = option_calls.copy_with(given, kept)
    _originals[ref(options, _originals.pop)] = given
    options.terminate = given.terminate  # it may have been set since it was copied
    return options


def _address_in(options: Any) -> int:
    """Its OrtRunOptions, or 0. pybind11 keeps that pointer first, after the object's header."""
    if type(type(options)).__name__ != "pybind11_type":
        return 0
    return int(ffi.cast("uintptr_t *", id(options) + object.__basicsize__)[0])


class _Run:
    """One run that is limited, or shrinks, or both."""

    def __init__(
        self, allocator: int, given: Any, kind: Any, is_limited: bool, shrinks: bool
    ) -> None:
        self._allocator, self._given = allocator, given
        self._is_limited, self._shrinks = is_limited, shrinks
        self.options = kind() if given is None else _stand_in_for(given, shrinks)

    def call(self, method: Callable[..., Any], *arguments: Any, may_repeat: bool = False) -> Any:
        try:
            if not self._is_limited:
                return method(*arguments)
            return fast.run_within_limits(
                address_of(copies.of_module()),
                self._allocator,
                0 if self.options is self._given else _address_in(self.options),
                partial(method, *arguments),
                self._renew_options if may_repeat else None,
            )
        finally:
            if self._shrinks:
                lib.pt_memory_trim_to(0)

    def _renew_options(self) -> None:
        self.options.terminate = self._given is not None and self._given.terminate

    def call_async(self, method: Callable[..., Any], *arguments: Any) -> None:
        """A thread of ours stays with the run, and calls back. This returns once it has started."""
        names, feed, callback, user_data, options = arguments
        started: Future[None] = Future()

        def run_and_wait() -> tuple[Any, str]:
            ended: Future[tuple[Any, str]] = Future()
            method(
                names,
                feed,
                lambda results, _, error: ended.set_result((results, error)),
                None,
                options,
            )
            started.set_result(None)
            return ended.result()

        def run_and_call_back() -> None:
            try:
                results, error = self.call(run_and_wait)
            except Exception as failure:
                if not started.done():
                    started.set_exception(failure)
                    return
                results, error = [], f"{type(failure).__name__}: {failure}"
            callback(results, user_data, error)

        threading.Thread(target=run_and_call_back, name="pytensor run_async").start()
        started.result()
