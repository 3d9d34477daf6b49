"""What a model receives for an image. Most of these models give their input back."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.formats.pictures import KINDS

PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (30, 60, 3), "u1"))
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


@pytest.fixture
def received(command):
    PHOTO.save("a.png")

    def run(port, options="", path="a.png"):
        command.echo(port)
        account = command.json(f"run m.onnx '{path}' --out y.npy {options}")["account"]
        assert (account["bytes_copied"], account["leaks"]) == (0, [])
        return np.load("y.npy")

    return run


def fitted(width=8, height=6, mode="RGB"):
    return np.atleast_3d(np.asarray(ImageOps.fit(PHOTO.convert(mode), (width, height))))


def equal(actual, expected):
    assert actual.tolist() == expected.tolist()


def test_pixels_are_fitted_and_normalised(received):
    options = "--scale 1/255 --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225"
    expected = ((fitted() / 255 - MEAN) / STD).transpose(2, 0, 1)[None]
    np.testing.assert_allclose(received("float[n,3,6,8]", options), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("port", "options", "expected"),
    [
        ("float[1,6,8,3]", "", fitted()[None]),
        ("uint8[n,6,8,3]", "", fitted()[None]),
        ("int32[3,6,8]", "", fitted().transpose(2, 0, 1)),
        ("float16[6,8,3]", "", fitted()),
        ("bfloat16[6,8,3]", "", fitted()),
        ("int8[6,8,3]", "--mean 128", fitted().astype(int) - 128),
        ("float[n,1,6,8]", "--bgr", fitted(mode="L").reshape(1, 1, 6, 8)),
        ("float[1,6,8,1]", "", fitted(mode="L")[None]),
        ("float[n,6,8]", "--layout NHW", fitted(mode="L").reshape(1, 6, 8)),
        ("float[8,6]", "--layout x=wh", fitted(mode="L")[..., 0].T),
        ("float[6,8,3]", "--bgr --mean 1,2,3", fitted()[..., ::-1] - np.array([1, 2, 3])),
        ("uint8[6,8,4]", "--bgr", fitted(mode="RGBA")[..., [2, 1, 0, 3]]),
        ("float[2,6,8,3]", "", np.stack([fitted()] * 2)),
        ("float[1,3,3,3]", "--layout NHWC", fitted(3, 3)[None]),
        ("float[n,h,w,3]", "", np.asarray(PHOTO)[None]),
        ("float[n,6,w,3]", "", fitted(12, 6)[None]),
        ("float[n,h,8,3]", "", fitted(8, 4)[None]),
        ("float[n,num_channels,h,w]", "--size 8x6", fitted().transpose(2, 0, 1)[None]),
        ("float[n,c,6,8]", "", fitted().transpose(2, 0, 1)[None]),
        ("float[]", "--layout HWC --size 5", fitted(5, 5)),
    ],
)
def test_the_image_takes_the_ports_form(received, port, options, expected):
    equal(received(port, options), expected)


@pytest.mark.parametrize("name", KINDS)
def test_every_ordinary_file_gives_what_a_clean_one_does(received, name):
    write, _, rgb = KINDS[name]
    write(name)
    equal(received("uint8[6,8,3]", path=name), rgb)


def test_an_array_beside_an_image_is_not_normalised(command):
    command.model("(float[6,8,3] x, float[1] k) => (float[6,8,3] y) { y = Mul(x, k) }")
    PHOTO.save("a=b.png")
    np.save("k.npy", np.array([3], "f4"))
    command("run m.onnx a=b.png k=k.npy --scale 2 --out y.npy")
    equal(np.load("y.npy"), fitted() * 6.0)


@pytest.mark.parametrize(
    ("port", "options", "words"),
    [
        ("float[1,3,3,3]", "", "could be NCHW or NHWC: say which with --layout"),
        ("float[a,b,c,d]", "", "--layout"),
        ("float[n,28,28]", "", "could be CHW or NHW"),
        ("float[n,784]", "", "does not look like an image"),
        ("float[n,784]", "--layout NC", "needs H and W"),
        ("float[1,3,6,8]", "--layout NHWC", "1, 3 or 4 channels"),
        ("float[1,3,6,8]", "--layout HWC", "--layout does not suit input 'x'"),
        ("float[1,3,6,8]", "--layout z=NCHW", "no input 'z'"),
        ("float[1,3,6,8]", "--size 9x9", "--size cannot be 9x9"),
        ("float[1,3,h,w]", "--size 999999x999999", "the most is"),
        ("float[1,3,h,w]", "--size 0", "WIDTHxHEIGHT"),
        ("float[1,1,6,8]", "--mean 1,2,3", "--mean has 3 values, but input 'x' has 1 channel"),
        ("float[1,3,6,8]", "--std 1,0,1", "cannot be 0"),
        ("float[1,3,6,8]", "--scale 1/0", "not a number"),
        ("float[1,3,6,8]", "--mean nan", "not a number"),
        ("int8[1,3,6,8]", "", "cannot hold pixels from 0 to 255"),
    ],
)
def test_what_is_in_doubt_or_does_not_fit_is_refused(command, port, options, words):
    command.echo(port)
    PHOTO.save("a.png")
    assert words in command.refusal(f"run m.onnx a.png --out y.npz {options}")
    assert not Path("y.npz").exists()


def test_an_image_with_no_known_white_is_refused(command):
    command.echo("float[1,3,6,8]")
    Image.new("F", (4, 4), 0.5).save("a.tiff")
    assert "which value is white" in command.refusal("run m.onnx a.tiff")


def test_a_warning_of_pillows_is_one_line(command):
    command.echo("float[1,3,6,8]")
    PHOTO.save("a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\x05\0cut")
    [line] = command("run m.onnx a.jpg").stderr.splitlines()
    assert line.startswith("Warning: Corrupt EXIF data")
