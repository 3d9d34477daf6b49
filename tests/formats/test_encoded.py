"""Pictures from bytes and open files, JPEGs by their own decoder, and HEIC."""

import io
import random
import sys

import numpy as np
import pytest
from PIL import Image, ImageOps

import pytensor as pt
from tests.formats.pictures import KINDS, RGB, encoded, photograph
from tests.support import need


def by_pillow(data):
    with Image.open(io.BytesIO(data)) as image:
        upright = ImageOps.exif_transpose(image)
    return np.atleast_3d(upright if upright.mode == "L" else upright.convert("RGB"))


@pytest.mark.parametrize("name", KINDS)
def test_bytes_and_open_files_give_the_picture(tmp_path, name):
    write, expected, _ = KINDS[name]
    write(path := tmp_path / name)
    data = path.read_bytes()
    with path.open("rb") as file:
        for source in data, bytearray(data), memoryview(data), file:
            assert pt.load(source).tolist() == np.atleast_3d(expected).tolist()
        assert not file.closed


def test_an_open_file_is_read_from_where_it_stands():
    file = io.BytesIO(b"header" + encoded(Image.fromarray(RGB), "PNG"))
    file.seek(6)
    assert pt.load(file).tolist() == RGB.tolist()


@pytest.mark.parametrize(
    ("source", "options", "error", "words"),
    [
        (b"", {}, pt.FormatError, "empty"),
        (b"\x93NUMPY\x01\x00", {}, pt.FormatError, "8 bytes is not an image.*only by its path"),
        (io.StringIO("text"), {}, TypeError, '"rb"'),
        (7, {}, TypeError, "not a int"),
        (b"any", {"names": ["x"]}, pt.ArgumentError, "names="),
    ],
)
def test_what_is_no_picture_is_refused(source, options, error, words):
    with pytest.raises(error, match=words):
        pt.load(source, **options)


def test_jpegs_have_pillows_bytes():
    draw = random.Random(0)
    for _ in range(120):
        photo = photograph(draw.randint(1, 70), draw.randint(1, 70))
        mode = draw.choice(["RGB", "RGB", "RGB", "L", "CMYK"])
        options = {"quality": draw.randint(20, 100), "progressive": draw.random() < 0.3}
        options |= {"subsampling": draw.randrange(3)} if draw.random() < 0.8 else {"keep_rgb": True}
        data = encoded(photo.convert(mode), orientation=draw.randint(1, 8), **options)
        np.testing.assert_array_equal(pt.load(data), by_pillow(data), str((mode, options)))


def test_a_jpeg_is_decoded_into_its_tensor_and_not_by_pillow(monkeypatch):
    need("simplejpeg")
    data = encoded(photograph(60, 80))
    expected = by_pillow(data)
    monkeypatch.delattr(Image.core, "jpeg_decoder")
    with pt.memory.no_copies():
        np.testing.assert_array_equal(pt.load(data), expected)


def test_a_jpeg_with_stray_bytes_is_read_and_one_that_is_cut_short_is_refused():
    data = encoded(photograph(60, 80))
    scan = data.index(b"\xff\xda")
    for stray in data[:scan] + b"xyz" + data[scan:], data[:-2] + bytes(40) + data[-2:], data + b"z":
        np.testing.assert_array_equal(pt.load(stray), by_pillow(data))
    for length in 100, scan + 20, len(data) - 50:
        with pytest.raises(pt.FormatError, match=r"cannot be decoded|not an image"):
            pt.load(data[:length])


def test_a_jpeg_past_the_limit_is_refused_before_anything_is_allocated():
    data = bytearray(encoded(photograph(8, 8)))
    start = data.index(b"\xff\xc0") + 5
    data[start : start + 4] = b"\xff\x00\xff\x00"
    with pytest.raises(pt.FormatError, match="exceeds limit"):
        pt.load(data)


def test_a_picture_of_several_strips_is_whole():
    values = np.random.default_rng(0).integers(0, 256, (700, 900, 3), "u1")
    np.testing.assert_array_equal(pt.load(encoded(Image.fromarray(values), "BMP")), values)


def heic(image, orientation=1):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    saved = need("pillow_heif").from_bytes(image.mode, image.size, image.tobytes())
    saved.save(file, quality=-1, chroma=444, matrix_coefficients=0, exif=exif.tobytes())
    return file.getvalue()


def test_heic_is_read_upright_and_pillow_is_left_as_it_was():
    photo = photograph(64, 96)
    data = heic(photo, orientation=6)
    np.testing.assert_array_equal(pt.load(data), np.rot90(photo, -1))
    assert pt.image.Recipe().size_for(data) == (96, 64)
    assert "HEIF" not in Image.OPEN
    with pytest.raises(pt.FormatError, match="cannot be decoded"):
        pt.load(data[: len(data) // 2])


def test_heic_has_pillows_limit(monkeypatch):
    data = heic(photograph(64, 96))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(pt.FormatError, match="exceeds the limit of 2000"):
        pt.load(data)


def test_without_its_extra_heic_is_refused_by_that_name(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(pt.FormatError, match=r"HEIC.*\[heif\]"):
        pt.load(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
