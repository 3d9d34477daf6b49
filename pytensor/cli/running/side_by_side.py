"""Two models over the same files or random samples, for `compare`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import pytensor as pt
from pytensor.cli.inputs.feeds import Feed
from pytensor.cli.inputs.losses import Losses
from pytensor.cli.inputs.sources import Sources
from pytensor.cli.running.interrupts import deferred_interrupt
from pytensor.cli.text import complain, format_error, progress_bar
from pytensor.comparing.models import random_samples, random_shapes, run_both
from pytensor.comparing.tally import Tally
from pytensor.comparing.values import Array, real_values

_Models = tuple[pt.Computation, pt.Computation]


def add_random_samples(
    tally: Tally,
    models: _Models,
    shapes: Mapping[str, Sequence[int]],
    dims: Mapping[str, int],
    count: int,
    seed: int,
) -> None:
    sizes, guessed = random_shapes(tally.pairing, shapes, dims)
    complain("Note: no INPUT is given, so the inputs are seeded random values")
    for name in guessed:
        complain(
            f"Note: input {name!r} has open dimensions, so it gets the shape {list(sizes[name])}. "
            "--shape or --dim sets it."
        )
    with deferred_interrupt() as check_interrupt, progress_bar(count) as advance:
        for number, sample in enumerate(random_samples(tally.pairing, sizes, count, seed)):
            check_interrupt()
            tally.add(number, sample, *run_both(tally.pairing, models, sample))
            advance()


def add_files(tally: Tally, models: _Models, sources: Sources) -> int:
    """The result is how many were skipped."""
    feeds, losses, skipped = sources.feeds, Losses(), 0
    constant = {name: _read(feeds[name], path, losses) for name, path in sources.single.items()}
    feed = feeds[str(sources.varying)]
    if len(sources.files) == 1:
        Path(sources.files[0]).stat()  # a mistyped folder is bad input, and not a skipped file
    with deferred_interrupt() as check_interrupt, progress_bar(len(sources.files)) as advance:
        for path in sources.files:
            check_interrupt()
            prefix = ""  # an error of reading names the file
            try:
                sample = constant | {feed.name: _read(feed, path, losses)}
                prefix = f"{path!r}: "
                tally.add(path, sample, *run_both(tally.pairing, models, sample))
            except (pt.Error, OSError) as error:
                complain(f"Skipped: {prefix}{format_error(error)}")
                skipped += 1
            advance()
    return skipped


def _read(feed: Feed, path: str, losses: Losses) -> Array:
    """Real values, not yet rounded or clipped to suit the reference: each model does its own."""
    dtype = feed.port.dtype
    is_narrow = feed.port.quantization or (dtype.itemsize < 4 and dtype.kind != "b")
    value, notes = feed.fill(feed.open(path), "float32" if is_narrow else None)
    losses.add(feed.name, path, notes)
    return real_values(value)
