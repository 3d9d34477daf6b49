"""Where a run's time goes, by the runtime's own profiler."""

from __future__ import annotations

import json
import tempfile
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytensor.cli.running.loading import ModelSpec
from pytensor.comparing.values import Value

_SECONDS, _FEWEST_RUNS, _MOST_RUNS = 0.5, 2, 20


def time_operators(spec: ModelSpec, inputs: Mapping[str, Value]) -> list[dict[str, Any]] | None:
    """Each kind of operator, slowest first, as the runtime runs it after fusing. None if unknown.

    A profiler slows the runs, so the model is loaded again for it.
    """
    if spec.service_name != "onnxruntime":
        return None
    with tempfile.TemporaryDirectory(prefix="pytensor-") as folder:
        options = {**spec.options, "profile": str(Path(folder, "profile"))}
        with replace(spec, options=options, cache=None).load() as model:
            end = time.perf_counter() + _SECONDS
            for done in range(_MOST_RUNS):
                if done >= _FEWEST_RUNS and time.perf_counter() > end:
                    break
                model.run(inputs)
        [written] = Path(folder).iterdir()
        # The runtime does not escape the names that it writes.
        return _sum_by_kind(json.loads(written.read_text("utf-8", "replace"), strict=False))


def _sum_by_kind(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """`events` are in Chrome's trace format, with times in microseconds."""
    starts = sorted(event["ts"] for event in events if event["name"] == "model_run")[1:]
    micros: Counter[str] = Counter()
    calls: Counter[str] = Counter()
    for event in events:
        if event["name"].endswith("_kernel_time") and event["ts"] >= starts[0]:
            micros[event["args"]["op_name"]] += event["dur"]
            calls[event["args"]["op_name"]] += 1
    return [
        {
            "operator": kind,
            "count": round(calls[kind] / len(starts)),
            "seconds": total / len(starts) / 1e6,
            "share": total / max(micros.total(), 1),
        }
        for kind, total in micros.most_common()
    ]
