"""A logo on a transparent ground, with real models' published files, beside transformers."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw

import pytensor as pt
from pytensor.image import Recipe
from tests.support import need, need_installed

pytestmark = pytest.mark.download


@pytest.fixture(scope="module")
def models():
    for package in ("huggingface_hub", "onnx", "onnxruntime"):
        need_installed(package)
    need("examples.models.resnet")
    return need("examples.models")


@pytest.fixture(scope="module")
def glyphs(tmp_path_factory):
    """Black ink, whose ground hides black: with alpha, and with a transparent colour."""
    folder = tmp_path_factory.mktemp("glyphs")
    glyph = Image.new("RGBA", (400, 300))
    ImageDraw.Draw(glyph).text((90, 10), "&", "black", font_size=260)
    glyph.save(folder / "alpha.png")
    glyph.convert("LA").save(folder / "grey.png")
    glyph.getchannel("A").point(lambda alpha: alpha > 127).save(folder / "key.png", transparency=0)
    return sorted(folder.iterdir())


def prepared_by(processor, paths, **options):
    pictures = []
    for path in paths:
        with Image.open(path) as picture:
            pictures.append(picture.copy())
    return processor(pictures, return_tensors="pt", **options)["pixel_values"]


def test_dinov2s_file_gives_the_pixels_of_transformers(models, glyphs):
    path = models.download("facebook/dinov2-small", "preprocessor_config.json")
    processor = need("transformers").BitImageProcessorPil.from_pretrained(path)
    recipe = Recipe.from_file(path)
    for glyph, expected in zip(glyphs, prepared_by(processor, glyphs).numpy(), strict=True):
        assert expected.max() > 2 and expected.min() < -2  # both the ground and the ink
        np.testing.assert_allclose(recipe.apply(pt.load(glyph)), expected, rtol=0, atol=1e-6)
        with Image.open(glyph) as picture:
            np.testing.assert_allclose(recipe.apply(picture), expected, rtol=0, atol=1e-6)


def test_the_run_command_gives_the_answer_of_transformers(models, glyphs, tmp_path):
    torch, transformers = need("torch"), need("transformers")
    processor = transformers.ConvNextImageProcessorPil.from_pretrained("microsoft/resnet-50")
    model = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50")
    with torch.no_grad():
        expected = model(prepared_by(processor, glyphs, do_convert_rgb=True)).logits.numpy()

    folder, out = models.resnet.export_resnet50(), tmp_path / "logits.npy"
    arguments = [folder / "model.onnx", *glyphs, "--recipe", folder / "preprocessor_config.json"]
    subprocess.run([sys.executable, "-m", "pytensor", "run", *arguments, "--out", out], check=True)
    np.testing.assert_allclose(np.load(out).reshape(-1, 1000), expected, atol=2e-4)
