"""The wheel, the sdist and a git URL, each installed in a new environment outside the checkout."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest

from tests.native.models import write_classifier
from tests.native.tools import run
from tests.support import ROOT, lacking, need_installed, need_tool

pytestmark = pytest.mark.download

# Only the Pythons that are already here, and nothing of the environment that runs the tests.
APART = {"UV_PYTHON_DOWNLOADS": "never", "PYTHONPATH": ""}
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
OLDEST, NEWEST, FREE_THREADED = "3.11", "3.14", "3.14t"


def lowest_versions(requirements):
    assert all(">=" in requirement for requirement in requirements)
    return [requirement.replace(">=", "==") for requirement in requirements]


def need_python(version):
    # pyenv puts every version's name on the path, and runs only the one that is selected.
    asked = subprocess.run(
        [need_tool(f"python{version}"), "-c", "import sys; print(end=sys.executable)"],
        env={**os.environ, "PYENV_VERSION": version},
        capture_output=True,
        text=True,
    )
    return asked.stdout if asked.returncode == 0 else lacking(f"Python {version}")


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """`build` makes the sdist, and then the wheel from that, with the oldest tools allowed."""
    need_installed("uv")
    need_installed("build")
    folder = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "build", "--installer=uv"]
    tools = PYPROJECT["build-system"]["requires"]
    if sys.version_info < (3, 13):  # for which the oldest NumPy has no wheel
        tools = lowest_versions(tools)
    (folder / "tools.txt").write_text("\n".join(tools))
    env = {**APART, "UV_CONSTRAINT": folder / "tools.txt"}
    run(*build, "--outdir", folder, ROOT, cwd=folder, env=env)
    return folder


@pytest.fixture(scope="module")
def wheel(dist):
    (only,) = dist.glob("*.whl")
    return only


def install(version, folder, *requirements):
    """A new environment with these in it. Returns the folder of its programs."""
    need_installed("uv")
    uv = [sys.executable, "-m", "uv", "--no-config"]
    run(*uv, "venv", "--python", need_python(version), folder / "env", env=APART)
    run(*uv, "pip", "install", "--python", folder / "env", *requirements, cwd=folder, env=APART)
    return folder / "env/bin"


def check_demo(programs, folder):
    run(programs / "pytensor", "demo", cwd=folder, env=APART)
    assert (folder / "pytensor-demo.png").read_bytes().startswith(b"\x89PNG")


def check_tests(programs, folder):
    for name in ["tests", "docs"]:
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "pyproject.toml", folder)
    suites = ["tests/tensors", "tests/programs", "tests/formats"]
    # Without CI set, the tests that need another framework skip.
    run(programs / "pytest", "-q", *suites, cwd=folder, env={**APART, "CI": ""})


def test_the_wheel_has_the_libraries_their_headers_types_and_licence(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    headers = [f"pytensor/include/pytensor/{h.name}" for h in ROOT.glob("csrc/include/pytensor/*")]
    assert {*headers, "pytensor/py.typed"} <= set(names)
    libraries = sorted(name for name in names if "libpytensor" in name)
    assert libraries == ["pytensor/lib/libpytensor-run.so.0", "pytensor/lib/libpytensor.so.0"]
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in names)
    folders = {name.split("/")[0].split("-")[0] for name in names}
    assert folders == {"pytensor", "pytest_pytensor", "pytensor_core"}


def test_the_wheel_keeps_to_the_stable_abi(wheel):
    need_installed("abi3audit")
    assert "-cp311-abi3-" in wheel.name
    report = json.loads(run(sys.executable, "-m", "abi3audit", "--strict", "--report", wheel))
    results = [module["result"] for module in report["specs"][str(wheel)]["wheel"]]
    assert len(results) >= 2
    assert all(each["is_abi3"] and each["is_abi3_baseline_compatible"] for each in results)


def test_the_wheel_is_manylinux_with_nothing_to_bundle(wheel, tmp_path):
    need_installed("auditwheel")
    run(sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", tmp_path, wheel)
    (repaired,) = tmp_path.glob("*manylinux*.whl")
    files = [
        {name for name in zipfile.ZipFile(each).namelist() if ".so" in name}
        for each in (wheel, repaired)
    ]
    assert files[0] == files[1]


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_one_wheel_works_with_the_oldest_versions_and_the_newest(wheel, tmp_path, version):
    # A space in the path is what most often breaks a compiler's flags.
    folder = tmp_path / "my project"
    folder.mkdir()
    project = PYPROJECT["project"]
    allowed = project["dependencies"] + project["optional-dependencies"]["onnx"]
    allowed += PYPROJECT["tool"]["dynamic-metadata"][-1]["with-gil"]
    versions = lowest_versions(allowed) if version == OLDEST else ["numpy>=2"]
    programs = install(version, folder, f"{wheel}[onnx]", *versions, "pytest", "hypothesis")
    check_demo(programs, folder)

    flags = shlex.split(run(programs / "pytensor", "config", "--cflags", "--run-libs"))
    runtime = run(programs / "pytensor", "config", "--onnxruntime").rstrip("\n")
    run("cc", ROOT / "examples/native/classify/classify.c", *flags, "-o", folder / "classify")
    assert run(folder / "classify", *write_classifier(folder), runtime).startswith("class ")
    check_tests(programs, folder)


def test_pip_builds_the_sdist_for_free_threaded_python_with_only_a_c_compiler(dist, tmp_path):
    (sdist,) = dist.glob("*.tar.gz")
    tools = tmp_path / "tools"
    tools.mkdir()
    for name in ["gcc", "as", "ld", "ar", "ranlib", "uname"]:
        (tools / name).symlink_to(need_tool(name))
    bare = {**APART, "PATH": tools}
    # uv is much faster for the large packages. pip has to find wheels of the others.
    large = PYPROJECT["project"]["optional-dependencies"]["onnx"]
    programs = install(FREE_THREADED, tmp_path, "pip", "pytest", "hypothesis", *large)
    pip = [programs / "pip", "install", "--no-cache-dir", "--no-compile"]
    run(*pip, f"{sdist}[onnx]", cwd=tmp_path, env=bare)
    check_demo(programs, tmp_path)
    check_tests(programs, tmp_path)

    command = [programs / "python", "-X", "gil=0", "-c", "import pytensor; pytensor.zeros(1)"]
    refused = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "ImportError: pytensor needs the GIL" in refused.stderr


def test_a_git_url_installs(tmp_path):
    if not (ROOT / ".git").exists():
        lacking("the git history")
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    url = ROOT.as_uri().replace("file://", "git+file://localhost")  # pip 23.2 needs the host
    requirement = f"pytensor-core[onnx] @ {url}@{commit}"
    check_demo(install(OLDEST, tmp_path, requirement), tmp_path)
