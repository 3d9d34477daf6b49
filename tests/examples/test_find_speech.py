import asyncio
import re
import subprocess
import sys

import numpy as np
import pytest

import pytensor as pt
from tests.support import need, need_installed


@pytest.fixture(scope="module")
def example():
    for package in ("av", "onnxruntime", "silero_vad"):
        need_installed(package)
    return need("examples.find_speech")


def alone(session, chunks):
    """One stream through plain onnxruntime."""
    samples = np.concatenate([np.zeros(64, "f4"), *chunks])
    state, chances = np.zeros((2, 1, 128), "f4"), []
    for start in range(0, len(samples) - 64, 512):
        feed = {"input": samples[None, start : start + 576], "state": state, "sr": np.array(16000)}
        chance, state = session.run(["output", "stateN"], feed)
        chances.append(chance.item())
    return chances


def test_a_stream_among_others_gets_the_answers_that_it_would_alone(example):
    random = np.random.default_rng(0)
    sounds = []
    for length in (0, 9, 3, 3, 0, 14, 1, 6):
        pitch = np.linspace(*random.uniform(0.03, 0.1, 2), length * 512).cumsum()
        buzz = sum(np.sin(n * pitch) * random.uniform(0, 0.1) for n in range(1, 12))
        sounds.append(buzz.astype("f4").reshape(length, 512))

    with pt.memory.leak_check():
        heard = asyncio.run(example.listen_to_all(sounds))

    session = need("onnxruntime").InferenceSession(example.speech.silero_vad())
    for chances, chunks in zip(heard, sounds, strict=True):
        np.testing.assert_allclose(chances, alone(session, chunks), rtol=1e-3)


@pytest.mark.download
def test_the_script_finds_each_sentence_and_nothing_in_the_quiet(example, tmp_path):
    printed = subprocess.check_output([sys.executable, example.__file__], cwd=tmp_path, text=True)
    lines = dict(line.split(".wav: ") for line in printed.splitlines())
    starts = {
        name: [float(s) for s in re.findall(r"(\S+) to", line)] for name, line in lines.items()
    }
    counts = {name: len(found) for name, found in starts.items()}
    assert counts == {"train": 2, "rain": 1, "nobody": 0, "bread": 2}
    first = [starts[name][0] for name in ("train", "rain", "bread")]
    assert first == pytest.approx([0.5, 1.5, 0.2], abs=0.15)
