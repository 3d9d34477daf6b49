#!/bin/sh
# Builds the C library and its tests for each compiler and platform, with warnings as errors, and
# runs the tests there. docs/platforms.md lists the packages that each one needs.
#
#   scripts/check-portability.sh [gcc] [clang] [musl] [32-bit] [windows] [clang-cl]   (default: all)
set -eu
cd "$(dirname "$0")/.."
jobs=${JOBS:-$(getconf _NPROCESSORS_ONLN)}
[ $# -gt 0 ] || set -- gcc clang musl 32-bit windows clang-cl

check() {
  build=build/portability/$platform
  cmake -S . -B "$build" --log-level=WARNING -DPYTENSOR_BUILD_TESTS=ON -DPYTENSOR_WERROR=ON \
    -DCMAKE_C_FLAGS_RELEASE=-O2 "$@"
  cmake --build "$build" --parallel "$jobs" >/dev/null
  ctest --test-dir "$build" --parallel "$jobs" --output-on-failure --no-tests=error --progress
}

start_wine() {
  [ "${has_wine:-}" ] && return
  has_wine=true
  # Wine would otherwise offer to download its .NET and browser engines, and add desktop menus.
  export WINEPREFIX="$PWD/build/portability/wine" WINEDEBUG=-all
  export WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe="
  mkdir -p "$WINEPREFIX"
  # One server for all the tests, which would otherwise each wait for their own to stop.
  wineserver --persistent=300
  trap 'wineserver --kill' EXIT
  wineboot --init >/dev/null 2>&1
}

for platform; do
  echo "== $platform"
  case $platform in
  gcc | clang) check -DCMAKE_C_COMPILER="$platform" ;;
  musl) check -DCMAKE_C_COMPILER=musl-gcc ;;
  32-bit)
    # The kernel's headers serve both sizes. The package that links them into place, gcc-multilib,
    # cannot be installed beside a cross-compiler.
    check -DCMAKE_C_COMPILER=gcc -DCMAKE_C_FLAGS="-m32 -idirafter /usr/include/$(gcc -dumpmachine)"
    ;;
  windows)
    start_wine
    check -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_SYSTEM_PROCESSOR=AMD64 \
      -DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc -DCMAKE_CROSSCOMPILING_EMULATOR=wine
    # The tests link the static library, and a DLL has its own ways to fail.
    x86_64-w64-mingw32-gcc -Icsrc/include examples/native/c/normalise.c -L"$build" -lpytensor.dll \
      -o "$build/normalise.exe"
    wine "$build/normalise.exe"
    ;;
  clang-cl)
    start_wine
    check --toolchain cmake/clang-cl-wine.cmake
    wine "$build/tests/c/test_copy_kernels.exe" | grep "testing avx2" || ! grep -qw avx2 /proc/cpuinfo
    ;;
  *)
    echo "unknown platform '$platform': choose from gcc, clang, musl, 32-bit, windows and clang-cl" >&2
    exit 2
    ;;
  esac
done
