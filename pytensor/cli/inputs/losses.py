"""What files lose on their way into a model, which a user should hear of."""

from __future__ import annotations

from collections import Counter, defaultdict

from pytensor.cli.inputs.feeds import FileNotes
from pytensor.cli.text import complain, format_share

_WORTH_A_WARNING = 0.01  # calibration leaves a few values out of range on purpose


class Losses:
    """Add each file's notes, on one thread."""

    def __init__(self) -> None:
        self._clipped: dict[str, float] = defaultdict(float)  # the sum of the files' shares
        self._clippable_files: Counter[str] = Counter()

    def add(self, port: str, path: str, notes: FileNotes) -> None:
        for warning in notes.warnings:
            complain(f"Warning: {warning}")
        if notes.clipped is not None:
            self._clipped[port] += notes.clipped
            self._clippable_files[port] += 1

    @property
    def clipped(self) -> dict[str, float]:
        """The mean share, for each input that had any."""
        files = self._clippable_files
        return {port: total / files[port] for port, total in self._clipped.items() if total}

    def warn_of_clipping(self) -> None:
        for port, share in self.clipped.items():
            if share >= _WORTH_A_WARNING:
                complain(
                    f"Warning: {format_share(share)} of the values for input {port!r} were outside "
                    "its range, and were clipped. Check --scale, --mean and --std."
                )
