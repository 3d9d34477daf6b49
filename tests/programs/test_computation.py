import copy
import gc
import os
import pickle
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pytensor as pt
from tests import onnx_models
from tests.interrupting import before_each_run
from tests.support import ROOT, run_python
from tests.systems import needs_byte_names

NEGATE = "(float[batch,3] x) => (float[batch,3] y) { y = Neg(x) }"
ONES = {"x": np.ones((1, 3), "f4")}


@pytest.fixture
def model():
    return pt.Computation.load(onnx_models.model(NEGATE), layouts={"x": "NC"})


@pytest.fixture
def held_run(model):
    """A binding whose run has begun on another thread, its future, and what lets it go on."""
    begun, go_on = threading.Event(), threading.Event()

    def pause_once():
        if not begun.is_set():
            begun.set()
            go_on.wait(30)

    io = model.bind()
    with before_each_run(pause_once), ThreadPoolExecutor(1) as pool:
        future = pool.submit(io.run, ONES)
        assert begun.wait(30)
        yield io, future, go_on
        go_on.set()


def test_the_program_shape_names_its_ports(model):
    assert str(model.program_shape) == "(x: f32[batch,3]) -> (y: f32[batch,3])"
    expected = pt.TensorInfo(("batch", 3), "float32", name="x", layout="NC")
    assert model.program_shape.parameters == (expected,)


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"layouts": {"z": "NC"}}, pt.UnknownNameError, "'x', 'y'"),
        ({"layouts": {"x": "NCHW"}}, pt.ShapeError, "port 'x'"),
        ({"threads": 0}, pt.ArgumentError, "threads"),
        ({"service": "caffe"}, pt.UnknownNameError, "'onnxruntime'"),
    ],
)
def test_bad_settings_are_refused(settings, error, words):
    with pt.memory.leak_check(), pytest.raises(error, match=words):
        pt.Computation.load(onnx_models.model(NEGATE), **settings)


def test_what_is_no_model_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError):
        pt.Computation.load(tmp_path / "missing.onnx")
    (tmp_path / "empty.onnx").touch()
    with pytest.raises(pt.FormatError, match="is empty"):
        pt.Computation.load(tmp_path / "empty.onnx")
    (tmp_path / "notes.txt").write_text("notes")
    for path in (tmp_path / "notes.txt", tmp_path):
        with pytest.raises(pt.FormatError, match="what kind of model"):
            pt.Computation.load(path)


def test_a_computation_moves_and_is_never_copied(model):
    for duplicate in (copy.copy, copy.deepcopy, pickle.dumps):
        with pytest.raises(TypeError, match="snapshot"):
            duplicate(model)
    io, moved = model.bind(), model.move()
    assert moved.run(ONES)["y"].tolist() == io.run(ONES)["y"].tolist() == [[-1] * 3]
    for null in (model, pt.Computation()):
        assert null.is_null
        with pytest.raises(pt.StateError, match="null"):
            null.run(ONES)


def test_a_binding_keeps_a_program_that_nobody_reset():
    io = pt.Computation.load(onnx_models.model(NEGATE)).bind()
    gc.collect()
    assert io.run(ONES)["y"].tolist() == [[-1] * 3]


def test_a_dropped_computation_frees_its_memory_without_the_collector():
    weights = np.ones((256, 256), "f4")
    data = onnx_models.model("(float[1,256] x) => (float[1,256] y) { y = MatMul(x, w) }", w=weights)
    mark = pt.memory.mark()
    gc.disable()
    try:
        io = pt.Computation.load(data).bind()
        io.allocate("x")
        io.run()
        assert pt.memory.live(since=mark)
        del io
        assert pt.memory.live(since=mark) == []
    finally:
        gc.enable()


def test_two_threads_cannot_run_one_binding(model, held_run):
    io, future, go_on = held_run
    with pytest.raises(pt.StateError, match="running already"):
        io.run(ONES)
    assert model.run(ONES)["y"].tolist() == [[-1] * 3]
    go_on.set()
    assert future.result()["y"].tolist() == [[-1] * 3]


def test_reset_waits_for_a_run_in_flight(model, held_run):
    _, future, go_on = held_run
    resetting = threading.Thread(target=model.reset)
    resetting.start()
    resetting.join(0.2)
    assert resetting.is_alive()
    go_on.set()
    resetting.join()
    assert future.result()["y"].tolist() == [[-1] * 3]


def test_a_snapshot_keeps_the_layouts(model):
    assert pt.Computation.load(model.snapshot()).program_shape == model.program_shape


def test_a_snapshot_never_replaces_a_folder_of_other_files(tmp_path):
    (tmp_path / "thesis.tex").write_text("years")
    with pytest.raises(FileExistsError, match="thesis"):
        pt.Snapshot("saved_model", None, {"saved_model.pb": b"x"}).save(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_another_package_adds_the_service_that_the_docs_show(tmp_path):
    page = (ROOT / "docs/runtimes.md").read_text(encoding="utf-8")
    (tmp_path / "my_package.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    (info := tmp_path / "my_package-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my_package\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[pytensor.services]\nscale = my_package:SERVICE\n")
    (tmp_path / "triple.scale").write_text("3")
    code = """
        import numpy as np, pytensor as pt
        model = pt.Computation.load("triple.scale")
        for each in (model, pt.Computation.load(model.snapshot())):
            print(each.service, each.run({"x": np.arange(4, dtype="f4")[::2]})["y"].tolist())
    """
    assert run_python(code, cwd=tmp_path) == "scale [0.0, 6.0]\n" * 2


def test_a_missing_runtime_gives_the_command_that_installs_it():
    printed = run_python(f"""
        import sys, pytensor as pt
        sys.modules["onnxruntime"] = None
        try:
            pt.Computation.load({onnx_models.model(NEGATE)!r})
        except pt.ServiceError as error:
            print(error)
    """)
    assert 'pip install ".[onnx]"' in printed


@needs_byte_names
def test_a_model_whose_file_name_is_not_utf_8_stages_its_inputs(tmp_path):
    (path := tmp_path / os.fsdecode(b"caf\xe9.onnx")).write_bytes(onnx_models.model(NEGATE))
    strided = np.ones((1, 6), "f4")[:, ::2]
    assert pt.Computation.load(path).run({"x": strided})["y"].tolist() == [[-1] * 3]


def test_a_model_with_no_usable_output_is_not_run():
    graph = "(float[2] x) => (seq(float[2]) all) { all = SequenceConstruct(x) }"
    with pytest.raises(pt.DTypeError, match=r"output 'all' is seq"):
        pt.Computation.load(onnx_models.model(graph)).run({"x": np.ones(2, "f4")})


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="there are no affinities here")
def test_by_default_a_model_keeps_to_the_cpus_that_the_process_may_use():
    printed = run_python(f"""
        import os
        cpu = min(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cpu])
        import numpy as np, pytensor as pt
        model = pt.Computation.load({onnx_models.model(NEGATE)!r})
        threads = [int(each) for each in os.listdir("/proc/self/task")]
        print(all(os.sched_getaffinity(each) == {{cpu}} for each in threads))
    """)
    assert printed == "True\n"


def test_a_port_outlives_its_binding_and_a_reset_without_holding_the_model(model):
    io = model.bind()
    io.run(ONES)
    port = io["y"]
    assert port.describe().has_single_reference
    model.reset()
    del io
    assert port.tolist() == [[-1] * 3]
