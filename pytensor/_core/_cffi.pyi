"""The module that build_ffi.py generates. `lib` has exactly what the C headers declare."""

from typing import Any

ffi: Any
lib: Any
