"""The two ways that `pytensor run` works: once, and over many files."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pytensor as pt
from pytensor.cli.account import Account, Results
from pytensor.cli.inputs.feeds import FileNotes
from pytensor.cli.inputs.losses import Losses
from pytensor.cli.inputs.sources import Sources
from pytensor.cli.results.describing import describe_type, format_labels, format_type_of
from pytensor.cli.results.saving import Rows, save_results
from pytensor.cli.results.summaries import format_line, say_results, summarise
from pytensor.cli.running.batches import Batches, Done, Skipped
from pytensor.cli.running.interrupts import Jobs, deferred_interrupt
from pytensor.cli.text import (
    Json,
    complain,
    format_share,
    progress_bar,
    say,
    say_json,
    say_table,
)
from pytensor.comparing.values import Value, is_text


@dataclass(frozen=True)
class Runner:
    model: pt.Computation
    sources: Sources
    account: Account
    top: int | None
    out: Path | None
    as_json: bool
    class_names: Sequence[str]  # for any output of that length that the model does not label
    losses: Losses = field(default_factory=Losses)

    def run_once(self) -> Json:
        """What went in and what came out, which is printed too unless JSON is wanted."""
        inputs, described, rows = {}, {}, []
        for name, (value, notes, file_dtype) in self._read_single_files().items():
            path, port = self.sources.single[name], self.sources.feeds[name].port
            found = describe_type(value) | {"layout": port.layout}
            inputs[name] = value
            described[name] = {"file": path, "file_dtype": file_dtype, **found, **notes.to_json()}
            origin = f"from {path}" + f" ({file_dtype})" * (file_dtype != found["dtype"])
            rows.append(
                (name, format_type_of(found), format_labels(found), origin, _format_notes(notes))
            )
        with deferred_interrupt() as check, closing(Jobs(1, self.account, check)) as jobs:
            results = jobs.wait_for(jobs.start(jobs.run, self.model, inputs))
        if self.out:
            with self.account.stage("save"):
                save_results(self.out, results)
        outputs = self._summarise(results)
        if not self.as_json:
            say(f"{self.sources.model}, in {self.model.service}", bold=True)
            say_table(rows)
            say_results(outputs)
        return {"inputs": described, "outputs": outputs}

    def run_each(self, batch_size: int, job_count: int, *, restarts: bool) -> int:
        """Print a line for each file. The result is how many were skipped."""
        sources, skipped = self.sources, 0
        feed = sources.feeds[str(sources.varying)]
        others = {name: value for name, (value, *_) in self._read_single_files().items()}
        with ExitStack() as spools:
            rows = Rows(self.out, spools) if self.out else None
            with deferred_interrupt() as check, progress_bar(len(sources.files)) as advance:
                jobs = Jobs(job_count, self.account, check)
                batches = Batches(
                    self.model, sources.model, feed, others, jobs, batch_size, restarts=restarts
                )
                with closing(batches.run(sources.files)) as outcomes:
                    for outcome in outcomes:
                        check()
                        skipped += not self._report(feed.name, outcome, rows)
                        advance()
            if rows and rows.count:
                with self.account.stage("save"):
                    rows.save()
        return skipped

    def _read_single_files(self) -> dict[str, tuple[Value, FileNotes, str]]:
        """Each with the name of the file's own dtype."""
        found = {}
        for name, path in self.sources.single.items():
            feed = self.sources.feeds[name]
            item = feed.open(path)
            value, notes = feed.fill(item)
            self.losses.add(name, path, notes)
            dtype = "uint8" if item.source is None else item.source.dtype.name
            found[name] = value, notes, "string" if is_text(value) else dtype
        return found

    @cached_property
    def _classes(self) -> dict[str, Sequence[object]]:
        return dict(self.model.metadata.get("labels") or {})

    def _summarise(self, results: Results) -> Json:
        return {
            name: summarise(each, self.top, self._classes.get(name, self.class_names))
            for name, each in results.items()
        }

    def _report(self, port: str, outcome: Done | Skipped, rows: Rows | None) -> bool:
        """Whether the file has results."""
        path = outcome.path
        if rows and isinstance(outcome, Done) and (mismatch := rows.mismatch(outcome.results)):
            outcome = Skipped(path, f"{path!r} does not fit: {mismatch}")
        if isinstance(outcome, Skipped):
            complain(f"Skipped: {outcome.reason}")
            if self.as_json:
                say_json({"file": path, "error": outcome.reason})
            return False
        self.losses.add(port, path, outcome.notes)
        row, outputs = rows and rows.add(outcome.results), self._summarise(outcome.results)
        if self.as_json:
            inputs = {port: outcome.notes.to_json()}
            say_json({"file": path, "row": row, "outputs": outputs, "inputs": inputs})
        else:
            notes = _format_notes(outcome.notes)
            cells = ["" if row is None else str(row), path, format_line(outputs)]
            say("  ".join(filter(None, [*cells, notes and f"({notes})"])))
        return True


def _format_notes(notes: FileNotes) -> str:
    parts = [str(notes.fitting)] if notes.fitting else []
    parts += [f"{format_share(notes.clipped)} clipped"] if notes.clipped else []
    return "; ".join(parts)
