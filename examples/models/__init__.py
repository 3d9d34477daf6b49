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


def made_once(name: str, write: Callable[[Path], object]) -> Path:
    """A file or folder in Hugging Face's cache. `write` makes it at the path that it is given."""
    from huggingface_hub import cached_assets_path

    path = Path(cached_assets_path("pytensor", "examples", "v1"), name)
    if not path.exists():
        with TemporaryDirectory(dir=path.parent) as scratch:
            write(Path(scratch, name))
            if not path.exists():  # Another process may have been quicker.
                Path(scratch, name).replace(path)
    return path
