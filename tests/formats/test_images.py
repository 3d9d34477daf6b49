import struct
import warnings

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

import pytensor as pt
from tests.formats.pictures import GREY, KINDS, OPAQUE, RGB, write_png


@pytest.mark.parametrize("name", KINDS)
def test_ordinary_images_load_upright_as_hwc(tmp_path, name):
    write, expected, _ = KINDS[name]
    write(tmp_path / name)
    tensor = pt.load(tmp_path / name)
    np.testing.assert_array_equal(tensor.numpy(), np.atleast_3d(expected), strict=True)
    assert (tensor.layout, tensor.readonly) == ("HWC", False)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_a_turned_jpeg_loads_upright(tmp_path, mode):
    upright = np.zeros((32, 64, 3), "u1")
    upright[:, :32] = (200, 30, 90)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 8
    sideways = Image.fromarray(np.rot90(upright, -1)).convert(mode)
    sideways.save(tmp_path / "a.JPG", exif=exif, quality=100, subsampling=0)
    np.testing.assert_allclose(pt.load(tmp_path / "a.JPG").numpy().astype(int), upright, atol=2)


def test_a_tag_of_the_wrong_type_does_not_stop_the_turn(tmp_path):
    # Orientation 6, and a resolution that is text.
    tags = struct.pack("<HHHIIHHI4sI", 2, 0x112, 3, 1, 6, 0x11A, 2, 3, b"72", 0)
    Image.new("RGB", (4, 2)).save(tmp_path / "a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0" + tags)
    assert pt.load(tmp_path / "a.jpg").shape == (4, 2, 3)


@pytest.mark.filterwarnings("ignore:.*(EXIF|Truncated|Metadata)")
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
@pytest.mark.parametrize(
    "exif", [b"not exif data", b"II", b"II*\0", b"MM\0*\xff\xff\xff\xff", b"II+\0\x08\0\0\0"]
)
def test_a_picture_with_malformed_exif_is_read_as_it_is_stored(tmp_path, name, exif):
    Image.fromarray(RGB).save(tmp_path / f"clean-{name}", dpi=(72, 72))
    Image.fromarray(RGB).save(tmp_path / name, dpi=(72, 72), exif=b"Exif\0\0" + exif)
    with Image.open(tmp_path / f"clean-{name}") as clean:
        np.testing.assert_array_equal(pt.load(tmp_path / name).numpy(), clean)


@pytest.mark.parametrize(
    ("bits", "colour_type", "row", "transparent", "second"),
    [
        (8, 2, "000000 010203 010204 ffffff", (1, 2, 3), [1, 2, 3]),
        (16, 2, "011002200331 011002200330 001000200030 ffffffffffff", (272, 544, 816), [1, 2, 3]),
        (1, 0, "40", (1,), [255]),
        (1, 0, "b0", (0,), [0]),
        (2, 0, "27", (2,), [170]),
        (4, 0, "051f", (5,), [85]),
        (8, 0, "000509ff", (5,), [5]),
        (16, 0, "0000 0105 0106 0005", (0x105,), [0x105]),
    ],
)
def test_a_transparent_colour_is_alpha(tmp_path, bits, colour_type, row, transparent, second):
    write_png(tmp_path / "a.png", bits, colour_type, row, transparent)
    [pixels] = pt.load(tmp_path / "a.png").numpy()
    opaque = 65535 if (bits, colour_type) == (16, 0) else 255
    assert pixels[:, -1].tolist() == [opaque, 0, opaque, opaque]
    assert pixels[1, :-1].tolist() == second


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_transparent_colours_alpha_is_turned_with_the_picture(tmp_path, orientation, dtype):
    stored = Image.fromarray(GREY.astype(dtype))
    stored.getexif()[ExifTags.Base.Orientation] = orientation
    stored.save(tmp_path / "a.png", exif=stored.getexif(), transparency=int(GREY[0, 1]))
    upright = np.asarray(ImageOps.exif_transpose(stored))
    expected = np.dstack([upright, (upright != GREY[0, 1]) * np.iinfo(dtype).max])
    np.testing.assert_array_equal(pt.load(tmp_path / "a.png").numpy(), expected)


def test_16_bit_grey_with_alpha_has_two_channels(tmp_path):
    write_png(tmp_path / "a.png", 16, 4, "0000ffff 5555ffff aaaa8080 ffff0000")
    assert pt.load(tmp_path / "a.png").tolist() == [[[0, 255], [85, 255], [170, 128], [255, 0]]]


def test_dark_16_bit_colour_is_warned_of_since_8_bits_keep_next_to_nothing(tmp_path):
    write_png(tmp_path / "a.png", 16, 2, "0fff 0555 0000" * 4)
    with pytest.warns(RuntimeWarning, match=r"a\.png.*under 4,096") as caught:
        pt.load(tmp_path / "a.png")
    assert caught[0].filename == __file__
    write_png(tmp_path / "bright.png", 16, 2, "0fff 1000 0000" * 4)
    write_png(tmp_path / "grey.png", 16, 0, "0fff" * 4)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert pt.load(tmp_path / "bright.png").tolist() == [[[15, 16, 0]] * 4]
        assert pt.load(tmp_path / "grey.png").tolist() == [[[4095]] * 4]


def test_mapping_an_image_is_a_copy_that_can_be_forbidden(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png")
    assert pt.load(tmp_path / "a.png", mmap=True).readonly
    with pt.memory.no_copies(), pytest.raises(pt.CopyRequiredError, match="decoded"):
        pt.load(tmp_path / "a.png", mmap=True)


@pytest.mark.parametrize(
    ("name", "array", "layout", "expected"),
    [
        ("a.png", RGB, None, RGB),
        ("a.BMP", RGB[::-1, ::2], "HWC", RGB[::-1, ::2]),
        ("a.png", RGB.transpose(2, 0, 1)[None], "NCHW", RGB),
        ("a.png", RGB[:1, :1], "HWC", RGB[:1, :1]),
        ("a.png", GREY[..., None], None, GREY),
        ("a.png", GREY.T[None], "CWH", GREY),
        ("a.png", GREY.astype("u2") * 200, None, GREY.astype("u2") * 200),
        ("a.webp", np.dstack([RGB, GREY // 99]), None, np.dstack([RGB, GREY // 99])),
        ("a.bmp", np.dstack([RGB, OPAQUE]), None, RGB),
        ("a.tif", GREY / np.float32(7), "HW", GREY / np.float32(7)),
    ],
)
def test_a_picture_is_saved_by_its_layout(tmp_path, name, array, layout, expected):
    pt.save(tmp_path / name, pt.as_tensor(array, layout=layout))
    with Image.open(tmp_path / name) as image:
        np.testing.assert_array_equal(np.asarray(image), expected, strict=True)


@pytest.mark.parametrize(
    ("name", "array", "layout", "error", "words"),
    [
        ("a.png", RGB.astype("f4"), None, pt.DTypeError, "colour pixels of float32"),
        ("a.webp", GREY.astype("u2"), None, pt.DTypeError, "grey pixels of uint16"),
        ("a.png", RGB.transpose(2, 0, 1), None, pt.ShapeError, "no layout"),
        ("a.png", np.stack([GREY] * 3, -1), "HWN", pt.ShapeError, "one picture"),
        ("a.png", RGB[:0], None, pt.ShapeError, "one picture"),
        ("a.jpg", np.dstack([RGB, GREY]), None, pt.FormatError, "RGBA"),
        ("a.bmp", np.dstack([RGB, GREY]), None, pt.FormatError, "cannot hold transparency"),
        ("a.ppm", np.dstack([RGB, GREY]), None, pt.FormatError, "cannot hold transparency"),
        ("a.ico", np.zeros((300, 300, 3), "u1"), None, pt.FormatError, "cannot hold 300x300"),
    ],
)
def test_what_an_image_cannot_hold_is_refused(tmp_path, name, array, layout, error, words):
    with pytest.raises(error, match=words):
        pt.save(tmp_path / name, pt.as_tensor(array, layout=layout))
    assert not list(tmp_path.iterdir())
