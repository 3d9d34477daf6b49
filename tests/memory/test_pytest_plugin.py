import subprocess
import sys
from xml.etree import ElementTree

import pytest

SUITE = """\
import sys, unittest
import pytest
import pytensor as pt

kept = []

@pytest.fixture(scope="module")
def weights():
    return pt.zeros(4)

@pytest.fixture
def scratch():
    return [pt.zeros(4)]

@pytest.fixture
def careless():
    kept.append(pt.empty(1, name="by fixture"))

def test_leaks():
    kept.append(pt.empty(250, name="frame"))

def test_tidy(weights, scratch):
    cycle = [pt.empty(4)]
    cycle.append(cycle)
    scratch.append(pt.empty(4))

def test_fixture_leaks(careless):
    pass

def test_fails_by_itself():
    tensor = pt.empty(4)
    assert tensor.size == 5

@pytest.mark.allow_pytensor_leaks
def test_excused():
    kept.append(pt.empty(4))

def test_skipped(scratch):
    pytest.skip()

class TestOldStyle(unittest.TestCase):
    def setUp(self):
        self.tensor = pt.empty(4)

    def test_attribute(self):
        assert self.tensor.size == 4
"""


def run_pytest(folder, source, *options):
    """The exit status, and each test's failure message or None."""
    (folder / "test_user.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "--strict-markers", "--junit-xml=out.xml", *options]
    status = subprocess.run(command, cwd=folder, capture_output=True, timeout=120).returncode
    cases = ElementTree.parse(folder / "out.xml").iter("testcase")
    return status, {case.get("name"): case.findtext("failure") for case in cases}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return run_pytest(tmp_path_factory.mktemp("suite"), SUITE, "--pytensor-leaks")


def test_a_test_that_leaves_a_buffer_fails_and_its_line_is_named(checked):
    status, failures = checked
    assert status == 1
    assert "'frame' (1.0 kB, pool)" in failures["test_leaks"]
    assert "test_user.py:20, held by 1 tensor" in failures["test_leaks"]
    assert "test_user.py:17" in failures["test_fixture_leaks"]


def test_fixtures_garbage_and_marked_tests_are_no_leaks(checked):
    passed = [name for name, failure in checked[1].items() if failure is None]
    assert passed == ["test_tidy", "test_excused", "test_skipped", "test_attribute"]


def test_it_says_what_it_covers(tmp_path):
    (tmp_path / "test_user.py").write_text("def test_it(): pass")
    command = [sys.executable, "-m", "pytest", "-q", "--pytensor-leaks"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "checked pytensor's buffers" in printed
    assert "pytensor profile -m pytest" in printed


def test_a_tests_own_failure_is_not_replaced(checked):
    assert "assert 4 == 5" in checked[1]["test_fails_by_itself"]


def test_without_the_option_nothing_is_imported_or_checked(tmp_path):
    source = """\
import sys
kept = []
def test_it(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("pytensor")
    assert "pytensor" not in sys.modules
    import pytensor
    kept.append(pytensor.empty(4))
"""
    assert run_pytest(tmp_path, source) == (0, {"test_it": None})
