"""examples/native/classify in its three languages, beside Python."""

import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import pytensor as pt
from pytensor.image import Recipe
from tests.native.tools import cmake_build, run, under_valgrind
from tests.support import ROOT, need, need_onnxruntime_header

EXAMPLE = ROOT / "examples/native/classify"
LANGUAGES = ["c", "cpp", "rust"]
# As microsoft/resnet-50 is published.
RECIPE = Recipe(
    size=(224, 224),
    fit="crop",
    short_side=256,
    crop_rounding="down",
    filter="pillow-bicubic",
    scale=1 / 255,
    mean=(0.485, 0.456, 0.406),
    std=(0.229, 0.224, 0.225),
)


@pytest.fixture(scope="module")
def built(prefix, tmp_path_factory):
    flags = [f"-DCMAKE_{language}_FLAGS=-Wall -Wextra -Werror" for language in ("C", "CXX")]
    folder = tmp_path_factory.mktemp("classify")
    return cmake_build(EXAMPLE, folder, f"-DCMAKE_PREFIX_PATH={prefix}", *flags)


@pytest.fixture(scope="module", params=LANGUAGES)
def program(request):
    if request.param != "rust":
        return request.getfixturevalue("built") / f"classify_{request.param}"
    cargo = request.getfixturevalue("cargo")
    cargo("build", folder="examples/native/classify")
    return cargo.root / "target/debug/classify_rust"


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    photo = need("matplotlib.cbook").get_sample_data("grace_hopper.jpg", asfileobj=False)
    with Image.open(photo) as whole:
        first = np.asarray(whole.resize((640, 480)))
    path = tmp_path_factory.mktemp("frames") / "frames.rgb"
    np.stack([first, first[::-1]]).tofile(path)
    return path


def check_answers(printed, model_path, recipe, frames):
    """Returns the classes, and the ledger's peak."""
    with pt.Computation.load(model_path, threads=1) as model:
        pictures = np.fromfile(frames, "u1").reshape(-1, 480, 640, 3)
        logits = [
            model.run({"image": recipe.apply(each)[None]})["logits"].numpy() for each in pictures
        ]
    *answers, last = printed.splitlines()
    assert answers == [f"class {each.argmax()}, logit {each.max():.6f}" for each in logits]
    peak = re.fullmatch(r"peak (\d+) bytes, 0 in use", last)
    return [each.argmax() for each in logits], int(peak[1])


def test_a_small_model_gives_pythons_answer(program, models, frames, runtime):
    model = models / "classifier.onnx"
    check_answers(run(program, model, frames, runtime), model, RECIPE, frames)


def test_it_leaks_nothing_under_valgrind(built, models, frames, runtime):
    printed = under_valgrind(built / "classify_c", models / "classifier.onnx", frames, runtime)
    assert printed.count("class ") == 2
    assert printed.endswith(" 0 in use\n")


def test_a_model_with_other_ports_is_refused(program, models, frames, runtime):
    done = subprocess.run([program, models / "pair.onnx", frames, runtime], capture_output=True)
    assert done.returncode == 1
    assert done.stderr == b"the model has no port 'image'; it has 'x', 'twice', 'total'\n"


def test_by_default_the_runtime_is_the_one_that_the_system_finds(built, models, frames):
    """That package is also the oldest version that the library accepts."""
    include = next(p for p in need_onnxruntime_header().resolve().parents if p.name == "include")
    command = built / "classify_c", models / "classifier.onnx", frames
    printed = run(*command, env={"LD_LIBRARY_PATH": include.parent / "lib"})
    assert printed.count("class ") == 2


@pytest.fixture(scope="module")
def resnet():
    need("huggingface_hub")
    return need("examples.models.resnet").export_resnet50()


@pytest.mark.download
@pytest.mark.parametrize(("flag", "name"), [("--c", "recipe.h"), ("--rust", "recipe.rs")])
def test_its_recipe_is_what_inspect_prints(resnet, flag, name):
    published = resnet / "preprocessor_config.json"
    printed = run(sys.executable, "-m", "pytensor", "inspect", flag, published)
    assert printed == (EXAMPLE / name).read_text()


@pytest.mark.download
def test_resnet_gives_pythons_answer_and_works_in_the_ledger(program, resnet, frames, runtime):
    model, recipe = resnet / "model.onnx", Recipe.from_file(resnet / "preprocessor_config.json")
    classes, peak_bytes = check_answers(run(program, model, frames, runtime), model, recipe, frames)
    assert classes[0] == 652  # a military uniform
    repacked_weights, first_feature_map = 2048 * 1000 * 4, 64 * 112 * 112 * 4
    assert peak_bytes > repacked_weights + first_feature_map
