import subprocess
import sys

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

import pytensor as pt
from tests.support import ROOT, need, need_installed, run_python
from tests.targets.kits import need_opencl, noise, values


def example(name):
    need_installed("onnx")
    need_installed("onnxruntime")
    return need(f"examples.{name}")


def run_script(name, *arguments):
    example(name)
    command = [sys.executable, ROOT / "examples" / f"{name}.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def convolved(planes, weights):
    patches = sliding_window_view(np.pad(planes, [(0, 0), (1, 1), (1, 1)]), (3, 3), (1, 2))
    return np.einsum("chwij,mcij->mhw", patches, weights)


def edges_of(image):
    bell = np.outer([1, 2, 1], [1, 2, 1]) / 16
    smooth = convolved(image.transpose(2, 0, 1), np.array([[bell / 4, bell / 2, bell / 4]]))
    curved = convolved(smooth, 2 * np.array([[[[0, 1, 0], [1, -4, 1], [0, 1, 0]]]]))
    return np.rint(abs(curved[0])).clip(0, 255)


def test_groups_in_windows_give_the_unsplit_convolution(target):
    module = example("grouped_convolution")
    image, weights = module.sample()
    pairs = zip(np.split(image[0], 4), np.split(weights, 4), strict=True)
    expected = np.concatenate([convolved(*pair) for pair in pairs])
    assert_array_equal(values(module.grouped(image, weights, target))[0], expected)


def test_groups_on_opencl_allocate_only_the_three_whole_tensors():
    need_opencl()
    module = example("grouped_convolution")
    before = pt.memory.stats().num_allocs
    module.grouped(*module.sample(), "opencl")
    assert pt.memory.stats().num_allocs == before + 3


def test_the_grouped_convolution_script_reports_both_targets():
    need_opencl()
    done = run_script("grouped_convolution")
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        f"{target}: 4 groups equal the unsplit result, with 0 bytes of hidden copies"
        for target in ("cpu", "opencl")
    ]


@pytest.mark.parametrize("shape", [(150, 203), (64, 65), (5, 300)])
def test_tiles_leave_no_seam(tmp_path, shape):
    image = noise((*shape, 3))
    np.save(tmp_path / "image.npy", image)
    example("tiled_inference").find_edges(tmp_path / "image.npy", tmp_path / "edges.npy", tile=64)
    assert_array_equal(np.load(tmp_path / "edges.npy"), edges_of(image))


def test_8000_by_8000_pixels_take_the_memory_of_1200_by_1200(tmp_path):
    example("tiled_inference")
    printed = run_python(f"""
        import tracemalloc
        from pathlib import Path
        import pytensor as pt
        from examples.tiled_inference import draw, find_edges
        folder = Path({str(tmp_path)!r})
        for size in (1200, 8000):
            draw(folder / "image.npy", size, size)
            pt.memory.reset_peak()
            tracemalloc.start()
            find_edges(folder / "image.npy", folder / "edges.npy")
            print(pt.memory.stats().peak_bytes_in_use, tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    """)
    (small, _), (large, of_numpy) = (map(int, line.split()) for line in printed.splitlines())
    assert large == small < 30e6
    assert of_numpy < 1e6
    image, edges = (np.load(tmp_path / name, "r") for name in ("image.npy", "edges.npy"))
    assert_array_equal(edges[-600:, -600:], edges_of(image[-602:, -602:])[2:, 2:])
    for path in list(tmp_path.iterdir()):
        path.unlink()


def test_the_tiling_script_takes_files_and_never_overwrites_its_image(tmp_path):
    image = tmp_path / "image.npy"
    np.save(image, noise((600, 20, 3)))
    assert "overwrite" in run_script("tiled_inference", image, image).stderr
    done = run_script("tiled_inference", image, tmp_path / "edges.npy")
    assert done.stdout.startswith("600 x 20 pixels in 2 tiles"), done.stderr
