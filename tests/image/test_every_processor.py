"""Each image processor of transformers is reproduced exactly, or refused by name."""

import json
import random
import re

import numpy as np
import pytest
from PIL import Image

import pytensor as pt
from pytensor.image import Recipe
from tests.image.references import noise
from tests.support import ROOT, need

TRIALS = 40  # of random settings, for each class that is read


def classes_of_transformers():
    """By the name that files use: the class that works with Pillow, if there is one."""
    known = set(dir(need("transformers")))
    names = {name for name in known if re.search(r"\wImageProcessor$", name)}
    names -= {"AutoImageProcessor", "BaseImageProcessor"}
    return {name: f"{name}Pil" if f"{name}Pil" in known else name for name in names}


def random_settings(draw):
    """Each key is left out, or has one of the forms that published files give it."""
    side, other, crop = draw.randint(24, 64), draw.randint(24, 90), draw.randint(8, 26)
    sizes = [
        side, [side, other], {"height": side, "width": side}, {"height": side, "width": other},
        {"shortest_edge": side}, {"shortest_edge": side}, {"longest_edge": side},
        {"shortest_edge": side, "longest_edge": side + other},
        {"shortest_edge": side, "longest_edge": side}, {"max_height": side, "max_width": other},
    ]  # fmt: skip
    usual = {
        "crop_size": [crop, {"height": crop, "width": 20}, {"shortest_edge": 24}],
        "do_center_crop": [True, True, False, None],
        "crop_pct": [0.875, 0.9, 1.0, None],
        "resample": [0, 1, 2, 3, 4],
        "do_rescale": [True, True, False],
        "rescale_factor": [1 / 255, 0.004],
        "do_normalize": [True, True, False],
        "image_mean": [[0.485, 0.456, 0.406], 0.5, [0, 0, 0]],
        "image_std": [[0.3, 0.4, 0.5], 0.5, [1, 1, 1]],
        "do_convert_rgb": [True, False, None],
        "do_pad": [True, False],
        "pad_size": [{"height": 160, "width": 170}, 160, None],
        "max_size": [side + other],
        "size_divisor": [0, 2, 7, 8, 16],
        "keep_aspect_ratio": [True, True, False],
        "ensure_multiple_of": [1, 4, 14],
        "min_size": [1, 14, 20],
        "patch_size": [14, {"height": 8, "width": 8}],
    }
    flags = [
        "default_to_square", "rescale", "offset", "rescale_offset", "include_top", "do_grayscale",
        "pad_and_return_pixel_mask", "do_flip_channel_order", "crop_to_patches", "do_split_image",
    ]  # fmt: skip
    settings = {key: draw.choice(forms) for key, forms in usual.items() if draw.random() < 0.5}
    settings |= {key: draw.random() < 0.5 for key in flags if draw.random() < 0.1}
    settings |= {"image_size": other} if draw.random() < 0.1 else {}
    settings |= {"size": draw.choice(sizes)} if draw.random() < 0.95 else {}
    return {"crop_size": crop} | settings


def their_values(class_name, settings, picture):
    """None where transformers itself fails."""
    processor_class = getattr(need("transformers"), class_name)
    options = {"apply_ocr": False} if "LayoutLM" in class_name else {}
    try:
        found = processor_class.from_dict(json.loads(json.dumps(settings)) | options)(picture)
    except (AttributeError, ValueError, TypeError, ZeroDivisionError):
        return None
    if hasattr(found, "keys"):
        found = found["pixel_values" if "pixel_values" in found else "pixel_values_images"]
    values = np.asarray(found[0] if len(found) == 1 else found)
    return values[0] if values.ndim == 4 and len(values) == 1 else values  # a video's one frame


def agrees(recipe, class_name, settings, draw, longest):
    """Whether there was anything to compare. A difference fails."""
    # transformers takes a side of 1, 3 or 4 for the channels.
    height, width = (draw.randint(max(longest // 5, 5), longest) for _ in range(2))
    picture = Image.fromarray(noise(draw.getrandbits(32), height, width, 3))
    expected = their_values(class_name, settings, picture)
    if expected is None:
        return False
    case = f"{class_name} on {height}x{width} with {settings}"
    try:
        ours = recipe.apply(picture).numpy()
    except pt.ShapeError:
        # Its rounding can pass its own limit by a pixel, and the result is then not padded.
        assert "Eomt" in class_name and expected.shape[1:] != recipe.size, case
        return False
    assert ours.shape == expected.shape, case
    # Without rescaling the values reach a thousand, where float32's own steps are wider.
    assert np.abs(ours - expected).max() <= max(1e-6, 3e-7 * np.abs(expected).max()), case
    return True


def test_every_class_is_exact_or_refused(tmp_path):
    path, exact = tmp_path / "preprocessor_config.json", set()
    for name, class_name in sorted(classes_of_transformers().items()):
        draw = random.Random(name)
        for trial in range(TRIALS):
            settings = random_settings(draw) if trial > 1 else {}
            path.write_text(json.dumps(settings | {"image_processor_type": name}))
            try:
                recipe = Recipe.from_file(path)
            except pt.FormatError as error:
                if name in str(error):
                    break
                assert re.search(r"has '\w+': ", str(error)), error
                continue
            if agrees(recipe, class_name, settings, draw, 120 if settings else 400):
                exact.add(name.removesuffix("ImageProcessor"))
        else:
            assert name.removesuffix("ImageProcessor") in exact, f"{name} is read, but untested"
    assert len(exact) >= 45
    manual = (ROOT / "docs" / "images.md").read_text("utf-8")
    assert {name for name in exact if f"`{name}`" not in manual} == set()


@pytest.mark.parametrize(
    "settings",
    [
        {"image_processor_type": "Qwen2VLImageProcessor"},
        {"image_processor_type": "LlavaNextImageProcessorFast"},
        {"image_processor_type": "Gemma3ImageProcessor", "do_pan_and_scan": True},
        {"image_processor_type": "GotOcr2ImageProcessor", "crop_to_patches": True},
        {"image_processor_type": "GotOcr2ImageProcessor", "processor_class": "InternVLProcessor"},
    ],
)
def test_what_cuts_patches_or_tiles_is_refused_by_name(tmp_path, settings):
    (path := tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    with pytest.raises(pt.FormatError, match=f"'{[*settings][-1]}'.*patches or tiles"):
        Recipe.from_file(path)


def test_a_batch_is_padded_and_masked_as_detr_does_it(tmp_path):
    processor = need("transformers").DetrImageProcessorPil(size=40, max_size=70)
    processor.save_pretrained(tmp_path)
    recipe = Recipe.from_file(tmp_path / "preprocessor_config.json")
    pictures = [Image.fromarray(noise(0, *sides, 3)) for sides in ((50, 99), (80, 61), (30, 30))]
    expected = processor(pictures, return_tensors="np")

    size = np.max([recipe.size_for(picture) for picture in pictures], axis=0)
    batch, mask = pt.empty((3, 3, *size), "float32", layout="NCHW"), np.zeros((3, *size), int)
    for entry, place in zip(mask, recipe.write_batch(batch, pictures), strict=True):
        entry[place.content] = 1
    np.testing.assert_allclose(batch, expected["pixel_values"], rtol=0, atol=1e-6)
    np.testing.assert_array_equal(mask, expected["pixel_mask"])
