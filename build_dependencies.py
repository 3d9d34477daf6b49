"""Chooses the dependencies that differ on free-threaded Python, which no marker can tell apart.

scikit-build-core calls these functions, with the settings in pyproject.toml.
"""

import sysconfig
from collections.abc import Mapping


def dynamic_metadata(settings: Mapping[str, list[str]], _project: object) -> dict[str, list[str]]:
    is_free_threaded = sysconfig.get_config_var("Py_GIL_DISABLED")
    return {"dependencies": settings["free-threaded" if is_free_threaded else "with-gil"]}


def dynamic_wheel(_settings: object) -> dict[str, bool]:
    """So that an installer does not take the sdist's list for the wheel's."""
    return {"dependencies": True}
