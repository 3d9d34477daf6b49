"""Each runs in a process of its own, so that a crash or a deadlock is one failed test."""

import textwrap

import pytest

from tests.onnx_models import model
from tests.support import run_python
from tests.systems import needs_fork, windows_lacks

RACE = """
import ctypes, faulthandler, os, random, sys, threading, time
import numpy as np
import pytensor as pt

faulthandler.enable()
faulthandler.dump_traceback_later(100, exit=True)
sys.setswitchinterval(1e-5)

def race(jobs, rounds):
    "Repeat each job on a thread of its own, until every one has got through `rounds` times."
    done, failures = [0] * len(jobs), []
    def repeat(i):
        while min(done) < rounds and not failures:
            try:
                jobs[i]()
                done[i] += 1
            except pt.StateError:
                pass
            except BaseException as error:
                failures.append(error)
    threads = [threading.Thread(target=repeat, args=(i,)) for i in range(len(jobs))]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
    if failures:
        raise failures[0]

def sevens(deleted):
    "Its deleter spoils the memory, so that an early one shows."
    array = np.full((8, 8), 7, "float32")
    deleter = lambda: (array.fill(-1), deleted.append(1))
    return pt.from_pointer(array.ctypes.data, (8, 8), "float32", deleter=deleter)

def release_on_a_c_thread(buffer, load=ctypes.CDLL):
    # With ctypes.PyDLL this thread keeps the GIL meanwhile.
    if os.name == "nt":
        kernel = load("kernel32")
        thread = kernel.CreateThread(None, None, RELEASE, buffer, 0, None)
        assert kernel.WaitForSingleObject(thread, -1) == 0 and kernel.CloseHandle(thread)
    else:
        libc, thread = load(None), ctypes.c_ulong()
        assert libc.pthread_create(ctypes.byref(thread), None, RELEASE, buffer) == 0
        assert libc.pthread_join(thread, None) == 0

RELEASE = ctypes.c_void_p(int(pt._core.ffi.cast("uintptr_t", pt._core.ffi.addressof(
    pt._core.lib, "pt_buffer_release"))))

def detached(tensor):
    return ctypes.c_void_p(pt.TensorReference(tensor).detach())
"""


def run(code):
    return run_python(RACE + textwrap.dedent(code))


@pytest.fixture
def model_path(tmp_path):
    path = tmp_path / "double.onnx"
    path.write_bytes(model("(float[n,8] x) => (float[n,8] y) { t = Relu(x)  y = Add(t, t) }"))
    return str(path)


def test_readers_see_live_memory_while_others_release_and_repoint_it():
    run("""
        made, deleted, current = [1], [], [None]
        current[0] = sevens(deleted)
        port = pt.IOTensor(pt.TensorInfo((8, 8), "float32"))
        window = pt.SubTensor(port, (4, 4), (2, 2))

        def replace():
            old, current[0] = current[0], sevens(deleted)
            made.append(1)
            old.release()

        def reader(read):
            def job():
                tensor = random.choice([current[0], port, window])
                assert (np.asarray(read(tensor)) == 7).all()
            return job

        def retain():
            with pt.TensorReference(random.choice([current[0], port, window])) as reference:
                assert reference.total_bytes == 256

        reads = [lambda t: t[1:, ::2], lambda t: t.to("int8"), memoryview, np.from_dlpack]
        writers = [replace, lambda: port.set_tensor(current[0]), lambda: port.set_tensor(None)]
        race([*map(reader, reads), *writers, retain, pt.memory.report], 300)
        current[0].release()
        port.release()
        assert pt.memory.live() == [] and len(deleted) == len(made)
    """)


def test_of_many_threads_that_give_up_one_reference_only_one_does():
    run("""
        tensor = pt.empty(4)
        current = [pt.TensorReference(tensor)]

        def unref():
            current[0].unref()
            current[0] = pt.TensorReference(tensor)

        race([unref, unref, unref, lambda: current[0].describe()], 100)
        current[0].unref()
        assert tensor.describe().has_single_reference
    """)


def test_runs_are_right_or_refused_while_others_reset_and_set_tensor(model_path):
    run(f"""
        def load():
            computation = pt.Computation.load({model_path!r}, threads=1)
            return computation, computation.bind()

        current, deleted, ran = [load()], [], threading.Event()

        def reset():
            ran.wait(0.05)
            ran.clear()
            (old, _), current[0] = current[0], load()
            old.reset()

        def run_binding():
            assert (current[0][1].run()["y"].numpy() == 14).all()
            ran.set()

        def run_once():
            assert (current[0][0].run({{"x": sevens(deleted)[::2]}})["y"].numpy() == 14).all()

        def set_tensor():
            current[0][1]["x"] = sevens(deleted)
            current[0][1]["y"] = random.choice([None, pt.empty((8, 8))])

        def read_output():
            assert current[0][1]["y"].to().shape == (8, 8)

        race([reset, run_binding, run_once, run_once, set_tensor, read_output], 60)
        current[0][0].reset()
        assert pt.memory.live() == [], pt.memory.report()
    """)


def test_a_c_thread_may_drop_the_last_reference_while_python_holds_the_gil():
    run("""
        deleted = []
        for count in range(1, 201):
            load = ctypes.PyDLL if count % 2 else ctypes.CDLL
            release_on_a_c_thread(detached(sevens(deleted)), load)
            assert pt.memory.live() == [] and len(deleted) == count
    """)


@windows_lacks("__cxa_atexit")
def test_a_release_after_the_interpreter_has_gone_runs_no_deleter():
    printed = run("""
        array = np.ones(4, "float32")
        late = pt.from_pointer(array.ctypes.data, 4, "float32", deleter=lambda: os.write(1, b"ran"))
        for tensor in (late, pt.as_tensor(array), pt.empty(4, allocator=pt.Arena(bytearray(999)))):
            assert ctypes.CDLL(None).__cxa_atexit(RELEASE, detached(tensor), None) == 0
    """)
    assert printed == ""


def test_the_interpreter_exits_while_threads_are_at_work(model_path):
    run(f"""
        computation, deleted = pt.Computation.load({model_path!r}), []
        big = pt.zeros((1000, 1000))

        def release_in_c():
            release_on_a_c_thread(detached(sevens(deleted)))

        def forever(job):
            while True:
                job()

        jobs = [release_in_c, big.transpose().to, lambda: np.from_dlpack(sevens(deleted)),
                lambda: computation.run({{"x": sevens(deleted)}})]
        for job in jobs:
            threading.Thread(target=forever, args=(job,), daemon=True).start()
        while len(deleted) < 200:
            time.sleep(0.01)
    """)


@needs_fork
def test_the_child_of_a_fork_works_whatever_other_threads_were_doing():
    run("""
        import signal, traceback
        pt.set_num_threads(2)
        deleted, big = [], pt.zeros((1500, 1000))
        port, other = (pt.IOTensor(pt.TensorInfo(None, "float32")) for _ in range(2))
        jobs = [
            lambda: pt.TensorReference(sevens(deleted)).unref(),
            lambda: pt.empty(1000, allocator="shared"),
            lambda: port.set_tensor(other),
            big.transpose().to,
            pt.memory.report,
        ]

        def fork():
            mine = []
            inherited = sevens(mine)
            child = os.fork()
            if child == 0:
                try:
                    faulthandler.register(signal.SIGALRM, chain=True)
                    signal.alarm(30)
                    for job in jobs:
                        job()
                    assert inherited.to("int8").tolist() == [[7] * 8] * 8
                    inherited.release()
                    assert mine == [1]
                    os._exit(0)
                finally:
                    traceback.print_exc()
                    os._exit(1)
            assert (status := os.waitpid(child, 0)[1]) == 0, status
            assert inherited[0, 0].item() == 7 and mine == []

        race([fork, *jobs], 15)
    """)


@needs_fork
def test_a_fork_waits_for_what_another_thread_is_importing_at_first_use():
    run("""
        import signal
        importing = threading.Event()

        def pause(event, arguments):
            if event == "exec" and getattr(arguments[0], "co_filename", "").endswith(slow):
                importing.set()
                time.sleep(0.2)

        slow = "ml_dtypes/__init__.py", "tensors/handover.py"
        sys.addaudithook(pause)
        for first_use in (
            lambda: pt.empty(1, "bfloat16").dtype,
            lambda: pt.empty(1, allocator="shared"),
        ):
            importing.clear()
            threading.Thread(target=first_use).start()
            assert importing.wait(30)
            if os.fork() == 0:
                signal.alarm(10)
                first_use()
                os._exit(0)
            assert os.wait()[1] == 0
    """)
