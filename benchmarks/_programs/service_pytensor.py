"""A unit vector for each request, from four worker processes."""

from collections.abc import Iterator
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

import pytensor as pt

worker: dict[str, Any] = {}


def load(model: Path, cache: Path) -> None:
    worker["model"] = pt.Computation.load(model, threads=1, cache=cache)


def embed(text: str) -> np.ndarray:
    ids = np.array([worker["tokenizer"].encode(text).ids])
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    mean = worker["model"].run(feed)["last_hidden_state"].numpy()[0].mean(axis=0)
    return np.asarray(mean / np.linalg.norm(mean))


def main(bursts: Iterator[list[str]], model: Path, words: Path, cache: Path) -> Iterator[object]:
    worker["tokenizer"] = Tokenizer.from_file(str(words))
    worker["tokenizer"].no_padding()
    pt.Computation.load(model, threads=1, cache=cache).reset()  # Fills the cache, if need be.
    with get_context("fork").Pool(4, load, (model, cache)) as pool:
        for requests in bursts:
            yield pool.map(embed, requests, chunksize=1)
