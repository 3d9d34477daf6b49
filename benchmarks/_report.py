"""Rows as a table, in plain text or Markdown."""

from collections.abc import Sequence

from benchmarks._rows import Row

_SCALES = {
    "seconds": [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
    "bytes": [(1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1.0, "B")],
    "lines": [(1.0, "lines")],
    "requests": [(1.0, "requests")],
    "classes": [(1.0, "classes")],
}


def amount(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    scale, suffix = next((s for s in _SCALES[unit] if value >= 0.9995 * s[0]), _SCALES[unit][-1])
    return f"{value / scale:.3g} {suffix}"


def _times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


def _target(row: Row) -> str:
    parts = [] if row.speedup is None else [f"≥ {row.speedup:.3g}x"]
    if parts and row.against:
        parts[0] += f" {row.against}"
    parts += [f"≥ {speedup:.3g}x {peer}" for peer, speedup in row.further_speedups.items()]
    if row.limit is not None:
        parts.append(f"≤ {amount(row.limit, row.unit)}")
    if row.worst and row.worst.speedup is not None:
        parts.append(f"each ≥ {row.worst.speedup:.3g}x")
    return ", ".join(parts)


def table(title: str, rows: Sequence[Row], *, markdown: bool) -> str:
    peers = list(dict.fromkeys(peer for row in rows for peer in row.peers))
    columns = [
        ["work", *(row.name for row in rows)],
        ["pytensor", *(amount(row.ours, row.unit) for row in rows)],
        *([peer, *(amount(row.peers.get(peer), row.unit) for row in rows)] for peer in peers),
        ["plain loop", *(amount(row.plain_loop, row.unit) for row in rows)],
        ["best peer / ours", *(_times(row.best_ratio) for row in rows)],
        ["target's peer / ours", *(_times(row.ratio if row.against else None) for row in rows)],
        ["worst", *(_times(row.worst.ratio if row.worst else None) for row in rows)],
        ["ours / loop", *(_times(row.loop_ratio) for row in rows)],
        ["target", *map(_target, rows)],
        ["result", *({True: "met", False: "missed", None: ""}[row.met] for row in rows)],
    ]
    padded = []
    for column in (column for column in columns if any(column[1:])):
        width = max(map(len, column))
        pad = str.ljust if column[0] in ("work", "target", "result") else str.rjust
        rule = "-" * (width - 1) + (":" if markdown and pad is str.rjust else "-")
        padded.append([pad(cell, width) for cell in (column[0], rule, *column[1:])])
    lines = zip(*padded, strict=True)
    if markdown:
        return "\n".join([f"### {title}", "", *(f"| {' | '.join(line)} |" for line in lines), ""])
    worst = [f"The worst of {row.name}: {row.worst.name}" for row in rows if row.worst]
    return "\n".join([title, *("  ".join(line).rstrip() for line in lines), *worst, ""])
