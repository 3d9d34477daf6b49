"""Copies of the runtime's SessionOptions and RunOptions, which cannot copy themselves.

Their properties can be read, but not what their methods have added. So those calls are recorded.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary


class Call(NamedTuple):
    method: str
    arguments: tuple[Any, ...] | None  # None if it is not one to repeat


_REPEATABLE = {
    "add_active_adapter",
    "add_free_dimension_override_by_denotation",
    "add_free_dimension_override_by_name",
    "add_run_config_entry",
    "add_session_config_entry",
}
_calls: WeakKeyDictionary[Any, list[Call]] = WeakKeyDictionary()


def start_recording(kind: Any) -> None:
    """A method that a later runtime adds counts as a change that cannot be repeated."""
    construct = kind.__init__

    @wraps(construct)
    def construct_and_record(options: Any, *arguments: Any, **named: Any) -> None:
        construct(options, *arguments, **named)
        if type(options) is kind:
            _calls[options] = []

    for name, method in list(vars(kind).items()):
        if callable(method) and not name.startswith(("_", "get_", "has_")):
            setattr(kind, name, _recording(name, getattr(kind, name)))
    kind.__init__ = construct_and_record


def _recording(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call_and_record(options: Any, *arguments: Any, **named: Any) -> Any:
        result = method(options, *arguments, **named)
        if (calls := calls_on(options)) is not None:
            calls.append(Call(name, arguments if name in _REPEATABLE and not named else None))
        return result

    return call_and_record


def calls_on(options: Any) -> list[Call] | None:
    """None if they are not known: the options were made before the recording, or by the runtime."""
    return _calls.get(options) if type(options).__hash__ is not None else None


def properties_of(options: Any) -> dict[str, Any]:
    found = vars(type(options)).items()
    return {name: getattr(options, name) for name, x in found if getattr(x, "fset", None)}


def copy_with(options: Any, calls: list[Call]) -> Any:
    """New options with the same properties, on which these calls have been made."""
    copy = type(options)()
    for name, value in properties_of(options).items():
        setattr(copy, name, value)
    for method, arguments in calls:
        assert arguments is not None
        getattr(copy, method)(*arguments)
    return copy


def config_entry(read: Callable[[str], str], key: str) -> str | None:
    """`read` is the options' method for it, which raises where there is none."""
    try:
        return read(key)
    except RuntimeError:
        return None
