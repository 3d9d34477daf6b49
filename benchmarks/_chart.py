"""The manual's chart: whole programs first, and then single steps. Each contender is a bar."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks._report import amount
from benchmarks._rows import Row, Unit

_BLUE, _GREY, _PALE, _INK = "#1f6feb", "#9aa4b0", "#dde1e6", "#57606a"
_UNITS = get_args(Unit)
_BAR_INCHES, _TITLE_INCHES = 0.2, 0.42


def _bars(row: Row) -> list[tuple[str, float, str, str]]:
    """Each one's name, length, label and colour."""
    bars = [("pytensor", row.ours, amount(row.ours, row.unit), _BLUE)]
    for peer, value in row.peers.items():
        colour = _INK if value == min(row.peers.values()) else _GREY
        bars.append((peer, value, f"{amount(value, row.unit)} ({value / row.ours:.2f}x)", colour))
    if row.plain_loop is not None:
        bars.append(("plain loop", row.plain_loop, amount(row.plain_loop, row.unit), _PALE))
    return bars


def _panel(axes: Axes, row: Row, title: str, *, named: bool) -> None:
    names, lengths, labels, colours = zip(*_bars(row), strict=True)
    drawn = axes.barh(names, lengths, color=colours, height=0.72)
    texts = axes.bar_label(drawn, labels, padding=4, size=9.5, color=_INK)
    axes.set_title(title, loc="left", size=10, weight="bold" if named else "normal", pad=3)
    axes.set_xlim(0, 2 * max(lengths))
    axes.set_xticks([])
    axes.invert_yaxis()
    axes.tick_params(length=0, labelsize=9.5, labelcolor=_INK)
    axes.spines[:].set_visible(False)
    for text in texts[0], axes.get_yticklabels()[0]:
        text.set(color=_BLUE, weight="bold")
    if not named:
        axes.set_yticks([])


def _inches(line: Sequence[Row]) -> float:
    return _BAR_INCHES * max(len(_bars(row)) for row in line)


def draw(rows: Sequence[Row], machine: str, path: Path) -> None:
    """A program gets a line, with its time, memory and length. Single steps come two to a line."""
    programs = dict.fromkeys(row.program for row in rows if row.program)
    whole = [[row for row in rows if row.program == program] for program in programs]
    steps = [row for row in rows if not row.program]
    pairs = [steps[start : start + 2] for start in range(0, len(steps), 2)]
    named = {"Whole programs": whole, "Single steps": pairs}
    sections = {title: lines for title, lines in named.items() if lines}

    heights = [sum(_inches(line) + _TITLE_INCHES for line in s) + 0.4 for s in sections.values()]
    figure = Figure(figsize=(10.4, sum(heights) + 0.6))
    figure.set_layout_engine("constrained", h_pad=0.06, w_pad=0.1)
    note = "Shorter is better. Dark: the best form without pytensor. Brackets: times pytensor's."
    figure.supxlabel(f"{note}\nOne thread each. {machine}", size=9.5, color=_INK)
    parts = figure.subfigures(len(sections), squeeze=False, height_ratios=heights).flat
    for part, (title, lines) in zip(parts, sections.items(), strict=True):
        part.suptitle(title, x=0.01, ha="left", size=13, weight="bold")
        widths = [1.5, 1, 1] if lines is whole else [1, 1]
        grid = part.add_gridspec(
            len(lines), len(widths), height_ratios=list(map(_inches, lines)), width_ratios=widths
        )
        for number, line in enumerate(lines):
            for place, row in enumerate(line):
                column = _UNITS.index(row.unit) if row.program else place
                leads = place == 0 or not row.program
                name = row.name if leads else row.name.removeprefix(f"{row.program}: ")
                _panel(part.add_subplot(grid[number, column]), row, name, named=leads)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=150)
