"""Leaks of each kind, whoever's memory they are, are named on the profile's first screen."""

import re
from pathlib import Path

import pytest

from pytensor import installation
from tests import onnx_models
from tests.memory.profiled import COMMAND, PYTENSOR, first_screen, marked, profile, row
from tests.support import need_installed
from tests.systems import build_library, needs_fork

GROWING = "Leaks: these lines were still growing"
RELU = "(float[n] x) => (float[n] y) { t = Relu(x) y = Add(t, x) }"


def screen_of(folder, source, **how):
    done = profile(folder, source, **how)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Leaks: none" not in done.stdout
    return first_screen(done.stdout)


def test_kept_slices_of_results(tmp_path):
    (tmp_path / "m.onnx").write_bytes(onnx_models.model(RELU))
    source = """
        import time, numpy as np, pytensor as pt
        model, kept = pt.Computation.load("m.onnx", threads=1), []
        for step in range(100):
            result = model.run({"x": np.ones(100_000, "f4")})["y"]  # run
            kept.append((step, result.numpy()[:10]))
            time.sleep(0.003)
        del result
    """
    screen, line = screen_of(tmp_path, source), marked(source, "run")
    assert re.search(rf"{GROWING}.*\n +4\d\.\d MB  {line}: 10\d buffers", screen)
    assert "Keep view.copy() instead" in screen
    assert ["4.0 kB", "40.0 MB", "100", "m.onnx", line] in [
        re.split(r"\s{2,}", each.strip()) for each in screen.splitlines()
    ]


def test_kept_slices_of_arrays(tmp_path):
    source = """
        import numpy as np
        whole = [np.ones((100, 1000), "f4") for _ in range(10)]
        corners = [each[0, :4] for each in whole]
        kept = [np.ones((100, 1000), "f4")[0, :4] for _ in range(60)]  # made
    """
    screen = screen_of(tmp_path, source)
    assert f"24.0 MB  {marked(source, 'made')}: NumPy arrays" in screen
    assert "Small views pin 24.0 MB in 60 NumPy arrays, such as float32[100, 1000]" in screen


@pytest.mark.parametrize(
    ("made", "what"),
    [
        ("np.ones(200_000, 'u1')", "NumPy arrays"),
        ("pt.zeros(200_000, 'uint8')", r"\d+ buffers"),
        ("bytes(200_000)", "Python objects"),
        ("[str(i) for i in range(100, 1100)]", "Python objects"),
    ],
)
def test_an_unbounded_dict_is_blamed_on_the_helpers_one_careless_caller(tmp_path, made, what):
    source = f"""
        import time, numpy as np, pytensor as pt
        def helper():
            return {made}  # helper
        def remember(cache, key):
            cache[key] = helper()  # careless
        def main():
            cache, recent = {{}}, []
            for key in range(400):
                recent = [*recent[-3:], helper()]  # tidy
                remember(cache, key)  # loop
                time.sleep(0.004)
        main()
    """
    helper, careless, tidy, loop = (
        marked(source, x) for x in ("helper", "careless", "tidy", "loop")
    )
    growing = screen_of(tmp_path, source).strip().partition("\n\n")[0]
    assert re.match(rf"{GROWING}.*\n.* MB  {helper}: {what}\n", growing)
    assert f"{careless}, from {loop}" in growing
    assert tidy not in growing


def test_a_forgotten_release_in_c_and_a_dropped_reference(tmp_path):
    flags = [f"-I{installation.get_include()}", *installation.link_arguments()]
    build_library(Path(__file__).with_name("caller.c"), tmp_path / "caller.so", *flags)
    (tmp_path / "tables.py").write_text(
        "import numpy, pytensor\nA = pytensor.zeros(9)\nB = numpy.from_dlpack(pytensor.zeros(9))"
    )
    source = """
        import ctypes, warnings, pytensor as pt, tables
        warnings.simplefilter("ignore")
        caller = ctypes.CDLL("./caller.so")
        for _ in range(3):
            caller.behave(ctypes.c_void_p(pt.native.export(pt.zeros(100))))
            caller.leak(ctypes.c_void_p(pt.native.export(pt.zeros(100))))  # forgotten
        pt.TensorReference(pt.zeros(10))  # dropped
    """
    screen = screen_of(tmp_path, source)
    assert "Leaks: never released. 4 buffers (1.2 kB)" in screen
    assert f"{marked(source, 'forgotten')}, held by 3 native references" in screen
    assert f"{marked(source, 'dropped')}, held by 1 TensorReference" in screen


@pytest.mark.parametrize(
    "start",
    [
        "child = get_context('spawn').Process(target=work); child.start(); child.join()",
        pytest.param(
            "child = get_context('fork').Process(target=work); child.start(); child.join()",
            marks=needs_fork,
        ),
        pytest.param(
            "with get_context('forkserver').Pool(1) as pool: pool.apply(work)", marks=needs_fork
        ),
        "subprocess.run([sys.executable, '-c', 'import job; job.work()'])",
    ],
    ids=["spawn", "fork", "terminated pool", "subprocess"],
)
def test_a_childs_memory(tmp_path, start):
    source = f"""
        import os, subprocess, sys, time, numpy as np, pytensor as pt
        from multiprocessing import get_context
        inherited = []
        def work():
            inherited.clear()
            print(os.getpid(), flush=True)
            kept = np.zeros(200_000_000, "u1")  # array
            also = pt.empty(30_000_000, "uint8")  # tensor
            time.sleep(1)
        if __name__ == "__main__":
            inherited.append(pt.empty(1000))
            {start}
    """
    screen = screen_of(tmp_path, source)
    child = f"in process {screen.split()[0]}"
    assert f"200.0 MB  {marked(source, 'array')}: NumPy arrays, {child}" in screen
    assert f"30.0 MB  {marked(source, 'tensor')}: buffers, {child}" in screen


PLAIN_SESSION = """
    import os
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import numpy as np, onnxruntime
    small, large = map(onnxruntime.InferenceSession, ["small.onnx", "large.onnx"])  # made
    small.run(None, {"x": np.ones(10, "f4")})
    large.run(None, {"x": np.ones(10_000_000, "f4")})  # run
    small.run(None, {"x": np.ones(10, "f4")})
"""


@pytest.fixture
def models(tmp_path):
    need_installed("onnxruntime")
    for name in "small", "large":
        (tmp_path / f"{name}.onnx").write_bytes(onnx_models.model(RELU))
    return tmp_path


def test_a_plain_sessions_arena(models):
    screen = screen_of(models, PLAIN_SESSION)
    run, made = marked(PLAIN_SESSION, "run"), marked(PLAIN_SESSION, "made")
    found = re.search(
        rf"([\d.]+) MB  {run}: runs of the session of 'large.onnx', made at {made}", screen
    )
    assert 35 < float(found[1]) < 100  # an intermediate and a result of 40 MB, or one for both
    assert "pytensor exec" in screen
    assert "small.onnx" not in screen


def test_under_exec_a_sessions_memory_is_in_the_ledger(models):
    printed = profile(models, PLAIN_SESSION, command=[*PYTENSOR, "exec", *COMMAND]).stdout
    assert "Plain onnxruntime sessions" not in printed
    assert row(printed.partition("by source line")[0], "  large.onnx  ")[1] in (
        "40.0 MB",
        "80.0 MB",
    )


def test_a_native_librarys_own_memory_is_called_unexplained(tmp_path):
    source = """
        import ctypes, os
        malloc = ctypes.CDLL("ucrtbase" if os.name == "nt" else None).malloc
        malloc.restype = ctypes.c_void_p
        ctypes.memset(malloc(60_000_000), 1, 60_000_000)
    """
    screen = screen_of(tmp_path, source)
    assert 55 < float(re.search(r"Not explained: ([\d.]+) MB", screen)[1]) < 70
