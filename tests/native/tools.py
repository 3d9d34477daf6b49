"""Building and running programs as someone outside the project would."""

import os
import subprocess

from tests.support import ROOT, need_tool

SUPPRESSIONS = ROOT / "tests/native/valgrind.supp"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]


def run(*command, env=None, cwd=None):
    """Run a program, which must exit with 0, and return what it printed."""
    done = subprocess.run(
        [need_tool(command[0]), *command[1:]],
        capture_output=True,
        text=True,
        timeout=900,
        cwd=cwd,
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
    )
    assert done.returncode == 0, f"{command} gave {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def under_valgrind(*command, env=None):
    """Any error or leak fails. Options that come first in the command override these."""
    checks = ["--error-exitcode=1", "--leak-check=full", f"--suppressions={SUPPRESSIONS}"]
    return run("valgrind", "--quiet", *checks, *command, env=env)


def cmake_build(source, build, *settings):
    run("cmake", "-S", source, "-B", build, *settings)
    run("cmake", "--build", build, "--parallel", str(os.cpu_count()))
    return build
