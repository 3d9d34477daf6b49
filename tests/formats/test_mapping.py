import ctypes
import json
import os

import numpy as np
import pytest

import pytensor as pt
from tests.support import resident_bytes
from tests.systems import WINDOWS, windows_lacks

VALUES = np.arange(1000, dtype="f4")
each_suffix = pytest.mark.parametrize("suffix", [".npy", ".npz", ".safetensors"])


def mapped(path):
    loaded = pt.load(path, mmap=True)
    return loaded.popitem()[1] if isinstance(loaded, dict) else loaded


def sparse_file(path, nbytes):
    """All zeros but the last byte, and with no room taken on disk."""
    with path.open("wb") as file:
        if path.suffix == ".npy":
            header = {"descr": "|u1", "fortran_order": False, "shape": (nbytes,)}
            np.lib.format.write_array_header_1_0(file, header)
        else:
            entry = {"dtype": "U8", "shape": [nbytes], "data_offsets": [0, nbytes]}
            header = json.dumps({"x": entry}).encode()
            file.write(len(header).to_bytes(8, "little") + header)
        file.seek(nbytes - 1, os.SEEK_CUR)
        file.write(b"\7")


@pytest.mark.parametrize("suffix", [".npy", ".safetensors"])
@pytest.mark.parametrize(
    "nbytes",
    [2**31 + 64, pytest.param(2**39, marks=windows_lacks("overcommitting"))],
    ids=["2 GB", "more than memory"],
)
def test_opening_a_large_file_costs_under_20_mb(tmp_path, suffix, nbytes):
    path = tmp_path / f"large{suffix}"
    sparse_file(path, nbytes)
    before = resident_bytes()
    tensor = mapped(path)
    if not WINDOWS:  # which cannot delete a file that is mapped
        path.unlink()
    assert (tensor.shape, tensor[0].item(), tensor[-1].item()) == ((nbytes,), 0, 7)
    assert resident_bytes() - before < 20e6
    tensor.release()
    path.unlink(missing_ok=True)


def test_opening_a_large_npz_reads_none_of_it(tmp_path):
    np.savez(tmp_path / "large.npz", x=np.zeros(48_000_000, "u1"))
    before = resident_bytes()
    tensor = mapped(tmp_path / "large.npz")
    assert tensor.describe().allocator_name == "mmap"
    assert resident_bytes() - before < 20e6


@each_suffix
def test_a_consumer_that_ignores_the_read_only_flag_leaves_the_file_alone(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    pt.save(path, VALUES)
    contents = path.read_bytes()
    tensor = mapped(path)
    with pytest.raises(pt.ReadOnlyError):
        tensor[0] = 1
    ctypes.memset(tensor.address, 0xFF, tensor.nbytes)
    assert np.isnan(tensor.numpy()).all()
    assert path.read_bytes() == contents


@each_suffix
@windows_lacks("way to replace a file that is mapped")
def test_a_mapped_tensor_can_be_saved_over_its_own_file(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    pt.save(path, VALUES)
    tensor = mapped(path)
    pt.save(path, tensor[:10])
    assert tensor.tolist() == VALUES.tolist()
    assert mapped(path).tolist() == VALUES[:10].tolist()


def test_each_member_of_an_npz_is_found_after_the_file_has_been_mapped(tmp_path):
    """Mapping must not move the position that the next member's header is read from."""
    arrays = {f"a{size}": np.arange(size) for size in (5000, 3, 7, 900, 1, 20_000, 2)}
    np.savez(tmp_path / "a.npz", **arrays)
    for name, tensor in pt.load(tmp_path / "a.npz", mmap=True).items():
        np.testing.assert_array_equal(tensor.numpy(), arrays[name])


@pytest.mark.parametrize("suffix", [".npz", ".safetensors"])
def test_a_files_tensors_share_one_root_which_goes_with_the_last(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    pt.save(path, {"a": VALUES, "b": VALUES + 1})
    mark = pt.memory.mark()
    with pt.memory.no_copies():
        tensors = pt.load(path, mmap=True)
    [root] = pt.memory.live(mark)
    assert (root.name, root.requested_bytes) == (path.name, path.stat().st_size)
    array = tensors["b"].numpy()
    del tensors
    assert array[-1] == 1000
    del array
    assert pt.memory.live(mark) == []


@pytest.mark.parametrize(
    ("name", "write", "reason"),
    [
        ("a.npy", lambda path: np.save(path, VALUES.astype(">f4")), "other byte order"),
        ("a.npz", lambda path: np.savez_compressed(path, VALUES), "compressed"),
    ],
)
def test_what_cannot_be_mapped_is_a_counted_copy(tmp_path, name, write, reason):
    write(tmp_path / name)
    before = pt.memory.stats().bytes_copied
    assert mapped(tmp_path / name).tolist() == VALUES.tolist()
    assert pt.memory.stats().bytes_copied - before == 4000
    with pt.memory.no_copies(), pytest.raises(pt.CopyRequiredError, match=reason):
        mapped(tmp_path / name)
