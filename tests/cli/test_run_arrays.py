"""Arrays in, and what is printed and saved."""

from pathlib import Path

import numpy as np
import pytest

import pytensor as pt
from tests import onnx_models

X = np.arange(8, dtype="f4").reshape(2, 4)
PAIR = "(float[2,4] a, float[2,4] b) => (float[2,4] s, float[2,4] d) { s = Add(a,b) d = Sub(a,b) }"


def values(report):
    return {name: output["values"] for name, output in report["outputs"].items()}


@pytest.mark.parametrize(
    "array",
    [X, np.asfortranarray(X), X.astype(">f4"), X.astype("f8"), X.astype("i8")],
    ids=["clean", "fortran", "big-endian", "float64", "int64"],
)
def test_an_ordinary_array_gives_what_a_clean_one_does(command, array):
    command.echo("float[n,4]")
    with Path("é.NPY").open("wb") as file:
        np.save(file, array)
    report = command.json("run m.onnx é.NPY")
    assert values(report) == {"y": X.tolist()}
    assert report["inputs"]["x"]["file_dtype"] == array.dtype.name
    assert (report["account"]["bytes_copied"], report["account"]["leaks"]) == (0, [])


@pytest.mark.parametrize(
    ("port", "array", "options", "expected"),
    [
        ("float[n,4]", X[0], "", [[0, 1, 2, 3]]),
        ("float", np.float32(2), "", 2),
        ("float[]", X, "", X.tolist()),
        ("float[n,4]", X[:0], "", []),
        ("int32[2]", np.array([1, -2]), "", [1, -2]),
        ("bool[2]", np.array([1, 0]), "", [True, False]),
        ("uint8[2]", np.array([0.5, 2.0]), "--scale 200", [100, 255]),
        ("float[1,3,1,2]", np.ones((3, 1, 2)), "--mean 0,1,2", [[[[1, 1]], [[0, 0]], [[-1, -1]]]]),
        ("float[1,4]", X[:1, ::-1], "--layout NC --mean 3,2,1,0", [[0, 0, 0, 0]]),
        ("float[n,3]", X[:, :3], "--layout NC --bgr", [[2, 1, 0], [6, 5, 4]]),
    ],
)
def test_an_array_takes_the_ports_form(command, port, array, options, expected):
    command.echo(port)
    np.save("x.npy", array)
    assert values(command.json(f"run m.onnx x.npy {options}")) == {"y": expected}


@pytest.mark.parametrize(
    ("port", "array", "words"),
    [
        ("float[n,3]", X, "input 'x' expects f32[n,3], but 'x.npy' holds f32[2,4]"),
        ("float[2,4]", X[:1], "holds f32[1,4]"),
        ("float", X[0, :1], "expects f32[], but 'x.npy' holds f32[1]"),
        ("int64[2,4]", X, "cannot hold the float32 values"),
        ("uint8[1]", np.array([256]), "cannot hold the int64 values"),
        ("int64[1]", np.array([2**63], "u8"), "cannot hold the uint64 values"),
        ("float[1]", np.array([1j]), "cannot hold the complex128 values"),
        ("float[1]", np.array([{}]), "pickled"),
    ],
)
def test_an_array_that_does_not_suit_is_refused(command, port, array, words):
    command.echo(port)
    np.save("x.npy", array)
    assert words in command.refusal("run m.onnx x.npy")


@pytest.fixture
def pair(command):
    command.model(PAIR)
    np.save("a.npy", 3 * X)
    np.save("b.npy", X)
    np.savez("both.npz", a=3 * X, b=X)
    np.savez("other.npz", c=X, d=X)
    pt.save("one.safetensors", {"any": X})


@pytest.mark.parametrize(
    "inputs",
    ["b=b.npy a=a.npy", "a.npy b=b.npy", "both.npz", "a=both.npz b=one.safetensors"],
)
def test_several_inputs_go_by_name(command, pair, inputs):
    command(f"run m.onnx {inputs} --out r.npz")
    with np.load("r.npz") as saved:
        assert {name: saved[name].tolist() for name in saved} == {
            "s": (4 * X).tolist(),
            "d": (2 * X).tolist(),
        }


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "no file is given for input 'a' (f32[2,4]), 'b'"),
        ("a=a.npy", "no file is given for input 'b'"),
        ("a.npy b.npy", "Write NAME=PATH: the model has 'a', 'b'"),
        ("a=a.npy c=b.npy", "no input 'c'; it has 'a', 'b'"),
        ("a=a.npy b=gone.npy", "'gone.npy': No such file"),
        ("a=a.npy b=", "no path follows 'b='"),
        ("a=a.npy b=other.npz", "'other.npz' has no tensor named 'b'; it has 'c', 'd'"),
        ("other.npz", "no input 'c'"),
        ("a=. b=.", "only one input can have a folder"),
        ("both.npz --scale 2", "cannot tell which input"),
        ("both.npz --out r.npy", "has 2 outputs"),
        ("both.npz --out r.txt", "--out must end in"),
        ("both.npz --out no/r.npz", "folder does not exist"),
        ("both.npz --threads 0", "'threads' must be"),
        ("both.npz --service tpu", "no service 'tpu'"),
        ("both.npz --top 0", "--top"),
        ("both.npz --batch 99999999", "--batch"),
    ],
)
def test_a_bad_command_line_gets_one_message(command, pair, arguments, words):
    assert words in command.refusal(f"run m.onnx {arguments}")


def test_only_the_entries_that_the_model_takes_are_read(command, pair):
    np.savez("more.npz", a=3 * X, b=X, names=np.array(["cat"]), big=np.zeros(100_000))
    report = command.json("run m.onnx more.npz")
    assert values(report)["s"] == (4 * X).tolist() and report["account"]["peak_bytes"] < 100_000
    assert "no input for 'names', 'big'" in command("run m.onnx more.npz").stderr
    command.echo("float[2,4]")
    np.savez("labelled.npz", names=np.array(["cat"]), data=X)
    assert values(command.json("run m.onnx labelled.npz")) == {"y": X.tolist()}


def test_an_input_with_a_default_may_be_left_out(command, pair):
    command.model(PAIR, b=X + 1)
    assert values(command.json("run m.onnx a.npy"))["s"] == (4 * X + 1).tolist()
    assert values(command.json("run m.onnx a.npy b=b.npy"))["s"] == (4 * X).tolist()
    command.model(PAIR, a=X, b=X)
    assert values(command.json("run m.onnx"))["s"] == (2 * X).tolist()


@pytest.mark.parametrize("name", ["serving_default_x:0", "a/b", "k=v", "file", "é 画"])
def test_a_port_may_have_any_name(command, name):
    model = onnx_models.proto("(float[2,4] x) => (float[2,4] x) {}")
    model.graph.input[0].name = model.graph.output[0].name = name
    Path("m.onnx").write_bytes(model.SerializeToString())
    np.save("x.npy", X)
    report = command.json(f"run m.onnx '{name}=x.npy' --out r.npz")
    with np.load("r.npz") as saved:
        assert saved[name].tolist() == X.tolist()
    # This result is its input's own memory, which the account has to own up to.
    [copy] = report["account"]["copies"]
    assert (copy["port"], copy["nbytes"], report["account"]["bytes_copied"]) == (name, 32, 32)
    assert f"32 B for {name!r}: {copy['reason']}" in command("run m.onnx x.npy").stdout


def test_safetensors_keeps_a_bfloat16_result_and_npz_widens_it(command):
    command.echo("bfloat16[2,4]")
    np.save("x.npy", X)
    for out, dtype in [("r.safetensors", "bfloat16"), ("r.npz", "float32")]:
        command(f"run m.onnx x.npy --out {out}")
        result = pt.load(out)["y"]
        assert (result.dtype.name, result.tolist()) == (dtype, X.tolist())


def test_scores_are_ranked_by_row_with_nan_last(command):
    command.echo("float[n,7]")
    np.save("x.npy", np.array([[1, np.nan, 5, 5, -np.inf, 0, 2], range(7)], "f4"))
    result = command.json("run m.onnx x.npy")["outputs"]["y"]
    assert [[b["index"] for b in row] for row in result["top"]] == [
        [2, 3, 6, 0, 5],
        [6, 5, 4, 3, 2],
    ]
    assert result["values"][0] == [1, "nan", 5, 5, "-inf", 0, 2]
    assert len(command.json("run m.onnx x.npy --top 99")["outputs"]["y"]["top"][0]) == 7


def test_integers_are_ranked_exactly_and_only_when_asked(command):
    command.echo("int64[n]")
    np.save("x.npy", np.array([-(2**63), 2**62, 2**62 + 1, 0, 0, 0]))
    assert command.json("run m.onnx x.npy")["outputs"]["y"]["top"] is None
    [[best]] = command.json("run m.onnx x.npy --top 1")["outputs"]["y"]["top"]
    assert best == {"index": 2, "value": 2**62 + 1}


def test_the_results_are_followed_by_the_account(command):
    command.model("(float[1,250] x) => (float[1,250] y) { y = Neg(x) }")
    np.save("x.npy", np.arange(1, 251.0))
    lines = [" ".join(s.split()) for s in command("run m.onnx x.npy --top 2").stdout.splitlines()]
    assert lines[:9] == [
        "m.onnx, in onnxruntime", "x f32[1,250] from x.npy (float64)", "",
        "Output y: f32[1,250]", "min -250, mean -125.5, max -1", "index value", "0 -1", "1 -2", "",
    ]  # fmt: skip
    assert [line.split()[0] for line in lines[9:15]] == [
        "Time", "load", "read", "convert", "run", "total",
    ]  # fmt: skip
    assert "a first run" in lines[13] and "pytensor bench" in lines[13]
    assert lines[16:] == ["Memory", "hidden copies none", "peak 3.0 kB", "leaks none"]


def test_the_account_names_a_leak(command, monkeypatch):
    command.echo("float[2,4]")
    np.save("x.npy", X)
    kept, load = [], pt.load
    monkeypatch.setattr(pt, "load", lambda path: kept.append(load(path)) or kept[-1])
    assert command.json("run m.onnx x.npy")["account"]["leaks"] == [{"name": "x.npy", "nbytes": 32}]


def test_the_commands_share_a_cache_and_warn_if_it_cannot_be_used(command, pair):
    command.model(PAIR, b=X)
    assert values(command.json("run m.onnx a.npy --cache kept"))["s"] == (4 * X).tolist()
    assert command.json("inspect m.onnx --cache kept")["metadata"]["cache"] == "hit"
    assert "the cache was not used" in command("run m.onnx a.npy --cache b.npy").stderr


def test_a_run_that_fails_gets_one_message(command):
    graph = "(float[n] x) => (float[2,2] y) { y = Reshape(x, to) }"
    command.model(graph, to=np.array([2, 2]))
    np.save("x.npy", X.ravel())
    assert "Reshape" in command.refusal("run m.onnx x.npy")


@pytest.mark.parametrize(
    ("port", "array", "options"),
    [
        ("float16[2]", np.float32([1, 120000]), ""),
        ("float16[2]", np.array([1, -65520]), ""),
        ("float16[2]", np.float16([1, 1000]), "--scale 100"),
        ("bfloat16[2]", np.array([1, 1e39]), ""),
        ("float[2]", np.array([1, 1e39]), ""),
        ("float[2]", np.array([1, 1e30]), "--std 1e-10"),
    ],
)
def test_a_value_that_would_become_infinite_is_refused(command, port, array, options):
    command.echo(port)
    np.save("x.npy", array)
    assert "does not fit" in command.refusal(f"run m.onnx x.npy {options}")
    for line in "compare m.onnx m.onnx x.npy", "bench m.onnx --input x.npy":
        if port == "float16[2]" and array.dtype == "f4":
            assert "does not fit" in command(line, status=1 + ("bench" in line)).output


def test_values_that_fit_or_are_already_infinite_go_in(command):
    command.echo("float16[3]")
    np.save("x.npy", np.float32([65519, -np.inf, 120000]))
    assert values(command.json("run m.onnx x.npy --scale 0.5")) == {"y": [32752, "-inf", 60000]}
    np.save("x.npy", np.float32([65519, -np.inf, np.nan]))
    assert values(command.json("run m.onnx x.npy")) == {"y": [65504, "-inf", "nan"]}


def test_pixels_that_a_scale_would_make_infinite_are_refused(command):
    command.echo("float16[1,2,2,3]")
    pt.save("x.png", np.full((2, 2, 3), 200, "u1"))
    assert "does not fit" in command.refusal("run m.onnx x.png --scale 1000")
    assert command.json("run m.onnx x.png --scale 300")["outputs"]["y"]["max"] == 60000


def test_each_input_can_have_its_own_scale_mean_and_std(command, pair):
    options = "--scale a=1/3 --mean b=1 --std b=2"
    expected = (X + (X - 1) / 2).tolist()
    assert values(command.json(f"run m.onnx both.npz {options}"))["s"] == expected
    assert command.json(f"compare m.onnx m.onnx both.npz {options} --atol 0")["passed"]
    command(f"bench m.onnx --input both.npz {options} --seconds 0.05")
    assert "NAME=1/32768" in command.refusal("run m.onnx both.npz --scale 2")
    assert "no input 'c'" in command.refusal("run m.onnx both.npz --scale c=2")
    assert "cannot be 0" in command.refusal("run m.onnx both.npz --std a=0")


WAVE = np.sin(np.arange(512) / 5)[None]


@pytest.mark.parametrize(
    ("array", "advice"),
    [
        ((WAVE * 9000).astype("i2"), "--scale x=1/32768."),
        ((WAVE * 9000).astype("i8"), "--scale x=1/32768."),
        ((WAVE * 2**30).astype("i4"), "--scale x=1/2147483648."),
        ((WAVE * 120 + 128).astype("u1"), "--scale x=1/128 --mean x=1."),
        (np.arange(512)[None], None),
        (np.full((64, 64), -1000, "i2"), None),
        (WAVE * 9000, None),
    ],
)
def test_whole_numbers_that_look_like_sound_get_a_note(command, array, advice):
    command.echo("float[n,length]")
    np.save("x.npy", array)
    said = command("run m.onnx x.npy x.npy").stderr
    assert said.count(advice) == 1 if advice else said == ""
    assert command("run m.onnx x.npy --scale x=1/32768").stderr == ""


@pytest.mark.parametrize("port", ["float[n,4]", "float[1,3,8,8]"])
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("a.csv", "is a table (CSV)"),
        ("a.parquet", "is a table (PARQUET)"),
        ("a.WAV", "is sound (WAV)"),
        ("a.mp4", "is a video (MP4)"),
    ],
)
def test_a_file_of_another_kind_is_named_with_the_way_out(command, port, name, words):
    command.echo(port)
    Path("in").mkdir()
    Path("in", name).write_text("1,2,3,4")
    for line in f"run m.onnx in/{name}", "run m.onnx in", f"compare m.onnx m.onnx in/{name}":
        said = command.refusal(line)
        assert words in said and ("ffmpeg" if "video" in words else "numpy.save") in said


def test_one_among_arrays_is_skipped(command):
    command.echo("float[n,4]")
    np.save("x.npy", X)
    first, second = command.lines("run m.onnx x.npy a.csv", status=1)
    assert first["outputs"]["y"]["values"] == X.tolist() and "a table" in second["error"]
