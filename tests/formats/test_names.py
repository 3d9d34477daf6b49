"""Reading some entries of a file, and listing those that cannot be tensors."""

import json
import struct
import zipfile

import numpy as np
import pytest

import pytensor as pt
from pytensor.formats.entries import Unreadable
from pytensor.formats.kinds import kind_of
from tests.support import need

A, B = np.arange(6, dtype="f4").reshape(2, 3), np.arange(4, dtype="u1")
both_ways = pytest.mark.parametrize("mmap", [False, True])
both_formats = pytest.mark.parametrize("name", ["a.npz", "a.safetensors"])


def npz_with(odd):
    return lambda path: np.savez(path, a=A, odd=odd, b=B)


def npz_with_file(name, method=zipfile.ZIP_STORED):
    def write(path):
        np.savez(path, a=A, b=B)
        with zipfile.ZipFile(path, "a", method) as archive:
            archive.mkdir("folder")
            archive.writestr(name, "notes")

    return write


def safetensors_with(dtype, count):
    def write(path):
        header = {
            "a": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]},
            "odd": {"dtype": dtype, "shape": [count], "data_offsets": [24, 27]},
            "b": {"dtype": "U8", "shape": [4], "data_offsets": [27, 31]},
        }
        text = json.dumps(header).encode()
        path.write_bytes(struct.pack("<Q", len(text)) + text + A.tobytes() + b"odd" + B.tobytes())

    return write


# A file's name, how to write it, its odd entry's type and shape, and the error for that entry.
MIXED = [
    ("a.npz", npz_with(np.array(["cat", "horse"], "<U5")), "<U5", (2,), pt.DTypeError),
    ("a.npz", npz_with(np.zeros(3, "M8[s]")), "datetime64[s]", (3,), pt.DTypeError),
    ("a.npz", npz_with({"rate": 3}), "object", (), pt.FormatError),
    ("a.npz", npz_with_file("odd"), "bytes", None, pt.FormatError),
    ("a.npz", npz_with_file("odd.npy", zipfile.ZIP_BZIP2), "bytes", None, pt.FormatError),
    ("a.safetensors", safetensors_with("F8_E8M0", 3), "F8_E8M0", (3,), pt.DTypeError),
    ("a.safetensors", safetensors_with("F4", 6), "F4", (6,), pt.DTypeError),
    ("a.safetensors", safetensors_with("F6_E2M3", 4), "F6_E2M3", (4,), pt.DTypeError),
]


@both_ways
@pytest.mark.parametrize(("name", "write", "type_name", "shape", "error"), MIXED)
def test_one_odd_entry_does_not_hide_the_rest(tmp_path, name, write, type_name, shape, error, mmap):
    path = tmp_path / name
    write(path)
    before = pt.memory.stats().num_allocs
    with pytest.raises(error, match=r"'odd' in .* names="):
        pt.load(path, mmap=mmap)
    with pytest.raises(error, match="'odd' in"):
        pt.load(path, mmap=mmap, names=["a", "odd"])
    assert pt.memory.stats().num_allocs == before

    loaded = pt.load(path, mmap=mmap, names=iter(["b", "a"]))
    assert list(loaded) == ["b", "a"]
    np.testing.assert_array_equal(loaded["a"].numpy(), A, strict=True)
    np.testing.assert_array_equal(loaded["b"].numpy(), B, strict=True)

    listed = kind_of(path).describe(path)
    assert sorted(listed) == ["a", "b", "odd"] and listed["a"].shape == (2, 3)
    assert isinstance(listed["odd"], Unreadable)
    assert (listed["odd"].type, listed["odd"].shape) == (type_name, shape)


@both_formats
def test_only_the_named_entries_take_memory(tmp_path, name):
    pt.save(tmp_path / name, {"small": A, "large": np.zeros(1 << 20, "u1")})
    before = pt.memory.stats().num_allocs
    assert list(pt.load(tmp_path / name, names="small")) == ["small"]
    assert pt.load(tmp_path / name, names=[]) == {}
    assert pt.memory.stats().num_allocs == before + 1


@both_formats
def test_an_unknown_name_gets_a_short_list_of_the_known(tmp_path, name):
    pt.save(tmp_path / name, {f"t{index:02}": B for index in range(50)})
    with pytest.raises(pt.UnknownNameError, match=r"no entry 'x'.*'t00'.*and 40 more"):
        pt.load(tmp_path / name, names=["t01", "x"])
    for names in [0], 0, b"t00":
        with pytest.raises(pt.ArgumentError, match="text"):
            pt.load(tmp_path / name, names=names)


@pytest.mark.parametrize("name", ["a.npy", "a.png"])
def test_a_file_of_one_tensor_has_no_names(tmp_path, name):
    pt.save(tmp_path / name, B.reshape(2, 2))
    with pytest.raises(pt.ArgumentError, match="holds one tensor"):
        pt.load(tmp_path / name, names=["a"])


def test_hugging_faces_loader_takes_a_labelled_file(tmp_path):
    need("torch")
    pt.save(tmp_path / "a.safetensors", {"a": pt.as_tensor(A, layout="HW")})
    loaded = need("huggingface_hub").load_state_dict_from_file(tmp_path / "a.safetensors")
    np.testing.assert_array_equal(loaded["a"].numpy(), A)


def test_the_same_labelled_tensors_give_the_same_bytes(tmp_path):
    contents = set()
    for _ in range(20):
        pt.save(tmp_path / "a.safetensors", {"a": pt.as_tensor(A, layout="HW")})
        contents.add((tmp_path / "a.safetensors").read_bytes())
    assert len(contents) == 1
