"""What must be seen in a process of its own: settings, threads, fork and very large tensors."""

import platform
import sys
from pathlib import Path

import pytest

import pytensor as pt
from tests.support import run_python
from tests.systems import needs_fork

ORDER = ["scalar", "neon"] if pt.isa() == "neon" else ["scalar", "avx2", "avx512"]
LESSER_SETS = ORDER[: ORDER.index(pt.isa())]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


@pytest.mark.parametrize("isa", LESSER_SETS)
def test_each_lesser_instruction_set_passes_the_same_tests(isa):
    here = Path(__file__)
    arguments = ["-q", "-x", "-p", "no:cacheprovider", str(here.parent), f"--ignore={here}"]
    arguments.append(f"--ignore={here.with_name('test_benchmarks.py')}")
    code = f"""
        import pytest, pytensor as pt
        assert pt.isa() == {isa!r}
        raise SystemExit(pytest.main({arguments!r}))
    """
    assert " passed" in run_python(code, env={"PYTENSOR_ISA": isa}, timeout=900)


@on_linux
def test_by_default_the_best_instruction_set_of_the_cpu_is_used():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    expected = "neon" if platform.machine() == "aarch64" else "scalar"
    if {"avx2", "f16c", "fma"} <= flags:
        needed = {"avx512f", "avx512dq", "avx512bw", "avx512vbmi", "avx512_vnni"}
        expected = "avx512" if needed <= flags else "avx2"
    for cap in "", "avx512":
        found = run_python("import pytensor as pt; print(pt.isa())", env={"PYTENSOR_ISA": cap})
        assert found.strip() == expected


def test_the_environment_sets_the_number_of_threads_until_a_call_does():
    code = """
        import pytensor as pt
        print(pt.get_num_threads())
        pt.set_num_threads(2)
        print(pt.get_num_threads())
    """
    assert run_python(code, env={"PYTENSOR_NUM_THREADS": "5"}).split() == ["5", "2"]


@pytest.mark.parametrize("count", [0, -1])
def test_fewer_than_one_thread_is_refused(count):
    before = pt.get_num_threads()
    with pytest.raises(pt.ArgumentError, match="at least 1"):
        pt.set_num_threads(count)
    assert pt.get_num_threads() == before


@on_linux
def test_by_default_there_are_no_more_threads_than_cpus_that_may_be_used():
    code = """
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        import pytensor as pt
        print(pt.get_num_threads())
    """
    assert run_python(code, env={"PYTENSOR_NUM_THREADS": ""}).strip() == "1"


@on_linux
def test_small_copies_start_no_thread_and_idle_threads_sleep():
    code = """
        import os, time, pytensor as pt
        from pathlib import Path
        pt.set_num_threads(3)
        before = set(os.listdir("/proc/self/task"))
        pt.zeros((224, 224, 3), "uint8", layout="HWC").to("float32", layout="CHW")
        assert set(os.listdir("/proc/self/task")) == before
        pt.zeros((2000, 2000)).to("float16")
        helpers = set(os.listdir("/proc/self/task")) - before
        assert len(helpers) == 2

        def statuses():
            return [Path(f"/proc/self/task/{helper}/status").read_text() for helper in helpers]

        def switches():
            return [status.partition("voluntary_ctxt")[2] for status in statuses()]

        seen = None
        while seen != switches() or not all("(sleeping)" in status for status in statuses()):
            seen = switches()
            time.sleep(0.2)
    """
    run_python(code, timeout=60)


def test_python_threads_run_during_a_large_copy():
    code = """
        import sys, threading, pytensor as pt
        src, dst = pt.zeros((2000, 2000)), pt.empty((2000, 2000), "float16")
        go, ran = threading.Event(), []
        threading.Thread(target=lambda: ran.append(go.wait())).start()
        sys.setswitchinterval(1000)  # so that only a call that gives the GIL up lets the other run
        go.set()
        while not ran:
            dst.copy_from(src)
    """
    run_python(code, timeout=60)


@needs_fork
def test_a_forked_child_copies_while_its_parent_is_using_threads():
    code = """
        import os, signal, threading, numpy as np, pytensor as pt
        pt.set_num_threads(3)
        src = np.arange(1_000_000, dtype="i4").reshape(1000, 1000).T

        def is_right():
            return np.array_equal(pt.as_tensor(src).to("float32").numpy(), src)

        def keep_copying(dst=pt.empty(src.shape)):
            while not done.is_set():
                dst.copy_from(src)

        assert is_right()
        done = threading.Event()
        threading.Thread(target=keep_copying).start()
        for _ in range(10):
            if not (child := os.fork()):
                signal.alarm(60)
                os._exit(not is_right())
            print(os.waitpid(child, 0)[1])
        done.set()
    """
    assert run_python(code).split() == ["0"] * 10


@pytest.mark.skipif(sys.maxsize < 2**32, reason="addresses have 32 bits")
def test_the_last_element_past_two_to_the_31_is_read_written_and_copied():
    # Pages that are only read take no memory, so this needs 2 GB and not 4.
    code = """
        import numpy as np, pytensor as pt
        count = 2**31 + 64
        src = pt.as_tensor(np.zeros(count, "u1"))
        src[-1] = 7
        assert src[count - 1].item() == src.numpy()[-1] == 7
        dst = pt.empty((count,), "uint8")
        dst[-200:].fill(9)
        dst.copy_from(src)
        assert dst.numpy()[-200:].tolist() == [0] * 199 + [7]

        corners = src.reshape((64, -1))[::63, -40:].transpose((1, 0)).to("float32", scale=2)
        assert corners.tolist() == [[0, 0]] * 39 + [[0, 14]]
    """
    run_python(code, timeout=300)
