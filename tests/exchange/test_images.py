"""OpenCV and Pillow."""

import numpy as np
import pytest
from PIL import Image

import pytensor as pt
from tests.exchange.samples import assert_same, copied_bytes, ours, sample
from tests.support import need

DEPTHS = ["uint8", "int8", "uint16", "int16", "int32", "float16", "float32", "float64"]


@pytest.fixture(scope="module")
def cv2():
    return need("cv2")


@pytest.mark.parametrize("dtype", DEPTHS)
def test_opencv_reads_one_window_and_writes_another_in_place(cv2, dtype):
    canvas = pt.zeros((4, 5, 4), dtype)
    cv2.flip(ours(dtype)[:, 1:].numpy(), 0, pt.SubTensor(canvas, (2, 2, 4), (1, 2, 0)).numpy())
    expected = np.zeros((4, 5, 4), dtype)
    expected[1:3, 2:4] = sample(dtype)[::-1, 1:]
    assert_same(canvas, expected)


def test_an_image_that_opencv_made_is_shared_even_as_rgb(cv2):
    pixels = sample("uint8")[..., :3]
    decoded = cv2.imdecode(cv2.imencode(".png", pixels)[1], cv2.IMREAD_COLOR)
    t = pt.as_tensor(decoded[..., ::-1], copy=False)
    assert_same(t, cv2.cvtColor(decoded, cv2.COLOR_BGR2RGB))
    assert t.address == decoded.ctypes.data + 2


def test_opencv_decodes_from_a_tensors_bytes(cv2):
    encoded = pt.as_tensor(cv2.imencode(".png", sample("uint8"))[1], copy=True)
    assert_same(cv2.imdecode(encoded.numpy(), cv2.IMREAD_UNCHANGED), sample("uint8"))


@pytest.mark.parametrize(
    ("mode", "value", "dtype"),
    [
        ("1", True, "bool"),
        ("L", 9, "uint8"),
        ("RGB", (1, 2, 3), "uint8"),
        ("RGBA", (1, 2, 3, 4), "uint8"),
        ("I;16", 999, "uint16"),
        ("I;16B", 999, "uint16"),
        ("I", -5, "int32"),
        ("F", 0.5, "float32"),
    ],
)
def test_a_pillow_image_is_a_counted_copy(mode, value, dtype):
    image = Image.new(mode, (3, 2), value)
    expected = np.full((2, 3, *np.shape(value)), value, dtype)
    before = copied_bytes()
    assert_same(pt.as_tensor(image), expected)
    assert copied_bytes() == before + expected.nbytes
    with pytest.raises(pt.CopyRequiredError):
        pt.as_tensor(image, copy=False)


def test_copy_from_takes_a_pillow_image_as_an_explicit_copy():
    t = pt.empty((3, 1, 2), layout="CHW")
    with pt.memory.no_copies():
        t.copy_from(Image.new("RGB", (2, 1), (2, 4, 6)), src_layout="HWC", scale=0.5)
    assert t.tolist() == [[[1, 1]], [[2, 2]], [[3, 3]]]


def test_pillow_maps_a_tensors_buffer():
    t = pt.zeros((2, 3, 4), "uint8")
    image = Image.frombuffer("RGBA", (3, 2), t, "raw", "RGBA", 0, 1)
    t[1, 2] = [1, 2, 3, 4]
    t.release()
    assert image.getpixel((2, 1)) == (1, 2, 3, 4)


def test_pillow_reads_a_strided_window():
    assert_same(Image.fromarray(ours("uint8")[:, 1:, :3].numpy()), sample("uint8")[:, 1:, :3])
