#!/bin/sh
# Builds the C library for 64-bit Arm, with its NEON kernels, and runs all the C tests under QEMU.
# On Debian and Ubuntu it needs gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user.
set -eu
cd "$(dirname "$0")/.."
jobs=${JOBS:-$(getconf _NPROCESSORS_ONLN)}

cmake -S . -B build/aarch64 --log-level=WARNING --toolchain cmake/aarch64-linux-gnu.cmake \
  -DPYTENSOR_BUILD_TESTS=ON -DPYTENSOR_WERROR=ON
cmake --build build/aarch64 --parallel "$jobs"
ctest --test-dir build/aarch64 --parallel "$jobs" --output-on-failure --no-tests=error
