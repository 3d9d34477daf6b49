"""A model as a command line names it, and loading it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pytensor as pt
from pytensor.cli.running.cores import count_cores
from pytensor.cli.text import complain
from pytensor.programs import registry
from pytensor.programs.service import ModelSource, Service


@dataclass(frozen=True)
class ModelSpec:
    """The arguments of `Computation.load`."""

    path: Path
    service: str | None = None
    threads: int | None = None
    options: dict[str, Any] = field(default_factory=dict)
    cache: Path | None = None

    def find_service(self) -> Service | None:
        """None if there is none, for a reason that `load` gives."""
        try:
            if self.service is not None:
                return registry.named(self.service)
            return registry.for_model(ModelSource(self.path.name, path=self.path))
        except (pt.Error, OSError):
            return None

    @property
    def service_name(self) -> str:
        service = self.find_service()
        return service.name if service else ""

    def load(self) -> pt.Computation:
        model = pt.Computation.load(
            self.path,
            self.service,
            threads=self.threads,
            options=self.options,
            cache=self.cache,
        )
        if self.cache and (outcome := model.metadata["cache"]) not in ("hit", "stored"):
            complain(f"Warning: for {str(self.path)!r}, the cache was {outcome}")
        return model

    def tuned_for_many_files(self, jobs: int) -> ModelSpec:
        """For a run over many files, which shares the cores. What the user has set stays."""
        config = self.options.get("config", {})
        if self.service_name != "onnxruntime" or not isinstance(config, dict):
            return self
        threads = self.threads
        if threads is None and jobs > 1:
            # Runs share the session's helper threads, and each caller works too.
            threads = max(count_cores() - jobs, 0) + 1
        # Idle threads spin by default, on cores that could decode the next files.
        config = {"session.intra_op.allow_spinning": 0} | config
        return replace(self, threads=threads, options=self.options | {"config": config})


def share_settings(
    specs: Sequence[ModelSpec], threads: int | None, options: dict[str, Any]
) -> list[ModelSpec]:
    """Give each model those of the settings that its service has.

    An option that none has goes to all, so that loading refuses it. A model's own options stay.
    """
    services = [spec.find_service() for spec in specs]
    known = {key for service in services if service for key in service.options}
    shared = []
    for spec, service in zip(specs, services, strict=True):
        unfit = known - set(service.options) if service else set()
        fitting = {key: value for key, value in options.items() if key not in unfit}
        count = threads if service is None or service.has_threads else None
        shared.append(replace(spec, threads=count, options=fitting | spec.options))
    return shared
