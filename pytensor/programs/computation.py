"""The one owner of a program that lives in a runtime."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from operator import index
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Self

from pytensor.errors import ArgumentError, StateError
from pytensor.memory.accounts import ModelAccount, ModelStats
from pytensor.programs import registry
from pytensor.programs.binding import Binding
from pytensor.programs.loaded import Loaded
from pytensor.programs.service import Service
from pytensor.programs.shape import ProgramShape, with_layouts
from pytensor.programs.snapshot import Snapshot
from pytensor.programs.sources import open_source
from pytensor.tensors.tensor import Tensor

_MOST_THREADS = 4096


class _Owned(NamedTuple):
    loaded: Loaded
    service: str
    layouts: dict[str, str]
    options: dict[str, Any]


class Computation:
    """A loaded model. Make one with `load`; `Computation()` is null."""

    __slots__ = ("__weakref__", "_owned")

    def __init__(self) -> None:
        self._owned: _Owned | None = None

    @classmethod
    def load(
        cls,
        source: str | os.PathLike[str] | bytes | Snapshot,
        service: str | None = None,
        *,
        layouts: Mapping[str, str] | None = None,
        threads: int | None = None,
        options: Mapping[str, Any] | None = None,
        name: str | None = None,
        memory_limit: int | None = None,
        cache: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Load a path, a file's bytes or a Snapshot, in the named service or the one for its kind.

        `layouts` labels ports by name. `threads` is how many a run may use. `options` are the
        service's own. A Snapshot brings the layouts and options that it was loaded with.
        `name` is the model's name in messages and the ledger. `memory_limit` bounds, in bytes, what
        its runs and their results hold at once. `cache` is a folder through which processes share
        one copy of its weights.
        """
        layouts, options = dict(layouts or {}), dict(options or {})
        if isinstance(source, Snapshot):
            service = service or source.service
            if service == source.service:
                layouts, options = {**source.layouts, **layouts}, {**source.options, **options}
        model, clean_up = open_source(source)
        chosen = registry.for_model(model) if service is None else registry.named(service)
        _check_settings(chosen, threads, options)
        account = _new_account(chosen, model.name if name is None else name, memory_limit)
        folder = None if cache is None else Path(cache).absolute()
        model = replace(
            model, name=account.name, account=account, cache=folder if chosen.has_cache else None
        )
        program = chosen.load(model, None if threads is None else index(threads), options)
        if folder and not chosen.has_cache:
            program.metadata["cache"] = f"not used: the service {chosen.name!r} cannot map weights"
        loaded = Loaded(program, program.shape, account, clean_up)
        try:
            loaded.shape = with_layouts(program.shape, layouts)
        except BaseException:
            loaded.close()
            raise
        self = cls()
        self._owned = _Owned(loaded, chosen.name, layouts, options)
        return self

    def _require(self) -> _Owned:
        owned = self._owned
        if owned is None:
            raise StateError("this Computation is null: it was made empty, moved or reset")
        owned.loaded.require()
        return owned

    @property
    def is_null(self) -> bool:
        return self._owned is None

    @property
    def name(self) -> str:
        """The model's name in messages and in the ledger."""
        return self._require().loaded.name

    @property
    def service(self) -> str:
        return self._require().service

    @property
    def program_shape(self) -> ProgramShape:
        return self._require().loaded.shape

    @property
    def metadata(self) -> dict[str, Any]:
        """What the model says of itself, and where it really runs."""
        return deepcopy(self._require().loaded.require().metadata)

    def memory_stats(self) -> ModelStats:
        """Return how much memory this model holds.

        Returns:
            `bytes_in_use` and `peak_bytes_in_use` of its runs and their results, its `bytes_limit`,
            and `bytes_mapped`, the weights that it maps from its cache.

        Raises:
            StateError: the model has been reset.
        """
        return self._require().loaded.account.stats()

    def bind(self, *, copy: bool | None = None) -> Binding:
        """A Binding for repeated runs. With `copy=False`, a run that needs a copy is refused."""
        return Binding(self._require().loaded, None if copy is None else bool(copy))

    def run(
        self,
        inputs: Mapping[str, object],
        outputs: Iterable[str] | None = None,
        *,
        ops: Iterable[str] = (),
    ) -> dict[str, Tensor]:
        """One run on a dict of arrays. Any number of threads may call it at once."""
        return self.bind().run(inputs, outputs, ops=ops)

    def snapshot(self) -> Snapshot:
        """The whole model with its current weights, in the runtime's own format."""
        loaded, service, layouts, options = self._require()
        with loaded.in_use() as program, loaded.turn:
            made = program.snapshot()
        return replace(made, service=service, name=loaded.name, layouts=layouts, options=options)

    def move(self) -> Self:
        """A new owner of the program. This one becomes null; its bindings go on working."""
        moved = type(self)()
        moved._owned, self._owned = self._owned, None
        return moved

    def reset(self) -> None:
        """Free the program, once runs in flight have ended. Its results stay valid."""
        owned, self._owned = self._owned, None
        if owned is not None:
            owned.loaded.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.reset()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Computation cannot be copied or pickled: use move() or snapshot()")

    def __repr__(self) -> str:
        owned = self._owned
        if owned is None:
            return "<Computation: null>"
        return f"<Computation {owned.loaded.name!r} in {owned.service}: {owned.loaded.shape}>"


def _new_account(service: Service, name: str, memory_limit: int | None) -> ModelAccount:
    if memory_limit is not None and not service.has_memory_limit:
        raise ArgumentError(
            f"the service {service.name!r} has no memory_limit, since its runtime allocates its "
            "own working memory: leave it out"
        )
    return ModelAccount(name, memory_limit)


def _check_settings(service: Service, threads: int | None, options: Mapping[str, Any]) -> None:
    for key in options:
        if key not in service.options:
            known = ", ".join(map(repr, service.options)) or "none"
            raise ArgumentError(
                f"the service {service.name!r} has no option {key!r}; it has {known}"
            )
    if threads is not None and not service.has_threads:
        raise ArgumentError(
            f"the service {service.name!r} has no setting for threads: leave it out"
        )
    if threads is not None and not 1 <= index(threads) <= _MOST_THREADS:
        raise ArgumentError(f"'threads' must be from 1 to {_MOST_THREADS}, got {threads}")
