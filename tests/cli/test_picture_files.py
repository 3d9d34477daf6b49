"""What a model receives for files with other depths, transparency or several pages."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from pytensor.image import Recipe
from tests.formats.pictures import GREY, RGB, laid_over, write_packed_tiff, write_png

RGBA = np.dstack([RGB, GREY])
DEEP = GREY.astype("u2") * 257


@pytest.fixture
def run(command):
    """Gives the input, and what was said on standard error."""

    def run(path, options="", port="uint8[h,w,3]"):
        command.echo(port)
        done = command(f"run m.onnx {path} --out y.npy --json {options}")
        assert json.loads(done.stdout)["account"]["bytes_copied"] == 0
        return np.load("y.npy").tolist(), done.stderr

    return run


def as_rgb(grey):
    return np.dstack([grey] * 3).tolist()


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("bits", [10, 12, 14])
def test_white_is_the_largest_value_of_a_tiffs_bits(run, bits, byteorder):
    thirds = np.array([[0, 1, 2, 3]])
    stored = thirds * (2**bits - 1) // 3
    write_packed_tiff("a.tif", stored, bits, byteorder)
    assert run("a.tif") == (as_rgb(thirds * 85), "")
    write_packed_tiff("a.tif", stored, bits, byteorder, "miniswhite")
    assert run("a.tif") == (as_rgb(255 - thirds * 85), "")
    write_packed_tiff("a.tif", np.dstack([stored] * 3), bits, byteorder, "rgb")
    assert run("a.tif") == (as_rgb(thirds * 85), "")


@pytest.mark.parametrize("byteorder", "<>")
def test_white_is_the_largest_value_of_signed_16_bits_too(run, byteorder):
    tifffile.imwrite("a.tif", np.array([[0, 10922, 21845, 32767]], "i2"), byteorder=byteorder)
    assert run("a.tif") == (as_rgb([[0, 85, 170, 255]]), "")


def test_white_is_what_a_pgm_states(run):
    Path("a.pgm").write_bytes(b"P5 4 1 4095 " + np.array([0, 1365, 2730, 4095], ">u2").tobytes())
    assert run("a.pgm") == (as_rgb([[0, 85, 170, 255]]), "")


@pytest.mark.parametrize(
    "storage",
    [{}, {"byteorder": ">"}, {"compression": "zlib"}, {"bigtiff": True, "byteorder": ">"}],
    ids=str,
)
def test_16_bit_min_is_white_is_as_its_8_bit_form(run, storage):
    tifffile.imwrite("a.tif", DEEP, photometric="miniswhite", **storage)
    assert run("a.tif") == (as_rgb(255 - GREY), "")
    with_alpha = np.dstack([DEEP, DEEP[::-1]])
    tifffile.imwrite("a.tif", with_alpha, photometric="miniswhite", extrasamples=[2], **storage)
    assert run("a.tif")[0] == laid_over(np.dstack([*[255 - GREY] * 3, GREY[::-1]])).tolist()


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_planar_associated_alpha_is_as_the_interleaved_form(run, dtype, compression):
    alpha = GREY[..., None] / 255
    stored = np.rint(np.dstack([RGB / 255 * alpha, alpha]) * np.iinfo(dtype).max).astype(dtype)
    options = {"photometric": "rgb", "extrasamples": ["assocalpha"], "compression": compression}
    tifffile.imwrite("interleaved.tif", stored, **options)
    tifffile.imwrite("planar.tif", stored.transpose(2, 0, 1), planarconfig="separate", **options)
    assert run("planar.tif") == run("interleaved.tif")
    np.testing.assert_allclose(run("planar.tif")[0], laid_over(RGBA), atol=2)


def test_only_a_tiff_that_is_a_picture_with_a_known_white_is_taken(command, run):
    planes = RGB.transpose(2, 0, 1).astype("u2") * 257
    tifffile.imwrite("a.tif", planes, photometric="rgb", planarconfig="separate")
    assert run("a.tif") == (RGB.tolist(), "")
    tifffile.imwrite("a.tif", RGBA, photometric="minisblack", planarconfig="contig")
    assert "4 bands of uint8" in command.refusal("run m.onnx a.tif")
    for dtype in "f4", "i1", "u4":
        tifffile.imwrite("a.tif", GREY.astype(dtype))
        assert "which value is white" in command.refusal("run m.onnx a.tif")


def write_16_bits(name, top):
    grey = np.array([[0, 1, 2, top]], "u2")
    colour = np.dstack([grey * 0, grey, grey * 0])
    if name == "colour.png":
        write_png(name, 16, 2, colour.astype(">u2").tobytes().hex())
    elif name == "alpha.png":
        write_png(name, 16, 4, np.dstack([grey, ~(grey * 0)]).astype(">u2").tobytes().hex())
    elif name == "colour.ppm":
        Path(name).write_bytes(b"P6 4 1 65535 " + colour.astype(">u2").tobytes())
    elif name == "colour.tif":
        tifffile.imwrite(name, colour, photometric="rgb")
    elif name == "planar.tif":
        tifffile.imwrite(name, colour.transpose(2, 0, 1), photometric="rgb", planarconfig=2)
    else:
        Image.fromarray(grey).save(name)


@pytest.mark.parametrize(
    "name",
    [
        "grey.png",
        "colour.png",
        "alpha.png",
        "grey.tif",
        "colour.tif",
        "planar.tif",
        "grey.pgm",
        "colour.ppm",
        "grey.jp2",
    ],
)
def test_16_bits_of_which_12_are_used_are_warned_of(run, name):
    write_16_bits(name, 4095)
    [line] = run(name)[1].splitlines()
    assert line.startswith(f"Warning: '{name}' has 16-bit values that all lie under 4,096")
    write_16_bits(name, 4352 if name == "colour.ppm" else 4096)  # which is rounded to 8 bits
    assert run(name)[1] == ""


def test_a_dark_picture_that_states_its_white_is_no_news(run):
    write_packed_tiff("a.tif", GREY.astype(int) // 16, 12)
    Image.fromarray(GREY // 16).save("a.png")
    Path("a.pgm").write_bytes(b"P5 4 1 1023 " + np.arange(4, dtype=">u2").tobytes())
    assert run("a.tif")[1] == run("a.png")[1] == run("a.pgm")[1] == ""


def write_three(name):
    first, *others = (Image.fromarray(np.roll(RGB, shift, 0)) for shift in range(3))
    stack = np.stack([GREY] * 3)
    if name == "volume.tif":
        tifffile.imwrite(name, stack, photometric="minisblack", volumetric=True, tile=(16, 16))
    elif name in ("imagej.tif", "stack.tif"):  # which list only their first page
        options = {"imagej": name == "imagej.tif", "photometric": "minisblack"}
        tifffile.imwrite(name, stack, truncate=True, **options)
    elif name == "thumbnails.tif":
        for page in stack:
            tifffile.imwrite(name, page[::2], subfiletype=1, append=True)
            tifffile.imwrite(name, page, append=True)
    else:
        kind = "MPO" if name.endswith(".jpg") else None
        first.save(name, kind, save_all=True, append_images=others)


@pytest.mark.parametrize(
    "name",
    [
        "a.tif",
        "volume.tif",
        "imagej.tif",
        "stack.tif",
        "thumbnails.tif",
        "a.gif",
        "a.png",
        "a.webp",
        "a.jpg",
    ],
)
def test_further_pages_or_frames_are_warned_of_and_counted(command, run, name):
    write_three(name)
    pixels, said = run(name)
    assert np.shape(pixels) == (6, 8, 3)
    assert said.startswith(f"Warning: '{name}' has 3 pages or frames")
    assert command.json(f"inspect {name}")["frames"] == 3
    assert "3 pages or frames" in command(f"inspect {name}").stdout


def test_every_command_names_each_file_that_it_warns_of(command):
    command.echo("float[n,6,8,3]")
    Path("in").mkdir()
    write_three("in/a.gif")
    write_three("in/b.tif")
    for line in "run m.onnx in", "run m.onnx in --batch 2", "compare m.onnx m.onnx in":
        said = command(line).stderr
        assert "a.gif' has 3 pages" in said and "b.tif' has 3 pages" in said


def test_thumbnails_and_a_cameras_previews_are_not_further_pages(command, run):
    tifffile.imwrite("a.tif", GREY[::2, ::2], subfiletype=1)
    tifffile.imwrite("a.tif", GREY, append=True)
    tifffile.imwrite("a.tif", GREY[::3, ::3], subfiletype=1, append=True)
    assert run("a.tif") == (as_rgb(GREY), "")
    photo = Image.fromarray(RGB)
    photo.save("a.jpg", "MPO", save_all=True, append_images=[photo.reduce(2)])
    assert run("a.jpg")[1] == ""
    assert command.json("inspect a.jpg")["frames"] == command.json("inspect a.tif")["frames"] == 1


def test_one_page_that_kept_its_stacks_description_is_one_page(command, run):
    for description in "ImageJ=1.54\nimages=3\nslices=3\n", '{"shape": [3, 6, 8]}':
        Image.fromarray(GREY).save("a.tif", description=description)
        assert run("a.tif") == (as_rgb(GREY), "")


@pytest.mark.parametrize("is_thumbnail", [0, 1])
def test_a_page_that_names_itself_as_the_next_is_one_page(run, is_thumbnail):
    tifffile.imwrite("a.tif", GREY, subfiletype=is_thumbnail, byteorder="<", metadata=None)
    with tifffile.TiffFile("a.tif") as tiff:
        link, first = tiff.pages.next_page_offset, tiff.pages.first.offset
    with Path("a.tif").open("r+b") as file:
        file.seek(link)
        file.write(first.to_bytes(4, "little"))
    assert run("a.tif") == (as_rgb(GREY), "")


def test_an_animation_that_is_cut_short_still_gives_its_first_frame(run):
    write_three("a.gif")
    data = Path("a.gif").read_bytes()
    for length in range(len(data) // 2, len(data), 37):
        Path("cut.gif").write_bytes(data[:length])
        assert run("cut.gif")[0] == RGB.tolist()


def ink(mode, clear, stroke):
    picture = Image.new(mode, (8, 6), clear)
    picture.paste(stroke, (0, 0, 8, 1))
    return picture


@pytest.mark.parametrize(
    ("name", "picture", "options"),
    [
        ("a.png", ink("RGBA", (9, 9, 9, 0), (0, 0, 0, 255)), {}),
        ("a.png", ink("LA", (9, 0), (0, 255)), {}),
        ("a.png", ink("RGB", (9, 9, 9), (0, 0, 0)), {"transparency": (9, 9, 9)}),
        ("a.png", ink("L", 9, 0), {"transparency": 9}),
        ("a.png", Image.fromarray(np.uint16(ink("L", 9, 0)) * 257), {"transparency": 9 * 257}),
        ("a.png", ink("L", 9, 0).convert("P"), {"transparency": 9}),
        ("a.gif", ink("L", 9, 0), {"transparency": 9}),
        ("a.webp", ink("RGBA", (9, 9, 9, 0), (0, 0, 0, 255)), {"lossless": True, "exact": True}),
        ("a.tif", ink("LA", (9, 0), (0, 255)), {}),
    ],
)
def test_transparency_is_laid_over_white_or_what_is_given(run, name, picture, options):
    picture.save(name, **options)
    for given, colour in [("", "white"), ("255,128,0", (255, 128, 0)), ("none", (9, 9, 9))]:
        expected = np.asarray(ink("RGB", colour, (0, 0, 0)))
        assert run(name, given and f"--background {given}")[0] == expected.tolist()
    expected = np.asarray(ink("RGBA", (9, 9, 9, 0), (0, 0, 0, 255)))
    assert run(name, port="uint8[h,w,4]")[0] == expected.tolist()


@pytest.mark.parametrize(
    ("port", "options", "mode"),
    [
        ("uint8[3,4,3]", "", "RGB"),
        ("uint8[3,4,1]", "", "L"),
        ("int32[3,4,3]", "--scale 1", "RGB"),
        ("uint8[3,4,4]", "--background white", "RGBA"),
    ],
)
def test_alpha_is_blended_before_resizing_for_every_kind_of_input(run, port, options, mode):
    Image.fromarray(RGBA).save("a.png")
    expected = Image.fromarray(laid_over(RGBA)).convert(mode).resize((4, 3))
    assert run("a.png", f"--layout HWC {options}", port) == (np.atleast_3d(expected).tolist(), "")


@pytest.mark.parametrize(
    ("recipe", "options", "expected"),
    [
        (Recipe(), "", laid_over(RGBA)),
        (Recipe(background=None), "", RGB),
        (Recipe(background=None), "--background black", laid_over(RGBA, 0)),
        (Recipe(background=7), "--background none", RGB),
        (Recipe(background=(1, 99, 200)), "--bgr", laid_over(RGBA, (1, 99, 200))[..., ::-1]),
        (Recipe(background=(9, 0, 0), channels="BGR"), "", laid_over(RGBA, (0, 0, 9))[..., ::-1]),
    ],
)
def test_a_recipes_background_holds_unless_one_is_given(run, recipe, options, expected):
    Image.fromarray(RGBA).save("a.png")
    recipe.save("recipe.json")
    assert run("a.png", f"--recipe recipe.json {options}") == (expected.tolist(), "")


def test_compare_lays_alpha_over_the_background_too(command):
    command.echo("float[6,8,3]")
    white = np.full((6, 8, 3), 255, "f4")
    command.model("(float[6,8,3] x) => (float[6,8,3] y) { y = Max(x, w) }", "white.onnx", w=white)
    Image.new("RGBA", (8, 6)).save("a.png")
    command("compare m.onnx white.onnx a.png --atol 0")
    command("compare m.onnx white.onnx a.png --atol 0 --background grey", status=1)


def test_an_alpha_that_hides_a_whole_picture_is_warned_of(run):
    Image.fromarray(np.dstack([RGB, GREY * 0])).save("a.tga")
    pixels, said = run("a.tga")
    assert np.min(pixels) == 255 and "--background none" in said
    assert run("a.tga", "--background none") == (RGB.tolist(), "")


@pytest.mark.parametrize(("port", "count"), [("uint8[8,8,3]", 1), ("uint8[h,w,3]", 2)])
def test_a_header_is_read_to_decode_and_once_more_only_for_its_size(run, monkeypatch, port, count):
    Image.fromarray(RGB).save("a.jpg")
    opened, open_image = [], Image.open
    monkeypatch.setattr(Image, "open", lambda file: opened.append(file) or open_image(file))
    run("a.jpg", port=port)
    assert len(opened) == count
