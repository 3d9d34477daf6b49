import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

import pytensor as pt
from pytensor.formats.images import alpha_of, decode
from tests.formats.pictures import GREY, KINDS, RGB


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


def write_png(path, bits, colour_type, row, transparent):
    """One row of four pixels, in depths that Pillow does not write."""
    chunks = [
        b"IHDR" + struct.pack(">IIBB3x", 4, 1, bits, colour_type),
        b"tRNS" + struct.pack(f">{len(transparent)}H", *transparent),
        b"IDAT" + zlib.compress(b"\0" + bytes.fromhex(row)),
        b"IEND",
    ]
    framed = [struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks]
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


@pytest.mark.parametrize(
    ("bits", "colour_type", "row", "transparent"),
    [
        (8, 2, "000000 010203 010204 ffffff", (1, 2, 3)),
        (16, 2, "000000000000 011002200330 001000200030 ffffffffffff", (0x110, 0x220, 0x330)),
        (1, 0, "40", (1,)),
        (2, 0, "27", (2,)),
        (4, 0, "051f", (5,)),
        (8, 0, "000509ff", (5,)),
        (16, 0, "0000 0105 0106 0005", (0x105,)),
    ],
)
def test_a_transparent_colour_adds_no_channel(tmp_path, bits, colour_type, row, transparent):
    write_png(tmp_path / "a.png", bits, colour_type, row, transparent)
    assert pt.load(tmp_path / "a.png").shape == (1, 4, len(transparent))
    assert np.asarray(alpha_of(decode(tmp_path / "a.png"))).tolist() == [[255, 0, 255, 255]]


def test_alpha_is_a_channel_or_absent(tmp_path):
    for name in "palette-alpha.png", "palette.png":
        KINDS[name][0](tmp_path / name)
    np.testing.assert_array_equal(alpha_of(decode(tmp_path / "palette-alpha.png")), GREY)
    assert alpha_of(decode(tmp_path / "palette.png")) is None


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
    ],
)
def test_what_an_image_cannot_hold_is_refused(tmp_path, name, array, layout, error, words):
    with pytest.raises(error, match=words):
        pt.save(tmp_path / name, pt.as_tensor(array, layout=layout))
    assert not list(tmp_path.iterdir())
