"""Paths and bytes as a recipe's sources, and drafts."""

import io
import random
import threading
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageFile

import pytensor as pt
from pytensor.image import Recipe
from tests.formats.pictures import KINDS, encoded, photograph
from tests.support import need

RECIPE = Recipe(size=(24, 32), fit="letterbox", filter="pillow-bicubic", scale=1 / 255)
equal = np.testing.assert_array_equal


def batch(count, height=24, width=32):
    return pt.as_tensor(np.full((count, 3, height, width), -1, "f4"), layout="NCHW")


@pytest.fixture
def decodes(monkeypatch):
    """The shape of each JPEG that is decoded."""
    simplejpeg = need("simplejpeg")
    shapes, decode = [], simplejpeg.decode_jpeg

    def recording(*arguments, **options):
        pixels = decode(*arguments, **options)
        shapes.append(pixels.shape[:2])
        return pixels

    monkeypatch.setattr(simplejpeg, "decode_jpeg", recording)
    return shapes


@pytest.mark.parametrize("name", KINDS)
def test_a_file_gives_its_picture_as_a_viewer_shows_it(tmp_path, name):
    write, _, expected = KINDS[name]
    write(path := tmp_path / name)
    for source in path, str(path), path.read_bytes(), memoryview(path.read_bytes()):
        with pt.memory.no_copies():
            equal(Recipe().apply(source, "uint8", layout="HWC"), expected)
        assert Recipe().size_for(source) == expected.shape[:2]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_jpeg_gives_the_bytes_and_placement_of_loading_first(orientation):
    data = encoded(photograph(75, 101), orientation=orientation)
    ours, expected = batch(1), batch(1)
    for region in None, (5, 9, 60, 70):
        place = RECIPE.write(ours, data, region=region)
        assert place == RECIPE.write(expected, pt.load(data), region=region)
        equal(ours, expected)


def test_a_wholly_transparent_file_is_the_background():
    data = encoded(Image.new("RGBA", (4, 4), (9, 9, 9, 0)), "PNG")
    assert set(Recipe(background=7).apply(data).numpy().flat) == {7}


def exif_after_pixels(png):
    start, pixels = png.index(b"eXIf") - 4, png.index(b"IDAT") - 4
    return png[:start] + png[pixels:-12] + png[start:pixels] + png[-12:]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "late PNG", "TIFF", "WEBP", "AVIF"])
def test_a_size_is_upright_and_found_without_decoding(monkeypatch, decodes, kind):
    data = encoded(photograph(30, 50), kind.removeprefix("late "), orientation=6)
    data = exif_after_pixels(data) if "late" in kind else data
    assert pt.load(data).shape == (50, 30, 3)
    decodes.clear()
    monkeypatch.delattr(ImageFile.ImageFile, "load")
    monkeypatch.delattr(Image.Image, "load")
    assert Recipe(size=(100, None)).size_for(data) == (100, 60)
    assert not decodes


@pytest.fixture
def two_threads():
    before = pt.get_num_threads()
    pt.set_num_threads(2)
    yield
    pt.set_num_threads(before)


def test_a_batch_takes_files_among_other_sources(tmp_path, two_threads):
    photos = [photograph(40 + 9 * i, 70 - 5 * i) for i in range(4)]
    photos[0].save(tmp_path / "a.png")
    sources = [tmp_path / "a.png", encoded(photos[1]), photos[2], encoded(photos[3], "BMP")]
    loaded = [photos[0], Image.open(io.BytesIO(sources[1])), photos[2], photos[3]]
    for regions in None, [None, (1, 2, 30, 30), None, [(0, 0), (30, 2), (28, 30), (1, 25)]]:
        ours, expected = batch(5), batch(5)
        places = RECIPE.write_batch(ours, sources, regions=regions)
        assert places == RECIPE.write_batch(expected, loaded, regions=regions)
        equal(ours, expected)


def test_a_batchs_files_are_decoded_at_once(monkeypatch, two_threads):
    simplejpeg = need("simplejpeg")
    both, decode = threading.Barrier(2, timeout=30), simplejpeg.decode_jpeg
    monkeypatch.setattr(
        simplejpeg, "decode_jpeg", lambda *a, **k: (both.wait(), decode(*a, **k))[1]
    )
    assert len(RECIPE.write_batch(batch(4), [encoded(photograph(30, 40))] * 4)) == 4


def test_files_fill_a_batch_on_a_device(two_threads):
    need("pyopencl")
    files = [encoded(photograph(30, 40)), encoded(photograph(50, 20), "PNG")]
    ours, expected = batch(3).to(target="opencl"), batch(3)
    assert RECIPE.write_batch(ours, files) == RECIPE.write_batch(expected, files)
    equal(ours.to(target="cpu"), expected)


def test_a_lone_file_is_decoded_once_for_all_its_regions(decodes):
    data, regions = encoded(photograph(60, 80)), [(0, 0, 40, 30), (20, 10, 80, 60), None]
    ours, expected = batch(3), batch(3)
    RECIPE.write_batch(ours, data, regions=regions)
    assert decodes == [(60, 80)]
    RECIPE.write_batch(expected, Image.open(io.BytesIO(data)), regions=regions)
    equal(ours, expected)


@pytest.mark.parametrize(
    ("second", "region", "error", "words"),
    [
        (b"no picture", None, pt.FormatError, "entry 1 .*not an image"),
        ("missing.jpg", None, FileNotFoundError, "missing.jpg"),
        (encoded(photograph(9, 9)), (5, 5, 5, 9), pt.ArgumentError, "entry 1 "),
        (encoded(Image.new("L", (65536, 1)), "PNG"), None, pt.ShapeError, "entry 1 .*65,?535"),
        (np.zeros((4, 4, 4), "u1"), None, pt.ArgumentError, "entry 1 .*Frame"),
    ],
    ids=["no picture", "missing", "empty region", "too long", "no alpha"],
)
def test_a_refused_batch_is_left_unwritten(second, region, error, words):
    dst = batch(2)
    with pytest.raises(error, match=words):
        RECIPE.write_batch(dst, [encoded(photograph(9, 9)), second], regions=[None, region])
    assert set(dst.numpy().flat) == {-1}


def test_a_destination_that_does_not_suit_is_refused_before_decoding(decodes):
    data = encoded(photograph(9, 9))
    with pytest.raises(pt.ShapeError):
        RECIPE.write(batch(1, 5, 5), data)
    with pytest.raises(pt.ShapeError, match=r"number 3.*only 2"):
        RECIPE.write_batch(batch(2), [data] * 3)
    assert not decodes


def test_a_file_that_is_cut_short_is_named_and_nothing_leaks(tmp_path, two_threads):
    data, dst = encoded(photograph(60, 80)), batch(3)
    (tmp_path / "cut.jpg").write_bytes(data[:-200])
    with pt.memory.leak_check(), pytest.raises(pt.FormatError, match=r"entry 1 .*cut\.jpg"):
        RECIPE.write_batch(dst, [data, tmp_path / "cut.jpg", data])


@pytest.mark.parametrize(
    ("fields", "region", "decoded"),
    [
        ({"size": (30, 40)}, None, (30, 40)),
        ({"size": (31, 40)}, None, (60, 80)),
        ({"size": (30, 300)}, None, (240, 320)),
        ({"size": (60, 60), "fit": "letterbox"}, None, (60, 80)),
        ({"size": (30, 30), "fit": "crop", "short_side": 61}, None, (120, 160)),
        ({"size": (30, 40)}, (0, 0, 80, 60), (120, 160)),
        ({"size": (30, 40)}, [(0, 0), (320, 0), (200, 240), (100, 240)], (120, 160)),
        ({"size_rule": "sam", "long_side": 80}, None, (60, 80)),
    ],
)
def test_a_draft_is_the_smallest_that_covers_the_resize(decodes, fields, region, decoded):
    Recipe(draft=True, **fields).apply(encoded(photograph(240, 320)), region=region)
    assert decodes == [decoded]


def test_a_draft_has_the_whole_pictures_size_and_placement_and_nearly_its_pixels(decodes):
    draw = random.Random(0)
    for _ in range(40):
        sides = draw.randint(150, 400), draw.randint(150, 400)
        data = encoded(photograph(*sides), orientation=draw.randint(1, 8), quality=95)
        fit = draw.choice(["stretch", "letterbox", "cover"])
        exact = Recipe(size=(draw.randint(10, 30), None), fit=fit, filter="pillow-bicubic")
        draft, region = replace(exact, draft=True), draw.choice([None, (16, 8, 144, 136)])
        size = exact.size_for(data, region=region)
        assert draft.size_for(data, region=region) == size
        ours, expected = batch(1, *size), batch(1, *size)
        assert draft.write(ours, data, region=region) == exact.write(expected, data, region=region)
        assert decodes[-2] < decodes[-1]
        assert np.abs(ours.numpy() - expected.numpy()).mean() < 2


def test_a_draft_has_the_bytes_of_pillows():
    data = encoded(photograph(243, 325), subsampling=2)
    with Image.open(io.BytesIO(data)) as image:
        _, box = image.draft("RGB", (37, 28))
        expected = image.resize((37, 28), Image.Resampling.BILINEAR, box)
    equal(Recipe(size=(28, 37), draft=True).apply(data, "uint8", layout="HWC"), expected)


@pytest.mark.parametrize(("mode", "kind"), [("RGB", "PNG"), ("CMYK", "JPEG")])
def test_a_draft_of_what_pillow_decodes_is_exact(mode, kind):
    data = encoded(photograph(200, 300).convert(mode), kind)
    equal(replace(RECIPE, draft=True).apply(data), RECIPE.apply(pt.load(data)))
