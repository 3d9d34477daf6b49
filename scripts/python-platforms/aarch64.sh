# 64-bit Arm Linux, under QEMU. scripts/check-python.sh reads this.
# shellcheck shell=bash disable=SC2034,SC2154
need aarch64-linux-gnu-gcc "Debian's gcc-aarch64-linux-gnu"
need qemu-aarch64 "Debian's qemu-user"
arm_libraries=/usr/aarch64-linux-gnu/lib
[ -f $arm_libraries/crt1.o ] ||
  fail "Arm's C library is missing. It is Debian's libc6-dev-arm64-cross"

conda_platform=linux-aarch64
uv_platform=aarch64-manylinux_2_36
wheel_platform=linux_aarch64
site_packages=$prefix/lib/python$version/site-packages
python_headers=$prefix/include/python$version
build_settings=("cmake.toolchain-file=$PWD/cmake/aarch64-linux-gnu.cmake")

peers+=("ai-edge-litert==2.4.*" "tokenizers<1" transformers)
excused[torch]="PyTorch's only wheel for Arm Linux needs gigabytes of CUDA libraries"
excused[pyopencl]="the emulated system has no OpenCL driver"
excused[test_opening_a_large_file_costs_under_20_mb]="QEMU spends memory on each page that is mapped"
excused[test_by_default_a_model_keeps_to_the_cpus_that_the_process_may_use]="QEMU has its own thread"

set_up() {
  # QEMU looks for each file here first. ONNX Runtime crashes on the host's /proc/cpuinfo.
  local root=$out/root cpu
  mkdir -p "$root/proc" "$out/tools"
  ln -sfn $arm_libraries "$root/lib"
  for ((cpu = 0; cpu < $(nproc --all); cpu++)); do
    printf '%s\t: %s\n' processor $cpu Features "fp asimd aes pmull sha1 sha2 crc32 cpuid" \
      "CPU implementer" 0x41 "CPU architecture" 8 "CPU variant" 0x0 "CPU part" 0xd08 \
      "CPU revision" 3
    echo
  done >"$root/proc/cpuinfo"

  # For the tests that compile a library and load it.
  ln -sf "$(command -v aarch64-linux-gnu-gcc)" "$out/tools/cc"

  # For tests/image/peers.py. PyTorch is too large to fetch here: it is the one from `make dev`.
  uv pip install --quiet --python python3 --target "$out/host" opencv-python-headless
  printf '#!/bin/sh\nPYTHONPATH="%s" exec "%s" "$@"\n' "$out/host" "$(command -v python3)" \
    >"$out/tools/host-python"
  chmod +x "$out/tools/host-python"

  # Python takes this script for sys.executable, so its children are emulated too.
  cat >"$prefix/bin/emulated-python" <<SCRIPT
#!/bin/sh
exec qemu-aarch64 -cpu cortex-a72 -L "$root" -0 "\$0" "$prefix/bin/python$version" "\$@"
SCRIPT
  chmod +x "$prefix/bin/emulated-python"
}

emulated_python() {
  HOST_PYTHON=host-python PATH=$out/tools:$PATH "$prefix/bin/emulated-python" "$@"
}
