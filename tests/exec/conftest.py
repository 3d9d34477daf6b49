import os
import re
import subprocess
import sys

import pytest

from tests.support import ROOT, need_installed


@pytest.fixture(
    scope="session", params=["installed", pytest.param("lowest", marks=pytest.mark.download)]
)
def runtime_environment(request, tmp_path_factory):
    """Variables with which Python imports the runtime that is installed, or the lowest allowed."""
    need_installed("onnxruntime")
    if request.param == "installed":
        return dict(os.environ)
    need_installed("uv")
    series = re.search(r'"onnxruntime>=([\d.]+)"', (ROOT / "pyproject.toml").read_text())[1]
    folder = tmp_path_factory.mktemp("lowest")
    install = ["pip", "install", "-q", "--no-deps", "--python", sys.executable, "--target", folder]
    subprocess.run([sys.executable, "-m", "uv", *install, f"onnxruntime=={series}"], check=True)
    return {**os.environ, "PYTHONPATH": str(folder)}
