"""What is special to LiteRT."""

import ctypes
import mmap
import time
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pytensor as pt
from pytensor.services.litert import api, dynamics
from pytensor.services.tflite.schema import OPERATOR_CODES
from tests.flat_models import Graph, circle, fused_lstm, tflite
from tests.services.converted import assert_matches_the_interpreter, converted
from tests.support import need, need_installed, run_python

need_installed("ai_edge_litert")


def scaling(factor, signature="serving_default", name="x"):
    g = Graph(signature)
    return g.output("y", g.op("MUL", g.input(name, (-1,)), g.constant(factor), shape=(-1,)))


def nonzero():
    g = Graph()
    return g.output("y", g.op("WHERE", g.input("x", (-1,)), shape=(-1, 1), dtype="int64"))


def test_a_signature_is_chosen_by_name_and_a_snapshot_keeps_them_all():
    data = tflite(scaling(3, "triple", "t"), scaling(2), scaling(5, "five", "f"))
    one = np.ones(1, "f4")
    model = pt.Computation.load(data)
    assert model.run({"x": one})["y"].item() == 2
    assert model.metadata["signature"] == "serving_default"
    assert model.metadata["signatures"] == ["triple", "serving_default", "five"]
    snapshot = pt.Computation.load(data, options={"signature": "five"}).snapshot()
    assert pt.Computation.load(snapshot).run({"f": one})["y"].item() == 5
    other = pt.Computation.load(snapshot, options={"signature": "triple"})
    assert other.run({"t": one})["y"].item() == 3
    with pytest.raises(pt.UnknownNameError, match=r"no signature 'six'.*'triple'"):
        pt.Computation.load(data, options={"signature": "six"})


def test_without_serving_default_the_first_signature_is_taken():
    model = pt.Computation.load(tflite(scaling(3, "triple"), scaling(5, "five")))
    assert model.run({"x": np.ones(1, "f4")})["y"].item() == 3


def test_metadata_says_how_much_xnnpack_runs():
    g = Graph()
    positive = g.op("RELU", g.input("x", (4,)), shape=(4,))
    g.output("y", g.op("CUMSUM", positive, g.constant(0, "int32"), shape=(4,)))
    metadata = pt.Computation.load(tflite(g)).metadata
    assert (metadata["operations"], metadata["delegates"]) == (2, {"XNNPACK": 1})


@pytest.mark.parametrize("dtype", api.ELEMENT_TYPES)
def test_every_dtype_goes_in_and_out(dtype):
    need("ml_dtypes")
    g = Graph()
    model = pt.Computation.load(tflite(g.output("y", g.input("x", (3,), dtype))))
    values = np.array([0, 1, 4]).astype(dtype)
    assert_array_equal(model.run({"x": values})["y"].numpy(), values, strict=True)


def test_a_port_may_be_quantized_per_axis():
    g = Graph()
    x = g.input("x", (2, 3), "int8", quantization=([0.5, 1, 2], [0, 1, -2], 1))
    io = pt.Computation.load(tflite(g.output("y", g.op("DEQUANTIZE", x, shape=(2, 3))))).bind()
    port = io.allocate("x")
    assert port.quantization == pt.Quantization([0.5, 1, 2], [0, 1, -2], axis=1)
    port.copy_from(real := np.array([[1, 2, 4], [-1.5, -3, 8]], "f4"))
    assert port.tolist() == [[2, 3, 0], [-3, -2, 2]]
    assert_array_equal(io.run()["y"], real)


def test_an_array_of_a_result_keeps_its_values_through_runs_and_resizes():
    for graph, expected in ((scaling(2), [2, 0, 6]), (nonzero(), [[0], [2]])):
        io = pt.Computation.load(tflite(graph)).bind()
        held = io.run({"x": np.array([1, 0, 3], "f4")})["y"].numpy()
        for size in (3, 5000, 1):
            assert len(io.run({"x": np.ones(size, "f4")})["y"]) == size
        assert held.tolist() == expected


def test_an_output_that_its_kernel_allocates_is_written_from_the_first_run():
    io = pt.Computation.load(tflite(nonzero())).bind()
    x = io.allocate("x", (100_000,)).numpy()
    for count in (3, 0, 100_000, 7):
        x[:] = np.arange(len(x)) < count
        assert_array_equal(io.run()["y"], np.argwhere(x), strict=True)
        assert io.copies == {"y": (2 * 8 * count, "the shape is not known before the run")}


def test_given_memory_must_have_the_shape_that_the_data_decides():
    io = pt.Computation.load(tflite(nonzero())).bind()
    given = io.allocate("y", (2, 1))
    io.run({"x": np.array([0, 1, 1], "f4")})
    assert given.tolist() == [[1], [2]]
    with pytest.raises(pt.ShapeError, match=r"i64\[3,1\]"):
        io.run({"x": np.ones(3, "f4")})


@pytest.mark.parametrize("name", ["mask", "unique", "top_k", "shape", "branch", "appended"])
def test_converted_models_match_the_interpreter(tmp_path_factory, name):
    path = converted(tmp_path_factory, name)
    model = pt.Computation.load(path)
    assert_matches_the_interpreter(model, path)
    assert model.snapshot().data == path.read_bytes()


def test_an_empty_batch_goes_through_a_convolution(tmp_path_factory):
    path = converted(tmp_path_factory, "flatten")
    model = pt.Computation.load(path)
    assert [y.shape for y in model.run({"image": pt.empty((0, 8, 8, 3))}).values()] == [(0, 5)]
    assert_matches_the_interpreter(model, path, batches=[2])


def test_a_variable_advances_once_a_run_and_not_in_a_refused_one(tmp_path_factory):
    model = pt.Computation.load(converted(tmp_path_factory, "counter"))
    step = pt.as_tensor([3, 1.5, 1, 0]).to("float32")
    counts = []
    for _ in range(3):
        with pytest.raises(pt.CopyRequiredError, match="not known before the run"):
            model.bind(copy=False).run({"x": step})
        counts += [len(result) for result in model.run({"x": step}).values()]
    assert counts == [1, 2, 3]


def test_a_snapshot_that_would_lack_written_variables_is_refused(tmp_path_factory):
    path = converted(tmp_path_factory, "counter")
    model = pt.Computation.load(path)
    assert model.snapshot().data == path.read_bytes()
    model.run({"x": np.ones(4, "f4")})
    with pytest.raises(pt.StateError, match=r"written its variables.*restart\(\)"):
        model.snapshot()
    model.restart()
    assert model.snapshot().data == path.read_bytes()


def test_a_new_shape_that_would_zero_a_fused_lstm_is_refused_until_a_restart():
    data, x = tflite(fused_lstm()), np.linspace(-3, 9, 12, dtype="f4").reshape(1, 3, 4)
    interpreter = need("ai_edge_litert.interpreter").Interpreter(model_content=data)
    step = interpreter.get_signature_runner()
    first, second = step(x=x)["y"], step(x=x)["y"]
    model = pt.Computation.load(data, options={"resize": True})
    assert_array_equal(model.run({"x": x})["y"], first)
    with pytest.raises(pt.StateError, match=r"zeroes.*restart\(\)"):
        model.run({"x": x[:, :2]})
    assert_array_equal(model.run({"x": x})["y"], second)
    model.restart()
    assert_allclose(model.run({"x": x[:, :2]})["y"], first[:, :2], atol=1e-6)


def test_a_fused_rnn_keeps_its_state_between_runs():
    g = Graph()
    x, state = g.input("x", (1, 2)), g.tensor((1, 2), isVariable=True)
    weights = g.constant(np.eye(2)), g.constant(np.eye(2) / 2), g.constant([0, 0])
    data = tflite(g.output("y", g.op("RNN", x, *weights, state, shape=(1, 2))))
    model = pt.Computation.load(data)
    results = [model.run({"x": np.array([[1, 4]], "f4")})["y"] for _ in range(3)]
    assert_allclose(np.concatenate(results), [[1, 4], [1.5, 6], [1.75, 7]])
    assert model.snapshot().data == data


@pytest.mark.parametrize("kind", ["float", "hybrid", "int8"])
def test_a_fused_lstm_gives_the_interpreters_answers_run_after_run(kind):
    data = tflite(fused_lstm(kind))
    interpreter = need("ai_edge_litert.interpreter").Interpreter(model_content=data)
    step, model = interpreter.get_signature_runner(), pt.Computation.load(data)
    x = np.linspace(-3, 9, 12).reshape(1, 3, 4).astype(model.program_shape.parameters[0].dtype)
    ours = [model.run({"x": x})["y"].numpy() for _ in range(3)]
    assert_array_equal(ours, [step(x=x)["y"] for _ in range(3)], strict=True)
    assert not np.array_equal(ours[0], ours[1])
    assert model.snapshot().data == data


def test_the_operators_that_may_allocate_are_in_the_schema():
    assert {*dynamics.SHAPE_INPUTS, *dynamics.ALLOCATING} <= set(OPERATOR_CODES)


def test_an_operand_may_be_left_out_unless_it_gives_a_shape():
    g = Graph()
    y = g.op("FULLY_CONNECTED", g.input("x", (-1, 2)), g.constant([[1, 2]]), -1, shape=(-1, 1))
    io = pt.Computation.load(tflite(g.output("y", y))).bind(copy=False)
    io.allocate("x", (3, 2)).fill(7)
    assert io.run()["y"].tolist() == [[21]] * 3
    g = Graph()
    g.output("y", g.op("RESHAPE", g.input("x", (2, 2)), -1, shape=(4,), newShape=[4]))
    with pytest.raises(pt.FormatError, match="RESHAPE leaves out an input"):
        pt.Computation.load(tflite(g))


def test_memory_that_ends_at_an_unreadable_page_is_staged():
    page = mmap.PAGESIZE
    pages = mmap.mmap(-1, 2 * page)
    start = np.frombuffer(pages, "u1").ctypes.data
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(start + page), page, 0) == 0
    io = pt.Computation.load(tflite(scaling(2))).bind()
    for size, is_staged in ((16, True), (13, True), (12, False)):
        io["x"] = x = pt.from_pointer(start + page - 64, (size,), "float32", owner=pages)
        x.fill(3)
        assert io.run()["y"].tolist() == [6] * size
        assert ("x" in io.copies) == is_staged


def test_our_own_memory_is_shared_wherever_it_ends():
    io = pt.Computation.load(tflite(scaling(2))).bind(copy=False)
    room = pt.zeros(mmap.PAGESIZE)
    io["x"] = x = room[: 1024 + -room.address % mmap.PAGESIZE // 4]
    assert (x.address + x.nbytes) % 4096 == 0
    assert io.run()["y"].shape == x.shape


def test_the_weights_are_in_the_ledger_until_the_reset():
    g = Graph()
    g.output("y", g.op("ADD", g.input("x", (1,)), g.constant([0] * 2**18), shape=(2**18,)))
    data, mark = tflite(g), pt.memory.mark()
    with pt.Computation.load(data):
        ((name, nbytes),) = [(d.name, d.requested_bytes) for d in pt.memory.live(since=mark)]
        assert (name, nbytes >> 20) == ("model", 1)
    assert not pt.memory.live(since=mark)


def test_an_operator_that_is_missing_is_named():
    g = Graph()
    g.output("y", g.op("my_kernel", g.input("x", (4,)), shape=(4,)))
    with pt.memory.leak_check(), pytest.raises(pt.ServiceError, match="custom op: my_kernel"):
        pt.Computation.load(tflite(g))


def test_a_circle_file_or_a_folder_is_called_what_it_is(tmp_path):
    with pytest.raises(pt.FormatError, match=r"not a \.tflite model: it is a \.circle model"):
        pt.Computation.load(circle(scaling(2)), "litert")
    with pytest.raises(pt.FormatError, match="is a folder"):
        pt.Computation.load(tmp_path, "litert")


def test_another_series_of_the_runtime_is_refused(monkeypatch):
    monkeypatch.setattr(api, "SERIES", "1.0.")
    with pytest.raises(pt.ServiceError, match=r"LiteRT 2\.\d.* not supported.*pip install"):
        api.library.__wrapped__()


def test_the_runtimes_python_package_is_never_imported(tmp_path):
    (tmp_path / "model.tflite").write_bytes(tflite(nonzero()))
    code = """
        import sys, pytensor as pt
        result = pt.Computation.load("model.tflite").run({"x": pt.zeros(3)})["y"]
        print(result.shape, "ai_edge_litert" in sys.modules)
    """
    assert run_python(code, cwd=tmp_path) == "(0, 1) False\n"


def test_resize_opens_every_axis_and_a_size_that_does_not_fit_spoils_nothing():
    g = Graph()
    g.output("y", g.op("ADD", g.input("x", (1, 2, 2)), g.constant([1, 2]), shape=(1, 2, 2)))
    model = pt.Computation.load(tflite(g), options={"resize": True})
    assert str(model.program_shape) == "(x: f32[?,?,?]) -> (y: f32[?,?,?])"
    with pytest.raises(pt.ServiceError, match="LiteRT cannot run 'model'"):
        model.run({"x": pt.zeros((1, 2, 3))})
    assert model.run({"x": pt.zeros((2, 3, 2))})["y"].tolist() == [[[1, 2]] * 3] * 2


def test_strings_go_in_and_out():
    g = Graph()
    words, picks = g.input("words", (-1,), "string"), g.input("picks", (-1,), "int32")
    picked = g.op("GATHER", words, picks, shape=(-1,), dtype="string")
    g.output("picked", picked).output("same", words)
    g.output(
        "is_first", g.op("EQUAL", picked, g.input("first", (), "string"), shape=(-1,), dtype="bool")
    )
    io = pt.Computation.load(tflite(g)).bind()
    for given in (["über", "", "c" * 1000], ["a", b"\xff\0", "b", "d"], ["x", "y", "z"]):
        results = io.run({"words": given, "picks": np.array([2, 1, 0], "i4"), "first": given[0]})
        assert (results["picked"].tolist(), results["same"].tolist()) == (given[2::-1], given)
        assert results["is_first"].tolist() == [False, False, True]
        assert {"words", "picked"} <= set(io.copies)


def test_a_restart_puts_back_the_state_of_an_lstm_and_of_a_variable(tmp_path_factory):
    for source in (tflite(fused_lstm("int8")), converted(tmp_path_factory, "counter")):
        model = pt.Computation.load(source)
        assert model.is_stateful
        io = model.bind()
        io.allocate("x").numpy()[...] = 2
        answers = []
        for _ in range(2):
            answers.append([result.tolist() for _ in range(3) for result in io.run().values()])
            model.restart()
        assert answers[0] == answers[1]
        assert answers[0][0] != answers[0][1]


def squarings(count):
    g = Graph()
    y = g.input("x", (-1, -1))
    for _ in range(count):
        y = g.op("BATCH_MATMUL", y, y, shape=(-1, -1))
    return tflite(g.output("y", y))


def test_a_run_stops_between_steps_unless_xnnpack_makes_it_one():
    data = squarings(2000)  # many seconds of work
    with pytest.raises(pt.ArgumentError, match='"xnnpack": False'):
        pt.Computation.load(squarings(2)).run({"x": pt.zeros((2, 2))}, timeout=1)
    io = pt.Computation.load(data, options={"xnnpack": False}).bind()
    io["x"], start = pt.zeros((512, 512)), time.process_time()
    with pytest.raises(pt.DeadlineError):
        io.run(timeout=0.2)
    with ThreadPoolExecutor() as threads:
        run = threads.submit(io.run)
        while not wait([run], 0.01).done:
            io.cancel()
    assert isinstance(run.exception(), pt.CancelledError)
    assert time.process_time() - start < 2
    assert io.run({"x": np.eye(2, dtype="f4")}, timeout=60)["y"].tolist() == [[1, 0], [0, 1]]


def test_a_loop_that_would_not_end_is_stopped(tmp_path_factory):
    model = pt.Computation.load(converted(tmp_path_factory, "growing"))
    with pytest.raises(pt.DeadlineError):
        model.run({"x": pt.zeros(4)}, timeout=0.02)
    assert [y.tolist() for y in model.run({"x": np.ones(4, "f4")}).values()] == [[256] * 4]
