"""Find the sentence nearest in meaning to a question, with inputs whose length changes each run.

    pip install ".[onnx]" huggingface_hub "tokenizers<1"
    python examples/embed.py [QUESTION]

The first run downloads Xenova/all-MiniLM-L6-v2 (90 MB), which is ONNX already.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

sys.path.append(str(Path(__file__).parent.parent))  # For examples.models.

import pytensor as pt
from examples.models import download

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS, WIDTH = 256, 384

QUESTION = "Why does my program keep using more RAM?"
SENTENCES = [
    "Knead the dough, then let it rise.",
    "A buffer that is never freed makes memory grow until the process is killed.",
    "It rained.",
    "The night train to Vienna leaves from the last platform, twenty minutes after midnight.",
    "Transposing an array changes its strides and moves no data.",
]


def embed(model: pt.Computation, sentences: Sequence[str]) -> NDArray[np.float32]:
    """A unit vector for each sentence."""
    tokenizer = Tokenizer.from_file(str(download(REPOSITORY, "tokenizer.json")))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MOST_TOKENS)

    # Each input is allocated once, for the longest sentence. A run sees only the start of it.
    io = model.bind(copy=False)
    ids = io.allocate("input_ids", (1, MOST_TOKENS))
    io.allocate("attention_mask", (1, MOST_TOKENS)).fill(1)
    io.allocate("token_type_ids", (1, MOST_TOKENS))

    vectors = np.empty((len(sentences), WIDTH), np.float32)
    for vector, encoding in zip(vectors, tokenizer.encode_batch(sentences), strict=True):
        for tensor in io.inputs.values():
            tensor.set_shape((1, len(encoding)))  # The same bytes; too long a shape is refused.
        ids[0, : len(encoding)] = encoding.ids
        # We gave the output no memory, so we get the runtime's own result, with no copy.
        states = io.run()["last_hidden_state"]
        vector[:] = states.numpy()[0].mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def main(question: str) -> None:
    path = download(REPOSITORY, "onnx/model.onnx")
    with pt.memory.leak_check(), pt.Computation.load(path) as model:
        print(model.program_shape)
        vectors = embed(model, [question, *SENTENCES])

    print(question)
    for score, sentence in sorted(zip(vectors[1:] @ vectors[0], SENTENCES, strict=True))[::-1]:
        print(f"  {score:5.2f}  {sentence}")
    account = pt.memory.stats()
    print(
        f"{account.bytes_copied} bytes of hidden copies, {account.bytes_in_use} bytes still in use"
    )


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]) or QUESTION)
