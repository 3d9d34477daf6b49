import importlib.util
import subprocess
from pathlib import Path

import numpy as np
import pytest

import pytensor as pt
from tests.exchange import capsules
from tests.exchange.capsules import opened
from tests.exchange.samples import assert_same, copied_bytes, ours, sample
from tests.support import ROOT, need_installed, need_tool

V1 = {"max_version": (1, 0)}


@pytest.mark.parametrize(
    ("max_version", "name"),
    [
        (None, b"dltensor"),
        ((0, 8), b"dltensor"),
        ((1, 0), b"dltensor_versioned"),
        ((7, 3), b"dltensor_versioned"),
    ],
)
def test_max_version_chooses_the_capsule(max_version, name):
    assert capsules.name_of(pt.zeros(3).__dlpack__(max_version=max_version)) == name


def test_a_view_is_described_in_elements_from_its_own_address():
    t = pt.zeros((4, 6), "int16")
    struct = opened(t[1:, ::2].__dlpack__(**V1))
    seen = struct.tensor
    assert (struct.major, struct.flags) == (1, 0)
    assert (seen.data, seen.byte_offset) == (t.address + 12, 0)
    assert (seen.shape[:2], seen.strides[:2]) == ([3, 3], [6, 2])
    assert (seen.code, seen.bits, seen.lanes) == (0, 16, 1)
    assert (seen.device_type, seen.device_id) == t.__dlpack_device__() == (1, 0)


def test_a_capsule_holds_the_memory_until_it_is_dropped():
    mark = pt.memory.mark()
    with pt.zeros(3) as t:
        capsule = t.__dlpack__()
    assert len(pt.memory.live(mark)) == 1
    del capsule
    assert pt.memory.live(mark) == []


def test_our_own_capsule_gives_back_the_root_and_the_labels():
    t = pt.zeros((2, 3), "int8", layout="NC", quantization=pt.Quantization(0.5, 1))
    back = pt.from_dlpack(t[:, 1:].__dlpack__(**V1))
    assert back.shares_buffer_with(t)
    assert (back.layout, back.quantization, back.offset) == ("NC", t.quantization, 1)


def test_read_only_is_a_flag_in_version_1_and_a_counted_copy_before_it():
    t = pt.as_tensor(b"abcd")
    before = copied_bytes()
    struct = opened(t.__dlpack__(**V1))
    assert (struct.flags, struct.tensor.data) == (capsules.READ_ONLY, t.address)
    assert opened(t.__dlpack__()).tensor.data != t.address
    assert copied_bytes() == before + 4
    with pytest.raises(BufferError, match="read-only"):
        t.__dlpack__(copy=False)


def test_copy_true_is_flagged_writable_and_not_counted():
    t = pt.as_tensor(b"abcd")
    with pt.memory.no_copies():
        struct = opened(t.__dlpack__(copy=True, **V1))
    assert struct.flags == capsules.IS_COPIED
    assert struct.tensor.data != t.address


def test_negative_strides_are_a_counted_copy():
    before = copied_bytes()
    assert_same(np.from_dlpack(ours("int32")[:, ::-1]), sample("int32")[:, ::-1])
    assert copied_bytes() == before + 96


def test_strides_that_are_not_whole_elements_are_a_copy():
    records = np.zeros(3, [("flag", "u1"), ("value", "f4")])
    records["value"] = 1, 2, 3
    t = pt.as_tensor(records["value"], copy=False)
    assert np.from_dlpack(t).tolist() == [1, 2, 3]
    with pytest.raises(BufferError, match="whole number"):
        t.__dlpack__(copy=False, **V1)


def test_no_copies_forbids_the_copy_of_an_export():
    with pt.memory.no_copies(), pytest.raises(pt.CopyRequiredError, match="negative"):
        np.from_dlpack(pt.zeros(3)[::-1])


def test_the_tensors_own_device_may_be_asked_for():
    t = pt.zeros(3)
    assert opened(t.__dlpack__(dl_device=(1, 0), copy=False)).tensor.data == t.address


@pytest.mark.parametrize("device", [(1, 1), (2, 0), (4, -1), (10, 0)])
def test_a_device_that_cannot_be_reached_is_a_buffer_error(device):
    with pytest.raises(BufferError):
        pt.zeros(3).__dlpack__(dl_device=device)


@pytest.mark.parametrize("stream", [-1, 0, 1])
def test_host_memory_takes_no_stream(stream):
    with pytest.raises(ValueError, match="stream"):
        pt.zeros(3).__dlpack__(stream=stream)


def test_a_window_exports_the_view_of_that_moment():
    port = pt.IOTensor(pt.TensorInfo((4,), "int64"))
    window = pt.SubTensor(port, (2,), (1,))
    port.set_tensor(np.arange(4))
    array = np.from_dlpack(window)
    port.set_tensor(np.zeros(4, "int64"))
    assert array.tolist() == [1, 2]


def test_our_structs_are_laid_out_as_the_real_headers():
    need_installed("tvm_ffi")
    theirs = Path(importlib.util.find_spec("tvm_ffi").origin).parent / "include"
    flags = ["-std=c11", "-fsyntax-only", "-Wall", "-Werror", "-isystem", theirs]
    source = Path(__file__).with_name("dlpack_layout.c")
    command = [need_tool("cc"), *flags, "-I", ROOT / "csrc/include", source]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
