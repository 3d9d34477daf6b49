# 64-bit Windows, built by MinGW, under Wine. scripts/check-python.sh reads this.
# shellcheck shell=bash disable=SC2034,SC2154
compiler=x86_64-w64-mingw32-gcc
need $compiler "Debian's gcc-mingw-w64-x86-64-win32"
need wine "Debian's wine and wine64"

conda_platform=win-64
uv_platform=x86_64-pc-windows-msvc
wheel_platform=win_amd64
site_packages=$prefix/Lib/site-packages
python_headers=$prefix/include
build_settings=(
  cmake.define.CMAKE_SYSTEM_NAME=Windows
  cmake.define.CMAKE_SYSTEM_PROCESSOR=AMD64
  cmake.define.CMAKE_C_COMPILER=$compiler
  "cmake.define.CMAKE_C_FLAGS=-D_UCRT -specs=$out/ucrt.specs"
  "cmake.define.Python_SABI_LIBRARY=$prefix/libs/python3.lib"
)

more_tests=(tests/{streams,memory,exec,cli} tests/test_{system,windows}.py
  --ignore tests/exec/test_benchmarks.py)
peers+=(torch==2.13.0 "tokenizers<1" transformers)
excused[pyopencl]="the emulated system has no OpenCL driver"
excused[valgrind]="Windows has none"
for test in an_edited_model_finds_its_external_data_through_links \
  only_a_model_that_is_edited_needs_the_package_onnx; do
  excused[test_$test]="ONNX Runtime cannot store tiny external weights outside the code page"
done
for runtime in ai_edge_litert tensorflow jax onert; do
  excused[$runtime]="on Windows pytensor runs only ONNX Runtime"
done
for program in cc c++ g++; do
  excused[$program]="Wine cannot start this machine's compiler"
done

# Wine would otherwise offer to download its .NET and browser engines, add desktop menus, and start
# a desktop that keeps a child's pipes open.
WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe,explorer.exe="
# Its own C and C++ libraries are too old for NumPy and ONNX Runtime. Python brings Microsoft's.
export WINEDLLOVERRIDES+=";ucrtbase,msvcp140,msvcp140_1,vcruntime140,vcruntime140_1=n,b"
export WINEPREFIX=$out/wine WINEDEBUG=-all LC_ALL=C.UTF-8
export KMP_AFFINITY=disabled # or PyTorch's OpenMP would ask Wine about NUMA, and abort

# Python and every temporary file are in here, so each test's paths have a space and three scripts.
awkward="dëmo папка 测试"

set_up() {
  mkdir -p "$WINEPREFIX"
  # One server for all the processes, which would otherwise each wait for their own to stop.
  wineserver --persistent=600 || true # it is running already
  trap 'wineserver --kill' EXIT
  wineboot --init >/dev/null 2>&1 # or Python would start its services, which would keep our pipe
  if [ ! -e "$WINEPREFIX/is-ready" ]; then
    wine winecfg -v win10 >/dev/null 2>&1
    wine reg add 'HKCU\Environment' /f /v TEMP /d "C:\\$awkward" >/dev/null 2>&1
    mkdir -p "$WINEPREFIX/drive_c/$awkward"
    ln -sfn "$prefix" "$WINEPREFIX/drive_c/$awkward/python"
    touch "$WINEPREFIX/is-ready"
  fi
  rm -f "$prefix/DLLs/_wmi.pyd" # from Python 3.12. Wine cannot serve it, and it is optional
  $compiler -shared scripts/python-platforms/bcryptprimitives.c -o "$prefix/bcryptprimitives.dll"
  # The C library that Python and MSVC use, in place of MinGW's older default.
  $compiler -dumpspecs | sed 's/-lmsvcrt/-lucrt/g' >"$out/ucrt.specs"
}

# Wine cannot start this machine's compiler, so the libraries that tests would build are built here.
build_test_libraries() {
  local package=$site_packages/pytensor
  export BUILT_LIBRARIES=$out/libraries
  mkdir -p "$BUILT_LIBRARIES"
  $compiler -shared tests/services/twice_operator.c -o "$BUILT_LIBRARIES/twice_operator.dll" \
    -I"$(dirname "$(find "$ONNXRUNTIME_PREFIX/include" -name onnxruntime_c_api.h)")"
  $compiler -shared tests/memory/caller.c -o "$BUILT_LIBRARIES/caller.dll" \
    -I"$package/include" "$package/lib/libpytensor.dll.a"
}

# Python cannot take a Unix file or terminal for its standard streams, but it can take a pipe.
emulated_python() {
  wine "C:\\$awkward\\python\\python.exe" "$@" </dev/null 2>&1 | stdbuf -o0 tr -d '\r'
}
