#!/usr/bin/env bash
# Builds the wheel for another platform, installs it in that platform's Python, and runs the demo and
# the tests there, under an emulator. All that it sets up is in build/python/PLATFORM.
#
#   scripts/check-python.sh windows|aarch64 [PYTEST_ARGUMENT...]
#
# Arguments for pytest replace the usual choice of tests. JOBS sets how many run at once.
# docs/platforms.md lists the packages that each platform needs.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
  echo "check-python: $*" >&2
  exit 2
}

# need PROGRAM WHERE_FROM
need() {
  command -v "$1" >/dev/null || fail "the program '$1' is missing. It comes from $2"
}

platform=${1:-}
[ -f "scripts/python-platforms/$platform.sh" ] || fail "choose a platform: windows or aarch64"
shift

PATH=$PWD/.venv/bin:$PATH
need python3 "python.org"
need micromamba "conda-forge"

jobs=${JOBS:-$(nproc)}
out=$PWD/build/python/$platform
PATH=$PATH:$out/uv/bin
export ONNXRUNTIME_PREFIX=${ONNXRUNTIME_PREFIX:-$PWD/build/onnxruntime} # for its headers
prefix=$out/env # the platform's Python
# Of this machine's version, so that its bytecode can be compiled here, at full speed.
version=$(python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')

# What the tests compare with.
peers=(av huggingface_hub opencv-python-headless pillow-heif scikit-learn skl2onnx)
# Reasons to skip a test, by its function's name, or by that of a package or program that it needs.
# Anything else that is missing fails it.
declare -A excused=(
  [tensorflow]="it is too large to load under an emulator in good time"
  [test_every_class_is_exact_or_refused]="transformers' processors take minutes under an emulator"
)

more_tests=() # beyond those that every platform runs
build_test_libraries() { :; } # where the tests cannot build their own

# The platform's file may add to those, or replace that. It checks for its own tools, and sets:
#   conda_platform, uv_platform, wheel_platform   its name for each of those
#   site_packages, python_headers                 folders in $prefix
#   build_settings                                an array of NAME=VALUE, for scikit-build-core
#   set_up                                        a function that makes the installed Python run
#   emulated_python                               a function that runs it
# shellcheck source=scripts/python-platforms/aarch64.sh
source "scripts/python-platforms/$platform.sh"

install_packages() {
  uv pip install --quiet --python python3 --target "$site_packages" \
    --python-platform "$uv_platform" --only-binary :all: "$@"
}

install_python() {
  command -v uv >/dev/null || python3 -m pip install --quiet --target "$out/uv" uv
  [ -d "$prefix" ] ||
    micromamba create --quiet --yes --prefix "$prefix" --platform "$conda_platform" --no-pyc \
      --override-channels --channel conda-forge "python=$version" >/dev/null
  [ -d "$ONNXRUNTIME_PREFIX" ] ||
    micromamba create --quiet --yes --prefix "$ONNXRUNTIME_PREFIX" \
      --override-channels --channel conda-forge onnxruntime-cpp >/dev/null
  install_packages numpy hypothesis pytest pytest-xdist "${peers[@]}"
  set_up
}

install_wheel() {
  local settings=(
    "build-dir=$out/cmake"
    "wheel.tags=cp311-abi3-$wheel_platform"
    cmake.define.PYTENSOR_WERROR=ON
    "cmake.define.Python_INCLUDE_DIR=$python_headers"
    "cmake.define.Python_NumPy_INCLUDE_DIR=$site_packages/numpy/_core/include"
    "${build_settings[@]}"
  )
  rm -rf "$out/dist"
  uv build --wheel --python python3 --out-dir "$out/dist" "${settings[@]/#/--config-setting=}" \
    >"$out/build.log" 2>&1 || { cat "$out/build.log" >&2; fail "the wheel did not build"; }
  install_packages --reinstall-package pytensor-core "$(echo "$out"/dist/*.whl)[onnx]"
}

# Away from the source, so that only the installed package can be imported.
copy_tests() {
  rm -rf "$out/work"
  mkdir "$out/work"
  cp -R tests docs csrc pyproject.toml "$out/work"
}

# Under an emulator, compiling a module takes many times as long as importing it.
compile_bytecode() {
  local little_used='/(site-packages/.*/tests|test|transformers/models)/'
  python3 -W ignore -m compileall -qq -j "$jobs" -x "$little_used" \
    "$(dirname "$site_packages")" "$out/work/tests" || true # some files are bad on purpose
}

mkdir -p "$out"
for step in install_python install_wheel build_test_libraries copy_tests compile_bytecode; do
  start=$SECONDS
  $step
  echo "== $step took $((SECONDS - start)) s"
done

[ $# -gt 0 ] || set -- tests/{tensors,image,formats,programs} \
  tests/services/test_{onnxruntime*,conformance*,cache}.py "${more_tests[@]}" \
  -k "not (litert or onert or tensorflow or xla)"

EXCUSED=$(for name in "${!excused[@]}"; do echo "$name: ${excused[$name]}"; done)
export EXCUSED CI=true EMULATED=true ORT_DISABLE_TELEMETRY=1 PYTHONPATH=
cd "$out/work"
emulated_python -m pytensor demo
# Rewriting assertions would compile every module of every plugin's package again.
emulated_python -m pytest --quiet --assert=plain --numprocesses "$((jobs > 1 ? jobs : 0))" \
  --dist loadfile --durations 10 "$@"
