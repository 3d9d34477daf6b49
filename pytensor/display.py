"""Plain text for people: sizes, counts and tables."""

import os
from collections.abc import Container, Iterable, Sequence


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
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def short_path(origin: str) -> str:
    """Without the working folder at its start."""
    try:
        return origin.removeprefix(os.getcwd() + os.sep)  # noqa: PTH109
    except OSError:  # it has been deleted
        return origin


def table(rows: Iterable[Sequence[object]], *, right: Container[int] = ()) -> list[str]:
    """Lines of aligned columns, never wrapped or cut, so that names can be pasted.

    The columns whose numbers are in `right` are set to the right. An empty column is left out.
    """
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, column: int) -> str:
        gap = " " * (widths[column] - _width(cell))
        return gap + cell if column in right else cell + gap

    return [
        "  ".join(padded(cell, at) for at, cell in enumerate(row) if widths[at]).rstrip()
        for row in cells
    ]


def _width(text: str) -> int:
    """In a terminal, where a Chinese character takes two cells."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # which `import pytensor` should not load

    return cell_len(text)
