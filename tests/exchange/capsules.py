"""DLPack structs made and read by hand, as any foreign library would."""

import ctypes as c

import numpy as np

READ_ONLY, IS_COPIED = 1, 2
CPU, CUDA, PINNED, OPENCL, ROCM, MANAGED = 1, 2, 3, 4, 10, 13
CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
DELETER = c.CFUNCTYPE(None, c.c_void_p)


class Described(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


class Versioned(c.Structure):
    _fields_ = (
        ("major", c.c_uint32),
        ("minor", c.c_uint32),
        ("context", c.c_void_p),
        ("deleter", DELETER),
        ("flags", c.c_uint64),
        ("tensor", Described),
    )


class Legacy(c.Structure):
    _fields_ = (("tensor", Described), ("context", c.c_void_p), ("deleter", DELETER))


def _api(name, result, *parameters):
    return c.PYFUNCTYPE(result, *parameters)((name, c.pythonapi))


_new = _api("PyCapsule_New", c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)
_pointer = _api("PyCapsule_GetPointer", c.c_void_p, c.py_object, c.c_char_p)
name_of = _api("PyCapsule_GetName", c.c_char_p, c.py_object)

_NAMES = {Versioned: b"dltensor_versioned", Legacy: b"dltensor"}
_exported = []  # a struct has to outlive its consumer, whenever that goes


def opened(capsule):
    """The struct in an unused capsule, which it keeps alive."""
    kind = next(kind for kind, name in _NAMES.items() if name == name_of(capsule))
    struct = kind.from_address(_pointer(capsule, _NAMES[kind]))
    struct.capsule = capsule
    return struct


class Producer:
    """Describes `data` (an array or an address) as it is told, and counts its deleter's calls."""

    def __init__(self, data, shape, dtype="f4", *, strides=None, flags=0, major=1, **fields):
        dtype = np.dtype(dtype)
        self.data, self.flags, self.major = data, flags, major
        self.deletions, self.requests = 0, []
        self.described = Described(
            data=data.ctypes.data if isinstance(data, np.ndarray) else data,
            ndim=len(shape),
            code=CODES[dtype.kind],
            bits=8 * dtype.itemsize,
            shape=(c.c_int64 * len(shape))(*shape),
            strides=None if strides is None else (c.c_int64 * len(shape))(*strides),
            **{"device_type": CPU, "lanes": 1, **fields},
        )

    def capsule(self, *, versioned=True):
        deleter = DELETER(self._delete)
        if versioned:
            struct = Versioned(self.major, 0, None, deleter, self.flags, self.described)
        else:
            struct = Legacy(self.described, None, deleter)
        _exported.append(struct)
        return _new(c.addressof(struct), _NAMES[type(struct)], None)

    def _delete(self, _):
        self.deletions += 1

    def __dlpack__(self, **request):
        self.requests.append(request)
        return self.capsule()

    def __dlpack_device__(self):
        return self.described.device_type, self.described.device_id


class OldProducer(Producer):
    """From before DLPack 1.0."""

    def __dlpack__(self, stream=None):
        return self.capsule(versioned=False)
