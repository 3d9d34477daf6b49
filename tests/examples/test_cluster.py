import numpy as np
from PIL import Image

from tests.support import need_installed, run_python


def test_the_script_finds_the_tiles_that_numpy_finds_sharpest(tmp_path):
    for package in "matplotlib", "onnx", "onnxruntime", "pyarrow", "ray":
        need_installed(package)
    grey = np.random.default_rng(0).integers(0, 256, (128, 160), np.uint8)
    Image.fromarray(grey).save(tmp_path / "noise.png")
    printed = run_python(
        f"""
        import runpy, sys
        sys.argv[1:] = [{str(tmp_path / "noise.png")!r}]
        runpy.run_path("examples/cluster.py", run_name="__main__")
        """,
        timeout=600,
    )

    scores = {}
    for row, column in np.ndindex(4, 5):
        t = grey[row * 32 :, column * 32 :][:32, :32].astype(float)
        edges = t[:-2, 1:-1] + t[2:, 1:-1] + t[1:-1, :-2] + t[1:-1, 2:] - 4 * t[1:-1, 1:-1]
        scores[row * 32, column * 32] = np.sqrt(np.mean(edges**2))
    best = sorted(scores, key=scores.get, reverse=True)[:3]
    assert "20 tiles" in printed
    assert "\n".join(f"  {scores[corner]:6.1f}  {corner}" for corner in best) in printed
