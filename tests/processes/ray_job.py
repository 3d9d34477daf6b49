"""A job on a local Ray, which writes what it saw to report.json.

It is a program of its own, since Ray changes its driver's signal handlers, threads and environment.
"""

from examples.cluster import local_ray  # first, since it sets what Ray reads on import

# isort: split
import json
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil  # Ray brings it
import ray.data

import pytensor as pt
from pytensor.ray import Predictor

ROWS, WIDTH = 240, 1024


class Witness(Predictor):
    """Says who ran each batch and where it lay. The first to meet row 130 is killed."""

    def __init__(self, snapshot, folder):
        super().__init__(snapshot, threads=1, copy=False)
        self.folder = Path(folder)
        (self.folder / f"actor-{os.getpid()}").touch()

    def __call__(self, batch):
        while len(list(self.folder.glob("actor-*"))) < 2:
            time.sleep(0.05)
        results = super().__call__(batch)
        if 130 in batch["id"] and not (self.folder / "killed").exists():
            (self.folder / "killed").write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        facts = {
            "pid": os.getpid(),
            "in_store": "plasma" in mapping_at(batch["x"].ctypes.data),
            "bytes_copied": pt.memory.stats().bytes_copied,
            "bytes_borrowed": pt.memory.stats().bytes_borrowed,
        }
        return results | {name: np.full(len(batch["id"]), fact) for name, fact in facts.items()}


def mapping_at(address):
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(bound, 16) for bound in line.split()[0].split("-"))
        if start <= address < end:
            return line
    return ""


def survey():
    """The commands of this program's processes, and the hosts that their sockets touch."""
    commands, hosts = [], set()
    for process in psutil.Process(), *psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            commands.append(" ".join(process.cmdline()))
            for link in process.net_connections():
                hosts.update(end.ip for end in (link.laddr, link.raddr) if end)
    return {"commands": commands, "hosts": sorted(hosts)}


def main(folder):
    with pt.Computation.load(folder / "model.onnx") as model:
        snapshot = model.snapshot()
    (folder / "model.onnx").unlink()
    items = [{"id": row, "x": np.full(WIDTH, row, np.float32)} for row in range(ROWS)]
    with local_ray(cpus=2):
        dataset = ray.data.from_items(items, override_num_blocks=12).map_batches(
            Witness,
            fn_constructor_args=[snapshot, str(folder)],
            compute=ray.data.ActorPoolStrategy(size=2),
            batch_size=10,
        )
        rows = dataset.take_all()
        report = {"rows": rows, **survey()}
    (folder / "report.json").write_text(json.dumps(report, default=lambda value: value.tolist()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
