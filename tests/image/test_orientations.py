"""A source that says which way is up gives the bytes of turning it first. So does a turned view."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

import pytensor as pt
from pytensor.image import Frame, Recipe
from tests.image.references import FILTERS, noise, pixels
from tests.support import need

PICTURE = noise(0, 38, 150, 3)
ORIENTATIONS = range(1, 9)
# What each of EXIF's numbers asks for, as a view.
TURNS = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: np.rot90(a, 2),
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, -1),
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: np.rot90,
}

sides = st.integers(1, 12) | st.integers(1, 200)
sizes = st.tuples(sides, sides)
orientations = st.sampled_from(ORIENTATIONS)
# Regions are in parts of the upright picture's width and height.
regions = st.sampled_from(
    [
        None,
        [(0.1, 0.2), (0.9, 1)],
        [(-0.2, 0.3), (0.7, 1.3)],
        [(0.2, 0.1), (0.9, 0.2), (0.8, 0.9), (0.1, 0.7)],
        [(1.1, -0.1), (0.9, 1.2), (0, 0.8), (-0.1, 0.1)],
    ]
)
recipes = st.fixed_dictionaries(
    {
        "size": sizes,
        "fit": st.sampled_from(["stretch", "letterbox", "crop", "cover"]),
        "channels": st.sampled_from(["RGB", "BGR", "GREY"]),
        "pad": st.just(77),
    }
)


def turned(picture, orientation):
    return np.ascontiguousarray(TURNS[orientation](picture))


def make_planes(format, height, width):
    halves = (height + 1) // 2, (width + 1) // 2
    return {
        "RGB": lambda: [noise(1, height, width, 3)],
        "BGRA": lambda: [noise(1, height, width, 4)],
        "GREY": lambda: [noise(1, height, width)],
        "YUYV": lambda: [noise(1, height, 2 * halves[1], 2)],
        "I420": lambda: [noise(1, height, width), noise(2, *halves), noise(3, *halves)],
        "NV12": lambda: [noise(1, height, width), noise(2, *halves, 2)],
    }[format]()


def assert_same_input(source, upright, region, **fields):
    if region is not None:
        corners = np.multiply(region, upright.shape[1::-1])
        region = corners if len(corners) == 4 else np.add(corners.ravel(), (0, 0, 2, 2))
    recipe = Recipe(**fields)
    shape = 1 if recipe.channels == "GREY" else 3, *recipe.size
    result, expected = (pt.zeros(shape, "uint8", layout="CHW") for _ in range(2))
    with pt.memory.no_copies():
        place = recipe.write(result, source, region=region)
    assert place == recipe.write(expected, upright, region=region)
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("filter", FILTERS)
@pytest.mark.parametrize("format", ["RGB", "BGRA", "GREY", "YUYV", "I420", "NV12"])
@settings(max_examples=20)
@given(sizes, orientations, regions, recipes)
def test_a_frame_has_the_bytes_of_turning_first(format, filter, size, orientation, region, fields):
    planes = make_planes(format, *size)
    upright = turned(pixels(Frame(planes, format)), orientation)
    frame = Frame(planes, format, orientation=orientation)
    assert frame.size == upright.shape[:2]
    assert_same_input(frame, upright, region, filter=filter, **fields)


@pytest.mark.parametrize("filter", FILTERS)
@settings(max_examples=30)
@given(sizes, st.integers(1, 4), orientations, regions, recipes)
def test_a_turned_view_has_the_bytes_of_its_copy(filter, size, channel_count, turn, region, fields):
    view = TURNS[turn](noise(2, *size, channel_count) | 1)
    assert_same_input(view, view.copy(), region, filter=filter, **fields)


@given(sizes, st.sampled_from(["RGB", "I420", "NV12"]), orientations, orientations)
def test_turned_planes_may_have_an_orientation_as_well(size, format, turn, orientation):
    views = [TURNS[turn](plane) for plane in make_planes(format, *size)]
    expected = turned(pixels(Frame([view.copy() for view in views], format)), orientation)
    np.testing.assert_array_equal(pixels(Frame(views, format, orientation=orientation)), expected)


@pytest.mark.parametrize("format", ["I420", "NV21"])
@pytest.mark.parametrize("height", [6, 36])
def test_yuv_in_one_array_is_turned(format, height):
    for data in noise(3, height * 3 // 2, 50), noise(3, 50, height * 3 // 2).T[:, ::-1]:
        for orientation in ORIENTATIONS:
            expected = turned(pixels(Frame(data.copy(), format)), orientation)
            result = pixels(Frame(data, format, orientation=orientation))
            np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("filter", ["pillow-bicubic", "opencv-linear"])
@pytest.mark.parametrize("size", [(700, 450), (1300, 1000), (333, 310)])
def test_large_pictures_are_turned_in_strips_and_on_threads(filter, size):
    picture, recipe = noise(4, 900, 1400, 3), Recipe(size=size, fit="letterbox", filter=filter)
    before = pt.get_num_threads()
    try:
        for orientation, thread_count in (6, 1), (8, 3), (2, 1), (1, 1):
            pt.set_num_threads(thread_count)
            np.testing.assert_array_equal(
                recipe.apply(Frame(picture, orientation=orientation), "uint8"),
                recipe.apply(turned(picture, orientation), "uint8"),
            )
    finally:
        pt.set_num_threads(before)


def photo(kind, orientation, mode="RGB"):
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(PICTURE).convert(mode).save(file, kind, exif=exif)
    return file


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        ("JPEG", "RGB"),
        ("JPEG", "L"),
        ("JPEG", "CMYK"),
        ("PNG", "P"),
        ("WEBP", "RGB"),
        ("TIFF", "RGB"),
    ],
)
def test_a_pillow_image_is_turned_once_as_its_exif_says(kind, mode, orientation):
    file = photo(kind, orientation, mode)
    upright = ImageOps.exif_transpose(Image.open(file))
    expected = np.asarray(upright.convert("RGB"))
    assert expected.shape[0] == (150 if 5 <= orientation <= 8 else 38)
    for make in lambda a: a, lambda a: a.convert("RGB"), Frame, lambda _: upright:
        np.testing.assert_array_equal(pixels(make(Image.open(file))), expected)


def test_a_tiff_on_its_side_may_be_opened_by_name(tmp_path):
    (tmp_path / "scan.tif").write_bytes(photo("TIFF", 6, "L").getvalue())
    grey = np.asarray(Image.fromarray(PICTURE).convert("L"))
    with Image.open(tmp_path / "scan.tif") as picture:
        np.testing.assert_array_equal(pixels(picture)[..., 0], turned(grey, 6))


def test_the_callers_orientation_holds_over_the_sources():
    picture = Image.open(photo("PNG", 6))
    assert repr(Frame(picture)) == "<Frame RGB, 150 high and 38 wide, orientation 6>"
    for source in picture, Frame(picture):
        np.testing.assert_array_equal(pixels(Frame(source, orientation=1)), PICTURE)
        np.testing.assert_array_equal(pixels(Frame(source, orientation=2)), PICTURE[:, ::-1])


def test_a_pillow_image_with_damaged_exif_is_read_as_it_is_stored():
    picture = Image.fromarray(PICTURE)
    picture.info["exif"] = b"Exif\0\0not a table"
    np.testing.assert_array_equal(pixels(picture), PICTURE)


def decoded_video(path, degrees, **flips):
    av = need("av")
    smooth = np.asarray(Image.fromarray(noise(5, 2, 3, 3)).resize((96, 64)))
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", 30, width=96, height=64)
        stream.set_display_rotation(degrees, **flips)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(smooth)), *stream.encode()])
    with av.open(path) as container:
        return next(container.decode(video=0))


@pytest.mark.parametrize("degrees", [0, -90, 90, 180])
def test_a_video_is_upright_as_in_opencv(degrees, tmp_path):
    cv2 = need("cv2")
    frame = decoded_video(tmp_path / "phone.mp4", degrees)
    capture = cv2.VideoCapture(tmp_path / "phone.mp4")
    expected = capture.read()[1][..., ::-1].astype(int)
    capture.release()
    for source in frame, frame.reformat(format="rgb24"):
        assert abs(pixels(source) - expected).mean() < 2  # each converts YUV in its own way


@pytest.mark.parametrize("degrees", [0, -90, 90, 180])
@pytest.mark.parametrize("flip", ["hflip", "vflip"])
def test_a_video_that_is_to_be_mirrored_is(degrees, flip, tmp_path):
    frame = decoded_video(tmp_path / "selfie.mp4", degrees, **{flip: True})
    rotated = np.rot90(pixels(Frame(frame, orientation=1)), degrees // 90)
    np.testing.assert_array_equal(pixels(frame), np.flip(rotated, int(flip == "hflip")))


def test_a_video_at_a_slant_is_refused(tmp_path):
    frame = decoded_video(tmp_path / "slanted.mp4", 30)
    with pytest.raises(pt.ArgumentError, match=r"by (29|30) degrees.*orientation=1"):
        pixels(frame)
    assert Frame(frame, orientation=1).size == (64, 96)


@pytest.mark.parametrize("orientation", [0, 9, 90, -1, 10**30, 6.0, "6", True])
def test_an_unknown_orientation_is_refused(orientation):
    with pytest.raises(pt.ArgumentError, match=r"'orientation' is .*1 to 8"):
        Frame(PICTURE, orientation=orientation)
