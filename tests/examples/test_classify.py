import re

import numpy as np
import pytest

import pytensor as pt
from tests.support import need, need_installed, run_python

pytestmark = pytest.mark.download


@pytest.fixture(scope="module")
def example():
    for package in ("huggingface_hub", "matplotlib", "onnx", "onnxruntime"):
        need_installed(package)
    return need("examples.classify")


@pytest.fixture(scope="module")
def pictures(example):
    photo = example.read_picture(example.SAMPLE_PHOTO)
    return [photo, photo[:, ::-1]]


@pytest.fixture(scope="module")
def batch(pictures):
    """As NumPy prepares it, with the figures on the model's card."""
    real = (np.stack(pictures) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return np.ascontiguousarray(real.transpose(0, 3, 1, 2), np.float32)


@pytest.fixture(scope="module")
def plain_logits(example, batch):
    session = need("onnxruntime").InferenceSession(example.export_resnet18())
    return session.run(None, {"image": batch})[0]


def test_it_agrees_with_plain_onnxruntime_with_no_copy_or_leak(example, pictures, plain_logits):
    with (
        pt.memory.leak_check(),
        pt.memory.no_copies(),
        pt.Computation.load(example.export_resnet18(), layouts={"image": "NCHW"}) as model,
        example.classify(model, pictures) as logits,
    ):
        np.testing.assert_allclose(logits.numpy(), plain_logits, atol=1e-4)


def test_the_export_agrees_with_the_resnet_of_transformers(example, batch, plain_logits):
    torch, transformers = need("torch"), need("transformers")
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    reference = transformers.ResNetForImageClassification(config).eval()
    renamings = {
        r"^conv1": "resnet.embedder.embedder.convolution",
        r"^bn1": "resnet.embedder.embedder.normalization",
        r"^fc": "classifier.1",
        r"^layer(\d)": lambda found: f"resnet.encoder.stages.{int(found[1]) - 1}.layers",
        r"conv(\d)": lambda found: f"layer.{int(found[1]) - 1}.convolution",
        r"bn(\d)": lambda found: f"layer.{int(found[1]) - 1}.normalization",
        r"downsample\.0": "shortcut.convolution",
        r"downsample\.1": "shortcut.normalization",
    }
    weights = need("safetensors.torch").load_file(
        example.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    )
    for old, new in renamings.items():
        weights = {re.sub(old, new, name): value for name, value in weights.items()}
    reference.load_state_dict(weights)
    with torch.no_grad():
        expected = reference(torch.from_numpy(batch)).logits
    np.testing.assert_allclose(plain_logits, expected.numpy(), atol=1e-4)


def test_the_script_sees_a_uniform_in_the_admiral_s_portrait(example):
    printed = run_python(f"import runpy; runpy.run_path({example.__file__!r}, run_name='__main__')")
    assert "military uniform" in printed
    assert "0 bytes of hidden copies, 0 bytes still in use" in printed
