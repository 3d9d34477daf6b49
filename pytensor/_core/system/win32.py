"""The calls and structures of Windows' API that Python has no names for."""

import ctypes
import sys
from ctypes import POINTER, Structure, c_size_t, c_void_p
from ctypes.wintypes import BOOL, BYTE, DWORD, HANDLE, LPCWSTR, WORD
from typing import Any

assert sys.platform == "win32"

INVALID_HANDLE = HANDLE(-1).value
THIS_PROCESS, THIS_PROCESS_TOKEN = HANDLE(-1), HANDLE(-4)
SHARING_VIOLATION = 32
DELETE, GENERIC_WRITE = 0x10000, 0x40000000
SHARE_ALL, OPEN_EXISTING, OPEN_ALWAYS, DELETE_ON_CLOSE = 7, 3, 4, 0x04000000
OWNER_INFORMATION, DACL_INFORMATION = 1, 4
TOKEN_USER, TOKEN_OWNER = 1, 4
JOB_EXTENDED_LIMITS, JOB_SILENT_BREAKAWAY, JOB_KILL_ON_CLOSE = 9, 0x1000, 0x2000


class MemoryCounters(Structure):
    """PROCESS_MEMORY_COUNTERS"""

    _fields_ = (
        ("size_bytes", DWORD),
        ("page_faults", DWORD),
        ("peak_working_set", c_size_t),
        ("working_set", c_size_t),
        ("quotas", c_size_t * 4),
        ("committed", c_size_t),
        ("peak_committed", c_size_t),
    )


class JobLimits(Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION"""

    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", DWORD),
        ("working_set_limits", c_size_t * 2),
        ("process_limit", DWORD),
        ("affinity", c_size_t),
        ("classes", DWORD * 2),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory_limits", c_size_t * 4),
    )


class SecurityAttributes(Structure):
    """SECURITY_ATTRIBUTES"""

    _fields_ = (("size_bytes", DWORD), ("descriptor", c_void_p), ("is_inherited", BOOL))


class AccessEntry(Structure):
    """ACCESS_ALLOWED_ACE. Its SID starts at the last field."""

    _fields_ = (
        ("kind", BYTE),
        ("flags", BYTE),
        ("size_bytes", WORD),
        ("rights", DWORD),
        ("sid", DWORD),
    )


def _bind(library: Any, name: str, result: Any, *parameters: Any) -> Any:
    function = library[name]
    function.restype, function.argtypes = result, parameters
    return function


def check(succeeded: object) -> None:
    if not succeeded:
        raise ctypes.WinError(ctypes.get_last_error())


_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_security = ctypes.WinDLL("advapi32", use_last_error=True)
_P = c_void_p

AssignProcessToJobObject = _bind(_kernel, "AssignProcessToJobObject", BOOL, HANDLE, HANDLE)
CloseHandle = _bind(_kernel, "CloseHandle", BOOL, HANDLE)
CreateDirectory = _bind(_kernel, "CreateDirectoryW", BOOL, LPCWSTR, _P)
CreateFile = _bind(_kernel, "CreateFileW", HANDLE, LPCWSTR, DWORD, DWORD, _P, DWORD, DWORD, HANDLE)
CreateJobObject = _bind(_kernel, "CreateJobObjectW", HANDLE, _P, LPCWSTR)
GetProcessMemoryInfo = _bind(_kernel, "K32GetProcessMemoryInfo", BOOL, HANDLE, _P, DWORD)
LocalFree = _bind(_kernel, "LocalFree", _P, _P)
SetInformationJobObject = _bind(_kernel, "SetInformationJobObject", BOOL, HANDLE, DWORD, _P, DWORD)

ConvertSidToText = _bind(_security, "ConvertSidToStringSidW", BOOL, _P, _P)
ConvertTextToDescriptor = _bind(
    _security, "ConvertStringSecurityDescriptorToSecurityDescriptorW", BOOL, LPCWSTR, DWORD, _P, _P
)
GetAce = _bind(_security, "GetAce", BOOL, _P, DWORD, POINTER(POINTER(AccessEntry)))
GetFileSecurity = _bind(_security, "GetFileSecurityW", BOOL, LPCWSTR, DWORD, _P, DWORD, _P)
GetSecurityDescriptorDacl = _bind(_security, "GetSecurityDescriptorDacl", BOOL, _P, _P, _P, _P)
GetSecurityDescriptorOwner = _bind(_security, "GetSecurityDescriptorOwner", BOOL, _P, _P, _P)
GetTokenInformation = _bind(_security, "GetTokenInformation", BOOL, HANDLE, DWORD, _P, DWORD, _P)
SetFileSecurity = _bind(_security, "SetFileSecurityW", BOOL, LPCWSTR, DWORD, _P)
