"""The table of models in a report or a profile."""

from collections.abc import Sequence

from pytensor.display import size_text, table
from pytensor.memory.accounts import ModelSummary

_WORTH_SHOWING_BYTES = 1_000_000  # less of a process's growth than this is noise
_SHARING = {True: "mapped, shared", False: "mapped, not shared yet", None: "mapped"}


def models_table(models: Sequence[ModelSummary]) -> list[str]:
    """No lines if there are no models."""
    rows = [
        (
            size_text(model.stats.bytes_in_use),
            size_text(model.stats.peak_bytes_in_use),
            "-" if model.stats.bytes_limit is None else size_text(model.stats.bytes_limit),
            model.name,
            _weights_text(model),
        )
        for model in models
    ]
    headings = ("working", "peak", "limit", "model", "weights")
    return table([headings, *rows], right=range(3)) if rows else []


def _weights_text(model: ModelSummary) -> str:
    parts = []
    if model.stats.bytes_mapped:
        parts.append(f"{size_text(model.stats.bytes_mapped)} {_SHARING[model.is_shared]}")
    if model.private_bytes:
        parts.append(f"{size_text(model.private_bytes)} private")
    if model.outside_bytes >= _WORTH_SHOWING_BYTES:
        parts.append(f"loading took {size_text(model.outside_bytes)} outside the ledger")
    if model.remark:
        parts.append(" ".join(model.remark.split()))
    return "; ".join(parts) or "the runtime's own"
