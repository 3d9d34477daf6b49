import numpy as np
import pytest
from PIL import Image

import pytensor as pt
from tests.support import need, need_installed

pytestmark = pytest.mark.download


@pytest.fixture(scope="module")
def example():
    for package in ("huggingface_hub", "matplotlib", "onnx", "onnxruntime"):
        need_installed(package)
    return need("examples.segment")


def test_the_mask_is_that_of_transformers_features_and_pytorchs_interpolation(example):
    torch, transformers = need("torch"), need("transformers")
    with pt.memory.no_copies(), pt.Computation.load(example.export_resnet50_maps()) as model:
        classes, mask = example.segment(model, example.whole_photo_recipe(), example.SAMPLE_PHOTO)

    theirs = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50")
    with Image.open(example.SAMPLE_PHOTO) as photo:  # 512 x 600
        pixels = np.asarray(photo.resize((384, 480), Image.Resampling.BICUBIC)) / 255
    image = torch.from_numpy((pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).float()
    with torch.no_grad():
        features = theirs.resnet(image.permute(2, 0, 1)[None]).last_hidden_state[0]
        logits = theirs.classifier[1](features.permute(1, 2, 0)).permute(2, 0, 1)
    assert classes == logits.mean((1, 2)).topk(3).indices.tolist()
    maps = torch.cat([torch.full_like(logits[:1], example.LEAST_LOGIT), logits[classes]])
    expected = torch.nn.functional.interpolate(maps[None], (600, 512), mode="bilinear")[0].argmax(0)
    assert len(np.unique(mask)) > 2
    assert (mask != expected.numpy()).mean() < 1e-4  # near ties


def test_it_paints_the_admirals_uniform(example, tmp_path, capsys):
    example.main(example.SAMPLE_PHOTO, tmp_path / "out.png")
    assert "military uniform" in capsys.readouterr().out
    painted, photo = (np.asarray(pt.load(p)) for p in (tmp_path / "out.png", example.SAMPLE_PHOTO))
    assert 0.05 < (painted != photo).any(axis=2).mean() < 0.9
