"""The process that holds one model. It answers each pickled request with a pickled dict."""

from __future__ import annotations

import os
import pickle
import sys
import time
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

import pytensor as pt
from pytensor._core import system
from pytensor.cli.account import Account
from pytensor.cli.inputs.sources import Sources
from pytensor.cli.inputs.steps import Steps
from pytensor.cli.results.describing import describe_type
from pytensor.cli.running.loading import ModelSpec
from pytensor.cli.text import Json, format_error, plain_warnings
from pytensor.cli.timing.operators import time_operators
from pytensor.comparing.samples import choose_shapes, dimension_names, random_values
from pytensor.comparing.values import (
    Value,
    convert_for_port,
    require_usable_inputs,
    require_usable_outputs,
)
from pytensor.programs.shape import by_name

_MOST_TIMES_SENT = 1000
_QUIET_CHECK_SECONDS, _MOST_QUIET_CHECKS = 0.005, 40


class TimedModel:
    """Its public methods are the requests, in the order that they come."""

    def load(self, spec: ModelSpec) -> Json:
        self._spec = spec
        self._inputs: dict[str, Value] = {}
        start = time.perf_counter()
        self._model = self._spec.load()
        seconds = time.perf_counter() - start
        ports = self._model.program_shape.parameters
        return {
            "load_seconds": seconds,
            "service": self._model.service,
            "input_names": list(by_name(ports)),
            "dimension_names": sorted(dimension_names(ports)),
        }

    def read_files(self, arguments: Sequence[str], steps: Steps, layouts: Sequence[str]) -> Json:
        shape = self._model.program_shape
        shape = replace(shape, optional=frozenset(by_name(shape.parameters)))
        sources = Sources.find(self._spec.path, shape, arguments, steps, layouts, Account())
        if sources.varying is not None:
            raise pt.ArgumentError(f"--input takes one file for {sources.varying!r}, not several")
        for name, feed in sources.feeds.items():
            self._inputs[name], _ = feed.fill(feed.open(sources.single[name]))
        return {}

    def fill_the_rest(self, shapes: Mapping[str, Sequence[int]], dims: Mapping[str, int]) -> Json:
        """With random values. Names that the model does not have are meant for another."""
        shape = self._model.program_shape
        require_usable_inputs(shape)
        require_usable_outputs(shape)
        ports = by_name(shape.parameters)
        given = {**shapes, **{name: value.shape for name, value in self._inputs.items()}}
        needed = [
            port for name, port in ports.items() if name in given or name not in shape.optional
        ]
        chosen, guessed = choose_shapes(needed, given, dims)
        generator = np.random.default_rng(0)
        for name, size in chosen.items():
            if name not in self._inputs:
                values = random_values(generator, size, ports[name])
                self._inputs[name] = convert_for_port(ports[name], values)
        inputs = {name: describe_type(self._inputs[name]) for name in chosen}
        return {"inputs": inputs, "guessed": guessed}

    def first_run(self) -> Json:
        self._binding = self._model.bind()
        for name, value in self._inputs.items():
            self._binding[name] = value
        start = time.perf_counter()
        self._binding.run()
        seconds = time.perf_counter() - start
        _wait_until_quiet()
        return {"first_run_seconds": seconds}

    def turn(self, seconds: float, settling_seconds: float) -> Json:
        """Run for this long, and at least once, after untimed runs that refill the caches."""
        run, clock, times = self._binding.run, time.perf_counter, array("f")
        settled = clock() + settling_seconds
        while clock() < settled:
            run()
        end = clock() + seconds
        while True:
            start = clock()
            run()
            now = clock()
            times.append(now - start)
            if now >= end:
                break
        _wait_until_quiet()
        # Evenly spaced ranks keep every percentile, however many runs there were.
        ranked, count = np.sort(np.asarray(times)), min(len(times), _MOST_TIMES_SENT)
        ranks = ((np.arange(count) + 0.5) * len(times) / count).astype(int)
        return {"runs": len(times), "seconds": ranked[ranks].tolist()}

    def memory(self) -> Json:
        copies = [
            {"port": port, "nbytes": copy.nbytes, "reason": copy.reason}
            for port, copy in self._binding.copies.items()
        ]
        return {
            "peak_resident_bytes": system.peak_resident_bytes(),
            "bytes_copied": sum(copy.nbytes for copy in self._binding.copies.values()),
            "copies": copies,
        }

    def operators(self) -> Json:
        self._model.reset()
        return {"operators": time_operators(self._spec, self._inputs)}


def _wait_until_quiet() -> None:
    """A runtime's threads spin for a while after a run, which would slow the next model's turn."""
    for _ in range(_MOST_QUIET_CHECKS):
        before = time.process_time()
        time.sleep(_QUIET_CHECK_SECONDS)
        if time.process_time() - before < _QUIET_CHECK_SECONDS / 10:
            return


@plain_warnings()
def main() -> None:
    # A runtime may print, so the answers get a descriptor of their own.
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)
        subject = TimedModel()
        while True:
            try:
                request, arguments = pickle.load(sys.stdin.buffer)
            except EOFError:
                return
            try:
                answer = getattr(subject, request)(**arguments)
            except (pt.Error, OSError, MemoryError) as error:
                answer = {"error": format_error(error)}
            pickle.dump(answer, answers)
            answers.flush()
