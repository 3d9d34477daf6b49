"""`pytensor demo`: a photograph through a small model, tile by tile."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

import click
import numpy as np

import pytensor as pt
from pytensor.cli import demo_model
from pytensor.cli.account import Account, say_account
from pytensor.cli.inputs.pictures import warnings_about
from pytensor.cli.text import complain, plain_warnings, say, say_heading, say_table
from pytensor.display import counted, size_text
from pytensor.formats.atomic import check_replaceable
from pytensor.formats.picture_file import PictureFile
from pytensor.image import Recipe
from pytensor.image.decoding import frame_of

_TILE = 128
_MOST_PIXELS_UNTILED = 4_000_000  # the check takes about 70 bytes for each
_LAYOUTS = {"image": "NCHW", "edges": "NCHW"}


@click.command()
@click.argument("image", required=False, type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="pytensor-demo.png",
    show_default=True,
    help="The picture to write.",
)
@plain_warnings()
def demo(image: Path | None, out: Path) -> None:
    """Find a photograph's edges with a small model, tile by tile.

    It needs no download. IMAGE is matplotlib's sample photograph by default.
    """
    for package in ("onnxruntime", "onnx"):
        _folder_of(package)
    image = image or _folder_of("matplotlib") / "mpl-data" / "sample_data" / "grace_hopper.jpg"
    check_replaceable(out)
    if out.exists() and image.exists() and out.samefile(image):
        raise pt.ArgumentError(f"the result would replace {str(image)!r}: give another --out")

    program = demo_model.build()
    account = Account()
    story = _demonstrate(program, image, out, account)
    figures = account.close()

    say("Edges of a photograph, tile by tile", bold=True)
    say_table(story)
    say_account(figures)
    say_heading(f"Saved {out}")


def _folder_of(package: str) -> Path:
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise pt.ServiceError(
            f'the demo needs {package!r}: run `pip install ".[onnx]"` in pytensor\'s checkout'
        )
    return Path(spec.origin).parent


def _read_photo(path: Path) -> pt.Tensor:
    file = PictureFile(path)
    picture = file.read_picture()
    for warning in warnings_about(file, picture, background=None):
        complain(f"Warning: {warning}")
    return Recipe().apply(frame_of(picture), "uint8", layout="HWC")


def _demonstrate(program: bytes, image: Path, out: Path, account: Account) -> list[tuple[str, str]]:
    with account.stage("load"):
        model = pt.Computation.load(program, "onnxruntime", layouts=_LAYOUTS)
    with model:
        with account.stage("read"):
            pixels = _read_photo(image)
        # Windows are cut from this name, so they would follow it to a video's next frame.
        photo = pt.IOTensor(pt.TensorInfo((None, None, 3), "uint8", layout="HWC", name="photo"))
        photo.set_tensor(pixels)
        height, width, _ = photo.shape
        tile = (min(height, _TILE), min(width, _TILE))
        picture, count = _trace_edges(model, photo, tile, account)
        with account.stage("save"):
            pt.save(out, picture)
        story = [
            ("photo", f"{image.name}, {width} x {height}"),
            ("model", str(model.program_shape)),
            ("tiles", f"{counted(count, 'window')} of {tile[1]} x {tile[0]}, read in place"),
        ]
        if height * width <= _MOST_PIXELS_UNTILED:
            with account.uncounted():
                story.append(("check", _compare_with_untiled(model, photo, picture)))

    # A reference outlives its tensor, so it can tell whether anything else still holds the memory.
    with pt.TensorReference(picture) as reference:
        picture.release()
        root = reference.describe()
    assert root is not None
    holders = "nothing else" if root.has_single_reference else "something else"
    story.insert(
        3, ("result", f"one buffer of {size_text(root.requested_bytes)}, which {holders} holds")
    )
    return story


def _trace_edges(
    model: pt.Computation, photo: pt.IOTensor, tile: tuple[int, int], account: Account
) -> tuple[pt.Tensor, int]:
    """The picture, and how many tiles it took."""
    picture = pt.empty(photo.shape, "uint8", layout="HWC", name="picture")
    io = model.bind(copy=False)  # a hidden copy is now an error
    for port in io:
        io.allocate(port, (1, 3, *tile))
    image, edges = io["image"], io["edges"]  # GraphTensors, whose memory every run reuses

    tiles = list(pt.tiles(photo, (*tile, 3), halo=(demo_model.HALO, demo_model.HALO, 0)))
    for window, keep, place in tiles:  # each window is a SubTensor
        with account.stage("convert"):
            image.copy_from(window)  # uint8 HWC to float32 NCHW, in one pass
        account.run(io)
        with account.stage("convert"):
            picture[place] = edges[0].transpose("HWC")[keep]
    return picture, len(tiles)


def _compare_with_untiled(model: pt.Computation, photo: pt.IOTensor, picture: pt.Tensor) -> str:
    whole, _ = _trace_edges(model, photo, (photo.shape[0], photo.shape[1]), Account())
    if differing := np.count_nonzero(whole != picture):
        raise click.ClickException(f"{differing} values differ from those of one untiled run")
    peak = size_text(pt.memory.stats().peak_bytes_in_use)
    return f"every pixel equals that of one untiled run, whose peak is {peak}"
