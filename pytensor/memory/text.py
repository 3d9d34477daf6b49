"""Plain text for people: sizes, counts and tables."""

import os
from collections.abc import Sequence


def size_text(nbytes: float) -> str:
    """In decimal units, such as "4.9 MB"."""
    if abs(nbytes) < 1000:
        return f"{nbytes:.0f} B"
    for unit in ("kB", "MB", "GB", "TB"):  # noqa: B007
        nbytes /= 1000
        if abs(nbytes) < 999.95:
            break
    return f"{nbytes:.1f} {unit}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def printable(text: str) -> str:
    """A user's text with its control characters spelled out, so that a terminal only shows it."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def short_path(origin: str) -> str:
    """Without the working folder at its start."""
    try:
        return origin.removeprefix(os.getcwd() + os.sep)  # noqa: PTH109
    except OSError:  # it has been deleted
        return origin


def table(headings: Sequence[str], rows: Sequence[Sequence[object]], *, figures: int) -> list[str]:
    """Lines of aligned columns, of which the first `figures` are set to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in [headings, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell.rjust(width) if column < figures else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    ]
