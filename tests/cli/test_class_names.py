"""`run` names classes from a published config.json."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pytensor.image import Recipe

GRAPH = """(float[n,3,2,2] x) => (float[n,3] y, float[n,12] all) {
    pooled = GlobalMaxPool(x)
    y = Flatten(pooled)
    all = Flatten(x)
}"""


def write_names(folder, *names, encoding="utf-8"):
    Path(folder).mkdir(exist_ok=True)
    config = {"id2label": dict(reversed([*enumerate(names)]))}
    Path(folder, "config.json").write_text(json.dumps(config, ensure_ascii=False), encoding)


@pytest.fixture
def labels(command):
    Path("onnx").mkdir()
    for name in "m.onnx", "onnx/m.onnx":
        command.model(GRAPH, name)
    Image.fromarray(np.full((2, 2, 3), (20, 30, 10), "u1")).save("a.png")

    def run(line):
        outputs = command.json(f"run {line}")["outputs"]
        assert "label" not in outputs["all"]["top"][0][0]
        return [best.get("label") for best in (outputs["y"]["top"] or [[]])[0]]

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_come_from_beside_the_recipe_or_else_the_model(labels, encoding):
    write_names(".", "red", "grün", "blue", encoding=encoding)
    assert labels("m.onnx a.png") == labels("onnx/m.onnx a.png") == ["grün", "red", "blue"]
    write_names("other", "r", "g", "b")
    Recipe().save("other/recipe.json")
    assert labels("m.onnx a.png --recipe other/recipe.json") == ["g", "r", "b"]


def test_placeholders_are_not_names(labels):
    write_names(".", "LABEL_0", "LABEL_1", "LABEL_2")
    assert labels("m.onnx a.png --top 1") == [None]


@pytest.mark.parametrize("text", ["{", '{"id2label": {"1": "a"}}', '{"id2label": {"0": 5}}'])
def test_a_damaged_file_costs_only_the_names(command, labels, text):
    Path("config.json").write_text(text)
    assert "classes are not named, since 'config.json'" in command(
        "run m.onnx a.png"
    ).stderr.replace("'id2label' in ", "")


@pytest.mark.parametrize("files", ["a.png", "a.png a.png"])
def test_a_name_stays_text(command, labels, files):
    write_names(".", "[bold]a", "\x1b[2Jb\nc", "d")
    printed = command(f"run m.onnx {files}").stdout
    assert "[bold]a" in printed and r"\x1b[2Jb\nc" in printed
