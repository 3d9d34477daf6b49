"""NVIDIA's libraries, where pip has installed them: in folders that the system does not search."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from pytensor._core import ffi, system

# Each comes after those that it needs. cuDNN finds its own parts beside itself.
_LIBRARIES = "cudart", "nvJitLink", "cublasLt", "cublas", "nvrtc", "curand", "cufft", "cudnn"


@cache
def load_cuda_libraries(runtime_folder: Path) -> None:
    """Load those that suit the runtime, so that its CUDA provider finds them by name.

    What is not there, or does not load, is left to the system's search and the runtime's message.
    """
    spec = find_spec("nvidia")
    roots = [Path(root) for root in (spec and spec.submodule_search_locations) or ()]
    version = _cuda_version(runtime_folder)
    for name in _LIBRARIES:
        for path in (path for root in roots for path in sorted(root.glob(f"*/lib/lib{name}.so.*"))):
            # Up to CUDA 12 each library has a folder. From 13 they share one, such as "cu13".
            folder = path.parent.parent.name
            is_shared = re.fullmatch(r"cu\d+", folder)
            if name == "cudnn" or (folder == f"cu{version}" if version >= 13 else not is_shared):
                with suppress(OSError):
                    system.load_library(ffi, path)
                break


def _cuda_version(runtime_folder: Path) -> int:
    """The major version that the runtime's wheel was built for; 0 if it does not say."""
    with suppress(OSError):
        text = (runtime_folder / "build_and_package_info.py").read_text(encoding="utf-8")
        if found := re.search(r"cuda_version *= *['\"](\d+)", text):
            return int(found[1])
    return 0
