"""The facts of a model file or an nnpackage."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytensor.programs.service import ModelSource
from pytensor.services._facts import Facts
from pytensor.services._tflite import facts as model_file
from pytensor.services._tflite.model import FORMATS, read_model
from pytensor.services.onert.stored import Stored


def read_facts(path: Path, options: Mapping[str, Any]) -> Facts:
    if not path.is_dir():
        return model_file.read_facts(path, options)
    facts = Facts("nnpackage")
    for source in Stored(ModelSource(path.name, path)).models:
        with read_model(source, list(FORMATS.values())) as model:
            model_file.add_contents(facts, model)
    return facts
