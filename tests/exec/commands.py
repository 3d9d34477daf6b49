import subprocess
import sys


def under_exec(*options):
    """The words that go in front of a command."""
    return [sys.executable, "-m", "pytensor", "exec", *map(str, options), "--"]


def output_of(*command, status=0, **settings):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **settings)
    assert done.returncode == status, done.stdout + done.stderr
    return done
