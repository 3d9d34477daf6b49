#!/bin/sh
# Compares the shared libraries' ABIs with their baselines, which are those of x86-64 Linux.
#
#   scripts/check-abi.sh            fails on any difference, an addition too
#   scripts/check-abi.sh --update   records the ABIs as they are now
#
# Update for a new function, enumerator, or last field of a struct that starts with its size. Such a
# field must start at or past the old sizeof, since callers leave anything in the padding before it.
# Anything else breaks programs that are already built, and needs a new soname.
set -eu
cd "$(dirname "$0")/.."
build=build/abi

# What is behind a handle is private. abidw tells that by a header's base name, which some private
# headers share with public ones, so the debug information gives those another.
renames=
for part in base core memory copy image run; do
  renames="$renames '-fdebug-prefix-map=$PWD/csrc/$part/=$part-'"
done
cmake -S . -B $build -DCMAKE_C_COMPILER=gcc -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS="$renames" \
  >/dev/null
cmake --build $build --target pytensor pytensor_run \
  --parallel "${JOBS:-$(getconf _NPROCESSORS_ONLN)}" >/dev/null

for library in libpytensor libpytensor-run; do
  abidw --headers-dir csrc/include/pytensor --drop-private-types --exported-interfaces-only \
    --drop-undefined-syms --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed \
    --no-parameter-names --short-locs --type-id-style hash \
    --out-file $build/$library.abi $build/$library.so
  if [ "${1-}" = --update ]; then
    cp $build/$library.abi csrc/$library.abi
  elif ! abidiff --harmless csrc/$library.abi $build/$library.abi; then
    echo "The ABI of $library has changed. If it has only grown, run $0 --update." >&2
    exit 1
  fi
done
