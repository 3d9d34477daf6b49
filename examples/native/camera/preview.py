"""Take frames from a C plug-in and give it a picture back, in one ledger: preview.py PLUGIN"""

import ctypes
import sys
from pathlib import Path

import pytensor as pt


def load(path: str) -> ctypes.CDLL:
    plugin = ctypes.CDLL(str(Path(path).resolve()))
    plugin.camera_capture.restype = ctypes.c_void_p
    plugin.display_show.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64]
    plugin.display_show.restype = ctypes.c_bool
    plugin.display_refresh.restype = ctypes.c_int64
    return plugin


def report(moment: str, plugin: ctypes.CDLL) -> None:
    live = [f"{root.name} ({root.allocator_name})" for root in pt.memory.live()]
    print(f"{moment}: {plugin.camera_free_frames()} free, live {live}")


def main(path: str) -> None:
    plugin = load(path)

    with pt.native.adopt(plugin.camera_capture()) as frame:
        corner = frame[:16, :16]
    report("a view holds the frame", plugin)

    with corner, pt.empty(corner.shape, "uint8", name="picture") as picture:
        picture.copy_from(corner)
        # The display reads later, so it gets a reference of its own.
        reference = pt.TensorReference(picture).detach()
        if not plugin.display_show(reference, picture.address, picture.nbytes):
            sys.exit("the display could not start its thread")
    report("the display holds the picture", plugin)

    print("checksum", plugin.display_refresh())
    report("shown", plugin)


if __name__ == "__main__":
    main(sys.argv[1])
