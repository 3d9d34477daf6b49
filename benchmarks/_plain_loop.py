"""The limit of a copy: a loop in C that only reads and writes as many bytes as the copy does."""

import functools
import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import cffi

import pytensor as pt

_FFI = cffi.FFI()
_FFI.cdef("void plain_loop(char *dst, size_t dst_bytes, const char *src, size_t src_bytes);")


@functools.cache
def _compiled() -> Any:
    """Built with vectors as wide as those of pytensor's kernels."""
    flags = {"avx2": ["-mavx2"], "avx512": ["-mavx512f"]}.get(pt.isa(), [])
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/plain_loop.so"
        compiler = [*shlex.split(os.environ.get("CC", "cc")), "-O3", "-shared", "-fPIC", *flags]
        subprocess.run([*compiler, Path(__file__).with_suffix(".c"), "-o", library], check=True)
        return _FFI.dlopen(library)


def plain_loop(dst: memoryview, src: memoryview) -> functools.partial[object]:
    sides = (_FFI.from_buffer(dst), dst.nbytes, _FFI.from_buffer(src), src.nbytes)
    return functools.partial(_compiled().plain_loop, *sides)
