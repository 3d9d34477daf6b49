"""What `--plot` draws. It needs matplotlib, which is imported only to draw."""

from __future__ import annotations

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pytensor.comparing.tally import OutputTally, Spread
from pytensor.display import counted, printable
from pytensor.errors import ArgumentError
from pytensor.formats.atomic import check_replaceable, replacing

_SUFFIXES = (".png", ".svg", ".pdf")
_MOST_OUTPUTS = 8


def check_plot(path: Path) -> None:
    """Before the work, since that may take hours."""
    if path.suffix.lower() not in _SUFFIXES:
        raise ArgumentError(f"--plot writes {', '.join(_SUFFIXES)}, not {str(path)!r}")
    if find_spec("matplotlib") is None:
        raise ArgumentError("--plot needs matplotlib: pip install matplotlib")
    check_replaceable(path)


def draw_errors(
    path: Path, title: str, outputs: Mapping[str, OutputTally], noun: str, atol: float | None
) -> None:
    """Two histograms for each output, those with the largest errors first if there are many."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    names = list(outputs)
    if len(names) > _MOST_OUTPUTS:
        names.sort(key=lambda name: -max(outputs[name].spreads[1].counts, default=-9999))
        title += f": {_MOST_OUTPUTS} of {len(names)} outputs"
    names = names[:_MOST_OUTPUTS]
    with rc_context(
        {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    ):
        figure = Figure(figsize=(10, 0.5 + 2.6 * len(names)), layout="constrained")
        figure.suptitle(printable(title))
        rows = figure.subplots(len(names), 2, squeeze=False, sharex="row")
        for name, (left, right) in zip(names, rows, strict=True):
            values, samples = outputs[name].spreads
            _draw_spread(left, values, printable(name), "value", "absolute error", atol)
            _draw_spread(right, samples, printable(name), noun, f"a {noun}'s largest error", atol)
        with replacing(path) as scratch:
            figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=120)


def _draw_spread(
    axes: Any, spread: Spread, output: str, noun: str, label: str, atol: float | None
) -> None:
    counts, faulty = spread.counts, spread.total - spread.exact - spread.counts.total()
    parts = [counted(spread.total, noun), f"{spread.exact} exact"]
    parts += [f"{faulty} not comparable"] * bool(faulty)
    axes.set_title(f"{output}: {', '.join(parts)}", loc="left", fontsize="medium")
    if not counts:
        axes.set_axis_off()
        return
    bins = range(min(counts), max(counts) + 2)
    edges = [10 ** min(each / Spread.BINS_PER_DECADE, 308) for each in bins]
    axes.stairs([counts[each] for each in bins[:-1]], edges, fill=True)
    axes.set(xscale="log", xlabel=label, ylabel=f"{noun}s")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.yaxis.get_major_locator().set_params(integer=True)
    if atol:
        axes.axvline(atol, color="tab:red", label="--atol")
        axes.legend(frameon=False)
