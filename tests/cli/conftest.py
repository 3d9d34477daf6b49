import json
import shlex

import pytest
from click.testing import CliRunner

from pytensor.cli import main
from tests import onnx_models
from tests.systems import WINDOWS


class Command:
    """`pytensor`, in this process and in an empty folder."""

    def __init__(self, folder):
        self._folder = folder

    def model(self, graph, name="m.onnx", **weights):
        (self._folder / name).write_bytes(onnx_models.model(graph, **weights))

    def echo(self, port):
        """m.onnx gives back its input `x` as `y`."""
        self.model(f"({port} x) => ({port} y) {{ y = Identity(x) }}")

    def __call__(self, line, status=0):
        words = shlex.split(line.replace("\\", "\\\\") if WINDOWS else line)
        done = CliRunner().invoke(main, words, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done

    def lines(self, line, status=0):
        printed = self(f"{line} --json", status).stdout.splitlines()
        return [json.loads(each, parse_constant=pytest.fail) for each in printed]

    def json(self, line):
        [report] = self.lines(line)
        return report

    def refusal(self, line):
        """The one message."""
        done = self(line, status=2)
        assert (done.stdout, done.stderr.count("Error: ")) == ("", 1)
        return done.stderr.partition("Error: ")[2]


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(tmp_path)
