"""An exception at any point of a public call leaks nothing, and leaves every object usable."""

import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pytensor as pt
from pytensor._core import copies, locks
from pytensor.services.onnxruntime.api import c_strings
from tests import onnx_models
from tests.interrupting import Interrupt, at_every_point, trace
from tests.programs.test_state import decoder

X = np.ones((2, 3), "f4")
STRIDED = np.ones((2, 6), "f4")[:, ::2]
TWO_STATES = """(float[n,3] x, float[n,3] a, float[n,3] b)
    => (float[n,3] y, float[n,3] next_a, float[n,3] next_b)
    { y = MatMul(x, w) next_a = Add(a, x) next_b = Sub(b, x) }"""


@pytest.fixture(scope="module")
def data():
    return onnx_models.model(TWO_STATES, w=np.eye(3, dtype="f4"))


@pytest.fixture(scope="module")
def elsewhere():
    with ThreadPoolExecutor(1) as pool:
        yield lambda call: pool.submit(call).result(30)


def assert_is_flat(mark):
    assert pt.memory.live(since=mark) == []
    assert not any(lock._lock._is_owned() for lock in locks._locks)
    assert not locks.no_fork._is_owned()
    assert not copies.forbidden.holders


def chain():
    first, second = (pt.IOTensor(pt.TensorInfo((None, 3), layout="NC")) for _ in range(2))
    first.apply_shape((2, 3))
    second.set_tensor(first)
    pt.SubTensor(second, (1, 3), (1, 0)).fill(1)
    first.set_user_tensor(bytearray(24))


def references():
    held = pt.ReferenceSet()
    try:
        held.add(pt.zeros(3))
        assert held.total_bytes == 12
        held.unref()
    finally:
        held.unref()


def forbidding():
    with pt.memory.no_copies():
        pass


TENSOR_CALLS = {
    "no_copies": forbidding,
    "arena": lambda: pt.empty(4, allocator=pt.Arena(bytearray(512))),
    "recipe": lambda: pt.image.Recipe(size=(2, 2)).apply(np.zeros((4, 4, 3), "u1")),
    "as_tensor": lambda: pt.as_tensor(X, layout="HW"),
    "as_tensor of a list": lambda: pt.as_tensor([1, 2], copy=True),
    "from_dlpack": lambda: np.from_dlpack(pt.from_dlpack(X)),
    "from_pointer": lambda: pt.from_pointer(X.ctypes.data, 6, "f4", owner=X, deleter=list),
    "zeros": lambda: pt.zeros((2, 3), "i1", padding=[(1, 1)] * 2, name="z").padded(),
    "views": lambda: pt.empty((2, 3), layout="HW").transpose("WH")[1].reshape(2, 1).view("i4"),
    "to": lambda: pt.as_tensor(X).to("i1", quantization=pt.Quantization(0.5)),
    "pickle": lambda: pickle.loads(pickle.dumps(pt.as_tensor(STRIDED))),
    "chain": chain,
    "references": references,
}


@pytest.mark.parametrize("name", TENSOR_CALLS)
def test_making_tensors_leaks_nothing(name):
    mark = pt.memory.mark()
    at_every_point(TENSOR_CALLS[name], lambda: assert_is_flat(mark), most=400)


@pytest.mark.parametrize("x", [X, STRIDED], ids=["plain", "staged"])
def test_a_run_of_a_model_leaks_nothing(data, x):
    model, mark = pt.Computation.load(data, threads=1), pt.memory.mark()
    inputs = {"x": x, "a": X, "b": X}
    at_every_point(lambda: model.run(inputs, timeout=60), lambda: assert_is_flat(mark))
    assert model.run(inputs)["next_a"].tolist() == (2 * X).tolist()


BINDING_CALLS = {
    "run": lambda io, _: io.run({"x": X}),
    "run with copies": lambda io, _: io.run({"x": STRIDED}, ["y"]),
    "restart": lambda io, _: io.restart(),
    "restore": lambda io, saved: io.state.restore(saved),
    "select": lambda io, _: io.state.select([1, 0]),
    "clear": lambda io, _: io.state.clear([0]),
    "carry": lambda io, _: io.carry({"next_b": "b", "next_a": "a"}),
}


@pytest.mark.parametrize("name", BINDING_CALLS)
def test_carried_inputs_stay_in_step(data, name, elsewhere):
    mark, model = pt.memory.mark(), pt.Computation.load(data, threads=1)
    io, start = model.bind(), np.arange(6, dtype="f4").reshape(2, 3)
    io["a"], io["b"] = start, -start
    if name == "run with copies":
        io["y"] = STRIDED.copy("F")
    io.carry({"next_a": "a", "next_b": "b"})
    saved = io.state.save()

    def check():
        assert (io["a"].numpy() == -io["b"].numpy()).all()
        io.restart()
        assert (io["a"].numpy() == -io["b"].numpy()).all()
        io.state.restore(saved)

    at_every_point(lambda: BINDING_CALLS[name](io, saved), check, lambda: io.run({"x": X}), 600)
    elsewhere(model.reset)
    saved = None
    assert_is_flat(mark)


@pytest.mark.parametrize("change", [lambda io: io.state.select([1, 2, 0]), pt.Binding.restart])
def test_state_in_place_changes_whole_or_not_at_all(change):
    io, values = decoder(capacity=1), np.arange(24, dtype="f4").reshape(3, 1, 1, 8)
    keys, others = io["past_k"].numpy(), io["past_v"].numpy()

    def prepare():
        keys[...] = others[...] = values

    def check():
        assert (keys == others).all()
        assert any((keys == whole).all() for whole in (values, values[[1, 2, 0]], 0))

    at_every_point(lambda: change(io), check, prepare, 200)


def test_a_run_never_reads_memory_that_was_unbound(data):
    io = pt.Computation.load(data, threads=1).bind()
    io["a"] = io["b"] = X

    def prepare():
        io["x"] = X
        io.run()

    def rebind():
        io["x"] = 2 * X

    def check():
        assert io.run()["y"].tolist() == io["x"].tolist()

    at_every_point(rebind, check, prepare)


# An exception between `open` and its `with` leaves the file to its finalizer, which closes it.
@pytest.mark.filterwarnings("ignore:unclosed file:ResourceWarning")
def test_loading_leaks_nothing(data):
    mark, loaded = pt.memory.mark(), []

    def check():
        loaded.clear()
        assert_is_flat(mark)

    at_every_point(lambda: loaded.append(pt.Computation.load(data, threads=1)), check, most=200)


def test_freeing_c_strings_runs_no_python_code_that_would_drop_an_interrupt():
    held = [c_strings(["a", "b"])]
    assert trace(held.clear) == []


def test_a_reset_frees_the_model_when_it_is_called_again(data):
    mark, held = pt.memory.mark(), []

    def prepare():
        model = pt.Computation.load(data, threads=1)
        held[:] = model, model.bind()
        held[1].run({"x": X, "a": X, "b": X})

    def check():
        held[0].reset()
        assert held[0].is_null
        held.clear()
        assert_is_flat(mark)

    at_every_point(lambda: held[0].reset(), check, prepare)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="there are no interval timers here")
def test_real_signals_leave_a_binding_usable(data, elsewhere):
    model = pt.Computation.load(data, threads=1)
    io, armed = model.bind(), []
    io["x"], io["a"], io["b"] = X, 0 * X, 0 * X
    io.carry({"next_a": "a", "next_b": "b"})

    def interrupt(*_):
        if armed:
            raise Interrupt

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        for delay in np.random.default_rng(0).uniform(2e-5, 2e-4, 500):
            try:
                armed.append(True)
                signal.setitimer(signal.ITIMER_REAL, delay)
                while True:
                    io.run()
            except Interrupt:
                armed.clear()
            assert (io["a"].numpy() == -io["b"].numpy()).all()
    finally:
        signal.signal(signal.SIGALRM, before)
    elsewhere(model.reset)


def test_a_reset_is_clean_while_other_threads_bind(data):
    def keep_binding(model, begun):
        kept = []
        with pytest.raises(pt.StateError):
            while True:
                kept.append(model.bind())
                kept[-1].run({"x": X, "a": X, "b": X})
                begun.set()
        return kept

    with ThreadPoolExecutor(3) as pool, pt.memory.leak_check():
        for _ in range(10):
            model, begun = pt.Computation.load(data, threads=1), threading.Event()
            futures = [pool.submit(keep_binding, model, begun) for _ in range(3)]
            assert begun.wait(30)
            model.reset()
            assert any([future.result() for future in futures])  # noqa: C419 - wait for each
        del futures
