"""The programs in examples/native, built against the installed library and checked with NumPy."""

import re
import sys

import numpy as np
import pytest

from tests.native.tools import cmake_build, run, under_valgrind
from tests.support import ROOT, need

EXAMPLES = ROOT / "examples/native"
WARNINGS = "-Wall -Wextra -Werror"
BATCH_BYTES = 4 * 3 * 224 * 224 * 4

FRAME = np.fromfunction(lambda y, x, c: (x + 2 * y + 50 * c) % 256, (480, 640, 3), dtype=int)
SLOT = (FRAME[128:352, 208:432, ::-1] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]


def check_output(printed, values, peak_bytes):
    numbers = [float(number) for number in re.findall(r"-?\d\.\d{4}", printed)]
    assert numbers == pytest.approx(values, abs=2e-4)
    assert printed.endswith(f"peak {peak_bytes} bytes, 0 in use\n")


def test_c_normalises_a_frame_into_a_batch(prefix, tmp_path):
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_FLAGS={WARNINGS}"]
    cmake_build(EXAMPLES / "c", tmp_path, *settings)
    check_output(under_valgrind(tmp_path / "normalise"), SLOT[10, 20], BATCH_BYTES)


def test_recipes_work_from_c_and_cpp(prefix, tmp_path):
    flags = [f"-DCMAKE_{language}_FLAGS={WARNINGS}" for language in ("C", "CXX")]
    cmake_build(EXAMPLES / "letterbox", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", *flags)
    cv2 = need("cv2")
    nv12 = np.fromfunction(lambda y, x: x + 2 * y, (1080, 1280), dtype=int).astype(np.uint8)
    pixel = cv2.resize(cv2.cvtColor(nv12, cv2.COLOR_YUV2RGB_NV12), (416, 234))[100 - 91, 20] / 255
    assert under_valgrind(tmp_path / "letterbox").splitlines() == [
        "pixel (100, 20): {:.4f} {:.4f} {:.4f}".format(*pixel),
        "box in the frame: 320 120 640 720",
    ]
    assert under_valgrind(tmp_path / "text_lines").splitlines() == [
        "200 columns, ending at (150, 40)",
        "240 columns, ending at (220, 220)",
    ]


def test_luajit_needs_only_its_ffi(search_paths):
    printed = run("luajit", EXAMPLES / "luajit/normalise.lua", env=search_paths)
    check_output(printed, SLOT[10, 20], BATCH_BYTES + FRAME.size)


def test_a_plugin_shares_pythons_ledger(tmp_path):
    package = run("pytensor", "config", "--cmake-dir").rstrip("\n")
    settings = [f"-Dpytensor_DIR={package}", f"-DCMAKE_C_FLAGS={WARNINGS}"]
    cmake_build(EXAMPLES / "camera", tmp_path, *settings)
    # Python frees little at exit, so leaks are the ledger's to show. And 3.11 reads the unset digit
    # of a zero, which taints every use of that number.
    printed = under_valgrind(
        "--leak-check=no",
        "--undef-value-errors=no",
        sys.executable,
        EXAMPLES / "camera/preview.py",
        tmp_path / "libcamera.so",
        env={"PYTHONMALLOC": "malloc"},
    )
    assert printed.splitlines() == [
        "a view holds the frame: 1 free, live ['frame (camera)']",
        "the display holds the picture: 2 free, live ['picture (pool)']",
        f"checksum {FRAME[:16, :16].sum()}",
        "shown: 2 free, live []",
    ]
