"""Silero VAD, which tells speech from other sound, and a few spoken sentences to try it on."""

import importlib.metadata
import json
import wave
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from examples.models import download, made_once

# The model takes a chunk of samples at a time, after the last few of the chunk before.
RATE, CHUNK, OVERLAP = 16_000, 512, 64

_VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# What each recording says, in the voice's phonemes. A number is that many seconds of quiet.
_RECORDINGS: dict[str, list[str | float]] = {
    "train": [0.5, "ðə nˈaɪt tɹˈeɪn lˈiːvz æt mˈɪdnaɪt.", 1.0, "plˈiːz biː ˈɜːli.", 0.5],  # noqa: RUF001
    "rain": [1.5, "ɪt ɹˈeɪnd ˈɔːl dˈeɪ.", 0.5],  # noqa: RUF001
    "nobody": [2.0],
    "bread": [0.2, "lˈɛt ðə dˈoʊ ɹˈaɪz.", 2.0, "ðˈɛn bˈeɪk ɪt.", 1.0],  # noqa: RUF001
}


def silero_vad() -> Path:
    """The ONNX file in its makers' package, which is not imported: that would need PyTorch.

    (input: f32[batch,576], state: f32[2,batch,128], sr: i64[]) -> (output: f32[batch,1], stateN)
    """
    package = importlib.metadata.distribution("silero-vad")
    return Path(str(package.locate_file("silero_vad/data/silero_vad.onnx")))


def read_chunks(path: Path) -> Iterator[np.ndarray]:
    """The sound of any audio or video file, as the model takes it. A last, short chunk is left."""
    import av

    resampler = av.AudioResampler("flt", "mono", RATE, frame_size=CHUNK)
    with av.open(path) as file:
        if not file.streams.audio:
            raise ValueError(f"{path} has no sound")
        for frame in chain(file.decode(audio=0), [None]):  # None asks for what is left.
            for chunk in resampler.resample(frame):
                if chunk.samples == CHUNK:
                    yield chunk.to_ndarray()[0]


def windows(chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The model's input for each chunk."""
    window = np.zeros((1, OVERLAP), np.float32)
    for chunk in chunks:
        yield (window := np.hstack([window[:, -OVERLAP:], chunk[None]]))


def spans(chances: list[float]) -> list[tuple[float, float]]:
    """The start and end of each stretch of speech, in seconds. A short pause does not end one."""
    times = np.flatnonzero(np.array(chances) > 0.5) * CHUNK / RATE
    stretches = np.split(times, np.flatnonzero(np.diff(times) > 0.3) + 1)
    return [(part[0], part[-1] + CHUNK / RATE) for part in stretches if len(part)]


def sample_recordings() -> list[Path]:
    """WAV files, made once by a text-to-speech model of 63 MB."""
    folder = made_once("recordings", _speak)
    return [folder / f"{name}.wav" for name in _RECORDINGS]


def _speak(folder: Path) -> None:
    import onnxruntime

    repository, name = _VOICE
    voice = onnxruntime.InferenceSession(download(repository, name))
    config = json.loads(download(repository, f"{name}.json").read_bytes())
    rate, symbols = config["audio"]["sample_rate"], config["phoneme_id_map"]

    def sound(part: str | float) -> np.ndarray:
        if not isinstance(part, str):
            return np.zeros(int(part * rate))
        ids = [symbols[symbol][0] for symbol in "_".join(f"^{part}$")]
        steady = np.array([0, 1, 0], np.float32)  # No random variation, and the usual pace.
        feed = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": steady}
        return np.ravel(voice.run(None, feed)[0])

    folder.mkdir()
    for title, parts in _RECORDINGS.items():
        samples = np.concatenate([sound(part) for part in parts])
        samples += np.random.default_rng(0).normal(0, 0.003, len(samples))  # A room is not silent.
        with wave.open(str(folder / f"{title}.wav"), "wb") as file:
            file.setparams((1, 2, rate, 0, "NONE", ""))
            file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
