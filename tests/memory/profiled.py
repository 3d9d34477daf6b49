"""Running `pytensor profile`, and reading what it prints."""

import os
import re
import subprocess
import sys
import textwrap

from tests.systems import WINE_NOISE

PYTENSOR = [sys.executable, "-P", "-c", "from pytensor.cli import main; main()"]
COMMAND = [*PYTENSOR, "profile"]


def profile(folder, source, *options, args=(), command=COMMAND):
    (folder / "job.py").write_text(textwrap.dedent(source), encoding="utf-8")
    return run_in(folder, [*command, *options, "job.py", *args])


def run_in(folder, command):
    settings = {"env": os.environ | {"PYTHONIOENCODING": "utf-8"}, "encoding": "utf-8"}
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=120, **settings)
    done.stderr = done.stderr.replace(WINE_NOISE, "")
    return done


def row(printed, word):
    """The cells of the last line that has this word."""
    return re.split(r"\s{2,}", [x for x in printed.splitlines() if word in x][-1].strip())


def first_screen(printed):
    return "\n".join(printed.splitlines()[:24])


def marked(source, mark):
    """The place in job.py of the line that ends in this comment."""
    lines = textwrap.dedent(source).splitlines()
    return f"job.py:{1 + next(i for i, x in enumerate(lines) if x.endswith(f'# {mark}'))}"
