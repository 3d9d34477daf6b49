"""Find when someone speaks in many streams of sound at once, with one Silero VAD.

    pip install ".[onnx]" av huggingface_hub
    pip install --no-deps silero-vad  # Only its ONNX file is used, so PyTorch is not needed.
    python examples/find_speech.py [RECORDING ...]

With no recordings given, it makes four with a text-to-speech model of 63 MB from Hugging Face.
"""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parent.parent))  # For examples.models.

import pytensor as pt
from examples.models.speech import CHUNK, OVERLAP, RATE, read_chunks, sample_recordings, silero_vad

Stream = Iterator[np.ndarray]  # Chunks of samples, from a file, a socket or a microphone.


def listen(
    model: pt.Computation, streams: Mapping[str, Stream], slots: int
) -> Iterator[tuple[str, float]]:
    """For each chunk of each stream, the stream's name and the chance that it holds speech.

    Up to `slots` streams share each run. When one ends, the next that waits takes its slot.
    """
    playing, waiting = list(streams)[:slots], list(streams)[slots:]
    io = model.bind(copy=False)  # A hidden copy is now an error.
    io["sr"] = np.array(RATE)
    io.allocate("state", (2, len(playing), 128))  # What the model remembers of each stream.
    io.carry({"stateN": "state"})
    windows = np.zeros((len(playing), OVERLAP + CHUNK), np.float32)

    while playing:
        windows[:, :OVERLAP] = windows[:, -OVERLAP:]
        for slot in reversed(range(len(playing))):
            while (chunk := next(streams[playing[slot]], None)) is None and waiting:
                playing[slot] = waiting.pop(0)
                io.state.clear([slot], axis=1)  # The newcomer starts afresh.
                windows[slot] = 0
            if chunk is not None:
                windows[slot, OVERLAP:] = chunk
            else:  # Nobody waits for this slot, so the batch shrinks.
                io.state.select([n for n in range(len(playing)) if n != slot], axis=1)
                windows = np.delete(windows, slot, axis=0)
                del playing[slot]
        if playing:
            chances = io.run({"input": windows})["output"].numpy()
            yield from zip(playing, chances[:, 0].tolist(), strict=True)


def spans(chances: list[float]) -> list[tuple[float, float]]:
    """The start and end of each stretch of speech, in seconds. A short pause does not end one."""
    times = np.flatnonzero(np.array(chances) > 0.5) * CHUNK / RATE
    stretches = np.split(times, np.flatnonzero(np.diff(times) > 0.3) + 1)
    return [(part[0], part[-1] + CHUNK / RATE) for part in stretches if len(part)]


def main(paths: list[Path]) -> None:
    streams = {str(path): read_chunks(path) for path in paths}
    chances: dict[str, list[float]] = {name: [] for name in streams}
    with pt.memory.leak_check(), pt.Computation.load(silero_vad(), threads=1) as model:
        for name, chance in listen(model, streams, slots=3):
            chances[name].append(chance)

    for path in paths:
        found = [f"{start:.1f} to {end:.1f} s" for start, end in spans(chances[str(path)])]
        print(f"{path.name}: {', '.join(found) or 'no speech'}")


if __name__ == "__main__":
    try:
        main([Path(argument) for argument in sys.argv[1:]] or sample_recordings())
    except (OSError, ValueError) as error:
        sys.exit(str(error))
