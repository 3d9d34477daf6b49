"""The table of models in a report or a profile."""

from collections.abc import Sequence
from typing import NamedTuple

from pytensor.memory.accounts import ModelAccount, ModelStats
from pytensor.memory.resident import MappedFiles
from pytensor.memory.text import size_text, table

_WORTH_SHOWING_BYTES = 1_000_000  # less of a process's growth than this is noise
_SHARING = {True: "mapped, shared", False: "mapped, not shared yet", None: "mapped"}


class ModelSummary(NamedTuple):
    """One model's memory at one moment."""

    name: str
    stats: ModelStats
    is_shared: bool | None  # its mapped weights; None if it has none, or the system does not say
    private_bytes: int  # the weights that are in the ledger and not mapped
    outside_bytes: int  # how far the process grew outside the ledger as it was loaded
    remark: str


def summarize(accounts: Sequence[ModelAccount]) -> list[ModelSummary]:
    files = MappedFiles() if any(account.mapped_files for account in accounts) else None
    return [
        ModelSummary(
            account.name,
            account.stats(),
            files.are_shared(list(account.mapped_files)) if files else None,
            account.private_weight_bytes(),
            account.outside_bytes,
            account.remark,
        )
        for account in accounts
    ]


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
    return table(("working", "peak", "limit", "model", "weights"), rows, figures=3) if rows else []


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
