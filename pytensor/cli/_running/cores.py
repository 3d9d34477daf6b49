"""How a run over many files shares the cores between its decoders and the runtime."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

_MOST_READERS = 8


def _count_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


def count_readers(jobs: int) -> int:
    return min(_count_cores(), max(_MOST_READERS, jobs))


def share_cores(
    model: Path, service: str | None, jobs: int, threads: int | None, options: dict[str, Any]
) -> tuple[int | None, dict[str, Any]]:
    """The `threads` and `options` to load with. What the user has set stays."""
    is_onnx = service == "onnxruntime" if service else model.suffix.lower() in (".onnx", ".ort")
    config = options.get("config", {})
    if not is_onnx or not isinstance(config, dict):
        return threads, options
    if threads is None and jobs > 1:
        # Runs share the session's helper threads, and each caller works too.
        threads = max(_count_cores() - jobs, 0) + 1
    # Idle threads spin by default, on cores that could decode the next files.
    return threads, options | {"config": {"session.intra_op.allow_spinning": 0} | config}
