import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import pytensor as pt
from pytensor.image import Recipe
from tests.support import ROOT, need, need_installed, run_python

pytestmark = pytest.mark.download


@pytest.fixture(scope="module")
def example():
    for package in ("huggingface_hub", "matplotlib", "onnx", "onnxruntime"):
        need_installed(package)
    return need("examples.classify")


@pytest.fixture(scope="module")
def photos(example, tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    with Image.open(example.SAMPLE_PHOTO) as photo:
        photo.save(folder / "1 tall.jpg")
        photo.resize((501, 333), box=(0, 40, 512, 380)).save(folder / "2 wide.jpg")
        photo.resize((150, 170)).convert("L").save(folder / "3 small and grey.png")
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def their_logits(photos):
    """From transformers' own processor and model."""
    torch, transformers = need("torch"), need("transformers")
    processor = transformers.ConvNextImageProcessorPil.from_pretrained("microsoft/resnet-50")
    model = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50")
    pictures = [transformers.image_utils.load_image(str(path)) for path in photos]
    with torch.no_grad():
        return model(**processor(pictures, return_tensors="pt")).logits.numpy()


def test_it_agrees_with_transformers_with_no_copy_or_leak(example, photos, their_logits):
    folder = example.export_resnet50()
    recipe = Recipe.from_file(folder / "preprocessor_config.json")
    with (
        pt.memory.leak_check(),
        pt.memory.no_copies(),
        pt.Computation.load(folder / "model.onnx") as model,
        example.classify(model, recipe, photos) as logits,
    ):
        np.testing.assert_allclose(logits.numpy(), their_logits, atol=2e-4)


def test_the_run_command_agrees_with_transformers(example, photos, their_logits, tmp_path):
    def python(*arguments):
        subprocess.run([sys.executable, "-m", *arguments], cwd=ROOT, check=True)

    folder, out = tmp_path / "resnet-50", tmp_path / "logits.npy"
    python("examples.models.resnet", folder)
    model, recipe = folder / "model.onnx", folder / "preprocessor_config.json"
    python("pytensor", "run", model, photos[0].parent, "--recipe", recipe, "--out", out)
    np.testing.assert_allclose(np.load(out).reshape(-1, 1000), their_logits, atol=2e-4)


def test_the_script_sees_a_uniform_in_the_admiral_s_portrait(example):
    printed = run_python(f"import runpy; runpy.run_path({example.__file__!r}, run_name='__main__')")
    assert re.search(r"grace_hopper\.jpg\n.*military uniform", printed)
    assert "0 bytes of hidden copies, 0 bytes still in use" in printed


def test_the_benchmarks_resnet_18_agrees_with_that_of_transformers(example):
    torch, transformers = need("torch"), need("transformers")
    from examples.models import download, resnet

    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    with torch.device("meta"):
        reference = transformers.ResNetForImageClassification(config).eval()
    weights = need("safetensors.torch").load_file(download(resnet.RESNET18, "model.safetensors"))
    renamed = {name: weights[resnet.timm_name(name)] for name in reference.state_dict()}
    reference.load_state_dict(renamed, assign=True)

    recipe = Recipe.from_file(download(resnet.RESNET18, "config.json"))
    batch = recipe.apply(pt.load(example.SAMPLE_PHOTO), layout="NCHW")
    with torch.no_grad(), pt.Computation.load(resnet.export_resnet18()) as model:
        expected = reference(torch.from_dlpack(batch)).logits
        np.testing.assert_allclose(model.run({"image": batch})["logits"], expected, atol=1e-4)
