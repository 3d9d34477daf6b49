"""Continue a text with DistilGPT-2, carrying its growing key-value cache with no copy.

    pip install ".[onnx]" huggingface_hub tokenizers torch transformers onnxscript
    python examples/generate.py [PROMPT]

The first run downloads distilbert/distilgpt2 (350 MB) and exports it to ONNX, in Hugging Face's
cache. Only that needs torch, transformers and onnxscript.
"""

import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import numpy as np
from huggingface_hub import cached_assets_path, hf_hub_download
from tokenizers import Tokenizer

import pytensor as pt

REPOSITORY = "distilbert/distilgpt2"
LAYERS, HEADS, HEAD_WIDTH, MOST_TOKENS, END_OF_TEXT = 6, 12, 64, 1024, 50256
CACHE = [f"{kind}_{layer}" for layer in range(LAYERS) for kind in ("key", "value")]

PROMPT = "The first computers were built"


def generate(model: pt.Computation, prompt: Sequence[int]) -> Iterator[int]:
    """The likeliest next token, again and again, until the text ends or the model is full."""
    io = model.bind(copy=False)
    for name in CACHE:
        io[f"past_{name}"] = pt.empty((1, HEADS, 0, HEAD_WIDTH))  # The cache starts empty.
    # After each run, these inputs point at that run's outputs. No byte moves, and the cache of
    # the run before goes back to the pool.
    io.carry({f"present_{name}": f"past_{name}" for name in CACHE})

    io["input_ids"] = np.array([prompt], np.int64)
    for _ in range(len(prompt), MOST_TOKENS):
        token = int(io.run(outputs=["logits"])["logits"].numpy().argmax())
        if token == END_OF_TEXT:
            return
        yield token
        io["input_ids"] = np.array([[token]], np.int64)  # The binding keeps a temporary alive.


def main(prompt: str) -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    start = tokenizer.encode(prompt).ids
    with pt.memory.leak_check(), pt.Computation.load(export_distilgpt2()) as model:
        tokens = list(islice(generate(model, start), 24))

    print(tokenizer.decode(start + tokens))
    account = pt.memory.stats()
    print(
        f"{len(tokens)} tokens, {account.bytes_copied} bytes of hidden copies, "
        f"{account.bytes_in_use} bytes still in use"
    )


# The rest fetches the model, and has nothing of pytensor in it.


def export_distilgpt2() -> Path:
    """The ONNX file, made once: (input_ids, past_*) -> (logits of the last token, present_*)."""
    path = Path(cached_assets_path("pytensor", "examples", "v1"), "distilgpt2.onnx")
    if not path.exists():
        with TemporaryDirectory(dir=path.parent) as scratch, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The exporter talks of its own internals.
            _export(Path(scratch, path.name))
            Path(scratch, path.name).replace(path)
    return path


def _export(path: Path) -> None:
    import torch
    from transformers import DynamicCache, GPT2LMHeadModel

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)

    class Step(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.gpt2 = GPT2LMHeadModel.from_pretrained(REPOSITORY, attn_implementation="eager")

        def forward(self, input_ids: Any, past: list[Any]) -> list[Any]:
            cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
            logits = self.gpt2(input_ids, past_key_values=cache, logits_to_keep=1).logits
            return [logits, *(part for each in cache.layers for part in (each.keys, each.values))]

    torch.onnx.export(
        Step().eval(),
        (
            torch.zeros(1, 2, dtype=torch.int64),
            [torch.zeros(1, HEADS, 3, HEAD_WIDTH) for _ in CACHE],
        ),
        path,
        input_names=["input_ids", *(f"past_{name}" for name in CACHE)],
        output_names=["logits", *(f"present_{name}" for name in CACHE)],
        dynamic_shapes=({1: "new"}, [{2: "past"} for _ in CACHE]),
        external_data=False,
        verbose=False,
    )


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]) or PROMPT)
