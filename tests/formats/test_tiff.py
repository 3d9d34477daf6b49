"""TIFFs of measurements give the values that they store, and pictures are converted as ever."""

import os

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import pytensor as pt
from tests.formats.pictures import write_packed_tiff
from tests.systems import needs_fifos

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


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite", "rgb"])
@pytest.mark.parametrize("deflate", [False, True])
def test_packed_samples_have_their_stored_values(tmp_path, deflate, photometric, bits, byteorder):
    values = noise("u2", 3 if photometric == "rgb" else 1) >> 16 - bits
    write_packed_tiff(tmp_path / "a.tif", values.squeeze(), bits, byteorder, photometric, deflate)
    np.testing.assert_array_equal(pt.load(tmp_path / "a.tif").numpy(), values, strict=True)


@each_storage
@pytest.mark.parametrize("planar", [False, True])
def test_8_bit_min_is_white_is_inverted_and_its_alpha_is_not(tmp_path, planar, storage):
    values = noise("u1", 2)
    path = write(tmp_path / "a.tif", values, "miniswhite", planar, extrasamples=[2], **storage)
    expected = np.dstack([255 - values[..., 0], values[..., 1]])
    np.testing.assert_array_equal(pt.load(path).numpy(), expected, strict=True)
    path = write(tmp_path / "a.tif", values[..., :1], "miniswhite", **storage)
    np.testing.assert_array_equal(pt.load(path).numpy(), expected[..., :1], strict=True)


@each_storage
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("photometric", ["minisblack", "rgb"])
@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("f4", 1)])
def test_associated_alpha_is_made_straight(tmp_path, dtype, white, photometric, planar, storage):
    colour = np.array([1, 1 / 3, 0] if photometric == "rgb" else [1 / 3])
    alphas = np.array([[[1], [0.2], [0]]])
    stored = np.dstack([colour * alphas, alphas]) * white
    stored = (stored if white == 1 else stored.round()).astype(dtype)
    path = write(tmp_path / "a.tif", stored, photometric, planar, extrasamples=[1], **storage)
    loaded = pt.load(path).numpy()
    shares = loaded / (255 if loaded.dtype == "u1" else white)
    np.testing.assert_allclose(shares, np.dstack([colour * (alphas > 0), alphas]), atol=1e-6)


@each_storage
@pytest.mark.parametrize("dtype", ["u1", "f8"])
@pytest.mark.parametrize("place", ["next page", "child", "after a mask"])
def test_a_thumbnail_is_passed_over_for_the_full_picture(tmp_path, place, dtype, storage):
    values = noise(dtype, 3)
    form = {key: storage[key] for key in storage.keys() & {"bigtiff", "byteorder"}}
    options = {key: storage[key] for key in storage.keys() - form.keys()} | {"metadata": None}
    with tifffile.TiffWriter(tmp_path / "a.tif", **form) as tiff:
        children = 1 if place == "child" else None
        tiff.write(noise("f2", 1)[:4, :5, 0], subfiletype=1, subifds=children, metadata=None)
        if place == "after a mask":
            tiff.write(values[..., 0] > 0, subfiletype=4, photometric="mask", metadata=None)
        tiff.write(values, photometric="rgb", **options)
    np.testing.assert_array_equal(pt.load(tmp_path / "a.tif").numpy(), values, strict=True)


@pytest.mark.parametrize("dtype", ["u1", "f8"])
def test_a_thumbnails_child_has_its_orientation(tmp_path, dtype):
    values = noise(dtype, 1)[..., 0]
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(values[::4, ::4], subfiletype=1, subifds=1, extratags=[(0x112, "H", 1, 6)])
        tiff.write(values)
    np.testing.assert_array_equal(pt.load(tmp_path / "a.tif").numpy()[..., 0], np.rot90(values, -1))


def test_a_thumbnail_may_be_marked_by_the_older_tag(tmp_path):
    values = noise("u1", 1)
    write(tmp_path / "a.tif", values[::4, ::4], extratags=[(255, "H", 1, 2)])
    write(tmp_path / "a.tif", values, append=True)
    np.testing.assert_array_equal(pt.load(tmp_path / "a.tif").numpy(), values)


def test_of_pages_that_are_all_reduced_the_largest_is_read(tmp_path):
    values = noise("u1", 1)
    for step in 4, 1, 2:
        write(tmp_path / "a.tif", values[::step, ::step], subfiletype=1, append=True)
    np.testing.assert_array_equal(pt.load(tmp_path / "a.tif").numpy(), values)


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


@needs_fifos
def test_a_tiff_can_come_from_a_pipe(tmp_path):
    values = noise("u1", 3)
    reading, writing = os.pipe()
    with os.fdopen(writing, "wb") as pipe:
        pipe.write(write(tmp_path / "a.tif", values, "rgb").read_bytes())
    with os.fdopen(reading):
        np.testing.assert_array_equal(pt.load(f"/dev/fd/{reading}").numpy(), values)
