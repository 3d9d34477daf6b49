"""The facts of a model file or an nnpackage."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytensor.programs.service import ModelSource
from pytensor.services.facts import Facts
from pytensor.services.onert.model_files import ModelFiles
from pytensor.services.tflite import facts as model_file
from pytensor.services.tflite.model import FORMATS, read_model


def read_facts(path: Path, options: Mapping[str, Any]) -> Facts:
    if not path.is_dir():
        return model_file.read_facts(path, options)
    facts = Facts("nnpackage")
    for source in ModelFiles(ModelSource(path.name, path)).models:
        with read_model(source, list(FORMATS.values())) as model:
            model_file.add_contents(facts, model)
    return facts
