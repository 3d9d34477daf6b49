"""The README's chart: each charted row's contenders, as bars of their time."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks._report import amount
from benchmarks._rows import Row

_COLOURS = {"pytensor": "#1f6feb", "memcpy": "#dde1e6"}
_PEER_COLOUR = "#9aa4b0"


def draw(rows: Sequence[Row], machine: str, path: Path) -> None:
    column_count = min(3, len(rows))
    line_count = -(-len(rows) // column_count)
    figure = Figure(figsize=(3.8 * column_count, 1.9 * line_count + 0.4), layout="constrained")
    figure.supxlabel(f"Time on one thread; shorter is better. {machine}", size=9, color="#57606a")
    for index, row in enumerate(rows):
        seconds = {"pytensor": row.ours, **dict(sorted(row.peers.items(), key=lambda p: p[1]))}
        if row.memcpy is not None:
            seconds["memcpy"] = row.memcpy
        axes = figure.add_subplot(line_count, column_count, index + 1)
        colours = [_COLOURS.get(name, _PEER_COLOUR) for name in seconds]
        bars = axes.barh(list(seconds), list(seconds.values()), color=colours, height=0.7)
        axes.bar_label(bars, [amount(s, row.unit) for s in seconds.values()], padding=3, size=9)
        axes.set_title(row.name, loc="left", size=9.5, weight="bold")
        axes.set_xlim(0, 1.3 * max(seconds.values()))
        axes.set_xticks([])
        axes.invert_yaxis()
        axes.tick_params(length=0, labelsize=9)
        axes.spines[:].set_visible(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
