"""The pytest plugin: `--pytensor-leaks` fails each test that leaves a buffer behind.

pytest loads this in every run. It lies outside the pytensor package so that a run without the
option imports neither that nor NumPy.
"""

import pytest

MARKER = "allow_pytensor_leaks"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("pytensor").addoption(
        "--pytensor-leaks",
        action="store_true",
        help="fail each test that leaves a pytensor buffer behind, and name the line that made it; "
        "NumPy's arrays, other memory and child processes are not checked",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{MARKER}: --pytensor-leaks does not check this test")
    if config.getoption("--pytensor-leaks"):
        from pytest_pytensor.checking import LeakChecker

        config.pluginmanager.register(LeakChecker(), "pytensor-leaks")
