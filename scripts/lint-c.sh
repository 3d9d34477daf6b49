#!/bin/sh
# Checks the format of C and C++ files and runs clang-tidy over them.
#
#   scripts/lint-c.sh [FILE...]      (default: all)
#
# It needs `python` to have NumPy, for its headers.
set -eu
cd "$(dirname "$0")/.."
jobs=${JOBS:-$(getconf _NPROCESSORS_ONLN)}
# shellcheck disable=SC2046  # no path here has a space
[ $# -gt 0 ] || set -- $(find csrc tests examples -name '*.[ch]' -o -name '*.[ch]pp')

clang-format --dry-run --Werror "$@"

python_include=$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')
numpy_include=$(python -c 'import numpy; print(numpy.get_include())')

# Headers are checked through the files that include them. MinGW's -Werror has the Windows file.
left_out='\.h\(pp\)\{0,1\}$\|_windows\.c$'
# These need other packages' headers, and their tests compile them.
left_out="$left_out"'\|/dlpack_layout\.c$\|/stand_in_driver\.c$\|/twice_operator\.c$'

# The shell that xargs starts picks the standard by the file's name.
# shellcheck disable=SC2016
printf '%s\n' "$@" | grep -v "$left_out" | xargs -r -P "$jobs" -I{} sh -c '
  case $1 in *.cpp) standard=c++17 ;; *) standard=c11 ;; esac
  exec clang-tidy --quiet "$@" -std=$standard' sh {} -- \
  -D_GNU_SOURCE -DPy_LIMITED_API=0x030b0000 -Icsrc -Icsrc/include \
  -isystem "$python_include" -isystem "$numpy_include"
