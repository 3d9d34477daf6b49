"""Inputs and outputs that are not tensors of numbers."""

from pathlib import Path

import numpy as np
import pytest

from tests import onnx_models
from tests.support import need

LINES = ["good café", "", "bad day"]
TRAINING = {"good food": "liked", "good day": "liked", "bad food": "hated", "bad day": "hated"}


@pytest.fixture(scope="module")
def pipelines():
    """Text classifiers from scikit-learn and their default exports. The second is always wrong."""
    text, linear = need("sklearn.feature_extraction.text"), need("sklearn.linear_model")
    convert, found = need("skl2onnx").to_onnx, []
    port = ("text", need("skl2onnx.common.data_types").StringTensorType([None, 1]))
    labels = list(TRAINING.values())
    for targets in (labels, labels[::-1]):
        steps = text.TfidfVectorizer(), linear.LogisticRegression()
        pipeline = need("sklearn.pipeline").make_pipeline(*steps).fit(list(TRAINING), targets)
        options = {text.TfidfVectorizer: {"locale": "C"}}
        found.append((pipeline, convert(pipeline, initial_types=[port], options=options)))
    return found


@pytest.fixture
def classifier(command, pipelines):
    for name, (_, exported) in zip(("m.onnx", "wrong.onnx"), pipelines, strict=True):
        Path(name).write_bytes(exported.SerializeToString())
    Path("in").mkdir()
    for i, line in enumerate(TRAINING):
        Path(f"in/{i}.txt").write_text(line)
    return pipelines[0][0]


def test_a_classifier_gives_scikit_learns_labels_and_probabilities(command, classifier):
    report = command.json("run m.onnx in/2.txt")
    assert report["outputs"]["output_label"]["values"] == ["hated"]
    [[best, _]] = report["outputs"]["output_probability"]["top"]
    assert best["label"] == "hated"
    assert best["value"] == pytest.approx(classifier.predict_proba(["bad food"]).max(), abs=1e-6)

    assert (
        "output_label ['liked']; output_probability liked: 0."
        in command("run m.onnx in --out r.npz").stdout
    )
    with np.load("r.npz") as saved:
        assert saved["output_label"].tolist() == list(TRAINING.values())
        expected = classifier.predict_proba(list(TRAINING))
        np.testing.assert_allclose(saved["output_probability"], expected, atol=1e-6)
    assert "use .npz" in command.refusal("run m.onnx in --out r.safetensors")


def test_the_other_commands_take_it_too(command, classifier):
    report = command.json("inspect m.onnx")
    ports = [(port["dtype"], port["shape"]) for port in report["inputs"] + report["outputs"]]
    assert ports == [("string", [None, 1]), ("string", [None]), ("float32", [None, 2])]
    command("compare m.onnx m.onnx --atol 0")
    [report] = command.lines("compare m.onnx wrong.onnx in --min-agreement 0.5", status=1)
    assert [output["top1_agreement"] for output in report["outputs"].values()] == [0, 0]
    [row] = command.json("bench m.onnx --dim batch=5 --seconds 0.05")["models"]
    assert (row["error"], row["inputs"]["text"]["shape"]) == (None, [5, 1])


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.txt", lambda path: path.write_bytes("\n".join(LINES).encode())),
        (
            "a.TXT",
            lambda path: path.write_bytes(" \r\n".join([*LINES, "", ""]).encode("utf-8-sig")),
        ),
        ("a.npy", lambda path: np.save(path, LINES)),
        ("a.npz", lambda path: np.savez(path, words=LINES, scores=[1, 2])),
    ],
)
def test_strings_come_from_lines_or_from_numpys_files(command, name, write):
    command.echo("string[n]")
    write(Path(name))
    assert command.json(f"run m.onnx {name} --out r.npy")["outputs"]["y"]["values"] == LINES
    assert np.load("r.npy").tolist() == LINES


@pytest.mark.parametrize(
    ("name", "write", "words"),
    [
        ("a.txt", lambda path: path.write_text("café", "utf-16"), "is not text in UTF-8"),
        ("a.txt", lambda path: path.write_text("café", "cp1252"), "is not text in UTF-8"),
        ("a.txt", lambda path: path.write_text("a\nb", "utf-16-le"), "has NUL characters"),
        ("a.CSV", lambda path: path.write_text("text\ngood"), "is a table"),
        ("a.jsonl", lambda path: path.write_text('{"a": "b"}\n{"a": "c"}'), "rename it to .txt"),
        ("a.txt", Path.touch, "is empty"),
        ("a.txt", lambda path: path.write_text("a\nb\nc"), "holds strings of shape [3]"),
        ("a.npy", lambda path: np.save(path, [1, 2]), "holds numbers"),
        ("a.npy", lambda path: np.save(path, np.array(["a", "b"], object)), "cannot be read"),
    ],
)
def test_a_file_that_does_not_give_the_strings_is_refused(command, name, write, words):
    command.echo("string[2]")
    write(Path(name))
    assert words in command.refusal(f"run m.onnx {name}")


def test_a_sequence_is_listed_and_left_out_of_the_results(command):
    body = "y = Neg(x) s = SequenceConstruct(x, x)"
    command.model(f"(float[2] x) => (seq(float[2]) s, float[2] y) {{ {body} }}")
    np.save("x.npy", [1.0, 2.0])
    assert "seq(" in command.json("inspect m.onnx")["outputs"][0]["dtype"]
    assert "output 's' is seq(f32[2]), so" in command("run m.onnx x.npy --out r.npy").stderr
    assert np.load("r.npy").tolist() == [-1, -2]
    assert list(command.json("compare m.onnx m.onnx")["outputs"]) == ["y"]

    command.model("(seq(float[2]) s) => (int64 y) { y = SequenceLength(s) }")
    for line in ("run m.onnx x.npy", "compare m.onnx m.onnx"):
        assert "input 's' is seq(" in command.refusal(line)


def test_a_model_whose_only_output_is_a_sequence_is_refused(command):
    command.model("(float[2] x) => (seq(float[2]) s) { s = SequenceConstruct(x, x) }")
    np.save("x.npy", [1.0, 2.0])
    for line in "run m.onnx x.npy", "run m.onnx x.npy x.npy", "compare m.onnx m.onnx":
        assert "output 's' is seq(" in command.refusal(line)
    assert "output 's' is seq(" in command("bench m.onnx", status=2).output


def test_a_string_that_saving_would_cut_short_is_refused(command):
    model = onnx_models.proto("(float[1] x) => (string[1] y) { y = Identity(k) }")
    model.graph.initializer.add(name="k", data_type=8, dims=[1], string_data=[b"a\0"])
    Path("m.onnx").write_bytes(model.SerializeToString())
    np.save("x.npy", [1.0])
    assert "ends in NUL" in command.refusal("run m.onnx x.npy --out r.npy")
