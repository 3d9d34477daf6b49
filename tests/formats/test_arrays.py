"""`load` and `save` against NumPy's and safetensors' own."""

import json
import zipfile

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import pytensor as pt
from tests.systems import needs_byte_names

NUMPY_DTYPES = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()  # noqa: SIM905
ML_DTYPES = [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
BLOCK = np.arange(24, dtype="f4").reshape(2, 3, 4)

both_ways = pytest.mark.parametrize("mmap", [False, True])
each_suffix = pytest.mark.parametrize("suffix", [".npy", ".npz", ".safetensors"])


def only(loaded):
    return loaded["arr_0"] if isinstance(loaded, dict) else loaded


def read_elsewhere(path):
    if path.suffix == ".safetensors":
        return only(safetensors.numpy.load_file(path))
    if path.suffix == ".npz":
        with np.load(path) as archive:
            return archive["arr_0"]
    return np.load(path)


def same(tensor, array):
    np.testing.assert_array_equal(np.asarray(tensor), array, strict=True)


@both_ways
@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_numpys_files_load(tmp_path, dtype, mmap):
    array = BLOCK.astype(dtype)
    np.save(tmp_path / "a.npy", array)
    np.savez(tmp_path / "a.npz", first=array, second=array[1])
    same(pt.load(tmp_path / "a.npy", mmap=mmap), array)
    loaded = pt.load(str(tmp_path / "a.npz"), mmap=mmap)
    assert list(loaded) == ["first", "second"]
    same(loaded["second"], array[1])


@both_ways
@pytest.mark.parametrize("writer", [np.save, np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">i8", ">c8"])
def test_fortran_order_and_big_endian_give_the_same_values(tmp_path, dtype, order, writer, mmap):
    path = tmp_path / ("a.npy" if writer is np.save else "a.npz")
    writer(path, BLOCK.astype(dtype, order=order))
    tensor = only(pt.load(path, mmap=mmap))
    same(tensor, BLOCK.astype(dtype[1:]))
    assert tensor.readonly == mmap


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_each_version_of_npy_loads(tmp_path, version):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array(file, BLOCK, version)
    same(pt.load(tmp_path / "a.npy"), BLOCK)


@each_suffix
@settings(max_examples=25)
@given(st.data())
def test_any_view_saves_as_its_values(tmp_path_factory, suffix, data):
    shapes = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)
    whole = data.draw(arrays.arrays(st.sampled_from(NUMPY_DTYPES[:-1]), shapes))
    whole = whole.transpose(data.draw(st.permutations(range(whole.ndim))))
    view = whole[(*(data.draw(st.slices(size)) for size in whole.shape), ...)]
    path = tmp_path_factory.getbasetemp() / f"view{suffix}"
    pt.save(path, pt.as_tensor(view))
    same(read_elsewhere(path), view)
    same(only(pt.load(path, mmap=data.draw(st.booleans()))), view)


def test_a_transposed_tensor_saved_as_safetensors_keeps_its_values(tmp_path):
    pt.save(tmp_path / "a.safetensors", {"arr_0": pt.as_tensor(BLOCK).transpose()})
    same(read_elsewhere(tmp_path / "a.safetensors"), BLOCK.T)


@both_ways
@pytest.mark.parametrize("extra", range(4))
def test_a_safetensors_header_of_any_length_gives_the_same_values(tmp_path, extra, mmap):
    header = json.dumps({"x": {"dtype": "F32", "shape": [2, 3, 4], "data_offsets": [0, 96]}})
    header = header.encode() + b" " * extra
    path = tmp_path / "a.safetensors"
    path.write_bytes(len(header).to_bytes(8, "little") + header + BLOCK.tobytes())
    tensor = pt.load(path, mmap=mmap)["x"]
    same(tensor, BLOCK)
    same(tensor.to("float64"), BLOCK.astype("f8"))


@both_ways
@pytest.mark.parametrize("dtype", ML_DTYPES)
def test_safetensors_keeps_the_narrow_floats(tmp_path, dtype, mmap):
    array = BLOCK.astype(dtype)
    safetensors.numpy.save_file({"x": array}, tmp_path / "theirs.safetensors")
    pt.save(tmp_path / "ours.safetensors", {"x": array})
    theirs = (tmp_path / "theirs.safetensors").read_bytes()
    assert (tmp_path / "ours.safetensors").read_bytes() == theirs
    loaded = pt.load(tmp_path / "theirs.safetensors", mmap=mmap)["x"]
    assert (loaded.dtype, loaded.numpy().tobytes()) == (array.dtype, array.tobytes())


@both_ways
def test_safetensors_keeps_layout_and_quantization(tmp_path, mmap):
    per_axis = pt.Quantization([0.1, 0.2, 0.3], [1, -2, 3], axis=1)
    stored = BLOCK.astype("i1")
    tensors = {
        "whole": pt.as_tensor(stored, quantization=pt.Quantization(0.5, -3)),
        "axis": pt.as_tensor(stored, layout="HCW", quantization=per_axis).transpose("CHW"),
        "plain": stored,
    }
    pt.save(tmp_path / "a.safetensors", tensors)
    loaded = pt.load(tmp_path / "a.safetensors", mmap=mmap)
    assert loaded["whole"].quantization == pt.Quantization(0.5, -3)
    assert loaded["axis"].quantization == pt.Quantization([0.1, 0.2, 0.3], [1, -2, 3], axis=0)
    assert [loaded[name].layout for name in tensors] == [None, "CHW", None]
    assert loaded["plain"].quantization is None
    same(loaded["axis"], stored.transpose(1, 0, 2))


@pytest.mark.parametrize(
    ("name", "tensor", "words"),
    [
        ("a.npy", BLOCK.astype(ml_dtypes.bfloat16), "cannot hold bfloat16.*safetensors"),
        ("a.npz", BLOCK.astype(ml_dtypes.float8_e5m2), "cannot hold float8_e5m2"),
        ("a.safetensors", BLOCK.astype("c16"), "cannot hold complex128"),
        ("a.npz", pt.zeros(3, "int8", quantization=pt.Quantization(2)), "cannot hold quantization"),
    ],
)
def test_a_format_says_what_it_cannot_hold(tmp_path, name, tensor, words):
    with pytest.raises(pt.DTypeError, match=words):
        pt.save(tmp_path / name, tensor)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".npz", ".safetensors"])
def test_odd_names_are_kept(tmp_path, suffix):
    names = [
        "file",
        "allow_pickle",
        "serving_default_x:0",
        "a/b",
        "../up",
        "é 画",
        "x.npy",
        "",
        "a/",
    ]
    path = tmp_path / f"a{suffix}"
    pt.save(path, {name: np.array([i]) for i, name in enumerate(names)})
    assert {name: t.item() for name, t in pt.load(path).items()} == {
        name: i for i, name in enumerate(names)
    }


@pytest.mark.parametrize(
    ("name", "tensors"),
    [
        ("a.npy", {"x": BLOCK}),
        ("a.npz", {1: BLOCK}),
        ("a.npz", {"a\0b": BLOCK}),
        ("a.safetensors", {"\udcff": BLOCK}),
        ("a.safetensors", {"__metadata__": BLOCK}),
    ],
)
def test_names_that_would_be_lost_are_refused(tmp_path, name, tensors):
    with pytest.raises(pt.ArgumentError):
        pt.save(tmp_path / name, tensors)


@each_suffix
@pytest.mark.parametrize("stem", ["données 画像", pytest.param("\udcff", marks=needs_byte_names)])
def test_upper_case_suffixes_and_any_path_work(tmp_path, stem, suffix):
    path = tmp_path / f"{stem}{suffix.upper()}"
    pt.save(path, BLOCK)
    assert list(tmp_path.iterdir()) == [path]
    same(only(pt.load(path)), BLOCK)
    same(only(pt.load(path, mmap=True)), BLOCK)


@each_suffix
def test_windows_lists_and_big_endian_arrays_save_with_no_hidden_copy(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    window = pt.SubTensor(BLOCK, (1, 2, 2), (1, 1, 1))
    for value, expected in [
        (window, BLOCK[1:, 1:, 1:3]),
        ([1.5, 2], np.array([1.5, 2])),
        (BLOCK.astype(">f4"), BLOCK),
    ]:
        with pt.memory.no_copies():
            pt.save(path, value)
        same(read_elsewhere(path), expected)


@each_suffix
def test_a_loaded_tensor_is_in_the_ledger_under_its_files_name(tmp_path, suffix):
    pt.save(tmp_path / f"a{suffix}", BLOCK)
    with pt.memory.leak_check(), pt.memory.no_copies(), only(pt.load(tmp_path / f"a{suffix}")) as t:
        assert (t.describe().name, t.describe().requested_bytes) == (f"a{suffix}", 96)
        assert t.address % 64 == 0
        assert not t.readonly


def test_a_saved_npz_is_a_sound_archive_whose_members_map_aligned(tmp_path):
    pt.save(tmp_path / "a.npz", {"é" * n: np.ones(n, "u1") for n in range(1, 9)})
    with zipfile.ZipFile(tmp_path / "a.npz") as archive:
        assert archive.testzip() is None
    assert {t.address % 64 for t in pt.load(tmp_path / "a.npz", mmap=True).values()} == {0}
