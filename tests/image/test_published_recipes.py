"""A published configuration gives the values of the library that it was written for."""

import json
import math
import random
from itertools import chain

import numpy as np
import pytest
from PIL import Image

import pytensor as pt
from pytensor.image import Recipe, transformers_classes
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
    model_types = (each.model_types.split() for each in transformers_classes.CLASSES.values())
    for model_type in chain.from_iterable(model_types):
        write({"model_type": model_type}, "config.json")
        unnamed = Recipe.from_file(write({"crop_size": 200}))
        name = next(filter(None, theirs[model_type].values()))
        named = Recipe.from_file(write({"image_processor_type": name, "crop_size": 200}))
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
    with pytest.raises(pt.FormatError, match=r"[/\\]preprocessor_c.*[/\\]processor_c.*size, mean"):
        Recipe.from_file(own)
    taken = need("transformers").ViTImageProcessorPil.from_pretrained(tmp_path).to_dict()
    picture = random_picture(random.Random(0))
    assert_same_as_transformers(Recipe.from_file(whole), "ViT", taken, picture)

    write({"image_processor": vit(size=32, do_blur=True)}, "processor_config.json")
    with pytest.raises(pt.FormatError, match=r"[/\\]preprocessor_c.*[/\\]processor_c.*'do_blur'"):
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
    with pytest.raises(pt.FormatError, match=r"[/\\]config\.json' has 'auto_map'"):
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


def open_clip(image_size=224, **settings):
    return {"model_cfg": {"vision_cfg": {"image_size": image_size}}, "preprocess_cfg": settings}


def test_open_clips_settings_give_its_values(write):
    """Its steps are timm's with a `crop_pct` of 1. open_clip itself needs torchvision."""
    draw = random.Random(0)
    openai = {"mean": [0.48145466, 0.4578275, 0.40821073], "interpolation": "bicubic"}
    openai["std"] = [0.26862954, 0.26130258, 0.27577711]
    for _ in range(30):
        side, mode = draw.randint(8, 64), draw.choice([None, "shortest", "squash"])
        given = draw.choice([{}, IMAGENET, {"interpolation": "bilinear", "size": 7}])
        path = write(open_clip(side, resize_mode=mode, **given), "open_clip_config.json")
        steps = {"input_size": [3, side, side], "crop_pct": 1, "crop_mode": mode}
        picture = random_picture(draw)
        expected = as_timm_prepares(picture, openai | given | steps)
        ours = Recipe.from_file(path).apply(picture)
        np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-6)


def vit(**settings):
    return {"image_processor_type": "ViTImageProcessor", **settings}


def timm(**settings):
    return {"architecture": "resnet18", "pretrained_cfg": settings}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"image_processor_type": "DonutImageProcessor"}, "DonutImageProcessor"),
        ({"size": 224, "crop_size": 200}, "names no class, so 'crop_size'"),
        ({}, "names no class"),
        (vit(auto_map={"AutoImageProcessor": "own.Processor"}), "'auto_map'"),
        (vit(do_pad=True, pad_size=300), "'pad_size'"),
        (vit(do_flip_channel_order=True), "'do_flip_channel_order'"),
        (vit(do_resize=False), "'do_resize'"),
        (vit(do_normalize="false"), "'do_normalize'.*true or false"),
        (vit(resample=5), "'resample': 5"),
        (vit(size={"longest_edge": 1333}), "'size'"),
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
        (open_clip(resize_mode="longest"), "'resize_mode'"),
        (open_clip([224, 112]), "'image_size'.*square"),
        ({"model_cfg": {"vision_cfg": {"timm_model_name": "naflexvit_base"}}}, "patches"),
        ({"model_cfg": {"audio_cfg": {}}}, "takes no pictures"),
    ],
)
def test_what_a_recipe_cannot_reproduce_is_refused_by_name(write, settings, words):
    with pytest.raises(pt.FormatError, match=words) as caught:
        Recipe.from_file(write(settings))
    assert "preprocessor_config.json" in str(caught.value)


def test_a_model_of_another_type_is_not_taken_for_vit(write):
    config = write({"model_type": "owlv2"}, "config.json")
    with pytest.raises(pt.FormatError, match=r"'model_type': \"owlv2\""):
        Recipe.from_file(write({"size": 224}))
    with pytest.raises(pt.FormatError, match=r"does not say how.*preprocessor_config\.json"):
        Recipe.from_file(config)
