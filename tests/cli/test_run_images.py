"""What a model receives for an image. Most of these models give their input back."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from pytensor.image import Recipe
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
        ("float[1,3,h,w]", "--size x", "WIDTHxHEIGHT"),
        ("float[1,3,6,8]", "--size x48", "--size cannot be x48"),
        ("float[1,3,h,w]", "--size x60000", "past the limit of 65535"),
        ("float[1,3,h,w]", "--size x20000", "would become 40000x20000"),
        ("float[1,3,h,w]", "--size 66000x2", "65535"),
        ("float[1,3,h,w]", "--short-side 10", "give --size"),
        ("float[1,3,h,w]", "--fit crop", "give --size"),
        ("float[1,3,6,8]", "--short-side 10 --fit pad", "--short-side is for --fit crop"),
        ("float[1,3,6,8]", "--fit pad --pad 256", "from 0 to 255"),
        ("float[1,3,6,8]", "--fit pad --pad 1,2", "--pad has 2 values"),
        ("float[1,3,6,8]", "--filter cubic", "pillow-bicubic"),
        ("float[1,3,6,8]", "--recipe a.png", "'a.png' is not valid JSON"),
        ("float[1,3,6,8]", "--background 300,0,0", "not a colour"),
        ("int8[1,3,6,8]", "", "cannot hold pixels from 0 to 255"),
    ],
)
def test_what_is_in_doubt_or_does_not_fit_is_refused(command, port, options, words):
    command.echo(port)
    PHOTO.save("a.png")
    assert words in command.refusal(f"run m.onnx a.png --out y.npz {options}")
    assert not Path("y.npz").exists()


def test_a_warning_of_pillows_is_one_line(command):
    command.echo("float[1,3,6,8]")
    PHOTO.save("a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\x05\0cut")
    [line] = command("run m.onnx a.jpg").stderr.splitlines()
    assert line.startswith("Warning: Corrupt EXIF data")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--fit stretch", PHOTO.resize((8, 6))),
        ("--filter pillow-nearest", ImageOps.fit(PHOTO, (8, 6), Image.Resampling.NEAREST)),
        ("--short-side 10", PHOTO.resize((20, 10)).crop((6, 2, 14, 8))),
        ("--fit letterbox --pad 114", ImageOps.pad(PHOTO, (8, 6), color=(114,) * 3)),
        ("--fit pad --pad 1,2,3", ImageOps.pad(PHOTO, (8, 6), color=(1, 2, 3), centering=(0, 0))),
    ],
)
def test_the_fit_and_the_filter_can_be_chosen(received, options, expected):
    equal(received("uint8[6,8,3]", options), np.asarray(expected))


def write_published_recipe(folder="."):
    settings = {
        "image_processor_type": "CLIPImageProcessor",
        "size": {"shortest_edge": 10},
        "crop_size": {"height": 6, "width": 8},
        "resample": 2,
        "image_mean": MEAN.tolist(),
        "image_std": STD.tolist(),
    }
    Path(folder, "preprocessor_config.json").write_text(json.dumps(settings))


CROPPED = np.asarray(PHOTO.resize((20, 10), Image.Resampling.BILINEAR).crop((6, 2, 14, 8)))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", (CROPPED / 255 - MEAN) / STD),
        ("--mean 0 --std 2", CROPPED / 255 / 2),
        ("--bgr", ((CROPPED / 255 - MEAN) / STD)[..., ::-1]),
        ("--size 8x2", (CROPPED[2:4] / 255 - MEAN) / STD),
        ("--fit cover --filter pillow-bicubic", (fitted() / 255 - MEAN) / STD),
    ],
)
def test_a_recipe_file_is_followed_except_where_an_option_overrides_it(received, options, expected):
    write_published_recipe()
    actual = received("float[h,w,3]", f"--recipe preprocessor_config.json {options}")
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_a_recipe_beside_the_model_is_pointed_out_unless_there_is_preprocessing(command, received):
    received("float[6,8,3]")
    write_published_recipe()
    assert "'preprocessor_config.json' lies beside" in command("run m.onnx a.png").stderr
    assert command("run m.onnx a.png --scale 1/255").stderr == ""
    command.echo("float[9,9,3]")
    refusal = command.refusal("run m.onnx a.png --recipe preprocessor_config.json")
    assert "the size in 'preprocessor_config.json' cannot be 8x6" in refusal


def test_the_hint_names_the_file_that_the_models_library_would_take(command, received):
    received("float[6,8,3]")
    section = {"image_processor": {"image_processor_type": "ViTImageProcessor"}}
    for name, settings, hinted in [
        ("config.json", {"model_type": "vit", "feature_extractor_type": "ViT"}, None),
        ("processor_config.json", {"processor_class": "CLIPProcessor"}, None),
        ("config.json", {"pretrained_cfg": {}}, "config.json"),
        ("preprocessor_config.json", {"size": 8}, "preprocessor_config.json"),
        ("processor_config.json", section, "processor_config.json"),
    ]:
        Path(name).write_text(json.dumps(settings))
        said = command("run m.onnx a.png").stderr
        assert f"'{hinted}' lies beside" in said if hinted else said == ""
    refusal = command.refusal("run m.onnx a.png --recipe preprocessor_config.json")
    assert "'preprocessor_config.json' disagrees with 'processor_config.json'" in refusal


@pytest.mark.parametrize(
    ("port", "options", "source_box", "input_box", "words"),
    [
        ("float[6,8,3]", "", [10, 0, 50, 30], [0, 0, 8, 6], "to 8x6 by cover, 33% cropped"),
        ("float[6,8,4]", "", [10, 0, 50, 30], [0, 0, 8, 6], "to 8x6 by cover, 33% cropped"),
        ("float[6,8,3]", "--fit letterbox", [0, 0, 60, 30], [0, 1, 8, 5], "33% padding"),
        ("float[h,w,3]", "--size x48", [0, 0, 60, 30], [0, 0, 96, 48], "60x30 to 96x48"),
        ("float[h,w,3]", "", [0, 0, 60, 30], [0, 0, 60, 30], "60x30, not resized"),
    ],
)
def test_the_output_says_how_each_image_was_fitted(
    command, port, options, source_box, input_box, words
):
    command.echo(port)
    PHOTO.save("a.png")
    for files in ("a.png", "a.png a.png"):
        placement = command.lines(f"run m.onnx {files} {options}")[0]["inputs"]["x"]["placement"]
        assert placement["source_box"] == pytest.approx(source_box, abs=1e-4)
        assert placement["input_box"] == pytest.approx(input_box, abs=1e-4)
        assert command(f"run m.onnx {files} {options}").stdout.count(words) == len(files.split())


def test_a_very_large_picture_gives_pillows_pixels_with_no_hidden_copy(received):
    picture = PHOTO.resize((2200, 2000), Image.Resampling.NEAREST)
    picture.save("big.bmp")
    equal(received("uint8[6,8,3]", path="big.bmp"), np.asarray(ImageOps.fit(picture, (8, 6))))


def test_a_side_past_the_limit_is_refused_with_its_file(command):
    command.echo("uint8[6,8,3]")
    PHOTO.resize((66000, 2)).save("long.bmp")
    assert re.match(r"'long.bmp'.*limit of 65535", command.refusal("run m.onnx long.bmp"))


def test_four_channels_take_any_fit_and_keep_the_alpha(received):
    picture = PHOTO.copy()
    picture.putalpha(PHOTO.getchannel("G"))
    picture.save("alpha.png")
    found = received("uint8[6,8,4]", "--fit stretch --filter pillow-bilinear", "alpha.png")
    equal(found, np.asarray(picture.resize((8, 6), Image.Resampling.BILINEAR)))


def stretched(width, height):
    return np.asarray(PHOTO.resize((width, height), Image.Resampling.BILINEAR))


@pytest.mark.parametrize(
    ("port", "options", "expected"),
    [
        ("float[h,w,3]", "", stretched(20, 10) - 128.0),
        ("float[h,w,3]", "--short-side 6", stretched(12, 6) - 128.0),
        ("float[h,w,3]", "--size 8x6 --fit stretch", stretched(8, 6) - 128.0),
        ("float[12,24,3]", "", np.pad(stretched(20, 10) - 128.0, [(0, 2), (0, 4), (0, 0)])),
        ("int8[12,24,3]", "", np.pad(stretched(20, 10) - 128.0, [(0, 2), (0, 4), (0, 0)])),
    ],
)
def test_a_published_size_follows_the_picture(received, port, options, expected):
    settings = {"image_processor_type": "DetrImageProcessor", "size": 10, "do_rescale": False}
    Path("detr.json").write_text(json.dumps(settings | {"image_mean": 128, "image_std": 1}))
    equal(received(port, f"--recipe detr.json {options}"), expected)


def test_compare_takes_sizes_that_follow_the_picture_and_drafts(command):
    command.echo("float[1,3,h,w]")
    Recipe(size_rule="sam", long_side=16).save("sam.json")
    PHOTO.save("wide.jpg")
    PHOTO.rotate(90, expand=True).save("tall.jpg")
    command("compare m.onnx m.onnx wide.jpg tall.jpg --recipe sam.json --draft --atol 0")


def test_a_draft_has_pillows_pixels_and_the_whole_pictures_placement(command, received):
    PHOTO.resize((320, 240)).save("a.jpg")
    with Image.open("a.jpg") as photo:
        photo.draft("RGB", (32, 24))
        expected = np.asarray(ImageOps.fit(photo, (32, 24)))
    equal(received("uint8[24,32,3]", "--draft", "a.jpg"), expected)
    draft, exact = (command.json(f"run m.onnx a.jpg {each}")["inputs"] for each in ("--draft", ""))
    assert draft == exact
    Recipe(fit="cover", filter="pillow-bicubic", draft=True).save("draft.json")
    equal(received("uint8[24,32,3]", "--recipe draft.json", "a.jpg"), expected)


def test_the_share_of_values_that_an_integer_input_clips_is_reported(command, received):
    equal(received("int8[6,8,3]", "--scale 1"), fitted().clip(0, 127))
    share = (fitted() > 127).mean()
    assert command.json("run m.onnx a.png --scale 1")["inputs"]["x"]["clipped"] == share
    for files in ("a.png", "a.png a.png"):
        done = command(f"run m.onnx {files} --scale 1")
        assert f"{share:.1%} clipped" in done.stdout and f"Warning: {share:.1%}" in done.stderr
    assert command("run m.onnx a.png --mean 128").stderr == ""
