import gc
import os
import signal

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# As docs/runtimes/tensorflow.md asks of a program that uses the `tensorflow` package first.
os.environ["TF_ONEDNN_USE_SYSTEM_ALLOCATOR"] = "1"

from hypothesis import settings

from pytensor import memory
from pytensor.tensors import backends
from tests.skips import summarise_skips
from tests.support import EMULATED, EXCUSED
from tests.systems import WINDOWS

collect_ignore = [] if WINDOWS else ["test_windows.py"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=25 if EMULATED else 100
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--download", action="store_true", help="run the tests that fetch models or packages"
    )


def pytest_configure():
    # A background job ignores Ctrl-C, and so would its children. A handler is not inherited.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: None)


def pytest_runtest_setup(item):
    if item.get_closest_marker("download") and not item.config.getoption("--download"):
        pytest.skip("it needs the network: pass --download")
    if reason := EXCUSED.get(item.name.partition("[")[0]):
        pytest.skip(reason)


def pytest_terminal_summary(terminalreporter):
    if lines := summarise_skips(terminalreporter.stats.get("skipped", [])):
        terminalreporter.section("skipped")
        terminalreporter.write_line("\n".join(lines))


@pytest.fixture(scope="module")
def survivors():
    """The ids of the roots that outlived the last collection, such as a wider fixture's."""
    return set()


@pytest.fixture(autouse=True)
def settled(survivors):
    """Free what earlier tests left to a device or to the cycle collector.

    The ledger is the whole process's, so it would otherwise fall while this test reads it. With the
    runtimes imported a collection is slow, so there is one only when it may free a root.
    """
    backends.release_finished(wait=True)
    if any(root.allocation_id not in survivors for root in memory.live()):
        gc.collect()
        survivors.update(root.allocation_id for root in memory.live())
