"""The README's chart: each charted row's contenders, as bars of their time."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks._report import amount
from benchmarks._rows import Row

_BLUE, _GREY, _PALE, _INK = "#1f6feb", "#9aa4b0", "#dde1e6", "#57606a"


def _panel(axes: Axes, row: Row) -> None:
    seconds = {"pytensor": row.ours, **dict(sorted(row.peers.items(), key=lambda peer: peer[1]))}
    labels = [amount(row.ours, row.unit)]
    labels += [f"{amount(s, row.unit)}  ({s / row.ours:.1f}x)" for s in sorted(row.peers.values())]
    colours = [_BLUE, *[_GREY] * len(row.peers)]
    if row.memcpy is not None:
        seconds["memcpy"] = row.memcpy
        labels.append(amount(row.memcpy, row.unit))
        colours.append(_PALE)
    bars = axes.barh(list(seconds), list(seconds.values()), color=colours, height=0.72)
    texts = axes.bar_label(bars, labels, padding=4, size=10, color=_INK)
    axes.set_title(row.name, loc="left", size=10.5, weight="bold")
    axes.set_xlim(0, 1.6 * max(seconds.values()))
    axes.set_xticks([])
    axes.invert_yaxis()
    axes.tick_params(length=0, labelsize=10, labelcolor=_INK)
    axes.spines[:].set_visible(False)
    for text in texts[0], axes.get_yticklabels()[0]:
        text.set(color=_BLUE, weight="bold")


def draw(rows: Sequence[Row], machine: str, path: Path) -> None:
    line_count = -(-len(rows) // 2)
    figure = Figure(figsize=(9.6, 1.95 * line_count + 0.5))
    figure.set_layout_engine("constrained", h_pad=0.11, w_pad=0.12)
    note = "Time on one thread; shorter is better. memcpy moves the larger side's bytes."
    figure.supxlabel(f"{note} {machine}", size=9.5, color=_INK)
    for index, row in enumerate(rows):
        column, line = divmod(index, line_count)
        _panel(figure.add_subplot(line_count, 2, 2 * line + column + 1), row)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=150)
