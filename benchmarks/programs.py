"""Whole programs, each written with pytensor and in plain form, with real models.

The programs are in `_programs`. Each version runs in a process of its own, on one thread, and they
take turns at the same inputs. Their answers must agree, or be alike where a version takes a
shortcut to other pixels. Time is that of the best turn, after the first answer.

Memory is the whole process's peak, with Python and the libraries. Lines are all of
the file's but blank ones and comments. The first run downloads 500 MB of models.
"""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from pydoc_data.topics import topics

import cv2
import numpy as np
from PIL import Image
from tokenizers import Tokenizer

from benchmarks import Row
from benchmarks._contest import Figures, Version, contest, family_bytes
from benchmarks._rows import Unit
from examples.classify import SAMPLE_PHOTO
from examples.models import download, mobilenet, resnet, smollm2, speech

_PROSE = " ".join(topics["specialnames"].split())  # From Python's manual.
_QUESTIONS = ["What is a descriptor?", "When is __del__ called?", "What does __hash__ return?"]


def _rows(
    program: str,
    each: str,
    figures: Figures,
    *,
    speedup: float,
    smaller: float | None = None,
    shorter: tuple[str, float] | None = None,
) -> Iterator[Row]:
    """Time, memory and lines. The targets are ratios to the plain version, unless one is named."""

    def row(
        what: str, values: Mapping[str, float], unit: Unit, target: float | None, peer: str
    ) -> Row:
        peers = {name: value for name, value in values.items() if name != "pytensor"}
        return Row(
            f"{program}: {what}",
            values["pytensor"],
            peers,
            unit,
            target,
            against=peer,
            program=program,
        )

    yield row(each, figures.seconds, "seconds", speedup, "plain")
    yield row("peak memory", figures.peak_bytes, "bytes", smaller, "plain")
    peer, ratio = shorter or ("plain", None)
    yield row("lines", figures.lines, "lines", ratio, peer)


def _start_up(program: str, what: str, figures: Figures) -> Row:
    peers = dict(figures.first_seconds)
    return Row(f"{program}: {what}", peers.pop("pytensor"), peers, against="plain")


def _versions(program: str, *settings: object, **more: str) -> dict[str, Version]:
    endings = {"pytensor": "pytensor", "plain": "plain"} | {v: k for k, v in more.items()}
    return {
        name: Version(f"{program}_{ending}", settings, is_exact=not name.endswith("other pixels"))
        for name, ending in endings.items()
    }


def grainy_pictures(count: int, size: tuple[int, int]) -> Iterator[Image.Image]:
    """Parts of the sample photograph, enlarged, with a camera's grain."""
    random = np.random.default_rng(0)
    with Image.open(SAMPLE_PHOTO) as photo:
        for left, top in random.integers(0, (112, 300), (count, 2)).tolist():
            box = left, top, left + 400, top + 400 * size[1] / size[0]
            grain = random.integers(-3, 4, (size[1], size[0], 1), np.int16)
            yield Image.fromarray((photo.resize(size, box=box) + grain).clip(0, 255).astype("u1"))


def video(scratch: Path, quick: bool) -> Iterator[Row]:
    pictures = grainy_pictures(2 if quick else 8, (1920, 1080))
    frames = [cv2.cvtColor(np.asarray(each), cv2.COLOR_RGB2YUV_I420) for each in pictures]
    np.save(scratch / "frames.npy", frames)
    versions = _versions("video", mobilenet.export_mobilenet(), planes="planes first: other pixels")
    turn, rounds = (2, 1) if quick else (16, 60)
    figures = contest(versions, scratch / "frames.npy", turn=turn, rounds=rounds, tolerance=1e-3)
    yield from _rows("1080p video, MobileNetV3", "a frame", figures, speedup=1.3)


def photos(scratch: Path, quick: bool) -> Iterator[Row]:
    paths = [scratch / f"{number}.jpg" for number in range(2 if quick else 12)]
    for path, picture in zip(paths, grainy_pictures(len(paths), (1600, 1200)), strict=True):
        picture.save(path, quality=90)

    def measure(model: Path, repository: str) -> Figures:
        config = download(repository, "config.json")
        versions = _versions("photos", model, config, draft="draft(): other pixels")
        # The plain version's box has float32 edges, so a few of its pixels are off by one.
        turn, rounds = (2, 1) if quick else (4, 24)
        return contest(versions, paths, turn=turn, rounds=rounds, tolerance=0.05)

    figures = measure(mobilenet.export_mobilenet(), mobilenet.REPOSITORY)
    yield from _rows("1600x1200 photos, MobileNetV3", "a photo", figures, speedup=1.6)
    if not quick:
        figures = measure(resnet.export_resnet18(), resnet.RESNET18)
        yield from _rows("1600x1200 photos, ResNet-18", "a photo", figures, speedup=1.6)


def one_stream(scratch: Path, quick: bool) -> Iterator[Row]:
    np.save(scratch / "chunks.npy", list(speech.read_chunks(speech.sample_recordings()[0])))
    versions = _versions("speech", speech.silero_vad(), binding="I/O binding")
    turn, rounds = (50, 1) if quick else (100, 150)
    figures = contest(versions, scratch / "chunks.npy", turn=turn, rounds=rounds, tolerance=1e-5)
    found = _rows("speech, Silero VAD", "a chunk", figures, speedup=1.05, shorter=("plain", 1))
    yield replace(next(found), further_speedups={"I/O binding": 0.97})
    yield from found


def generation(scratch: Path, quick: bool) -> Iterator[Row]:
    tokenizer = Tokenizer.from_file(str(download(smollm2.REPOSITORY, "tokenizer.json")))
    text = tokenizer.encode(f"<|im_start|>user\n{_PROSE}").ids[: 16 if quick else 4000]
    turns = [tokenizer.encode(f"\n{q}<|im_end|>\n<|im_start|>assistant\n").ids for q in _QUESTIONS]
    versions = _versions("generation", smollm2.export_smollm2(), text, binding="I/O binding")
    figures = contest(versions, turns, turn=1, rounds=1 if quick else 6, tolerance=0)
    program, lines = f"{len(text):,} tokens, SmolLM2", figures.lines["I/O binding"]
    fewer = "I/O binding", lines / (lines - 1)
    yield from _rows(program, "a rewind and a reply", figures, speedup=1.3, shorter=fewer)
    yield _start_up(program, "loading, the text and a reply", figures)


def service(scratch: Path, quick: bool) -> Iterator[Row]:
    repository = "Xenova/all-MiniLM-L6-v2"
    model, words = (download(repository, name) for name in ("onnx/model.onnx", "tokenizer.json"))
    sentences, size = _PROSE.split(". "), 4 if quick else 48
    bursts = [sentences[start : start + size] for start in range(0, 3 * size, size)]
    versions = _versions("service", model, words, inherited="forked once loaded")
    versions["pytensor"] = Version("service_pytensor", (model, words, scratch / "cache"))

    figures = contest(versions, bursts, turn=3, rounds=1 if quick else 5, tolerance=1e-5)
    figures.seconds = {name: seconds / size for name, seconds in figures.seconds.items()}
    figures.peak_bytes = {name: family_bytes(each, bursts) for name, each in versions.items()}
    yield from _rows("four workers, MiniLM", "a request", figures, speedup=0.95, smaller=1 / 0.4)


def rows(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        for program in video, photos, one_stream, generation, service:
            yield from program(Path(scratch), quick)
