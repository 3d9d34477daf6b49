"""A published configuration gives the values of the library that it was written for."""

import json
import math
import random

import numpy as np
import pytest
from PIL import Image

import pytensor as pt
from pytensor.image import Recipe, _transformers
from tests.image.references import noise
from tests.support import need

CLASSES = [
    "Beit", "Bit", "Blip", "ChineseCLIP", "CLIP", "ConvNext", "DeiT", "MobileNetV1", "MobileNetV2",
    "Pvt", "Segformer", "Siglip", "ViT",
]  # fmt: skip
IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}


@pytest.fixture
def write(tmp_path):
    def write(settings, name="preprocessor_config.json"):
        (tmp_path / name).write_text(json.dumps(settings))
        return tmp_path / name

    return write


def random_picture(draw, longest=120):
    # transformers takes a side of 1 or 3 for the channels.
    sides = (draw.randint(4, longest) for _ in range(2))
    return Image.fromarray(noise(draw.getrandbits(32), *sides, 3))


def assert_same_as_transformers(recipe, name, settings, picture):
    processor = getattr(need("transformers"), f"{name}ImageProcessorPil").from_dict(dict(settings))
    (expected,) = processor(picture)["pixel_values"]
    ours = recipe.apply(picture).numpy()
    assert ours.shape == expected.shape, settings
    largest = np.abs(expected).max()
    # Without rescaling the values reach a thousand, where float32's own steps are wider.
    assert np.abs(ours - expected).max() <= (1e-6 if largest < 4 else 3e-7 * largest), settings


def random_settings(draw):
    """Each key is left out, or has one of the forms that published files give it."""
    side, crop = draw.randint(24, 64), draw.randint(8, 26)
    forms = {
        "size": [side, {"shortest_edge": side}, {"height": side, "width": side}, [side, side],
                 {"height": side, "width": draw.randint(24, 64)}],
        "crop_size": [crop, {"height": crop, "width": draw.randint(8, 26)}],
        "do_center_crop": [True, True, False, None],
        "crop_pct": [0.875, 0.9, 0.95, 1.0],
        "resample": [0, 1, 2, 3, 4],
        "do_rescale": [True, True, False],
        "rescale_factor": [1 / 255, 0.004],
        "do_normalize": [True, True, False],
        "image_mean": [IMAGENET["mean"], 0.5, [0, 0, 0]],
        "image_std": [[0.3, 0.4, 0.5], 0.5, [1, 1, 1]],
        "do_convert_rgb": [True, False, None],
        "default_to_square": [True, False],
    }  # fmt: skip
    chances = {"size": 0.95, "crop_size": 0.9, "default_to_square": 0.1}
    kept = [key for key in forms if draw.random() < chances.get(key, 0.5)]
    return {key: draw.choice(forms[key]) for key in kept}


@pytest.mark.parametrize("name", CLASSES)
def test_a_file_that_only_names_its_class_has_the_classs_defaults(write, name):
    draw = random.Random(name)
    recipe = Recipe.from_file(write({"image_processor_type": f"{name}ImageProcessor"}))
    for longest in 100, 700:
        assert_same_as_transformers(recipe, name, {}, random_picture(draw, longest))


@pytest.mark.parametrize("name", CLASSES)
def test_random_settings_give_transformers_values_or_are_refused_by_key(write, name):
    draw, accepted = random.Random(name), 0
    for _ in range(30):
        settings = random_settings(draw)
        suffix = draw.choice(["ImageProcessor", "ImageProcessorFast", "FeatureExtractor"])
        key = "image_processor_type" if "Image" in suffix else "feature_extractor_type"
        try:
            recipe = Recipe.from_file(write(settings | {key: name + suffix}))
        except pt.FormatError as error:
            assert any(
                f"has {key!r}" in str(error) for key in ("size", "crop_size", "do_center_crop")
            )
        else:
            accepted += 1
            assert_same_as_transformers(recipe, name, settings, random_picture(draw))
    assert accepted >= 5


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ConvNext", {"size": 224, "crop_pct": 0.875, "resample": 3}),
        ("ConvNext", {"size": {"shortest_edge": 383}, "crop_pct": 0.9}),
        ("ConvNext", {"size": {"shortest_edge": 384}, "crop_pct": 0.9}),
        ("Bit", {"size": {"shortest_edge": 256}, "crop_size": {"height": 224, "width": 224}}),
        ("CLIP", {"size": 336, "crop_size": 336, "do_center_crop": True}),
        ("CLIP", {"size": 224, "use_square_size": True}),
        ("DeiT", {"size": 256, "crop_size": 224, "do_center_crop": True}),
        ("Beit", {"size": 384, "crop_size": 224, "do_center_crop": False, "resample": 2}),
        ("Segformer", {"size": 512, "do_reduce_labels": True}),
    ],
)
def test_the_usual_settings_give_transformers_values(write, name, settings):
    settings = settings | {f"image_{key}": values for key, values in IMAGENET.items()}
    recipe = Recipe.from_file(write(settings | {"image_processor_type": f"{name}ImageProcessor"}))
    assert_same_as_transformers(recipe, name, settings, Image.fromarray(noise(0, 375, 502, 3)))


def test_one_mean_and_one_deviation_are_for_grey_pictures(write):
    settings = {"size": 32, "image_mean": [0.1307], "image_std": [0.3081]}
    picture = Image.fromarray(noise(0, 28, 28))
    assert_same_as_transformers(Recipe.from_file(write(settings)), "ViT", settings, picture)


def test_what_transformers_saves_is_read(tmp_path):
    processor = need("transformers").BitImageProcessorPil(size={"shortest_edge": 40}, crop_size=32)
    processor.save_pretrained(tmp_path)
    recipe = Recipe.from_file(tmp_path / "preprocessor_config.json")
    assert_same_as_transformers(
        recipe, "Bit", processor.to_dict(), random_picture(random.Random(0))
    )


def test_a_model_type_stands_for_the_class_that_transformers_gives_it(write):
    theirs = need("transformers.models.auto.image_processing_auto").IMAGE_PROCESSOR_MAPPING_NAMES
    for model_type in " ".join(_transformers._MODEL_TYPES.values()).split():
        write({"model_type": model_type}, "config.json")
        unnamed = Recipe.from_file(write({"do_resize": True}))
        named = Recipe.from_file(write({"image_processor_type": theirs[model_type]["pil"]}))
        assert unnamed == named, model_type


def test_the_oldest_files_which_name_no_class_are_vits(write):
    settings = {"do_normalize": True, "do_resize": True, "image_mean": [0.5] * 3, "size": 48}
    picture = random_picture(random.Random(0))
    assert_same_as_transformers(Recipe.from_file(write(settings)), "ViT", settings, picture)


def test_the_settings_may_be_a_section_of_a_processors_file(write):
    settings = {"image_processor_type": "CLIPImageProcessor", "size": 40, "crop_size": 32}
    whole = {"processor_class": "CLIPProcessor", "image_processor": settings}
    recipe = Recipe.from_file(write(whole, "processor_config.json"))
    assert recipe == Recipe.from_file(write(settings))


def test_a_file_that_the_processors_file_supersedes_is_refused_naming_both(write, tmp_path):
    stale, current = vit(size=32), vit(size=48, image_mean=0.4)
    own, whole = write(stale), write({"image_processor": current}, "processor_config.json")
    with pytest.raises(pt.FormatError, match=r"/preprocessor_c.*/processor_c.*size, mean"):
        Recipe.from_file(own)
    taken = need("transformers").ViTImageProcessorPil.from_pretrained(tmp_path).to_dict()
    picture = random_picture(random.Random(0))
    assert_same_as_transformers(Recipe.from_file(whole), "ViT", taken, picture)

    write({"image_processor": vit(size=32, do_pad=True)}, "processor_config.json")
    with pytest.raises(pt.FormatError, match=r"/preprocessor_c.*/processor_c.*'do_pad'"):
        Recipe.from_file(own)


@pytest.mark.parametrize(
    "whole",
    [
        {"image_processor": {"feature_extractor_type": "ViTFeatureExtractor", "size": [32, 32]}},
        {"image_processor": {"image_processor_type": "ViT", "size": 32, "image_mean": 0.5}},
        {"processor_class": "TrOCRProcessor", "size": 64},
        {"image_processor": None},
    ],
)
def test_a_processors_file_that_agrees_or_has_no_say_is_no_obstacle(write, whole):
    alone = Recipe.from_file(write(vit(size=32)))
    write(whole, "processor_config.json")
    assert Recipe.from_file(write(vit(size=32))) == alone


@pytest.mark.parametrize(
    ("config", "name"),
    [
        ({"feature_extractor_type": "ConvNextFeatureExtractor"}, "ViT"),
        ({"feature_extractor_type": "DetrFeatureExtractor"}, "ViT"),
        ({"image_processor_type": "DeiTImageProcessor"}, "DeiT"),
    ],
)
def test_a_models_config_names_the_class_only_as_an_image_processor(write, config, name):
    # The package's own name for it is a stand-in that asks for torchvision.
    auto = need("transformers.models.auto.image_processing_auto").AutoImageProcessor
    write({"model_type": "vit"} | config, "config.json")
    path = write({"size": 240})
    assert type(auto.from_pretrained(path.parent, backend="pil")).__name__.startswith(name)
    picture = random_picture(random.Random(0))
    assert_same_as_transformers(Recipe.from_file(path), name, {"size": 240}, picture)


@pytest.mark.parametrize("name", ["config.json", "vit.json"])
def test_a_models_config_is_no_recipe_under_any_name(write, name):
    config = write({"model_type": "vit", "feature_extractor_type": "ViTFeatureExtractor"}, name)
    with pytest.raises(pt.FormatError, match="does not say how"):
        Recipe.from_file(config)


def test_own_code_that_the_models_config_names_is_refused(write):
    write({"model_type": "vit", "auto_map": {"AutoImageProcessor": "own.Own"}}, "config.json")
    with pytest.raises(pt.FormatError, match=r"/config\.json' has 'auto_map'"):
        Recipe.from_file(write({"size": 32}))


@pytest.mark.parametrize("name", CLASSES)
def test_alpha_is_laid_over_white_as_a_processor_that_converts_to_rgb_lays_it(write, name):
    picture = Image.fromarray(noise(0, 50, 70, 4))
    recipe = Recipe.from_file(write({"image_processor_type": f"{name}ImageProcessor"}))
    assert_same_as_transformers(recipe, name, {"do_convert_rgb": True}, picture)


def test_timms_recipe_drops_the_alpha_and_a_saved_one_with_no_such_field_has_white(write):
    picture = Image.fromarray(noise(0, 50, 70, 4))
    recipe = Recipe.from_file(write(timm(), "config.json"))
    np.testing.assert_array_equal(recipe.apply(picture), recipe.apply(picture.convert("RGB")))
    saved = Recipe.from_file(write({"format": "pytensor-recipe", "version": 1}, "recipe.json"))
    assert set(saved.apply(Image.new("RGBA", (4, 4))).numpy().flat) == {255}


def as_timm_prepares(picture, config):
    """timm's transform for evaluation, written out: timm itself needs torchvision."""
    side = config["input_size"][1]
    short = math.floor(side / config["crop_pct"])
    size = [int(short * length / min(picture.size)) for length in picture.size]
    if config["crop_mode"] == "squash":
        size = [short, short]
    resized = picture.resize(size, Image.Resampling[config["interpolation"].upper()])
    left, top = (round((length - side) / 2) for length in size)
    kept = np.asarray(resized)[top : top + side, left : left + side]
    return ((kept / 255 - config["mean"]) / config["std"]).transpose(2, 0, 1)


@pytest.mark.parametrize("is_nested", [True, False])
def test_timms_settings_give_its_values(write, is_nested):
    draw = random.Random(is_nested)
    for _ in range(40):
        side = draw.randint(8, 64)
        config = IMAGENET | {
            "input_size": [3, side, side],
            "interpolation": draw.choice(["nearest", "box", "bilinear", "bicubic", "lanczos"]),
            "crop_pct": draw.choice([0.875, 0.9, 0.95, 0.965, 1.0]),
            "crop_mode": draw.choice(["center", "squash"]),
            "test_input_size": [3, 288, 288],  # which timm uses only when asked to
        }
        whole = {"architecture": "resnet18"} | ({"pretrained_cfg": config} if is_nested else config)
        picture = random_picture(draw)
        ours = Recipe.from_file(write(whole, "config.json")).apply(picture)
        np.testing.assert_allclose(ours, as_timm_prepares(picture, config), rtol=0, atol=1e-6)


def vit(**settings):
    return {"image_processor_type": "ViTImageProcessor", **settings}


def timm(**settings):
    return {"architecture": "resnet18", "pretrained_cfg": settings}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"image_processor_type": "DetrImageProcessor"}, "DetrImageProcessor"),
        ({"size": 224, "crop_size": 200}, "names no class, so 'crop_size'"),
        ({}, "names no class"),
        (vit(auto_map={"AutoImageProcessor": "own.Processor"}), "'auto_map'"),
        (vit(do_pad=True), "'do_pad'"),
        (vit(do_flip_channel_order=True), "'do_flip_channel_order'"),
        (vit(do_resize=False), "'do_resize'"),
        (vit(do_normalize="false"), "'do_normalize'.*true or false"),
        (vit(resample=5), "'resample': 5"),
        (vit(size={"shortest_edge": 800, "longest_edge": 1333}), "'size'"),
        (vit(size={"shortest_edge": 256}), "'size'.*'do_center_crop'"),
        (vit(size=22.5), "'size': 22.5"),
        (vit(size=100_000), "100000"),
        (vit(size=32, do_center_crop=True, crop_size=64), "'crop_size'.*larger"),
        (vit(image_mean=[0.5, 0.5]), "'image_mean'.*3 values"),
        (vit(image_mean=[math.nan] * 3), "'image_mean'"),
        (vit(image_std=0), "std"),
        (timm(crop_mode="border"), "'crop_mode'"),
        (timm(interpolation="random"), "'interpolation'"),
        (timm(crop_pct=1.15), "'crop_pct'"),
        (timm(input_size=[3, 256, 192]), "'input_size'.*square"),
        (timm(input_size=[13, 224, 224]), "'input_size'.*channels"),
        (timm() | {"model_args": {"in_chans": 1}}, "'in_chans'"),
    ],
)
def test_what_a_recipe_cannot_reproduce_is_refused_by_name(write, settings, words):
    with pytest.raises(pt.FormatError, match=words) as caught:
        Recipe.from_file(write(settings))
    assert "preprocessor_config.json" in str(caught.value)


def test_a_model_of_another_type_is_not_taken_for_vit(write):
    config = write({"model_type": "detr"}, "config.json")
    with pytest.raises(pt.FormatError, match=r"'model_type': \"detr\""):
        Recipe.from_file(write({"size": 224}))
    with pytest.raises(pt.FormatError, match=r"does not say how.*preprocessor_config\.json"):
        Recipe.from_file(config)
