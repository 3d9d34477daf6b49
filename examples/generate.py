"""Generate text with SmolLM2: a key-value cache that is updated in place, a rewind, and beams.

    pip install ".[onnx]" huggingface_hub "tokenizers<1"
    python examples/generate.py [QUESTION ...]

The first run downloads HuggingFaceTB/SmolLM2-135M-Instruct (270 MB) and writes it as ONNX, in
Hugging Face's cache.
"""

import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from tokenizers import Tokenizer

sys.path.append(str(Path(__file__).parent.parent))  # For examples.models.

import pytensor as pt
from examples.models import download
from examples.models.smollm2 import (
    CACHE,
    END_OF_TURN,
    HEAD_WIDTH,
    HEADS,
    REPOSITORY,
    export_smollm2,
)

STORY = "Ada keeps bees on a roof in Lisbon. In June she sold twelve jars of honey to a baker."
QUESTIONS = ["Where does Ada keep her bees?", "Who bought the honey?"]
MOST_TOKENS = 24


def predict(io: pt.Binding, tokens: ArrayLike, start: int) -> NDArray[np.float32]:
    """The logits of what follows each row of tokens, which follows `start` tokens in the cache."""
    ids = np.array(tokens, np.int64)
    mask = np.ones((len(ids), start + ids.shape[1]), np.int64)
    return io.run({"input_ids": ids, "attention_mask": mask}, ["logits"])["logits"].numpy()


class Context:
    """A text that the model has read once, and that can be continued any number of times."""

    def __init__(self, model: pt.Computation, text: Sequence[int], capacity: int) -> None:
        self.io = model.bind(copy=False)  # A hidden copy is now an error.
        for past in CACHE.values():
            self.io.allocate(past, (1, HEADS, capacity, HEAD_WIDTH))
        # The model adds to this memory. Otherwise it would copy the whole cache for each token.
        self.io.carry(CACHE, in_place=True)
        predict(self.io, [text], 0)
        self.length = len(text)

    def generate(self, tokens: Sequence[int]) -> Iterator[int]:
        """The likeliest token after the text and `tokens`, again and again, until the turn ends."""
        start = self.length  # This is the rewind: what an earlier call added gets overwritten.
        while (token := int(predict(self.io, [tokens], start).argmax())) != END_OF_TURN:
            yield token
            start, tokens = start + len(tokens), [token]


def beam_search(model: pt.Computation, prompt: Sequence[int], width: int, limit: int) -> list[int]:
    """The best reply of at most `limit` tokens that `width` beams find, by likelihood per token."""
    io = model.bind(copy=False)
    for past in CACHE.values():
        io[past] = pt.empty((1, HEADS, 0, HEAD_WIDTH))
    io.carry(CACHE)  # This cache grows: after each run, the inputs point at that run's outputs.

    beams, scores = np.empty((1, 0), np.int64), np.zeros(1)
    logits = predict(io, [prompt], 0)
    finished: list[tuple[float, list[int]]] = []
    for length in range(1, limit + 1):
        totals = scores[:, None] + logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        best = np.argsort(-totals, axis=None)[: 2 * width]  # At most half of these end the turn.
        parents, tokens = np.unravel_index(best, totals.shape)
        beams, scores = np.column_stack([beams[parents], tokens]), totals[parents, tokens]
        ends = (tokens == END_OF_TURN) | (length == limit)
        finished += [(scores[n] / length, beams[n].tolist()) for n in range(width) if ends[n]]
        if len(finished) >= width:
            break
        kept = np.flatnonzero(~ends)[:width]
        beams, scores = beams[kept], scores[kept]
        io.state.select(parents[kept])  # Each beam gets its parent's cache. Some share one.
        logits = predict(io, beams[:, -1:], len(prompt) + length - 1)
    return max(finished)[1]


def main(questions: Sequence[str]) -> None:
    tokenizer = Tokenizer.from_file(str(download(REPOSITORY, "tokenizer.json")))
    story = tokenizer.encode(f"<|im_start|>user\n{STORY}\n").ids
    turns = [tokenizer.encode(f"{q}<|im_end|>\n<|im_start|>assistant\n").ids for q in questions]

    with pt.memory.leak_check(), pt.Computation.load(export_smollm2()) as model:
        context = Context(model, story, len(story) + max(map(len, turns)) + MOST_TOKENS)
        print(STORY)
        for question, turn in zip(questions, turns, strict=True):
            reply = list(islice(context.generate(turn), MOST_TOKENS))
            print(f"{question}\n  greedy:  {tokenizer.decode(reply)}")
        print(f"  4 beams: {tokenizer.decode(beam_search(model, story + turn, 4, MOST_TOKENS))}")

    account = pt.memory.stats()
    print(
        f"{account.bytes_copied} bytes of hidden copies, {account.bytes_in_use} bytes still in use"
    )


if __name__ == "__main__":
    main(sys.argv[1:] or QUESTIONS)
