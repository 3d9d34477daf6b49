"""`pytensor inspect --c`: compiled, its text gives the bytes that Python gives."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from pytensor.image import Recipe
from tests.image.references import noise
from tests.native.tools import STRICT, run

# In what C and C++ have in common. It prints each float64 of the input in hexadecimal.
PROGRAM = """
#include "recipe.h"

#include <stdio.h>

static unsigned char pixels[] = {PIXELS};
static double values[VALUES];

static pt_tensor *wrap(void *data, pt_dtype dtype, int64_t height, int64_t width, int64_t count) {
  const int64_t shape[] = {height, width, count};
  const pt_tensor_spec spec = {sizeof spec, dtype, 3, shape, "HWC", NULL};
  pt_tensor *tensor = NULL;
  return pt_tensor_wrap(&spec, data, NULL, false, NULL, &tensor) == PT_OK ? tensor : NULL;
}

int main(void) {
  static pt_frame frame;
  pt_recipe *recipe = NULL;
  frame.struct_size = sizeof frame;
  frame.planes[0] = wrap(pixels, PT_UINT8, 21, 34, 4);
  if (pt_recipe_create(&recipe_spec, &recipe) != PT_OK) return 1;
  if (pt_recipe_write(recipe, wrap(values, PT_FLOAT64, SHAPE), &frame, NULL, NULL) != PT_OK)
    return 2;
  for (int i = 0; i < VALUES; i++) printf("%a\\n", values[i]);
  return 0;
}
"""
PICTURE = noise(0, 21, 34, 4)
FILES = {
    "preprocessor_config.json": {"image_processor_type": "CLIP", "size": 15, "crop_size": 12},
    "config.json": {"pretrained_cfg": {"input_size": [1, 9, 9], "mean": 1e-7, "std": [1 / 3]}},
    "saved.json": {
        "format": "pytensor-recipe",
        "version": 1,
        "size": {"height": 16, "width": 10},
        "fit": "letterbox",
        "filter": "opencv-linear",
        "channels": "BGR",
        "pad": [1, 2, 3],
        "background": [200, 100, 0],
        "scale": [0.1 + 0.2, -1e22, 1],
    },
}


@pytest.mark.parametrize("compiler", ["cc -std=c99 -x c", "c++ -std=c++17 -x c++"])
@pytest.mark.parametrize("name", FILES)
def test_a_program_that_includes_it_gives_pythons_values(command, name, compiler):
    Path(name).write_text(json.dumps(FILES[name]))
    expected = Recipe.from_file(name).apply(PICTURE, "float64", layout="HWC").numpy()
    Path("recipe.h").write_text(command(f"inspect --c {name}").stdout)
    Path("main.c").write_text(PROGRAM)
    defined = {
        "PIXELS": ",".join(map(str, PICTURE.flat)),
        "SHAPE": ",".join(map(str, expected.shape)),
        "VALUES": expected.size,
    }
    flags = [f"-D{key}={value}" for key, value in defined.items()]
    flags += shlex.split(command("config --cflags --libs").stdout)
    run(*compiler.split(), "main.c", "-x", "none", *STRICT, *flags, "-o", "main")
    printed = np.array([float.fromhex(line) for line in run(Path("main").resolve()).split()])
    assert printed.tobytes() == expected.tobytes()


def test_what_is_no_recipe_is_refused_and_nothing_is_printed(command):
    Path("a.json").write_text('{"image_processor_type": "DonutImageProcessor"}')
    assert "DonutImageProcessor" in command.refusal("inspect --c a.json")
    assert "b.json" in command.refusal("inspect --c b.json")
    assert "no other option" in command.refusal("inspect --c a.json --json")
    assert "no other option" in command.refusal("inspect --c a.json --rust")
