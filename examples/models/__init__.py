"""Fetching the examples' models, and writing them as ONNX. Nothing of pytensor is in here."""

import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def download(repository: str, name: str) -> Path:
    """One file of a model on Hugging Face, from its cache after the first time."""
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, name))


def kept_path(name: str) -> Path:
    """Where the examples keep a file or folder of their own, in Hugging Face's cache."""
    from huggingface_hub import cached_assets_path

    return Path(cached_assets_path("pytensor", "examples", "v1"), name)


def made_once(name: str, write: Callable[[Path], object]) -> Path:
    """A kept file or folder. The first time, `write` makes it at the path that it is given."""
    path = kept_path(name)
    if not path.exists():
        with TemporaryDirectory(dir=path.parent) as scratch:
            write(Path(scratch, name))
            if not path.exists():  # Another process may have been quicker.
                Path(scratch, name).replace(path)
    return path
