"""Emit the C source of the CFFI module from the headers. CMake runs this and compiles it."""

import re
import sys
from pathlib import Path

from cffi import FFI

CSRC = Path(__file__).parent / "csrc"

INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
# CFFI has no preprocessor. It reads integer constants itself; every other directive goes.
DIRECTIVE = re.compile(r"^#(?!define PT_\w+ \d+$).*$", re.MULTILINE)
CPLUSPLUS_GUARD_OR_EXPORT = re.compile(r"\bPT_(API|RUN_API|RUN_INTERNAL|BEGIN_DECLS|END_DECLS)\b")
# CFFI before 2.1 expects Python.h to bring these, which it does not under the stable ABI of 3.11.
PRELUDE = b"#include <Python.h>\n#include <stdlib.h>\n#include <string.h>\n"


def declarations(header: Path, seen: set[Path]) -> str:
    """What `header` declares, after what it includes."""
    if header in seen:
        return ""
    seen.add(header)
    text = header.read_text(encoding="utf-8").replace("\\\n", "")
    paths = [
        CSRC / name.replace("pytensor/", "include/pytensor/") for name in INCLUDE.findall(text)
    ]
    included = [declarations(path, seen) for path in paths]
    return "".join(included) + CPLUSPLUS_GUARD_OR_EXPORT.sub("", DIRECTIVE.sub("", text))


def main(output: str) -> None:
    headers = [CSRC / "include/pytensor/pytensor.h", CSRC / "copy/cpu_count.h"]
    headers += [CSRC / "run/ort/session.h"]
    headers += sorted(CSRC.glob("services/*.h"))
    seen: set[Path] = set()
    ffi = FFI()
    ffi.cdef("".join(declarations(header, seen) for header in headers))
    includes = "".join(f'#include "{h.relative_to(CSRC).as_posix()}"\n' for h in headers)
    ffi.set_source("pytensor._core._cffi", includes, compiler_verbose=False)
    ffi.emit_c_code(output)
    Path(output).write_bytes(PRELUDE + Path(output).read_bytes())


if __name__ == "__main__":
    main(sys.argv[1])
