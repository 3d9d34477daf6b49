"""What the two programs with a task for each call have in common."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from functools import partial

import numpy as np

# It takes a call's samples from the queue, and gives each chance to the function.
Listener = Callable[
    [asyncio.Queue[np.ndarray], Callable[[float], None]], Coroutine[None, None, None]
]


def serve(
    ticks: Iterator[list[int]], windows: np.ndarray, listen: Listener
) -> Iterator[list[float]]:
    """At each tick, samples arrive for the calls that are ready. It waits for their chances."""
    lines = [asyncio.Queue[np.ndarray]() for _ in windows]
    chances: dict[int, float] = {}

    def answer(call: int, chance: float) -> None:
        chances[call] = chance
        if len(chances) == len(ready):
            all_heard.set_result(None)

    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        tasks = [loop.create_task(listen(x, partial(answer, n))) for n, x in enumerate(lines)]
        for ready in ticks:
            all_heard = loop.create_future()
            for call in ready:
                lines[call].put_nowait(windows[call])
            loop.run_until_complete(all_heard)
            yield [chances.pop(call) for call in ready]
        del tasks  # A loop holds them only weakly.
