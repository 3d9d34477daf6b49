"""What tests need that differs between systems."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import need_tool

WINDOWS = sys.platform == "win32"
WINE_NOISE = "Failed to create DXGI factory.\n"  # ONNX Runtime says it where there is no screen
ALLOCATORS = ["pool", "system", *(["shared"] if sys.platform == "linux" else [])]


def windows_lacks(what):
    return pytest.mark.skipif(WINDOWS, reason=f"Windows has no {what}")


needs_fork = windows_lacks("fork")
needs_fifos = windows_lacks("pipes in its file system")
needs_signals = windows_lacks("signals to send to a process")
needs_rlimits = windows_lacks("setrlimit")
needs_file_modes = windows_lacks("permission bits")
needs_byte_names = windows_lacks("file names that are not Unicode")
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /proc")


def make_link(path, target):
    """A symbolic link. Windows may want a privilege for that, and Wine only pretends."""
    try:
        Path(path).symlink_to(target)
    except OSError:
        if not WINDOWS:
            raise
    if not Path(path).is_symlink():
        pytest.skip("this system makes no symbolic links")


def build_library(source, library, *flags):
    """Under Wine no compiler can be started, so scripts/check-python.sh has built it already."""
    if folder := os.environ.get("BUILT_LIBRARIES"):
        shutil.copy(Path(folder, source.with_suffix(".dll").name), library)
    else:
        command = [need_tool("cc"), "-shared", "-fPIC", source, "-o", library, *flags]
        subprocess.run(command, check=True)
    return library


def is_loaded(stem):
    """Whether this process has a library, such as "onnxruntime"."""
    if WINDOWS:
        return bool(ctypes.windll.kernel32.GetModuleHandleW(f"{stem}.dll"))
    return f"/lib{stem}." in Path("/proc/self/maps").read_text()


def let_everyone_write(path):
    if WINDOWS:
        set_access_rules(path, "D:(A;;FA;;;WD)")
    else:
        path.chmod(0o777)


def set_access_rules(path, rules):
    """On Windows, in its Security Descriptor Definition Language."""
    security, descriptor = ctypes.windll.advapi32, ctypes.c_void_p()
    parse = security.ConvertStringSecurityDescriptorToSecurityDescriptorW
    assert parse(rules, 1, ctypes.byref(descriptor), None)
    assert security.SetFileSecurityW(str(path), 4, descriptor)
