"""A History as a picture: memory over time, by the line that made it."""

import warnings
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from pytensor.display import printable, short_path
from pytensor.profiler.history import OTHERS, History

_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#e69f00", "#56b4e9", "#cc79a7")
_LONGEST_LABEL = 24


def draw(history: History, title: str, path: Path) -> None:
    # Names are the user's: no dollar sign starts a formula, and a missing glyph is no fault.
    plain = rc_context({"text.parse_math": False, "text.usetex": False})
    with plain, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        _figure(history, title).savefig(path, dpi=110)


def _figure(history: History, title: str) -> Figure:
    samples = history.samples
    seconds = [sample.stretch * history.step_ns / 1e9 for sample in samples]
    ranked = sorted(history.lines, key=lambda origin: -history.lines[origin].peak_bytes)
    owners = [origin for origin in ranked if origin != OTHERS][: len(_COLOURS)]
    layers = [[sample.bytes_by_line.get(origin, 0) for sample in samples] for origin in owners]
    labels = [_label(origin, history.lines[origin].names) for origin in owners]
    if len(ranked) > len(owners):
        layers.append(
            [
                s.total_bytes - sum(s.bytes_by_line.get(owner, 0) for owner in owners)
                for s in samples
            ]
        )
        labels.append(f" {OTHERS}")

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    areas = []
    if layers:
        colours = [*_COLOURS[: len(owners)], "#bbbbbb"]
        areas = axes.stackplot(seconds, layers, colors=colours, step="post", linewidth=0)
    growth = [max(sample.resident_bytes - samples[0].resident_bytes, 0) for sample in samples]
    lines = axes.plot(seconds, growth, color="black", linewidth=1, linestyle="--")
    axes.set(title=printable(title), xlabel="seconds", xlim=(0, None), ylim=(0, None))
    axes.yaxis.set_major_formatter(EngFormatter("B"))
    axes.spines[["top", "right"]].set_visible(False)
    labels.append(" resident memory, above its start")
    figure.legend([*areas, *lines], labels, loc="outside lower center", ncols=2, frameon=False)
    return figure


def _label(origin: str, names: list[str]) -> str:
    place, named = printable(short_path(origin)), printable(", ".join(names))
    # matplotlib leaves out a label that starts with an underscore.
    return f" {place[-_LONGEST_LABEL:]}  {named[:_LONGEST_LABEL]}"
