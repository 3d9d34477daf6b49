import gc
import multiprocessing
import os
import pickle
import signal
import socket
import sys
import threading
from collections import deque
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest

import pytensor as pt
from tests.processes import workers
from tests.processes.workers import numbered, shared_files
from tests.support import needs_prompt_frees, run_python

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="shared tensors need Linux"),
    pytest.mark.filterwarnings("ignore:.*fork\\(\\)"),
]
PATIENCE = 60
fork = multiprocessing.get_context("fork")


@pytest.fixture(params=["fork", "spawn", "forkserver"])
def context(request):
    return multiprocessing.get_context(request.param)


@pytest.fixture(autouse=True)
def every_handle_is_received():
    yield
    assert pt.memory.revoke_handles() == 0


@pytest.fixture
def start():
    started = []

    def start(context, target, *arguments):
        started.append(context.Process(target=target, args=arguments))
        started[-1].start()
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.join()


def test_writes_show_on_both_sides_of_a_queue(context, start):
    inbox, outbox = context.Queue(), context.Queue()
    start(context, workers.take_turns, inbox, outbox)
    tensor = pt.zeros(2, allocator="shared")
    inbox.put(tensor)
    assert outbox.get(timeout=PATIENCE) == "written"
    assert tensor.tolist() == [1, 0]
    tensor[1] = 2
    inbox.put("look")
    assert outbox.get(timeout=PATIENCE) == [1, 2]


def test_a_process_s_argument_is_shared(context, start):
    tensor = pt.zeros(4, allocator="shared")
    start(context, workers.fill, tensor[::2], 5).join(PATIENCE)
    assert tensor.tolist() == [5, 0, 5, 0]


def test_a_pool_fills_windows_in_place_and_nothing_is_kept(context):
    with context.Pool(2) as pool, pt.memory.leak_check():
        with pt.zeros((2, 6), allocator="shared") as whole:
            windows = zip(pt.split(whole, [1, 2, 3], 1), [1, 2, 3], strict=True)
            pool.starmap(workers.fill, windows)
            assert whole.tolist() == [[1, 2, 2, 3, 3, 3]] * 2
        del windows
        pool.close()
        pool.join()


def test_a_result_arrives_from_a_worker_that_ends_at_once(context, start):
    queue = context.Queue()
    worker = start(context, workers.put_and_end, queue)
    tensor = queue.get(timeout=PATIENCE)
    worker.join(PATIENCE)
    assert (worker.exitcode, tensor.tolist()) == (0, [7] * 4)


def test_a_pool_that_replaces_its_workers_loses_no_result():
    # The pool forks from a thread. Such a child frees the main thread's locals, and would hang on
    # those of PyAV, if another test had used it.
    run_python(f"""
        import multiprocessing
        from tests.processes.workers import numbered

        with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
            results = pool.map_async(numbered, range(20), chunksize=1).get({PATIENCE})
        assert [tensor[0].item() for tensor in results] == list(range(20))
    """)


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_leaving_a_pool_early_is_quiet_and_keeps_nothing():
    before = shared_files()
    with fork.Pool(2) as pool:
        assert next(pool.imap(workers.numbered_and_slow, range(20)))[0][0].item() == 0
    del pool
    gc.collect()
    assert shared_files() <= before


def test_a_view_keeps_its_whole_description():
    quantization = pt.Quantization([0.5, 0.25, 2], [1, 2, 3], axis=0)
    with ProcessPoolExecutor(1, fork) as executor:
        executor.submit(int).result()
        whole = pt.empty(
            (3, 4, 5), "int8", layout="CHW", quantization=quantization, name="é", allocator="shared"
        )
        whole.numpy()[:] = np.arange(60).reshape(3, 4, 5)
        constant = pt.IOTensor(pt.TensorInfo(None, "int8", constant=True))
        constant.set_tensor(whole)
        strided = whole[1:, ::-2].transpose("WCH")
        for view in whole, strided, whole[2, 1, 3], whole[:, :0], constant.tensor():
            assert executor.submit(workers.facts, view).result() == workers.facts(view)


def test_a_tensor_that_comes_back_has_its_own_root_again():
    tensor = pt.zeros(8, "bfloat16", allocator="shared")
    with fork.Pool(1) as pool:
        back = pool.apply(workers.identity, [tensor[2:]])
    assert back.shares_buffer_with(tensor)
    assert (back.address, back.dtype) == (tensor.address + 4, tensor.dtype)


def test_received_memory_counts_as_borrowed():
    before = pt.memory.stats()
    with fork.Pool(1) as pool:
        tensor = pool.apply(numbered, [1])
    after = pt.memory.stats()
    assert after.bytes_borrowed - before.bytes_borrowed == tensor.nbytes
    assert after.bytes_in_use == before.bytes_in_use


def test_other_tensors_still_cross_by_value():
    tensors = [pt.zeros(3, layout="C"), pt.empty(0, allocator="shared"), numbered(1)]
    back = pickle.loads(ForkingPickler.dumps(tensors))
    assert [b.shares_buffer_with(t) for b, t in zip(back, tensors, strict=True)] == [0, 0, 1]
    assert (back[0].layout, back[0].tolist(), back[1].shape) == ("C", [0, 0, 0], (0,))


def test_a_class_defined_after_the_first_shared_tensor_crosses_by_handle():
    tensor = numbered(1)

    class Window(pt.SubTensor):
        pass

    assert pickle.loads(ForkingPickler.dumps(Window(tensor, [1], [1]))).shares_buffer_with(tensor)


def test_only_the_first_shared_tensor_imports_multiprocessing():
    run_python("""
        import pickle, sys, threading, pytensor as pt
        pickle.loads(pickle.dumps(pt.zeros(1)))
        assert "multiprocessing" not in sys.modules
        pt.zeros(1, allocator="shared")
        assert "multiprocessing" in sys.modules and threading.active_count() == 1
    """)


def test_memory_shared_by_native_code_crosses_by_handle():
    run_python("""
        import pickle, pytensor as pt
        from multiprocessing.reduction import ForkingPickler
        from pytensor._core import calls, fast, lib
        from pytensor.tensors.roots import c_spec

        options = calls.struct("pt_tensor_options", allocator=lib.pt_allocator_shared())
        made = fast.make(lib.pt_tensor_allocate, c_spec((4,), "int8"), options)
        lib.pt_tensor_retain(calls.tensor_of(made))
        tensor = pt.native.adopt(made.tensor)
        assert pickle.loads(ForkingPickler.dumps(tensor)).shares_buffer_with(tensor)
    """)


def test_a_handle_is_small_and_holds_the_memory_until_it_is_received():
    before = shared_files()
    with pt.empty(25_000_000, "uint8", allocator="shared") as tensor:
        tensor[-1] = 9
        message = ForkingPickler.dumps(tensor)
    assert len(message) < 300
    assert pickle.loads(message)[-1].item() == 9
    assert shared_files() <= before


def test_a_handle_is_good_once():
    message = ForkingPickler.dumps(numbered(1))
    pickle.loads(message)
    with pytest.raises(pt.StateError, match="received before"):
        pickle.loads(message)


def test_revoking_frees_what_nobody_will_read():
    with pt.memory.leak_check():
        message = ForkingPickler.dumps([numbered(1), numbered(2)])
        assert pt.memory.revoke_handles() == 2
    with pytest.raises(pt.StateError, match="revoked"):
        pickle.loads(message)


def test_a_request_without_the_secret_gets_no_answer():
    message = ForkingPickler.dumps(numbered(1))
    server = sys.modules["pytensor.tensors.handover"]._server
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as stranger:
        stranger.bind("")
        for guess in b"", bytes(24), bytes(1000):
            stranger.sendto(guess, server.address)
        assert pickle.loads(message).tolist() == [1] * 4
        with pytest.raises(BlockingIOError):
            stranger.recv(4, socket.MSG_DONTWAIT)


def test_many_threads_send_and_receive_at_once():
    def round_trip(number):
        return pickle.loads(ForkingPickler.dumps(numbered(number)))[0].item()

    with ThreadPoolExecutor(16) as threads, pt.memory.leak_check():
        assert list(threads.map(round_trip, range(400))) == list(range(400))


def test_a_handle_whose_sender_was_killed_raises(context, start):
    ours, theirs = context.Pipe()
    worker = start(context, workers.send_and_die, theirs)
    worker.join(PATIENCE)
    with pytest.raises(pt.StateError, match=f"process {worker.pid} .* ended before"):
        ours.recv()


def test_joining_before_reading_raises_and_does_not_hang(start):
    queue = fork.Queue()
    worker = start(fork, workers.put_and_end, queue)
    worker.join(PATIENCE)
    assert worker.exitcode == 0
    with pytest.raises(pt.StateError, match="ended before"):
        queue.get()


def test_a_sender_s_forked_child_keeps_neither_its_handles_nor_its_death_hidden(start):
    (ours, theirs), (stay, leave) = fork.Pipe(), fork.Pipe()
    before = shared_files()
    worker = start(fork, workers.send_fork_and_die, theirs, stay)
    message = ours.recv_bytes()
    assert ours.recv() <= before
    os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)
    with pytest.raises(pt.StateError, match="ended before"):
        pickle.loads(message)
    leave.send(None)


@pytest.mark.parametrize("fate", [signal.SIGCONT, signal.SIGKILL], ids=["resumed", "killed"])
def test_a_receiver_waits_for_a_stalled_sender_but_not_for_a_dead_one(start, fate):
    ours, theirs = fork.Pipe()
    worker = start(fork, workers.send_and_stay, theirs)
    assert ours.poll(PATIENCE)
    os.kill(worker.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, worker.pid, os.WSTOPPED)
    threading.Timer(0.6, os.kill, [worker.pid, fate]).start()
    if fate == signal.SIGCONT:
        assert ours.recv().tolist() == [7] * 4
    else:
        with pytest.raises(pt.StateError, match="ended before"):
            ours.recv()


@needs_prompt_frees
def test_a_tensor_outlives_its_killed_maker_and_goes_with_its_last_holder(start):
    before = shared_files()
    ours, theirs = fork.Pipe()
    worker = start(fork, workers.send_and_stay, theirs)
    with ours.recv() as tensor:
        assert ours.recv() == "let go"
        assert shared_files(worker.pid) <= before
        worker.kill()
        worker.join()
        tensor[0] = 8
        assert tensor.tolist() == [8, 7, 7, 7]
    assert shared_files() <= before


def test_5000_tensors_pass_in_turn_with_300_descriptors(start):
    queue, alive = fork.Queue(128), deque(maxlen=126)
    before, descriptors = shared_files(), len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    worker = start(fork, workers.produce, queue, 5000)
    for number in range(5000):
        alive.append(queue.get(timeout=PATIENCE))
        assert alive[-1][3].item() == number
    worker.join(PATIENCE)
    alive.clear()
    assert worker.exitcode == 0
    assert shared_files() <= before
    assert len(os.listdir("/proc/self/fd")) <= descriptors + 2  # noqa: PTH208


def test_a_worker_killed_mid_way_leaves_nothing_behind(start):
    queue, (ready, tell) = fork.SimpleQueue(), fork.Pipe()
    before = shared_files()
    worker = start(fork, workers.hold, queue, 30, tell)
    for number in range(50):
        queue.put(numbered(number))
    assert ready.recv() == 30
    assert len(shared_files(worker.pid) - before) == 30
    worker.kill()
    worker.join()
    assert [queue.get()[0].item() for _ in range(20)] == list(range(30, 50))
    assert shared_files() <= before


def test_a_sender_with_no_descriptor_left_gets_an_error_and_still_delivers(start):
    ours, theirs = multiprocessing.Pipe()
    start(multiprocessing.get_context("spawn"), workers.produce_until_refused, theirs)
    messages = list(iter(ours.recv_bytes, b""))
    assert "ulimit -n" in ours.recv()
    assert len(messages) > 40
    assert [pickle.loads(each)[0].item() for each in messages] == list(range(len(messages)))


def test_a_receiver_with_no_descriptor_left_gets_an_error_and_recovers(start):
    ours, theirs = multiprocessing.Pipe()
    start(multiprocessing.get_context("spawn"), workers.hold_until_refused, theirs)
    while (answer := ours.recv()) == "more":
        ours.send(numbered(1))
    assert "ulimit -n" in answer
    ours.send(numbered(2))
    assert ours.recv() == [2] * 4


def test_full_shared_memory_is_an_error_and_not_a_signal():
    printed = run_python("""
        import resource, pytensor as pt
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        try:
            pt.empty(2 << 20, "uint8", allocator="shared").fill(1)
        except pt.OutOfMemoryError as error:
            print(error)
        print(pt.zeros(2, "uint8", allocator="shared").tolist())
    """)
    assert "out of shared memory" in printed and "[0, 0]" in printed
