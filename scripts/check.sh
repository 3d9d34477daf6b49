#!/usr/bin/env bash
# The proof that the core has no leak, no race and no stray access.
#
#   scripts/check.sh [STAGE...]    valgrind, asan, tsan, fuzz, coverage, python; all by default
#
# It needs CMake, clang with its sanitizers and LLVM's tools, and valgrind. The python stage needs
# pytensor and its test packages installed for $PYTHON. FUZZ_SECONDS sets how long to fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."

out=${CHECK_DIR:-$PWD/build/check}
jobs=${JOBS:-$(nproc)}
python=${PYTHON:-python3}
least_coverage=95

# A library must refuse what the machine cannot give, so the sanitizers have to let it see that.
export ASAN_OPTIONS=allocator_may_return_null=1
export TSAN_OPTIONS=allocator_may_return_null=1:halt_on_error=1
export UBSAN_OPTIONS=print_stacktrace=1

fail() {
  echo "check: $*" >&2
  exit 1
}

quietly() {
  "$@" >"$log" 2>&1 || { cat "$log" >&2; fail "failed: $*"; }
}

# build NAME FLAGS [CMAKE_OPTION...]: the library and its tests, in $out/NAME. The debug format is
# one that every valgrind reads.
build() {
  flags="$2 -gdwarf-4"
  tree=$out/$1
  quietly cmake -S . -B "$tree" -DCMAKE_C_COMPILER=clang -DCMAKE_C_FLAGS="$flags" \
    -DCMAKE_BUILD_TYPE=None -DPYTENSOR_BUILD_TESTS=ON "${@:3}"
  quietly cmake --build "$tree" --parallel "$jobs"
}

# link SOURCE PROGRAM [FLAG...]: a caller of the library that was built last.
link() {
  # shellcheck disable=SC2086
  quietly clang $flags "${@:3}" -Icsrc/include "$1" "$tree/libpytensor.a" -lpthread -lm \
    -o "$tree/$2"
}

run_tests() {
  quietly ctest --test-dir "$tree" --parallel "$jobs" --output-on-failure --no-tests=error "$@"
  grep 'tests passed' "$log"
}

# catches FAULT WORDS: under $checker, the planted fault fails with these words.
catches() {
  if ${checker:-} "$tree/planted" "$1" >"$log" 2>&1; then fail "'$1' was not caught"; fi
  grep -q "$2" "$log" || { cat "$log" >&2; fail "'$1' did not report '$2'"; }
  echo "caught the planted $1"
}

plant_faults() {
  link tests/c/planted/faults.c planted
  # shellcheck disable=SC2086
  quietly ${checker:-} "$tree/planted" nothing
}

stage_valgrind() {
  local checker="valgrind --quiet --error-exitcode=1 --leak-check=full"
  build valgrind "-O2" -DPYTENSOR_VALGRIND=ON
  run_tests --label-regex valgrind
  plant_faults
  catches leak "definitely lost"
  catches overrun "Invalid read"
  catches use_after_release "free'd"
  catches use_after_release_in_arena "Invalid read"
  catches uninitialised "uninitialised value"
}

# The fuzzer shares this build.
build_asan() {
  build asan "-O1 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all \
    -fno-sanitize-coverage=stack-depth"
}

stage_asan() {
  build_asan
  run_tests
  plant_faults
  catches leak "detected memory leaks"
  catches overrun "use-after-poison"
  catches use_after_release "heap-use-after-free"
  catches use_after_release_in_arena "use-after-poison"
  catches overflow "signed integer overflow"
}

stage_tsan() {
  build tsan "-O1 -fsanitize=thread"
  run_tests
  plant_faults
  catches race "data race"
}

stage_fuzz() {
  build_asan
  local target
  for target in tensors images; do
    link tests/c/fuzz/$target.c fuzz_$target -fsanitize=fuzzer -Icsrc
    mkdir -p "$out/corpus/$target"
    quietly "$tree/fuzz_$target" -seed=1 -max_len=512 -len_control=0 -timeout=20 \
      -max_total_time="${FUZZ_SECONDS:-10}" -artifact_prefix="$out/" "$out/corpus/$target"
    echo "$target: $(grep '^Done' "$log")"
  done
}

stage_coverage() {
  local name program objects=() percent
  for name in $(sed -n 's/^PT_API pt_status \(pt_[a-z_]*\)(.*/\1/p' csrc/include/pytensor/*.h); do
    grep -q "FAIL_IN_TURN($name(" tests/c/test_allocation_faults.c ||
      fail "test_allocation_faults.c does not fail the allocations of $name"
  done

  build coverage "-O1 -fprofile-instr-generate -fcoverage-mapping"
  rm -f "$tree"/*.profraw
  LLVM_PROFILE_FILE=$tree/%p.profraw run_tests
  llvm-profdata merge -o "$tree/merged.profdata" "$tree"/*.profraw
  for program in "$tree"/tests/c/test_*; do objects+=(-object "$program"); done
  llvm-cov report -instr-profile "$tree/merged.profdata" "${objects[@]:1}" csrc/{base,core,memory} \
    >"$tree/report.txt"
  percent=$(awk '/^TOTAL/ { print $NF + 0 }' "$tree/report.txt")
  echo "branch coverage of csrc/base, core and memory: $percent%"
  [ "${percent%.*}" -ge $least_coverage ] ||
    { cat "$tree/report.txt" >&2; fail "branch coverage is under $least_coverage%"; }
}

# Its planted faults are those of tests/memory/test_valgrind.py. Property tests would take minutes,
# and memcheck would not follow those that start a process.
stage_python() {
  quietly "$python" -m pytensor valgrind -m pytest -q --assert=plain -p no:cacheprovider \
    -m "not hypothesis" -k "not TestWholeProcess" \
    tests/tensors/test_{creation,iotensor,reference,subtensor,views}.py \
    tests/memory/test_{arena,ledger,trace}.py
  grep ' passed' "$log"
}

run_stage() {
  local log=$out/$1.log start=$SECONDS
  declare -F "stage_$1" >/dev/null || fail "there is no stage '$1'"
  echo "== $1"
  "stage_$1"
  echo "== $1 passed in $((SECONDS - start)) s"
}

mkdir -p "$out"
if [ $# -gt 0 ]; then
  for stage in "$@"; do run_stage "$stage"; done
else
  # The longest stage can use only one core, so it runs beside the others.
  run_stage python >"$out/python.report" 2>&1 &
  python_stage=$!
  trap 'wait; cat "$out/python.report"' EXIT
  for stage in valgrind asan tsan fuzz coverage; do run_stage $stage; done
  wait $python_stage
fi
