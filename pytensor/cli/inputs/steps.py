"""Which of a model's inputs each preprocessing option is for."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

from pytensor.cli.inputs.preprocessing import PerChannel, Preprocessing

_NAMEABLE = ("scale", "mean", "std")


@dataclass(frozen=True)
class Steps:
    """It is true if any option was given."""

    unnamed: Preprocessing = field(default_factory=Preprocessing)  # for images, or the only array
    named: dict[str, dict[str, PerChannel]] = field(default_factory=dict)  # by input, then option

    @classmethod
    def from_options(cls, **options: Any) -> Steps:
        """`scale`, `mean` and `std` are pairs of an input's name, or None, and the values."""
        given: defaultdict[str | None, dict[str, Any]] = defaultdict(dict)
        for key in _NAMEABLE:
            for name, values in options.pop(key):
                given[name][key] = values
        unnamed = Preprocessing.from_options(**options, **given[None])
        named = {name: values for name, values in given.items() if name is not None}
        for values in named.values():
            Preprocessing.from_options(**values)  # for its checks
        return cls(unnamed, named)

    def __bool__(self) -> bool:
        return self != Steps()

    def for_input(self, name: str, *, takes_unnamed: bool) -> Preprocessing:
        named: dict[str, Any] = self.named.get(name, {})
        return replace(self.unnamed if takes_unnamed else Preprocessing(), **named)
