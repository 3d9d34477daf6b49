"""The next token of each of several chats, whose prompts differ in length."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import pytensor as pt

CACHE = {f"present_{part}_{n}": f"past_{part}_{n}" for n in range(30) for part in ("key", "value")}


def main(ticks: Iterator[None], path: Path, prompts: list[list[int]]) -> Iterator[list[int]]:
    model = pt.Computation.load(path, threads=1)
    shapes = dict.fromkeys(CACHE.values(), (1, 3, 2048, 64))
    chats = model.streams(CACHE, shapes, slots=8, in_place=True, ragged=["attention_mask"])
    unread = {chats.open(): (np.array([ids]), len(ids)) for ids in prompts}
    for _ in ticks:
        steps = {
            chat: {"input_ids": ids, "attention_mask": np.ones((1, length), np.int64)}
            for chat, (ids, length) in unread.items()
        }
        for chat, results in chats.run(steps).items():
            unread[chat] = results["logits"].numpy().argmax(1, keepdims=True), unread[chat][1] + 1
        yield [ids.item() for ids, _ in unread.values()]
