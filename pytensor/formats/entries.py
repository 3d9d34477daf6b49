"""The entries of a file that holds several: choosing among them, and those that are not tensors."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, TypeVar

from pytensor.errors import Error, UnknownNameError

_T = TypeVar("_T")

_MOST_NAMES_SHOWN = 10


class Unreadable(NamedTuple):
    """An entry of a sound file that cannot be a tensor. It can still be listed."""

    type: str  # as its format names it, such as "<U5" or "F8_E8M0"
    shape: tuple[int, ...] | None  # None if it is not an array
    nbytes: int
    error: Error  # what reading it raises


def choose_names(label: str, held: Collection[str], names: Sequence[str] | None) -> Sequence[str]:
    """The names to read, of those that a file holds. None stands for all."""
    if names is None:
        return list(held)
    for name in names:
        if name not in held:
            shown = [repr(each) for each in list(held)[:_MOST_NAMES_SHOWN]]
            if len(held) > len(shown):
                shown.append(f"and {len(held) - len(shown)} more")
            raise UnknownNameError(
                f"{label} has no entry {name!r}. It holds {', '.join(shown) or 'none'}."
            )
    return names


def require_tensors(
    entries: Mapping[str, _T | Unreadable], *, is_whole_file: bool
) -> dict[str, _T]:
    """The same entries, if all can be read. Otherwise the error says how to read the rest."""
    readable = {name: each for name, each in entries.items() if not isinstance(each, Unreadable)}
    for entry in entries.values():
        if isinstance(entry, Unreadable):
            if not (is_whole_file and readable):
                raise entry.error
            raise type(entry.error)(
                f"{str(entry.error).rstrip('.')}. To read the other entries, pass names=[...]; "
                "`pytensor inspect` lists them."
            )
    return readable
