from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests import flat_models
from tests.comparing import conversions
from tests.services.converted import interpret
from tests.support import need

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 8, 10, 3), "u1")
COMPARE = "compare m.onnx q.tflite in --scale 1/255"


@pytest.fixture(autouse=True)
def _files(command):
    Path("m.onnx").write_bytes(conversions.reference())
    Path("q.tflite").write_bytes(conversions.converted())
    Path("in").mkdir()
    for i, pixels in enumerate(PIXELS):
        Image.fromarray(pixels).save(f"in/{i}.png")


def test_the_figures_are_those_of_the_two_runtimes_run_by_hand(command):
    session = need("onnxruntime").InferenceSession("m.onnx")
    [ours] = session.run(None, {"image": PIXELS.transpose(0, 3, 1, 2) / np.float32(255)})
    stored = [interpret("q.tflite", (each[None] - 128).view("i1"))[0] for each in PIXELS]
    theirs = np.concatenate(stored).transpose(0, 3, 1, 2) * conversions.OUTPUT_SCALE
    errors = np.abs(ours - theirs).max(axis=(1, 2, 3))
    cosines = [
        np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)
        for a, b in zip(ours, theirs, strict=True)
    ]

    report = command.json(f"{COMPARE} --min-cosine 0.999")
    found = report["outputs"]["map"]
    assert (report["passed"], report["samples"], found["other"]) == (True, 4, "Identity")
    assert found["max_abs_error"] == pytest.approx(errors.max(), abs=1e-5)
    assert found["min_cosine"] == pytest.approx(min(cosines), abs=1e-6)
    assert found["top1_agreement"] == (ours.argmax(1) == theirs.argmax(1)).mean()
    assert found["worst"][0]["sample"] == f"in/{errors.argmax()}.png"
    assert report["inputs"]["image"]["other"]["clipped"] == 0


@pytest.mark.parametrize(
    ("fault", "limit", "words"),
    [
        ({"swaps_channels": True}, "--min-cosine 0.99", "the least cosine"),
        ({"swaps_channels": True}, "--min-agreement 0.9", "the top-1 agreement"),
        ({"weight_scale": 1 / 400}, "--atol 0.05", "the largest error"),
    ],
)
def test_a_fault_in_the_conversion_fails(command, fault, limit, words):
    assert command(f"{COMPARE} {limit}").stdout.endswith("Passed\n")
    Path("q.tflite").write_bytes(conversions.converted(**fault))
    printed = command(f"{COMPARE} {limit}", status=1).stdout
    assert words in printed.partition("Failed")[2]
    assert "in/" in printed.partition("Worst for map")[2]


def test_values_that_the_quantized_input_cannot_hold_are_reported(command):
    line = "compare q.tflite m.onnx in --scale 1/255 --mean 0.5"
    report = command.json(line)
    assert report["inputs"]["input_1"]["reference"]["clipped"] == (PIXELS < 127).mean()
    assert report["outputs"]["Identity"]["min_cosine"] < 0.9
    assert f"{(PIXELS < 127).mean():.1%} clipped" in command(line).stdout


def test_a_skipped_file_fails_and_the_rest_are_compared(command):
    Path("in/1.png").write_text("<html>")
    [report] = command.lines(COMPARE, status=1)
    assert (report["samples"], report["skipped"], report["passed"]) == (3, 1, False)
    assert "Skipped: 'in/1.png'" in command(COMPARE, status=1).stderr
    assert command.lines("compare m.onnx q.tflite in/1.png", status=1)[0]["samples"] == 0


def test_with_no_input_it_says_that_the_values_are_random(command):
    done = command("compare m.onnx q.tflite --samples 3 --min-cosine 0.999")
    assert "3 random samples, from seed 0" in done.stdout
    assert command.json("compare m.onnx q.tflite") == command.json("compare m.onnx q.tflite")


def test_one_model_compares_with_itself_in_another_service_or_with_other_options(command):
    report = command.json("compare q.tflite q.tflite --other-service onert --threads 1 --atol 0.05")
    assert (report["reference"]["service"], report["other"]["service"]) == ("litert", "onert")

    def signature(name, code):
        g = flat_models.Graph(name)
        return g.output("y", g.op(code, g.input("x", (4,)), shape=(4,)))

    Path("two.tflite").write_bytes(flat_models.tflite(signature("a", "ABS"), signature("b", "NEG")))
    line = "compare two.tflite two.tflite --option signature=a --atol 0"
    command(line)
    command(f"{line} --other-option signature=b", status=1)


def test_layouts_settle_what_shapes_cannot(command):
    command.echo("float[1,3,3,3]")
    command.model(
        "(float[1,3,3,3] x) => (float[1,3,3,3] y) { y = Transpose <perm = [0,3,1,2]> (x) }",
        "t.onnx",
    )
    line = "compare m.onnx t.onnx --atol 0"
    command(line, status=1)
    command(f"{line} --layout NCHW --layout y=NCHW --other-layout NHWC --other-layout y=NCHW")


def test_the_plot_names_each_output_as_text(command):
    need("matplotlib")
    Path("q.tflite").rename("$\\q$.tflite")
    command("compare m.onnx '$\\q$.tflite' in --scale 1/255 --plot e.svg --atol 1")
    assert "map: 960 values" in Path("e.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("gone.onnx", "'gone.onnx'"),
        ("q.tflite gone", "'gone': No such file"),
        ("q.tflite --atol nan", "--atol"),
        ("q.tflite --min-agreement 98", "from 0 to 1"),
        ("q.tflite --output z", "no output 'z'"),
        ("q.tflite --output map=z", "no output 'z'"),
        ("q.tflite --option colour=red", "no option 'colour'"),
        ("q.tflite in --dim n=2", "are for random inputs"),
        ("q.tflite in --plot e.txt", "--plot writes"),
        ("q.tflite in/0.png --plot in/0.png", "would replace"),
    ],
)
def test_bad_input_gets_one_message(command, arguments, words):
    assert words in command.refusal(f"compare m.onnx {arguments}")
