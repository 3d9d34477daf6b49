"""Find the sharpest parts of a photo, with a model that runs in two Ray actors.

    pip install ".[onnx,ray]"
    python examples/cluster.py [PHOTO]

It downloads nothing, and starts a Ray of its own that stays on this machine. On a real cluster,
leave `local_ray` out: the rest is the same.
"""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

# Ray reads these as it is imported. Despite its name, the second works on Linux too: it keeps Ray
# on loopback, and from finding the machine's address by way of a public DNS server.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

import numpy as np
import onnx
import ray.data
from matplotlib import get_data_path
from PIL import Image, ImageOps

import pytensor as pt
from pytensor.ray import Predictor

SAMPLE_PHOTO = Path(get_data_path(), "sample_data", "grace_hopper.jpg")
SIDE = 32

# The root mean square of a tile's Laplacian.
SHARPNESS = """
<ir_version: 8, opset_import: ["": 17]>
sharpness (uint8[batch,1,height,width] tile) => (float[batch] sharpness)
<float[1,1,3,3] laplacian = {0, 1, 0, 1, -4, 1, 0, 1, 0}> {
    real = Cast<to = 1>(tile)
    edges = Conv(real, laplacian)
    squares = Mul(edges, edges)
    mean = ReduceMean<axes = [1, 2, 3], keepdims = 0>(squares)
    sharpness = Sqrt(mean)
}
"""


def main(path: Path) -> None:
    with pt.Computation.load(onnx.parser.parse_model(SHARPNESS).SerializeToString()) as model:
        snapshot = model.snapshot()  # The whole model, so no worker needs its file.

    with Image.open(path) as photo:
        grey = np.asarray(ImageOps.exif_transpose(photo).convert("L"))
    rows = [
        {"corner": str(tile.window.coords), "tile": tile.window.numpy()[None]}
        for tile in pt.tiles(pt.as_tensor(grey), (SIDE, SIDE))
    ]

    with local_ray(cpus=2):
        # The column "tile" feeds the input of that name, straight from Ray's object store. The
        # output becomes the column "sharpness", and "corner" passes through.
        scored = ray.data.from_items(rows, override_num_blocks=4).map_batches(
            Predictor,
            fn_constructor_args=[snapshot],
            fn_constructor_kwargs={"threads": 1, "copy": False},
            compute=ray.data.ActorPoolStrategy(size=2),
            batch_size=32,
        )
        results = scored.take_all()

    print(f"{len(results)} tiles; the sharpest, by row and column:")
    for row in sorted(results, key=lambda row: -row["sharpness"])[:3]:
        print(f"  {row['sharpness']:6.1f}  {row['corner']}")


@contextmanager
def local_ray(cpus: int) -> Iterator[None]:
    """A small Ray that listens on loopback and contacts nothing outside."""
    if ray._private.ray_constants.ENABLE_RAY_CLUSTER:
        raise RuntimeError("Ray was imported too early to keep it on loopback: import this first")
    # Even with the dashboard and usage statistics off, Ray starts the dashboard's process, which
    # asks three clouds' metadata services where it is. No setting stops that, so it is not started.
    with patch("ray._private.node.Node.start_api_server"):
        ray.init(
            address="local",
            num_cpus=cpus,
            num_gpus=0,
            resources={"TPU": 0},  # Detecting one asks a metadata service too.
            object_store_memory=100 * 2**20,
            include_dashboard=False,
            logging_level="error",
        )
    logging.getLogger("ray.data").setLevel(logging.WARNING)
    try:
        yield
    finally:
        ray.shutdown()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else SAMPLE_PHOTO)
