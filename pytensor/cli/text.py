"""Text for a terminal. Names come from files and models, so they may hold anything."""

from __future__ import annotations

import json
import math
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click

from pytensor.display import printable, table

Json = dict[str, Any]


def format_error(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{str(error.filename)!r}: {error.strerror}"
    return "\n".join(map(printable, (str(error) or type(error).__name__).splitlines()))


def format_share(share: float) -> str:
    """As a percentage that is 0 or 100 only if it is exactly that."""
    if share in (0, 1):
        return f"{share:.0%}"
    return "under 0.1%" if share < 0.001 else "over 99.9%" if share > 0.999 else f"{share:.1%}"


def say(line: str = "", *, bold: bool = False) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    shown = printable(line).encode(encoding, "backslashreplace").decode(encoding)
    print(click.style(shown, bold=True) if bold and sys.stdout.isatty() else shown, flush=True)


def say_json(value: object) -> None:
    """On one line."""
    print(json.dumps(_with_nan_as_text(value), default=str), flush=True)


def _with_nan_as_text(value: object) -> object:
    """With "nan", "inf" and "-inf" as text, since JSON has no such numbers."""
    if isinstance(value, Mapping):
        return {key: _with_nan_as_text(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_with_nan_as_text(each) for each in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def complain(message: str) -> None:
    print(*map(printable, message.splitlines()), sep="\n", file=sys.stderr, flush=True)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """A library's warning about a file is one line, without the library's source."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: complain(f"Warning: {message}".strip())
        yield


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[], None]]:
    """Gives the function that advances it. It shows on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(file=sys.stderr, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # so that lines scroll above the bar
    )
    with bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)


def say_heading(title: str) -> None:
    say()
    say(title, bold=True)


def say_table(rows: Iterable[Sequence[object]], *, right: Sequence[int] = ()) -> None:
    for line in table(rows, right=right):
        say(f"  {line}".rstrip())
