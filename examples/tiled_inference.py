"""Run a model over an image of any size, tile by tile, with no seams and in constant memory.

    pip install ".[onnx]"
    python examples/tiled_inference.py [IMAGE.npy EDGES.npy]

The image is uint8, height x width x 3. With no arguments, one of 8000 x 8000 is drawn in a
temporary folder. Both files are mapped, so the system pages them in and out, and the only memory
that is allocated is one tile's. The model finds edges.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from numpy.lib.format import open_memmap

import pytensor as pt

TILE = 512
HALO = 2  # Each 3 x 3 convolution looks one pixel further.


def find_edges(source: Path, result: Path, tile: int = TILE) -> int:
    """Returns the number of tiles."""
    image = pt.load(source, mmap=True)
    if image.dtype != np.uint8 or image.shape[2:] != (3,):
        raise pt.ShapeError(f"{source} is {image.info}, not u8[height,width,3]")
    if result.exists() and result.samefile(source):
        raise pt.ArgumentError(f"the result would overwrite the image, {source}")
    image = pt.as_tensor(image, layout="HWC")
    edges = pt.as_tensor(open_memmap(result, "w+", np.uint8, image.shape[:2]))
    height, width = (min(tile, size) for size in edges.shape)

    count = 0
    with pt.Computation.load(edge_model(), layouts={"image": "NCHW"}) as model:
        io = model.bind(copy=False)
        given = io.allocate("image", (1, 3, height, width))
        found = io.allocate("edges", (1, 1, height, width))[0, 0]
        for window, keep, place in pt.tiles(image, (height, width, 3), halo=(HALO, HALO, 0)):
            given.copy_from(window)  # uint8 HWC to float32 NCHW, straight from the file
            io.run()
            edges[place[:2]] = found[keep[:2]]  # The border, which saw the tile's edge, is dropped.
            count += 1
    return count


def edge_model() -> bytes:
    """Grey, a blur, and the size of the Laplacian. Its weights keep every sum exact."""
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        edges (float[1,3,h,w] image) => (float[1,1,h,w] edges) {
            smooth = Conv<pads = [1, 1, 1, 1]>(image, blur)
            curved = Conv<pads = [1, 1, 1, 1]>(smooth, laplacian)
            edges = Abs(curved)
        }""")
    bell = np.array([1, 2, 1]) / 4
    weights = {
        "blur": np.einsum("c,h,w->chw", bell, bell, bell)[None],
        "laplacian": np.array([[[[0, 2, 0], [2, -8, 2], [0, 2, 0]]]]),
    }
    for name, values in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype("f4"), name))
    return bytes(model.SerializeToString())


def draw(path: Path, height: int, width: int) -> None:
    """A fine pattern, so that any seam would show."""
    image = open_memmap(path, "w+", np.uint8, (height, width, 3))
    across = np.arange(width * 3, dtype=np.uint32).reshape(width, 3)
    for row in range(height):
        image[row] = (across * (row % 7 + 1) // 5) ^ row


def main(source: Path, result: Path) -> None:
    count = find_edges(source, result)
    height, width = pt.load(result, mmap=True).shape
    account = pt.memory.stats()
    print(
        f"{height} x {width} pixels in {count} tiles: peak {account.peak_bytes_in_use / 1e6:.1f} "
        f"MB, {account.bytes_copied} bytes of hidden copies"
    )


if __name__ == "__main__":
    if len(sys.argv) not in (1, 3):
        sys.exit("usage: tiled_inference.py [IMAGE.npy EDGES.npy]")
    try:
        with TemporaryDirectory() as folder:
            paths = sys.argv[1:] or [f"{folder}/image.npy", f"{folder}/edges.npy"]
            if not sys.argv[1:]:
                draw(Path(paths[0]), 8000, 8000)
            main(*map(Path, paths))
    except (pt.Error, OSError) as error:
        sys.exit(str(error))
