"""A unit vector for each request, from four worker processes."""

from collections.abc import Iterator
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

worker: dict[str, Any] = {}


def load(model: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    worker["session"] = onnxruntime.InferenceSession(model, options)


def embed(text: str) -> np.ndarray:
    ids = np.array([worker["tokenizer"].encode(text).ids])
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    mean = worker["session"].run(None, feed)[0][0].mean(axis=0)
    return np.asarray(mean / np.linalg.norm(mean))


def main(bursts: Iterator[list[str]], model: Path, words: Path) -> Iterator[object]:
    worker["tokenizer"] = Tokenizer.from_file(str(words))
    worker["tokenizer"].no_padding()
    with get_context("fork").Pool(4, load, (model,)) as pool:
        for requests in bursts:
            yield pool.map(embed, requests, chunksize=1)
