"""A folder of numbered frames through a real model."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support import need

pytestmark = pytest.mark.download

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def test_numbered_frames_give_a_plain_loops_answers_in_its_order(command):
    runtime, _ = need("onnxruntime"), need("huggingface_hub")
    model = need("examples.models.resnet").export_resnet18()
    names = [f"frames/{number}.png" for number in range(1, 13)]
    Path("frames").mkdir()
    photo = need("matplotlib.cbook").get_sample_data("grace_hopper.jpg", asfileobj=False)
    with Image.open(photo) as whole:
        for step, name in enumerate(names):  # a camera that pans
            whole.crop((15 * step, 20 * step, 15 * step + 320, 20 * step + 240)).save(name)

    session, expected = runtime.InferenceSession(model), []
    for name in names:
        with Image.open(name) as frame:
            pixels = np.asarray(frame.resize((224, 224), Image.Resampling.BICUBIC))
        image = ((pixels / 255 - MEAN) / STD).astype("f4").transpose(2, 0, 1)[None]
        expected.append(session.run(None, {"image": image})[0][0])

    mean, std = (",".join(map(str, each)) for each in (MEAN, STD))
    options = f"--fit stretch --scale 1/255 --mean {mean} --std {std} --batch 5 --out r.npy"
    assert [line["file"] for line in command.lines(f"run {model} frames {options}")] == names
    np.testing.assert_allclose(np.load("r.npy"), expected, atol=1e-3)
