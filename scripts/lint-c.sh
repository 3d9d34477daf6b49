#!/bin/sh
# Checks the format of all C and C++, and runs clang-tidy over what ships: the library and the
# Python extension. It needs `python` to have NumPy, for its headers.
set -eu
cd "$(dirname "$0")/.."
jobs=${JOBS:-$(getconf _NPROCESSORS_ONLN)}

find csrc tests examples -name '*.[ch]' -o -name '*.[ch]pp' | xargs clang-format --dry-run --Werror

# The build says which files are for this platform, and with which instruction sets.
cmake -S . -B build/lint --log-level=WARNING -DCMAKE_EXPORT_COMPILE_COMMANDS=ON >/dev/null
sed -n 's/^ *"file": "\(.*\)",\{0,1\}$/\1/p' build/lint/compile_commands.json | tr '\n' '\0' |
  xargs -0 -n 4 -P "$jobs" clang-tidy --quiet -p build/lint

python_include=$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')
numpy_include=$(python -c 'import numpy; print(numpy.get_include())')
find csrc -path 'csrc/python/*.c' -o -path 'csrc/services/*.c' |
  xargs -P "$jobs" -I{} clang-tidy --quiet {} -- -std=c11 -DPy_LIMITED_API=0x030b0000 \
    -Icsrc -Icsrc/include -isystem "$python_include" -isystem "$numpy_include"
