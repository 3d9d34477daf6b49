"""TIFFs of measurements give the values that they store, and pictures are converted as ever."""

import os

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import pytensor as pt
from pytensor.formats.images import decode

each_storage = pytest.mark.parametrize(
    "storage",
    [
        {"rowsperstrip": 7},
        {"byteorder": ">"},
        {"compression": "zlib", "tile": (16, 16)},
        {"compression": "zlib", "byteorder": ">"},
        {"bigtiff": True, "byteorder": ">", "tile": (16, 16)},
    ],
    ids=str,
)


def noise(dtype, bands):
    chance, shape = np.random.default_rng(0), (19, 21, bands)
    if np.dtype(dtype).kind == "f":
        return chance.normal(0, 100, shape).astype(dtype)
    return chance.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)


def write(path, values, photometric="minisblack", planar=False, **options):
    if values.shape[2] == 1:
        values = values[..., 0]
    else:
        options["planarconfig"] = "separate" if planar else "contig"
        values = np.moveaxis(values, 2, 0) if planar else values
    tifffile.imwrite(path, values, photometric=photometric, **options)
    return path


@each_storage
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "i8", "f2", "f4", "f8"])
def test_one_band_has_its_stored_values(tmp_path, dtype, storage):
    values = noise(dtype, 1)
    loaded = pt.load(write(tmp_path / "a.tif", values, **storage))
    expected = values.astype("i4") if dtype == "i2" else values
    np.testing.assert_array_equal(loaded.numpy(), expected, strict=True)


@each_storage
@pytest.mark.parametrize(
    ("photometric", "dtype", "bands", "extra", "planar"),
    [
        ("rgb", "u2", 3, None, True),
        ("rgb", "u1", 3, None, True),
        ("rgb", "f4", 3, None, False),
        ("rgb", "i2", 3, None, False),
        ("rgb", "u1", 4, ["unspecified"], False),
        ("rgb", "u2", 4, ["unspecified"], True),
        ("rgb", "u1", 5, ["unassalpha", "unspecified"], False),
        ("minisblack", "u1", 2, ["unspecified"], False),
        ("minisblack", "u1", 2, ["unassalpha"], True),
        ("minisblack", "u1", 4, None, True),
        ("minisblack", "u2", 13, None, False),
    ],
)
def test_every_band_is_kept(tmp_path, photometric, dtype, bands, extra, planar, storage):
    values = noise(dtype, bands)
    path = write(tmp_path / "a.tif", values, photometric, planar, extrasamples=extra, **storage)
    loaded = pt.load(path)
    np.testing.assert_array_equal(loaded.numpy(), values, strict=True)
    assert loaded.layout == "HWC"


def test_interleaved_16_bit_colour_is_brought_to_8(tmp_path):
    values = noise("u2", 3)
    loaded = pt.load(write(tmp_path / "a.tif", values, "rgb"))
    np.testing.assert_array_equal(loaded.numpy(), (values >> 8).astype("u1"), strict=True)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i4", "f4"])
def test_lzw_needs_no_other_package_for_the_usual_dtypes(tmp_path, dtype):
    values = noise(dtype, 1)
    Image.fromarray(values[..., 0]).save(tmp_path / "a.tif", compression="tiff_lzw")
    np.testing.assert_array_equal(pt.load(tmp_path / "a.tif").numpy(), values, strict=True)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_stored_values_are_turned_as_a_picture_is(tmp_path, orientation):
    values = noise("u1", 1)
    picture = Image.fromarray(values[..., 0])
    picture.getexif()[0x112] = orientation
    tags = [(0x112, "H", 1, orientation)]
    loaded = pt.load(write(tmp_path / "a.tif", values.astype("f8"), extratags=tags))
    np.testing.assert_array_equal(loaded.numpy()[..., 0], ImageOps.exif_transpose(picture))


def test_the_tiles_that_a_sparse_file_leaves_out_are_zero(tmp_path):
    tile = np.full((16, 16), 7, "u1")
    options = {"shape": (16, 32), "dtype": "u1", "tile": (16, 16), "compression": "zlib"}
    tifffile.imwrite(tmp_path / "a.tif", iter([tile, None]), **options)
    loaded = pt.load(tmp_path / "a.tif").numpy()[..., 0]
    np.testing.assert_array_equal(loaded, np.hstack([tile, tile * 0]))


def test_only_a_tiff_that_is_a_picture_is_decoded_as_one(tmp_path):
    values = noise("u2", 3)
    picture = decode(write(tmp_path / "a.tif", values, "rgb", planar=True))
    np.testing.assert_array_equal(picture, values >> 8)
    for bands, words in [(noise("u1", 4), "4 bands of uint8"), (noise("i1", 1), "1 band of int8")]:
        with pytest.raises(pt.FormatError, match=words):
            decode(write(tmp_path / "a.tif", bands))


@pytest.mark.parametrize(("dtype", "planar"), [("u2", True), ("f4", False)])
def test_inks_that_cannot_be_converted_are_refused(tmp_path, dtype, planar):
    with pytest.raises(pt.FormatError, match=r"a\.tif.*not supported"):
        pt.load(write(tmp_path / "a.tif", noise(dtype, 4), "separated", planar))


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_tiff_cut_short_is_a_format_error(tmp_path, compression):
    path = write(tmp_path / "a.tif", noise("i1", 1), rowsperstrip=4, compression=compression)
    for length in range(path.stat().st_size - 1, 0, -23):
        os.truncate(path, length)
        with pytest.raises(pt.FormatError, match=r"a\.tif"):
            pt.load(path)


@pytest.mark.parametrize(("side", "words"), [(100_000, "exceeds the limit"), (99, "cut short")])
def test_a_tiff_that_claims_more_than_it_holds_is_refused(tmp_path, side, words):
    path = write(tmp_path / "a.tif", noise("i1", 1), compression="zlib", metadata=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for tag in "ImageWidth", "ImageLength":
            tiff.pages.first.tags[tag].overwrite(side)
    with pytest.raises(pt.FormatError, match=words):
        pt.load(path)


def test_a_tiff_can_come_from_a_pipe(tmp_path):
    values = noise("u1", 3)
    reading, writing = os.pipe()
    with os.fdopen(writing, "wb") as pipe:
        pipe.write(write(tmp_path / "a.tif", values, "rgb").read_bytes())
    with os.fdopen(reading):
        np.testing.assert_array_equal(pt.load(f"/dev/fd/{reading}").numpy(), values)
