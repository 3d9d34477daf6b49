"""What `bench` found, as JSON and as text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod

from pytensor.cli.results.describing import format_type_of
from pytensor.cli.text import Json, say, say_heading, say_table
from pytensor.cli.timing.contender import Contender
from pytensor.cli.timing.statistics import LEAST_DIFFERENCE, percentile, time_ratio
from pytensor.display import counted, size_text

_FROM_THE_WORKER = (
    "load_seconds", "first_run_seconds", "peak_resident_bytes", "bytes_copied", "copies", "inputs",
    "operators",
)  # fmt: skip
_FROM_THE_TURNS = (
    "p50_seconds", "p95_seconds", "runs", "round_p50_seconds", "times_fastest", "ties_with_fastest",
)  # fmt: skip
_HEADINGS = (
    "model", "service", "threads", "load", "first run", "p50", "p95", "p50 by round", "runs",
    "peak memory", "hidden copies",
)  # fmt: skip
_MOST_OPERATORS = 12
_NOISY = 0.25  # of p50, between the slowest and the fastest round


def describe_timings(contenders: Sequence[Contender]) -> list[Json]:
    """Every key is always there. What a failure left unmeasured is None."""
    rows: list[Json] = [
        {
            "model": str(each.spec.path),
            "service": each.found.get("service", each.spec.service),
            "threads": each.spec.threads,
            "error": each.error,
            **{key: each.found.get(key) for key in _FROM_THE_WORKER},
            **dict.fromkeys(_FROM_THE_TURNS),
        }
        for each in contenders
    ]
    timed = [
        (row, each.turns) for row, each in zip(rows, contenders, strict=True) if not each.error
    ]
    for row, turns in timed:
        row["p50_seconds"], row["p95_seconds"] = percentile(turns, 50), percentile(turns, 95)
        row["runs"] = sum(turn.runs for turn in turns)
        row["round_p50_seconds"] = [turn.median for turn in turns]
    if len(timed) > 1:
        _, fastest = min(timed, key=lambda each: each[0]["p50_seconds"])
        for row, turns in timed:
            ratio = time_ratio(turns, fastest)
            row["times_fastest"], row["ties_with_fastest"] = ratio._asdict(), not ratio.is_clear
    return rows


def say_timings(rows: Sequence[Json], *, with_operators: bool) -> None:
    names = _name_rows(rows)
    table: list[Sequence[str]] = [_HEADINGS]
    for row in rows:
        cells = [row["model"], row["service"] or "", str(row["threads"] or "default")]
        cells += [_format_time(row["load_seconds"]), _format_time(row["first_run_seconds"])]
        if row["error"]:
            cells += [row["error"].split()[0], *[""] * 5]
        else:
            medians = row["round_p50_seconds"]
            cells += [_format_time(row["p50_seconds"]), _format_time(row["p95_seconds"])]
            cells += [
                f"{_format_time(min(medians))} to {_format_time(max(medians))}",
                f"{row['runs']:,}",
            ]
            cells += [size_text(row["peak_resident_bytes"])]
            cells += [size_text(row["bytes_copied"]) if row["bytes_copied"] else "none"]
        table.append(cells)
    say_table(table, right=range(2, len(table[0])))

    timed = {name: row for name, row in zip(names, rows, strict=True) if not row["error"]}
    failures = [
        f"{name} {row['error']}" for name, row in zip(names, rows, strict=True) if row["error"]
    ]
    if sentences := [*_verdicts(timed), *_caveats(timed), *failures]:
        say()
    for sentence in sentences:
        for line in sentence.splitlines():
            say(line)
    if timed:
        say_heading("Inputs")
        inputs = {row["model"]: row["inputs"] for row in timed.values()}
        say_table(
            (
                model,
                ", ".join(f"{name} {format_type_of(each)}" for name, each in given.items())
                or "none",
            )
            for model, given in inputs.items()
        )
    for name, row in timed.items() if with_operators else ():
        _say_operators(name, row)


def _name_rows(rows: Sequence[Json]) -> list[str]:
    """Each row by its file, and by what else sets it apart from the others of that file."""
    names = []
    for row in rows:
        same = [each for each in rows if each["model"] == row["model"]]
        parts = [row["service"]] * (len({each["service"] for each in same}) > 1)
        if len({each["threads"] for each in same}) > 1 and row["threads"]:
            parts.append(counted(row["threads"], "thread"))
        names.append(row["model"] + (f" ({', '.join(map(str, parts))})" if parts else ""))
    return [
        f"{name} (row {n})" if names.count(name) > 1 else name for n, name in enumerate(names, 1)
    ]


def _verdicts(timed: dict[str, Json]) -> Iterator[str]:
    ranked = sorted(timed, key=lambda name: timed[name]["p50_seconds"])
    for name in ranked[1:]:
        ratio = timed[name]["times_fastest"]
        interval = f"{ratio['low']:.2f} to {ratio['high']:.2f}"
        if timed[name]["ties_with_fastest"]:
            yield (
                f"{name} and {ranked[0]} cannot be told apart: the ratio of their times is "
                f"{interval}, and under {LEAST_DIFFERENCE} may be noise."
            )
        else:
            yield f"{name} takes {ratio['median']:.2f} times as long as {ranked[0]} ({interval})."


def _caveats(timed: dict[str, Json]) -> Iterator[str]:
    sizes = {sum(prod(each["shape"]) for each in row["inputs"].values()) for row in timed.values()}
    if len(sizes) > 1:
        yield "The models' inputs differ in size, so they may not be doing the same work."
    for name, row in timed.items():
        medians = row["round_p50_seconds"]
        if (spread := (max(medians) - min(medians)) / row["p50_seconds"]) > _NOISY:
            yield f"The rounds of {name} differ by {spread:.0%}: the machine may be busy."
        for copy in row["copies"]:
            size = size_text(copy["nbytes"])
            yield f"Each run of {name} copies {size} for {copy['port']!r}: {copy['reason']}."


def _say_operators(name: str, row: Json) -> None:
    say_heading(f"Operators of {name}")
    if row["operators"] is None:
        say(f"  The service {row['service']!r} does not time its operators.")
        return
    shown, rest = row["operators"][:_MOST_OPERATORS], row["operators"][_MOST_OPERATORS:]
    if rest:
        sums = {key: sum(each[key] for each in rest) for key in ("count", "seconds", "share")}
        shown = [*shown, {"operator": counted(len(rest), "other"), **sums}]
    table = [
        (o["operator"], o["count"], _format_time(o["seconds"]), f"{o['share']:.1%}") for o in shown
    ]
    say_table([("operator", "count", "per run", "share"), *table], right=[1, 2, 3])


def _format_time(seconds: float | None) -> str:
    """To three figures."""
    if seconds is None:
        return ""
    unit, factor = (
        ("s", 1) if seconds >= 0.9995 else ("ms", 1e3) if seconds >= 9.995e-4 else ("us", 1e6)
    )
    value = seconds * factor
    return f"{value:.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f} {unit}"
