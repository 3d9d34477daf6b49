"""Every code block of the manual runs, and every link leads somewhere."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pytensor as pt
from tests import onnx_models
from tests.docs.markdown import BLOCK, PAGES, README, blocks
from tests.support import ROOT, need, need_installed, need_tool

SAVED_AS = re.compile(r"# ([\w.-]+\.py)\n")
NOT_CODE = {"text", "toml", "json"}
# What a page needs beyond the `onnx` extra.
NEEDS = re.compile(r"\b(av|jax|pyopencl|tokenizers|torch|uvicorn)\b")

# The ports and the recipe of the guide's ResNet-50, for the pages that do not download it.
RECIPE = {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 224, "crop_pct": 0.875}
CLASSIFIER = """(float[batch,3,224,224] image) => (float[batch,1000] logits) {
    means = ReduceMean <keepdims = 0> (image, space) logits = MatMul(means, weights) }"""


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def runnable(page):
    """test_readme.py runs the README's, which set up an environment of their own."""
    return [each for each in blocks(page) if each[0] in ("python", "sh") and page != README]


@pytest.fixture
def folder(tmp_path):
    weights = np.random.default_rng(0).normal(size=(3, 1000)).astype("f4")
    model = onnx_models.model(CLASSIFIER, space=np.array([2, 3]), weights=weights)
    (tmp_path / "model.onnx").write_bytes(model)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(RECIPE))
    photo = need("matplotlib.cbook").get_sample_data("grace_hopper.jpg", asfileobj=False)
    (tmp_path / "photo.jpg").write_bytes(Path(photo).read_bytes())
    (tmp_path / "photos").mkdir()
    with Image.open(photo) as whole:
        for name, box in {"a": None, "b": (0, 0, 500, 600)}.items():
            whole.crop(box).save(tmp_path / f"photos/{name}.jpg")
    return tmp_path


def with_marks(page):
    """The examples' models are downloaded."""
    downloads = any("examples.models" in code for _, code in runnable(page))
    return pytest.param(page, id=name_of(page), marks=[pytest.mark.download] * downloads)


def as_script(page, folder):
    """One program that does what the page's blocks do, in their order."""
    steps = []
    for kind, code in runnable(page):
        if saved := SAVED_AS.match(code):
            (folder / saved[1]).write_text(code, encoding="utf-8")
        elif kind == "sh":
            steps.append(f"__import__('subprocess').run(['bash', '-ec', {code!r}], check=True)\n")
        else:
            steps.append(code)
    return "\n".join(steps)


@pytest.mark.parametrize("page", [with_marks(page) for page in PAGES if runnable(page)])
def test_the_code_of_a_page_runs(page, folder):
    for needed in set(NEEDS.findall("".join(code for _, code in runnable(page)))):
        need_installed(needed)
    (folder / "page.py").write_text(as_script(page, folder), encoding="utf-8")
    (folder / "checkout").mkdir()  # without its source of pytensor, which may not be the one built
    (folder / "checkout/examples").symlink_to(ROOT / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, "-W", "error::ResourceWarning", "page.py"],
        cwd=folder,
        env={**os.environ, "PATH": path, "PYTHONPATH": str(folder / "checkout")},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Exception ignored" not in done.stderr


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_other_block_is_output_or_an_excerpt_of_a_program_that_is_built(page):
    def squeezed(text):
        return " ".join(text.split())

    files = [path for path in ROOT.glob("examples/native/**/*") if path.is_file()]
    built = [squeezed(path.read_text(encoding="utf-8", errors="replace")) for path in files]
    for kind, code in blocks(page):
        if kind not in {"python", "sh", "powershell", *NOT_CODE}:
            assert kind and any(squeezed(code) in source for source in built), code


@pytest.mark.parametrize(
    ("language", "tool", "standard"), [("c", "cc", "c11"), ("cpp", "c++", "c++17")]
)
def test_a_native_excerpt_declares_all_that_it_uses(language, tool, standard):
    excerpts = [code for page in PAGES for kind, code in blocks(page) if kind == language]
    assert excerpts
    folders = [f"-I{ROOT / each}" for each in ("csrc/include", "examples/native/classify")]
    command = [need_tool(tool), "-fsyntax-only", f"-std={standard}", *folders]
    command += ["-Werror=implicit-function-declaration", "-x", language.replace("p", "+"), "-"]
    for code in excerpts:
        subprocess.run(command, input=code, text=True, check=True)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, (path, anchor)


def test_the_readme_lists_every_page():
    readme = README.read_text(encoding="utf-8")
    assert [page for page in ROOT.glob("docs/*.md") if f"({name_of(page)})" not in readme] == []


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    classes = pt.SubTensor, pt.GraphTensor, pt.TensorReference, pt.Computation, pt.Binding
    classes += pt.Streams, pt.Stream
    names = {*pt.__all__, *(name for each in classes for name in dir(each) if name[0] != "_")}
    assert [name for name in sorted(names) if not re.search(rf"\b{name}\b", reference)] == []
