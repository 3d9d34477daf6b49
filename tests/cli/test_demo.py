from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pytensor.cli import demo_model
from tests.support import need, need_installed
from tests.systems import WINDOWS


@pytest.fixture(autouse=True)
def _onnx():
    need_installed("onnx")
    need_installed("onnxruntime")


def untiled(path):
    session = need("onnxruntime").InferenceSession(demo_model.build())
    with Image.open(path) as photo:
        seen = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
    image = np.asarray(seen.convert("RGB"), "f4").transpose(2, 0, 1)[None]
    [edges] = session.run(None, {"image": image.copy()})
    return np.rint(edges[0].transpose(1, 2, 0)).clip(0, 255)


def saved(path="pytensor-demo.png"):
    with Image.open(path) as picture:
        return np.asarray(picture)


def test_the_sample_photographs_tiles_equal_one_plain_run(command):
    photo = need("matplotlib.cbook").get_sample_data("grace_hopper.jpg", asfileobj=False)
    lines = [" ".join(line.split()) for line in command("demo").stdout.splitlines()]
    np.testing.assert_array_equal(saved(), untiled(photo))
    assert {"hidden copies none", "leaks none", "Saved pytensor-demo.png"} <= set(lines)
    assert "result one buffer of 921.6 kB, which nothing else holds" in lines


@pytest.mark.parametrize("shape", [(1, 1), (3, 300, 3), (129, 128, 4), (260, 253, 3)])
def test_a_picture_of_any_size_works(command, shape):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, shape, "u1")).save("a.png")
    command("demo a.png --out b.png")
    np.testing.assert_array_equal(saved("b.png"), untiled("a.png"))


def test_an_edge_is_drawn_dark_and_a_flat_part_is_not(command):
    step = np.zeros((20, 40), "u1")
    step[:, 20:] = 255
    Image.fromarray(step).save("a.png")
    command("demo a.png")
    darkness = saved().max(axis=(0, 2)) < 128
    assert np.flatnonzero(darkness).tolist() == [18, 19, 20, 21]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("missing.jpg", "'missing.jpg': No such file"),
        ("notes.txt", "not an image"),
        (".", "denied" if WINDOWS else "directory"),
        ("a.png --out a.png", "would replace 'a.png'"),
        ("a.png --out no/b.png", "folder does not exist"),
        ("a.png --out b.txt", "cannot tell what format"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(command, arguments, words):
    Path("notes.txt").write_text("hello")
    Image.new("RGB", (4, 4)).save("a.png")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert words in command.refusal(f"demo {arguments}")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
