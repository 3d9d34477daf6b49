"""The table in docs/runtimes.md of what each service shares, which the suite holds to be true."""

from tests.support import ROOT


def claims(service):
    """The first word of each of the service's cells, by column."""
    lines = (ROOT / "docs/runtimes.md").read_text(encoding="utf-8").splitlines()
    start = next(at for at, line in enumerate(lines) if line.startswith("| runtime | alignment"))
    row = next(line for line in lines[start:] if line.startswith(f"| `{service}`"))
    columns, cells = (line.strip("|").split("|") for line in (lines[start], row))
    words = (cell.split()[0].strip("`:,;") for cell in cells)
    return dict(zip(map(str.strip, columns), words, strict=True))
