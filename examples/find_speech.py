"""Find when someone speaks in many recordings at once, with one Silero VAD.

    pip install ".[onnx]" av huggingface_hub
    pip install --no-deps silero-vad  # Only its ONNX file is used, so PyTorch is not needed.
    python examples/find_speech.py [RECORDING ...]

With no recordings given, it makes four with a text-to-speech model of 63 MB from Hugging Face.
"""

import asyncio
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parent.parent))  # For examples.models.

import pytensor as pt
from examples.models import speech


async def listen(call: pt.Stream, chunks: Iterable[np.ndarray]) -> list[float]:
    """The chance that each chunk holds speech. Calls that wait together share a run."""
    with call:
        steps = ({"input": window, "sr": speech.RATE} for window in speech.windows(chunks))
        return [float((await call.run_async(step))["output"].item()) for step in steps]


async def listen_to_all(sounds: Sequence[Iterable[np.ndarray]]) -> list[list[float]]:
    with pt.Computation.load(speech.silero_vad(), threads=1) as model:
        shapes, axes = {"state": (2, 1, 128)}, {"state": 1}
        calls = model.streams({"stateN": "state"}, shapes, slots=len(sounds), axes=axes)
        return await asyncio.gather(*(listen(calls.open(), chunks) for chunks in sounds))


if __name__ == "__main__":
    try:
        paths = [Path(argument) for argument in sys.argv[1:]] or speech.sample_recordings()
        heard = asyncio.run(listen_to_all([speech.read_chunks(path) for path in paths]))
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    for path, chances in zip(paths, heard, strict=True):
        found = [f"{start:.1f} to {end:.1f} s" for start, end in speech.spans(chances)]
        print(f"{path.name}: {', '.join(found) or 'no speech'}")
