"""Files that are cut short, that lie, or that would run code."""

import io
import json
import os
import pickle
import random
import struct
import zipfile

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

import pytensor as pt

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 5, 3), "u1")
WRITERS = {
    "a.npy": lambda path: np.save(path, PIXELS),
    "a.npz": lambda path: np.savez(path, a=PIXELS, b=PIXELS),
    "compressed.npz": lambda path: np.savez_compressed(path, a=PIXELS),
    "a.safetensors": lambda path: pt.save(path, pt.as_tensor(PIXELS, layout="HWC")),
}
both_ways = pytest.mark.parametrize("mmap", [False, True])


def npy_claiming(shape, descr="<f4"):
    file = io.BytesIO()
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue() + bytes(16)


@both_ways
@pytest.mark.parametrize("name", WRITERS)
def test_a_file_cut_anywhere_is_a_format_error(tmp_path, name, mmap):
    path = tmp_path / name
    WRITERS[name](path)
    for length in reversed(range(path.stat().st_size)):
        os.truncate(path, length)
        with pytest.raises(pt.FormatError, match=name):
            pt.load(path, mmap=mmap)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".gif", ".webp"])
def test_half_an_image_is_a_format_error(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    Image.fromarray(np.tile(PIXELS, (9, 9, 1))).save(path)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(pt.FormatError, match=path.name):
        pt.load(path)


@pytest.mark.filterwarnings("ignore:.*(Python 2|escape sequence|deprecated)")
@pytest.mark.parametrize("name", WRITERS)
def test_a_changed_byte_loads_or_gives_one_of_our_errors(tmp_path, name):
    path, chance, refused = tmp_path / name, random.Random(0), 0
    WRITERS[name](path)
    whole = path.read_bytes()
    for position in range(len(whole)):
        path.write_bytes(whole[:position] + chance.randbytes(1) + whole[position + 1 :])
        try:
            pt.load(path, mmap=chance.random() < 0.5)
        except (pt.FormatError, pt.DTypeError):
            refused += 1
    assert refused > len(whole) / 5


@both_ways
@pytest.mark.parametrize("shape", [(5,), (2**40,), (2**62, 2**62), (-1,), (-2, -2), (0, 2**70)])
def test_a_header_that_claims_too_much_allocates_nothing(tmp_path, shape, mmap):
    (tmp_path / "a.npy").write_bytes(npy_claiming(shape))
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", npy_claiming(shape))
    header = json.dumps({"x": {"dtype": "F32", "shape": shape, "data_offsets": [0, 16]}}).encode()
    (tmp_path / "a.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + bytes(16))
    before = pt.memory.stats().num_allocs
    for path in tmp_path.iterdir():
        with pytest.raises(pt.FormatError, match=path.name):
            pt.load(path, mmap=mmap)
    assert pt.memory.stats().num_allocs == before


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_an_archive_that_lies_with_its_member_is_refused(tmp_path, method):
    with zipfile.ZipFile(tmp_path / "a.npz", "w", method) as archive:
        archive.writestr("x.npy", npy_claiming((2**38,)))
        archive.getinfo("x.npy").file_size = 2**41
    with pytest.raises(pt.FormatError, match="more than the file holds"):
        pt.load(tmp_path / "a.npz")


def test_an_archives_checksum_is_checked_when_it_is_read(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, x=np.zeros(100_000, "u1"))
    data = bytearray(path.read_bytes())
    data[50_000] = 1
    path.write_bytes(data)
    with pytest.raises(pt.FormatError, match="CRC"):
        pt.load(path)


def test_an_image_that_claims_billions_of_pixels_is_refused(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 100000 100000 255 " + bytes(16))
    with pytest.raises(pt.FormatError, match="exceeds limit"):
        pt.load(tmp_path / "a.pgm")


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


@both_ways
def test_pickled_objects_are_refused_and_never_run(tmp_path, mmap):
    objects = np.array([MakesFolder(str(tmp_path / "ran"))], object)
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", fine=PIXELS, x=objects)
    (tmp_path / "bare.npy").write_bytes(pickle.dumps(objects))
    for name, words in [
        ("a.npy", "pickled"),
        ("a.npz", "'x' in .* pickled"),
        ("bare.npy", "valid"),
    ]:
        with pytest.raises(pt.FormatError, match=words):
            pt.load(tmp_path / name, mmap=mmap)
    assert not (tmp_path / "ran").exists()


def test_postscript_under_an_images_name_is_not_run(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.jpg", "EPS")
    with pytest.raises(pt.FormatError, match="PostScript"):
        pt.load(tmp_path / "a.jpg")


@pytest.mark.parametrize("dtype", ["U3", "M8[s]", [("a", "f4")], "V2"])
def test_an_array_that_is_not_of_numbers_names_its_file(tmp_path, dtype):
    np.save(tmp_path / "a.npy", np.zeros(2, dtype))
    with pytest.raises(pt.DTypeError, match=r"a\.npy.*unsupported dtype"):
        pt.load(tmp_path / "a.npy")


@pytest.mark.parametrize(
    "labels", ["{", "[]", '{"x": 1}', '{"x": {"layout": "NCHW"}}', '{"x": {"quantization": {}}}']
)
def test_damaged_labels_are_a_format_error(tmp_path, labels):
    safetensors.numpy.save_file({"x": PIXELS}, tmp_path / "a.safetensors", {"pytensor": labels})
    with pytest.raises(pt.FormatError, match="metadata"):
        pt.load(tmp_path / "a.safetensors")


@pytest.mark.parametrize("name", [*WRITERS, "a.png"])
def test_a_missing_file_is_the_usual_error(tmp_path, name):
    with pytest.raises(FileNotFoundError):
        pt.load(tmp_path / name)
