import os

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--download", action="store_true", help="run the tests that fetch models or packages"
    )


def pytest_runtest_setup(item):
    if item.get_closest_marker("download") and not item.config.getoption("--download"):
        pytest.skip("it needs the network: pass --download")
