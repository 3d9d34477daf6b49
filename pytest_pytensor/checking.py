"""What `--pytensor-leaks` turns on."""

from collections.abc import Iterator
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from pytensor._core import origins
from pytensor.memory import mark
from pytensor.memory.leaks import leak_message, survivors
from pytest_pytensor import MARKER

_COVERAGE = (
    "--pytensor-leaks checked pytensor's buffers in the tests' own process. For NumPy arrays,\n"
    "Python objects, plain sessions and child processes, use `pytensor profile -m pytest`."
)


class LeakChecker:
    def __init__(self) -> None:
        self._shared_ids: list[range] = []  # of what this test's wider fixtures made

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_line(_COVERAGE)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Iterator[None]:
        before = mark()
        yield
        if request.scope != "function":
            self._shared_ids.append(range(before + 1, mark() + 1))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        """Holds a test's reports back, since only after its teardown is its verdict known."""
        if item.get_closest_marker(MARKER):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        self._shared_ids.clear()
        since = mark()
        with origins.tracking.held():
            reports = runtestprotocol(item, log=False, nextitem=nextitem)
        # A test that did not pass leaves a traceback, which holds its tensors.
        if all(report.passed for report in reports) and (
            leaked := survivors(since, self._is_shared)
        ):
            verdict = next((report for report in reports if report.when == "call"), reports[-1])
            verdict.outcome, verdict.longrepr = "failed", f"LeakError: {leak_message(leaked)}"
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def _is_shared(self, allocation_id: int) -> bool:
        return any(allocation_id in ids for ids in self._shared_ids)
