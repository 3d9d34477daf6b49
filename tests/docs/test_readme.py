"""The README's blocks run as typed, top to bottom, in a fresh clone."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.markdown import README, blocks
from tests.support import ROOT, lacking, need_tool

SHELL = [code for kind, code in blocks(README) if kind == "sh"]
# A piece of each block that the test runs, and what that block must print.
PRINTS = {
    "make demo": ["Saved pytensor-demo.png"],
    "rapidocr": ["resident memory, above its start"],  # from the legend of the plot that it reads
    "Recipe.from_file": ["class 652"],  # transformers' answer, as for the last block's frame
    "model.streams": ["The capital of France is Paris", "Bees collect nectar from flowers"],
    "pytensor profile": ["still growing", "leaky.py:6", "Small views pin"],
    "classify.c": ["class 652"],
}


@pytest.fixture
def clone(tmp_path):
    """The tracked files as they are now, so that a change is tested before it is committed."""
    if not (ROOT / ".git").exists():
        lacking("the git history")
    names = subprocess.check_output([need_tool("git"), "ls-files", "-z"], cwd=ROOT, text=True)
    for name in filter(lambda name: (ROOT / name).is_file(), names.split("\0")):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    return tmp_path


def newcomers_environment():
    """This one, less the virtual environment and the `make` that the tests run in."""
    ours = {"VIRTUAL_ENV", "PYTHONPATH", "MAKEFLAGS", "MAKELEVEL", "MFLAGS"}
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    folders = environment["PATH"].split(os.pathsep)
    outside = [each for each in folders if not Path(each, "../pyvenv.cfg").exists()]
    return {**environment, "PATH": os.pathsep.join(outside), "PYTHON": sys._base_executable}


@pytest.mark.download
def test_each_block_runs_in_a_new_shell_and_prints_its_answer(clone):
    need_tool("make"), need_tool("cc")
    typed = [code for code in SHELL if not code.startswith("make test")]  # that is this very run
    for code, (piece, answers) in zip(typed, PRINTS.items(), strict=True):
        assert piece in code
        done = subprocess.run(
            ["sh", "-ec", code],
            cwd=clone,
            env=newcomers_environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        assert done.returncode == 0, code + done.stdout
        assert [answer for answer in answers if answer not in done.stdout] == [], done.stdout


@pytest.mark.parametrize("piece", list(PRINTS)[1:])
def test_a_block_relies_on_no_other_but_the_first(piece):
    (code,) = [code for code in SHELL if piece in code]
    assert code.startswith(". .venv/bin/activate")
    made_by = {
        "examples.models": "pip install --quiet huggingface_hub",
        "resnet-50/": "python -m examples.models.resnet resnet-50",
        "> build/": "mkdir -p build",
    }
    assert [used for used, step in made_by.items() if used in code and step not in code] == []


def test_the_only_other_block_is_two_commands_for_windows_powershell():
    ((kind, code),) = [each for each in blocks(README) if each[0] != "sh"]
    assert (kind, len(code.splitlines())) == ("powershell", 2)
    assert "&&" not in code and "make" not in code  # version 5.1 has neither
