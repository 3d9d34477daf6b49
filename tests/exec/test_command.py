"""`pytensor exec` as a command, and how it reaches the Pythons that the command starts."""

import multiprocessing
import os
import re
import signal
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests import onnx_models
from tests.exec.commands import output_of, under_exec
from tests.support import run_python
from tests.systems import WINDOWS, needs_signals, windows_lacks

IS_SERVED = """
import sys

def is_served(_=None):
    import numpy, onnxruntime
    session = onnxruntime.InferenceSession("m.onnx")
    session.run(None, {"x": numpy.ones(4, "f4")})
    return "pytensor" in sys.modules and "m.onnx" in sys.modules["pytensor"].memory.report()
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.onnx").write_bytes(onnx_models.model("(float[4] x) => (float[4] y) { y = Neg(x) }"))
    Path("probe.py").write_text(IS_SERVED)
    return tmp_path


def python(code, *flags, prefix=None, program=sys.executable, **settings):
    return output_of(*(prefix or under_exec()), program, *flags, "-c", code, **settings)


@windows_lacks("exec")
def test_it_becomes_the_command():
    script = 'echo $$ "$@"; read line; exit 7'
    command = [*under_exec()[:-1], "sh", "-c", script, "sh", "--cache", "a b", "--help"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:
        assert child.communicate("\n")[0] == f"{child.pid} --cache a b --help\n"
    assert child.returncode == 7


@pytest.mark.parametrize("name", ["TERM", "PIPE", "XFSZ"])
@needs_signals
def test_a_signal_ends_the_command_as_it_would_without(name, tmp_path):
    number = getattr(signal, f"SIG{name}")
    output_of(
        *under_exec(), "sh", "-c", f"ulimit -c 0; kill -{name} $$", status=-number, cwd=tmp_path
    )


def test_a_command_that_cannot_run_has_a_shells_status(tmp_path):
    assert (
        "cannot run 'absent-program'"
        in output_of(*under_exec(), "absent-program", status=127).stderr
    )
    denial = "Access (is )?denied" if WINDOWS else "Permission denied"
    assert re.search(denial, output_of(*under_exec(), tmp_path, status=126).stderr)
    assert (
        "--memory-limit" in output_of(*under_exec("--memory-limit", "1G"), "true", status=2).stderr
    )
    assert "COMMAND" in output_of(*under_exec(), status=2).stderr


def test_it_reaches_pythons_that_are_forked_spawned_or_started_by_a_shell(folder):
    code = """if True:
        import multiprocessing, subprocess, sys, probe
        for method in multiprocessing.get_all_start_methods():
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(pool.apply(probe.is_served), flush=True)
        child = 'import probe; print(probe.is_served())'
        for flags in "", "-E":
            subprocess.run(f'"{sys.executable}" {flags} -c "{child}"', shell=True)
        print("onnxruntime" in sys.modules)
    """
    served = ["True"] * (len(multiprocessing.get_all_start_methods()) + 1)
    assert python(code).stdout.split() == [*served, "False", "False"]


def test_a_python_that_never_imports_the_runtime_loads_nothing_more(folder):
    code = "import sys; print(sorted({*sys.modules} - {'sitecustomize'}), ascii(sys.path))"
    assert python(code).stdout == output_of(sys.executable, "-c", code).stdout


def test_a_sitecustomize_that_exists_still_runs(folder):
    (folder / "site").mkdir()
    (folder / "site/sitecustomize.py").write_text("print('mine'); OWNER = 'user'")
    code = "import probe, sitecustomize; print(sitecustomize.OWNER, probe.is_served())"
    prefix = [*under_exec(), *under_exec()]  # one inside another
    printed = python(code, prefix=prefix, env={**os.environ, "PYTHONPATH": str(folder / "site")})
    assert printed.stdout.splitlines()[-2:] == ["mine", "user True"]


@pytest.mark.parametrize("has_namesake", [False, True])
def test_a_python_without_our_package_runs_as_usual(tmp_path, has_namesake):
    venv.create(tmp_path / "env")
    (tmp_path / "onnxruntime.py").write_text("print('imported')")
    if has_namesake:
        (tmp_path / "pytensor").mkdir()
        (tmp_path / "pytensor/__init__.py").write_text("print('the namesake was imported')")
    code = f"import sys; sys.path.append({str(tmp_path)!r}); import onnxruntime"
    done = python(
        code, "-P", program=tmp_path / "env" / ("Scripts" if WINDOWS else "bin") / "python"
    )
    assert (done.stdout, done.stderr) == ("imported\n", "")


def test_a_runtime_that_cannot_be_served_is_named_and_the_program_goes_on(tmp_path):
    (tmp_path / "onnxruntime.py").write_text("__version__ = '0.1'\nclass InferenceSession: pass")
    done = python("import onnxruntime; print('on')", cwd=tmp_path)
    assert done.stdout == "on\n"
    assert "does not know ONNX Runtime 0.1" in done.stderr


def test_the_options_reach_a_python_in_another_folder(folder):
    code = """if True:
        import os, sys, onnxruntime, pytensor
        os.chdir("/")
        session = onnxruntime.InferenceSession(sys.argv[1])
        print(pytensor.memory.report())
    """
    prefix = under_exec("--cache", "the cache", "--memory-limit", 5000)
    assert (
        "5.0 kB  m.onnx" in output_of(*prefix, sys.executable, "-c", code, folder / "m.onnx").stdout
    )
    assert len(list((folder / "the cache").iterdir())) == 1


def test_a_model_that_draws_random_numbers_is_cached_unless_it_is_given_a_seed(folder):
    graph = "(float[4] x) => (float[4] y) { y = RandomNormalLike(x) }"
    (folder / "m.onnx").write_bytes(onnx_models.model(graph))
    for cache, seeding in ("seeded", "onnxruntime.set_seed(1)"), ("unseeded", "pass"):
        python(
            f"import onnxruntime, probe; {seeding}; probe.is_served()",
            prefix=under_exec("--cache", cache),
        )
    assert (folder / "unseeded").exists() and not (folder / "seeded").exists()


def test_hooks_of_different_names_all_run():
    printed = run_python("""
        import os, subprocess, sys
        from pytensor.cli.children import environment_with_hook
        for name, after in ("a", ""), ("b", "colorsys"):
            arguments = {"end": f"{name} ran; "}
            hooked = environment_with_hook(name, "builtins:print", arguments, after_importing=after)
            os.environ |= hooked
        subprocess.run([sys.executable, "-c", "print(end='started; '); import colorsys"])
    """)
    assert printed == "a ran; started; b ran; "
