"""The two ways that `pytensor run` works: once, and over many files."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pytensor as pt
from pytensor.cli._inputs.feeds import Feed
from pytensor.cli._results.describing import Json, facts, one_line, summary
from pytensor.cli._results.saving import Rows, save_results
from pytensor.cli._running.account import Account, Results
from pytensor.cli._running.batches import Batches, Outcome
from pytensor.cli._running.interrupts import deferred_interrupt
from pytensor.cli._text import complain, say, say_json


@dataclass(frozen=True)
class Runner:
    model: pt.Computation
    feeds: dict[str, Feed]
    account: Account
    top: int | None
    out: Path | None
    as_json: bool

    def once(self, files: dict[str, str]) -> Json:
        """What went in and what came out."""
        inputs, described = self._read(files)
        results = self.account.run(self.model.bind(), inputs)
        if self.out:
            with self.account.stage("save"):
                save_results(self.out, results)
        return {"inputs": described, "outputs": self._summaries(results)}

    def _read(self, files: dict[str, str]) -> tuple[Results, Json]:
        inputs, described = {}, {}
        for name, path in files.items():
            feed = self.feeds[name]
            item = feed.open(path, in_batch=False)
            inputs[name] = feed.whole(item)
            described[name] = {
                "file": path,
                "file_dtype": "uint8" if item.source is None else item.source.dtype.name,
                **facts(replace(inputs[name].info, layout=feed.port.layout)),
            }
        return inputs, described

    def _summaries(self, results: Results) -> Json:
        return {name: summary(result, self.top) for name, result in results.items()}

    def over(
        self, name: str, paths: Sequence[str], others: dict[str, str], size: int, jobs: int
    ) -> int:
        """Print a line for each file. The result is how many were skipped."""
        batches = Batches(self.model, self.feeds[name], self._read(others)[0], size, self.account)
        skipped = 0
        with ExitStack() as stack:
            rows = Rows(self.out, stack) if self.out else None
            with (
                deferred_interrupt() as stop_if_interrupted,
                _progress(len(paths)) as advance,
                closing(batches.run(paths, jobs)) as outcomes,
            ):
                for outcome in outcomes:
                    stop_if_interrupted()
                    skipped += not self._report(outcome, rows)
                    advance()
            if rows and rows.count:
                with self.account.stage("save"):
                    rows.save()
        return skipped

    def _report(self, outcome: Outcome, rows: Rows | None) -> bool:
        """Whether the file has results."""
        path, results = outcome
        if rows and not isinstance(results, str) and (mismatch := rows.mismatch(results)):
            results = f"{path!r} does not fit: {mismatch}"
        if isinstance(results, str):
            complain(f"Skipped: {results}")
            if self.as_json:
                say_json({"file": path, "error": results})
            return False
        row, outputs = rows and rows.add(results), self._summaries(results)
        if self.as_json:
            say_json({"file": path, "row": row, "outputs": outputs})
        else:
            say(f"{'' if row is None else f'{row}  '}{path}  {one_line(outputs)}")
        return True


@contextmanager
def _progress(total: int) -> Iterator[Callable[[], None]]:
    """A bar on standard error, if that is a terminal."""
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
