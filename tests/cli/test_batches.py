import os
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import pytensor as pt
from pytensor.cli.running import cores
from tests.interrupting import before_each_run
from tests.systems import make_link, needs_byte_names

PIXELS = np.random.default_rng(0).integers(0, 256, (7, 6, 8, 3), "u1")
NAMES = [str(Path(f"in/{i}.png")) for i in range(7)]


@pytest.fixture(autouse=True)
def _folder(command):
    Path("in").mkdir()
    for name, pixels in zip(NAMES, PIXELS, strict=True):
        Image.fromarray(pixels).save(name)


def maxima(lines):
    return [line["outputs"]["y"]["max"] for line in lines]


@pytest.mark.parametrize(
    ("port", "batch"),
    [
        ("float[n,6,8,3]", ""),
        ("float[n,6,8,3]", "--batch 3"),
        ("float[n,6,8,3]", "--batch 100"),
        ("float[n,6,8,3]", "--jobs 3"),
        ("float[n,6,8,3]", "--batch 2 --jobs 100"),
        ("float[n,h,w,3]", "--batch 3"),
        ("float[4,6,8,3]", ""),
        ("float[1,6,8,3]", "--batch 3"),
        ("float[6,8,3]", "--batch 3"),
    ],
)
def test_each_file_gets_its_own_line_and_row(command, port, batch):
    command.echo(port)
    lines = command.lines(f"run m.onnx in {batch} --scale 2 --out r.npz")
    assert [(line["file"], line["row"]) for line in lines] == list(
        zip(NAMES, range(7), strict=True)
    )
    means = [line["outputs"]["y"]["mean"] for line in lines]
    assert means == pytest.approx(2 * PIXELS.mean(axis=(1, 2, 3)))
    with np.load("r.npz") as saved:
        np.testing.assert_array_equal(saved["y"], PIXELS * np.float32(2), strict=True)


BATCH_SIZES = """(float[n,h,w,3] x) => (int64[n] y) {
    count = Shape <end = 1> (x) y = Expand(count, count) }"""


def test_files_run_together_and_a_change_of_size_starts_a_new_batch(command):
    command.model(BATCH_SIZES)
    assert maxima(command.lines("run m.onnx in --batch 3")) == [3, 3, 3, 3, 3, 3, 1]
    Image.new("RGB", (5, 5)).save(NAMES[2])
    assert maxima(command.lines("run m.onnx in --batch 3")) == [2, 2, 1, 3, 3, 3, 1]
    assert maxima(command.lines("run m.onnx in --batch 4 --size 5")) == [4, 4, 4, 4, 3, 3, 3]


def test_jobs_run_at_once(command):
    command.echo("float[n,6,8,3]")
    meeting = threading.Barrier(3, timeout=60)
    with before_each_run(meeting.wait):
        lines = command.lines(f"run m.onnx {' '.join(NAMES[:6])} --jobs 3")
    assert maxima(lines) == PIXELS[:6].max(axis=(1, 2, 3)).tolist()


@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.parametrize("port", ["float[n,6,8,3]", "float[n,h,w,3]", "float[2,6,8,3]"])
def test_unreadable_files_are_reported_and_the_rest_are_kept(command, port, jobs):
    command.echo(port)
    os.truncate(NAMES[0], 100)
    Path(NAMES[1]).write_text("<html>")
    Path(NAMES[4]).unlink()
    make_link(NAMES[4], "gone")
    lines = command.lines(f"run m.onnx in --batch 2 --jobs {jobs} --out r.npy", status=1)
    assert [line["file"] for line in lines] == NAMES
    assert [line.get("row") for line in lines] == [None, None, 0, 1, None, 2, 3]
    assert [i for i, line in enumerate(lines) if NAMES[i] in line.get("error", "")] == [0, 1, 4]
    np.testing.assert_array_equal(np.load("r.npy"), PIXELS[[2, 3, 5, 6]])

    done = command(f"run m.onnx in --batch 2 --jobs {jobs}", status=1)
    assert [line.split()[:2] for line in done.stderr.splitlines()] == [
        ["Skipped:", f"'{NAMES[i]}'{':' * (i == 4)}"] for i in (0, 1, 4)
    ]
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert {"4 files done, 3 skipped", "hidden copies none", "leaks none"} <= set(lines)


def test_with_no_result_at_all_the_status_is_2_and_the_old_file_stays(command):
    command.echo("float[n,6,8,3]")
    Path("r.npz").write_text("old")
    assert "no file gave a result" in command("run m.onnx a.png b.png --out r.npz", 2).stderr
    assert Path("r.npz").read_text() == "old"


@needs_byte_names
def test_a_folder_is_searched_in_order_and_in_depth_for_what_is_not_hidden(command):
    command.echo("uint8[n,6,8,3]")
    for name in ["in/sub/É.JPG", "in/._0.png", "in/.cache/a.png", "in/\udcff.png"]:
        Path(name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (3, 3)).save(name)
    np.save("in/7.npy", PIXELS[0])
    Path("in/notes.txt").touch()
    os.mkfifo("in/pipe.png")
    found = [line["file"] for line in command.lines(f"run m.onnx in {NAMES[0]} --batch 4")]
    assert found == [*NAMES, "in/7.npy", "in/\udcff.png", "in/sub/É.JPG", NAMES[0]]
    assert "10 files done, 2 of other kinds left out" in command("run m.onnx in").stdout


def test_arrays_are_batched_too_and_one_that_is_a_batch_runs_alone(command):
    command.model("(float[n,2] x) => (int64[n] y) { c = Shape <end = 1> (x) y = Expand(c, c) }")
    for i, shape in enumerate([(2,), (1, 2), (3,), (5, 2), (5, 2), (2,)]):
        np.save(f"{i}.npy", np.zeros(shape))
    lines = command.lines("run m.onnx 0.npy 1.npy 2.npy 3.npy 4.npy 5.npy --batch 4", status=1)
    assert "holds f64[3]" in lines.pop(2)["error"]
    assert [line["outputs"]["y"]["values"] for line in lines] == [[2], [2], [5] * 5, [5] * 5, [1]]


def test_other_inputs_serve_every_file(command):
    graph = """(float[n,1,1,1] k, float[n,6,8,3] x, float[1] bias) => (float[n,6,8,3] y,
        float[n,1,1,1] j) { scaled = Mul(x, k) y = Add(scaled, bias) j = Neg(k) }"""
    command.model(graph)
    np.save("k.npy", np.full((1, 1, 1), 3, "f4"))
    np.save("bias.npy", np.ones(1, "f4"))
    command("run m.onnx x=in k=k.npy bias=bias.npy --batch 4 --out r.npz")
    with np.load("r.npz") as saved:
        np.testing.assert_array_equal(saved["y"], PIXELS * 3.0 + 1)
        assert saved["j"].ravel().tolist() == [-3] * 7


def test_an_output_with_no_batch_axis_is_never_shared_out(command):
    graph = "(float[n,6,8,3] x) => (float[3] y) { y = ReduceMax <keepdims = 0> (x, axes) }"
    command.model(graph, axes=np.array([0, 1, 2]))
    assert "use --batch 1" in command.refusal("run m.onnx in --batch 3")
    command("run m.onnx in --out r.npy")
    np.testing.assert_array_equal(np.load("r.npy"), PIXELS.max(axis=(1, 2)))


@pytest.mark.parametrize("declared", [1, 3])
def test_an_output_that_is_declared_with_a_fixed_batch_follows_the_real_one(command, declared):
    command.model(f"(float[n,6,8,3] x) => (float[{declared},144] y) {{ y = Flatten(x) }}")
    command("run m.onnx in --batch 3 --out r.npy")
    np.testing.assert_array_equal(np.load("r.npy"), PIXELS.reshape(7, 144))


def test_the_runtime_gets_no_more_threads_than_the_cpu_quota(command, monkeypatch):
    command.echo("float[n,6,8,3]")
    asked, load = [], pt.Computation.load
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(cores, "lib", SimpleNamespace(pt_usable_cpu_count=lambda: 3))
    monkeypatch.setattr(
        pt.Computation, "load", lambda *a, **k: asked.append(k["threads"]) or load(*a, **k)
    )
    for options in (NAMES[0], "in", "in --jobs 2", "in --threads 4"):
        command(f"run m.onnx {options}")
    assert (asked, cores.count_readers(1)) == ([None, None, 2, 4], 3)  # None: the quota


def test_a_result_of_another_shape_is_left_out_of_the_saved_rows(command):
    command.echo("uint8[n,h,w,3]")
    Image.new("RGB", (5, 5)).save(NAMES[6])
    assert "has shape (1, 5, 5, 3)" in command("run m.onnx in --out r.npy", status=1).stderr
    np.testing.assert_array_equal(np.load("r.npy"), PIXELS[:6])


def test_a_file_that_the_model_fails_on_is_skipped(command):
    graph = "(float[n,h,w,3] x) => (float[1,144] y) { y = Reshape(x, to) }"
    command.model(graph, to=np.array([1, 144]))
    Image.new("RGB", (5, 5)).save(NAMES[3])
    lines = command.lines("run m.onnx in", status=1)
    assert "Reshape" in lines.pop(3)["error"]
    assert maxima(lines) == np.delete(PIXELS, 3, 0).max(axis=(1, 2, 3)).tolist()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("empty", "no images or .npy files"),
        ("in --mean 1,2", "--mean has 2 values"),
        ("in --jobs 0", "--jobs"),
    ],
)
def test_what_is_wrong_for_every_file_is_said_once(command, arguments, words):
    command.echo("float[n,6,8,3]")
    Path("empty").mkdir()
    assert words in command.refusal(f"run m.onnx {arguments}")


def save_rows(rows):
    Path("rows").mkdir()
    for i, row in enumerate(rows):
        np.save(f"rows/{i}.npy", row)


STEPS = np.random.default_rng(0).random((8, 4, 3), "f4")


@pytest.mark.parametrize(
    ("port", "result"),
    [
        ("batch,time,3", "time,batch,3"),
        ("n,4,3", "4,n,3"),
        ("?,?,3", "?,?,3"),
        ("unk__1,unk__2,3", "unk__3,unk__4,3"),
        ("4,4,3", "4,4,3"),
    ],
)
def test_an_output_with_time_first_is_shared_out_along_its_batch(command, port, result):
    body = "y = Transpose <perm = [1, 0, 2]> (x)"
    command.model(f"(float[{port}] x) => (float[{result}] y) {{ {body} }}")
    save_rows(STEPS[:7])
    command("run m.onnx rows --batch 4 --out r.npy")
    np.testing.assert_array_equal(np.load("r.npy"), STEPS[:7, :, None], strict=True)


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("saved", [STEPS, STEPS[:, :, None]], ids=["no batch axis", "with one"])
@pytest.mark.parametrize("port", ["seq,batch,3", "T,N,3"])
def test_an_input_with_time_first_is_batched_along_its_batch(command, port, saved, batch):
    graph = f"(float[{port}] x) => (float[{port}] y) {{ y = CumSum(x, axis) }}"
    command.model(graph, axis=np.array(0))
    save_rows(saved)
    command(f"run m.onnx rows --batch {batch} --out r.npy")
    np.testing.assert_allclose(np.load("r.npy")[:, :, 0], STEPS.cumsum(1), rtol=1e-6)


def test_files_are_never_stacked_along_time(command):
    graph = "(float[time,3] x) => (float[time,3] y) { y = CumSum(x, axis) }"
    command.model(graph, axis=np.array(0))
    save_rows(STEPS[:, 0])
    assert "each batch is of 1" in command("run m.onnx rows --batch 4 --out r.npy").stderr
    np.testing.assert_array_equal(np.load("r.npy"), STEPS[:, 0])


@pytest.mark.parametrize("name", ["detections", "?", "unk__7"])
def test_detections_that_happen_to_number_the_files_are_not_shared_out(command, name):
    body = "flat = Reshape(x, to) keep = Greater(flat, zero) y = Compress(flat, keep)"
    graph = f"(float[n,2] x) => (float[{name}] y) {{ {body} }}"
    command.model(graph, to=np.array([-1]), zero=np.float32(0))
    save_rows([[1.0, 0], [0, 2.0], [3.0, 3.0], [0, 0.0]])
    done = command("run m.onnx rows --batch 2 --json", status=2)
    assert "'y'" in done.stderr and "use --batch 1" in done.stderr and "2.npy" not in done.stdout


@pytest.mark.parametrize(
    ("result", "body"),
    [
        ("n,n", "t = Transpose(x) y = MatMul(x, t)"),
        ("k", "y = ReduceMax <keepdims = 0> (x, first)"),
    ],
)
def test_other_outputs_that_only_look_like_a_batch_are_refused(command, result, body):
    command.model(f"(float[n,k] x) => (float[{result}] y) {{ {body} }}", first=np.array([0]))
    save_rows(STEPS[:3, 0])
    assert "use --batch 1" in command.refusal("run m.onnx rows --batch 3")


def test_another_input_is_repeated_along_its_own_batch_axis(command):
    body = "s = ReduceSum <keepdims = 0> (h, first) y = Add(x, s)"
    graph = (
        f"(float[n,3] x, float[2,n,3] h) => (float[n,3] y, float[2,n,3] g) {{ {body} g = Neg(h) }}"
    )
    command.model(graph, first=np.array([0]))
    save_rows(STEPS[:, 0])
    np.save("h.npy", np.ones((2, 1, 3), "f4"))
    command("run m.onnx x=rows h=h.npy --batch 2 --out r.npz")
    np.testing.assert_array_equal(pt.load("r.npz")["y"].numpy(), STEPS[:, 0] + 2)
    assert pt.load("r.npz")["g"].shape == (8, 2, 1, 3)
    np.save("h.npy", np.ones((2, 2, 3), "f4"))
    assert "must have one" in command.refusal("run m.onnx x=rows h=h.npy --batch 2")


@pytest.mark.parametrize(
    ("size", "option", "warns"), [("n", "--batch 2", True), ("n", "", False), ("2", "", True)]
)
def test_a_batch_through_dynamic_quantization_is_warned_of(command, size, option, warns):
    body = "q, s, z = DynamicQuantizeLinear(x) y = DequantizeLinear(q, s, z)"
    command.model(f"(float[{size},6,8,3] x) => (float[{size},6,8,3] y) {{ {body} }}")
    assert command(f"run m.onnx in {option}").stderr.count("depend on the others") == warns


def test_numbers_in_names_sort_as_numbers(command):
    command.echo("uint8[n,6,8,3]")
    names = ["a.png", "a2.png", "a2_9.png", "a2_10.png", "a010.png", "a11.png", "a_.png"]
    names += ["part2/1.png", "part10/1.png"]
    for name in names:
        Path("frames", name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (3, 3)).save(Path("frames", name))
    found = [line["file"] for line in command.lines("run m.onnx frames")]
    assert found == [str(Path("frames", name)) for name in names]


def test_a_linked_folder_is_followed_once_even_in_a_loop(command):
    command.echo("uint8[n,6,8,3]")
    Path("top/own").mkdir(parents=True)
    Path(NAMES[6]).rename("top/own/6.png")
    links = {"top/a": "own", "top/b": "../in", "top/c": "../in", "in/up": "../top", "in/me": "."}
    for link, target in links.items():
        make_link(link, target)
    found = [line["file"] for line in command.lines("run m.onnx top")]
    assert found == [*(f"top/b/{i}.png" for i in range(6)), "top/own/6.png"]


def test_the_detections_of_a_fixed_batch_are_not_shared_out(command):
    body = "flat = Reshape(x, to) keep = Greater(flat, zero) y = Compress(flat, keep)"
    graph = f"(float[3,2] x) => (float[?] y) {{ {body} }}"
    command.model(graph, to=np.array([-1]), zero=np.float32(0))
    save_rows([[1.0, 0], [2.0, 3.0], [0, 0.0]])
    assert "output 'y' has shape [3]" in command.refusal("run m.onnx rows")
