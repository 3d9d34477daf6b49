"""Three ways to keep SmolLM2's key-value cache, for the rows on one token and on peak memory.

Each takes a cache's arrays, and returns `read(tokens, start)`. That runs the model on tokens that
follow the cache's first `start` entries, and returns the next one's logits.
"""

from collections.abc import Callable, Sequence

import numpy as np
from onnxruntime import InferenceSession, OrtValue

import pytensor as pt
from examples.models.smollm2 import CACHE, HEAD_WIDTH, HEADS

Read = Callable[[Sequence[int], int], np.ndarray]


def empty_cache(capacity: int) -> list[np.ndarray]:
    return [np.zeros((1, HEADS, capacity, HEAD_WIDTH), np.float32) for _ in CACHE]


def _feed(tokens: Sequence[int], start: int) -> dict[str, np.ndarray]:
    mask = np.ones((1, start + len(tokens)), np.int64)
    return {"input_ids": np.array([tokens]), "attention_mask": mask}


def in_place(model: pt.Computation, cache: list[np.ndarray]) -> Read:
    io = model.bind(copy=False)
    for past, array in zip(CACHE.values(), cache, strict=True):
        io[past] = array
    io.carry(CACHE, in_place=True)
    return lambda tokens, start: io.run(_feed(tokens, start), ["logits"])["logits"].numpy()


def io_binding(session: InferenceSession, cache: list[np.ndarray]) -> Read:
    io = session.io_binding()
    values = [OrtValue.ortvalue_from_numpy(array) for array in cache]
    io.bind_output("logits")
    for (present, past), value in zip(CACHE.items(), values, strict=True):
        io.bind_ortvalue_input(past, value)
        io.bind_ortvalue_output(present, value)

    def read(tokens: Sequence[int], start: int, _alive: object = values) -> np.ndarray:
        for name, array in _feed(tokens, start).items():
            io.bind_cpu_input(name, array)
        session.run_with_iobinding(io)
        return np.asarray(io.get_outputs()[0].numpy())

    return read


def session_run(session: InferenceSession, cache: list[np.ndarray]) -> Read:
    """This cache holds just the tokens so far, and each run makes a longer one."""
    pasts = {cache[0].shape[2]: cache}

    def read(tokens: Sequence[int], start: int) -> np.ndarray:
        past = pasts[start]
        pasts.clear()
        pasts[start] = past  # The same token may be timed again.
        feed = _feed(tokens, start) | dict(zip(CACHE.values(), past, strict=True))
        logits, *pasts[start + len(tokens)] = session.run(["logits", *CACHE], feed)
        return np.asarray(logits)

    return read


def generate(read: Read, prompt_length: int, context: int) -> None:
    """The prompt is read in pieces, or its attention's scores would be as large as the cache."""
    for start in range(0, prompt_length, 128):
        logits = read(range(start, min(start + 128, prompt_length)), start)
    for start in range(prompt_length, context):
        logits = read([int(logits.argmax())], start)
