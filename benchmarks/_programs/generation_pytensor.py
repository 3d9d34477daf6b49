"""A reply of 24 tokens to each question on a long text, which is read only once."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import pytensor as pt

CACHE = {f"present_{part}_{n}": f"past_{part}_{n}" for n in range(30) for part in ("key", "value")}


def main(questions: Iterator[list[int]], model: Path, text: list[int]) -> Iterator[list[int]]:
    io = pt.Computation.load(model, threads=1).bind()
    for past in CACHE.values():
        io.allocate(past, (1, 3, len(text) + 64, 64))
    io.carry(CACHE, in_place=True)

    def read(tokens: list[int], start: int) -> int:
        ids, mask = np.array([tokens]), np.ones((1, start + len(tokens)), np.int64)
        results = io.run({"input_ids": ids, "attention_mask": mask}, ["logits"])
        return int(results["logits"].numpy().argmax())

    for start in range(0, len(text), 512):
        read(text[start : start + 512], start)
    for question in questions:
        reply = [read(question, len(text))]
        while len(reply) < 24:
            reply.append(read(reply[-1:], len(text) + len(question) + len(reply) - 1))
        yield reply
