"""Every kind of source gives what its RGB pixels give."""

import gc
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import pytensor as pt
from pytensor.image import Frame
from tests.image import references
from tests.image.references import FILTERS, noise, pixels
from tests.support import need

seeds = st.integers(0, 2**32)
halves = st.tuples(st.integers(1, 60), st.integers(1, 90))
PICTURE = noise(0, 37, 150, 3)


def spaced(array):
    """The same values, with gaps between rows."""
    return np.pad(array, [(0, 0), (0, 5)] + [(0, 0)] * (array.ndim - 2))[:, : array.shape[1]]


def yuv_to_rgb(y, u, v, matrix, range):
    """The standards' formula, in float64."""
    red, blue = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}[matrix]
    u, v = (c.repeat(2, 0).repeat(2, 1)[: y.shape[0], : y.shape[1]] - 128.0 for c in (u, v))
    if range == "limited":
        y, u, v = (y.clip(16) - 16) * (255 / 219), u * 255 / 224, v * 255 / 224
    r, b = y + 2 * (1 - red) * v, y + 2 * (1 - blue) * u
    return np.dstack([r, (y - red * r - blue * b) / (1 - red - blue), b]).clip(0, 255)


@pytest.mark.parametrize(
    "make",
    [
        lambda a: Frame(a),
        lambda a: Frame(a[..., ::-1].copy(), "BGR"),
        lambda a: Frame(np.dstack([a, a[..., 0]]), "RGBA"),
        lambda a: Frame(np.dstack([a[..., ::-1], a[..., 0]]), "BGRA"),
        lambda a: np.dstack([a, a[..., 0] | 255]),
        lambda a: a[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
        lambda a: a[..., ::-1].copy()[..., ::-1],
        lambda a: a.repeat(3, 1)[:, ::3],
        np.asfortranarray,
        spaced,
        lambda a: pt.as_tensor(a.transpose(2, 0, 1).copy(), layout="CHW"),
        lambda a: pt.as_tensor(a.transpose(1, 0, 2).copy()[None], layout="NWHC"),
        lambda a: need("torch").from_numpy(a),
        lambda a: Image.fromarray(a),
    ],
)
@pytest.mark.parametrize("region", [None, (9, 3, 160, 30), [(5, 1), (140, 9), (130, 33), (2, 28)]])
def test_any_order_and_strides_with_no_copy(make, region):
    source, expected = make(PICTURE), pixels(PICTURE, region, size=(20, 70))
    with pt.memory.no_copies():
        np.testing.assert_array_equal(pixels(source, region, size=(20, 70)), expected)


def test_a_model_that_takes_bgr_has_its_pad_in_that_order():
    result = pixels(PICTURE, (-1, 0, 150, 37), channels="BGR", pad=(1, 2, 3))
    np.testing.assert_array_equal(result[:, 1:], PICTURE[..., ::-1])
    assert result[0, 0].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "region", [None, (-9, 3, 160, 30), [(-5, 1), (140, 9), (130, 43), (2, 28)]]
)
def test_grey_sources_fill_every_channel(region):
    grey, fields = PICTURE[..., 0], {"size": (50, 50), "fit": "letterbox", "pad": (1, 2, 3)}
    expected = pixels(np.dstack([grey] * 3), region, **fields)
    for source in grey, grey[..., None], np.dstack([grey, grey | 255]), Frame(grey.copy(), "GREY"):
        np.testing.assert_array_equal(pixels(source, region, **fields), expected)


@pytest.mark.parametrize("format", ["I420", "NV12", "NV21", "YUYV"])
@given(seeds, halves, halves, st.sampled_from(FILTERS), st.booleans())
def test_yuv_is_converted_first_as_opencv_does(format, seed, half, size, filter, has_gaps):
    cv2 = need("cv2")
    shape = (half[0], 2 * half[1], 2) if format == "YUYV" else (3 * half[0], 2 * half[1])
    data = noise(seed, *shape)
    rgb = cv2.cvtColor(data, getattr(cv2, f"COLOR_YUV2RGB_{format}"))
    frame = Frame(spaced(data) if has_gaps else data, format)
    assert frame.size == rgb.shape[:2]
    expected = references.resize(rgb, *size, filter)
    np.testing.assert_array_equal(pixels(frame, size=size, filter=filter), expected)
    corners = np.multiply([(0.1, -0.2), (2, 0), (1.7, 1.2), (0, 1.1)], half[::-1])
    for region in (1, 1, 2 * half[1] + 1, half[0] + 2), corners:
        for channels in "BGR", "GREY":
            fields = {"size": size, "filter": filter, "channels": channels, "pad": 50}
            expected = pixels(rgb, region, **fields)
            np.testing.assert_array_equal(pixels(frame, region, **fields), expected)


@pytest.mark.parametrize("matrix", ["bt601", "bt709"])
@pytest.mark.parametrize("range", ["limited", "full"])
def test_planes_of_odd_sizes_are_within_one_of_the_standard(matrix, range):
    y, u, v = noise(1, 91, 203), noise(2, 46, 102), noise(3, 46, 102)
    frames = {
        "I420": (spaced(y), u, spaced(v)),
        "NV12": (y, spaced(np.dstack([u, v]))),
        "NV21": (y, np.dstack([v, u])),
    }
    for format, planes in frames.items():
        result = pixels(Frame(planes, format, matrix=matrix, range=range))
        assert abs(result - yuv_to_rgb(y, u, v, matrix, range)).max() <= 1


def test_a_frame_sees_what_is_written_later_and_keeps_its_memory_alive():
    tensor = pt.zeros((4, 4, 3), "uint8")
    frame = Frame(tensor, "BGR")
    tensor.fill(7)
    tensor.release()
    assert (pixels(frame) == 7).all()
    with pytest.raises(TypeError, match="only borrows"):
        pickle.dumps(frame)


@pytest.mark.parametrize(
    "mode", ["1", "L", "LA", "P", "PA", "RGBA", "RGBX", "CMYK", "YCbCr", "HSV"]
)
def test_pillows_modes_are_as_converted_to_rgb(mode):
    picture = Image.fromarray(PICTURE).convert(mode)
    np.testing.assert_array_equal(pixels(picture), np.asarray(picture.convert("RGB")))


def test_a_pillow_image_that_cannot_lend_its_memory_is_a_counted_copy():
    large = Image.new("RGB", (2500, 2000), (1, 2, 3))  # Pillow keeps it in two blocks
    mapped = Image.frombuffer("L", (150, 37), PICTURE[..., 0].copy(), "raw", "L", 0, -1)
    for picture in large, mapped, Image.fromarray(PICTURE).convert("P"):
        np.testing.assert_array_equal(pixels(picture), np.asarray(picture.convert("RGB")))
        with pt.memory.no_copies(), pytest.raises(pt.CopyRequiredError, match="Pillow"):
            pixels(picture)


def test_a_frame_outlives_its_pillow_image():
    picture = Image.fromarray(PICTURE)
    frame = Frame(picture)
    picture.close()
    del picture
    gc.collect()
    Image.new("RGB", (150, 37))
    np.testing.assert_array_equal(pixels(frame), PICTURE)


def video_frame(format, height=38, width=150):
    av = need("av")
    smooth = np.asarray(Image.fromarray(noise(5, 2, 3, 3)).resize((width, height)))
    return av.VideoFrame.from_ndarray(smooth, "rgb24").reformat(format=format), smooth


@pytest.mark.parametrize(
    "format", ["yuv420p", "yuvj420p", "nv12", "nv21", "yuyv422", "rgb24", "bgr24", "rgba", "bgr0"]
)
def test_a_pyav_frame_is_taken_as_it_is(format):
    frame, original = video_frame(format)
    with pt.memory.no_copies():
        assert abs(pixels(frame).astype(int) - original).mean() < 3


def test_a_pyav_frame_has_its_own_matrix_and_range():
    frame, _ = video_frame("yuv420p", 37, 149)
    frame.colorspace, frame.color_range = 1, 2
    planes = [np.reshape(p, (p.height, p.line_size))[:, : p.width] for p in frame.planes]
    assert abs(pixels(frame) - yuv_to_rgb(*planes, "bt709", "full")).max() <= 1
    assert repr(Frame(frame)) == "<Frame I420, 37 high and 149 wide, bt709 full>"
    with pytest.raises(pt.ArgumentError, match="says that it is 'I420', not 'NV12'"):
        Frame(frame, "NV12")
    frame.colorspace = 9
    with pytest.raises(pt.ArgumentError, match="colorspace is 9"):
        pixels(frame)
    with pytest.raises(pt.ArgumentError, match=r"'yuv420p10le'.*reformat"):
        pixels(video_frame("yuv420p10le")[0])


@pytest.mark.parametrize(("colorspace", "color_range"), [(2, 0), (1, 2), (5, 1), (9, 1)])
@pytest.mark.parametrize("matrix", ["bt601", "bt709"])
@pytest.mark.parametrize("range", ["limited", "full"])
def test_the_callers_word_holds_over_a_pyav_frames(colorspace, color_range, matrix, range):
    frame, _ = video_frame("yuv420p")
    frame.colorspace, frame.color_range = colorspace, color_range
    planes = [np.reshape(p, (p.height, p.line_size))[:, : p.width] for p in frame.planes]
    result = pixels(Frame(frame, matrix=matrix, range=range))
    assert abs(result - yuv_to_rgb(*planes, matrix, range)).max() <= 1
    assert Frame(frame, matrix=matrix).range == ("full" if color_range == 2 else "limited")
    with pytest.raises(pt.ArgumentError, match="says that it is 'I420', not 'RGB'"):
        Frame(frame, "RGB")


def test_a_pyav_frame_whose_rows_run_upwards():
    frame, _ = video_frame("yuv420p")
    graph = need("av").filter.Graph()
    source = graph.add_buffer(width=150, height=38, format="yuv420p", time_base=1)
    graph.link_nodes(source, graph.add("vflip"), graph.add("buffersink")).configure()
    graph.push(frame)
    flipped = graph.pull()
    assert flipped.planes[0].line_size < 0
    np.testing.assert_array_equal(pixels(flipped), pixels(frame)[::-1])


def zeros(*shape):
    return np.zeros(shape, np.uint8)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((zeros(4, 4, 3), "rgb"), pt.ArgumentError, "'format' is 'rgb'.*RGB, BGR"),
        ((zeros(4, 4), "RGB"), pt.ShapeError, "channels number 1, and RGB has 3"),
        ((zeros(4, 3, 2), "YUYV"), pt.ShapeError, "even"),
        ((zeros(4, 4), "NV12"), pt.ShapeError, r"\[3H/2, W\]"),
        (((zeros(5, 5), zeros(2, 3, 2)), "NV12"), pt.ShapeError, r"needs \[3,3,2\]"),
        (((zeros(4, 4), zeros(2, 2), zeros(2, 3)), "I420"), pt.ShapeError, "the V plane"),
        (((zeros(4, 4), zeros(2, 2)), "I420"), pt.ArgumentError, "3 planes, not 2"),
        (((zeros(4, 4),) * 4, "I420"), pt.ArgumentError, "not 4"),
        (((), "I420"), pt.ArgumentError, "not 0"),
        ((np.zeros((4, 4, 3)),), pt.DTypeError, "uint8, not float64"),
        ((Image.new("I;16", (4, 4)),), pt.DTypeError, "I;16"),
        ((Image.new("RGB", (0, 4)),), pt.ShapeError, "empty"),
        ((zeros(0, 4, 3),), pt.ShapeError, "empty"),
        ((np.broadcast_to(zeros(3), (10**6, 10**6, 3)),), pt.ShapeError, "limit of 65535"),
        (("photo.jpg",), pt.DTypeError, "pytensor.load"),
    ],
)
def test_a_bad_frame_is_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        Frame(*arguments)
