"""From a pt_status to an exception."""

from pytensor import errors
from pytensor._core._cffi import ffi, lib

_ERRORS: dict[int, type[errors.Error]] = {
    lib.PT_ERROR_ARGUMENT: errors.ArgumentError,
    lib.PT_ERROR_SHAPE: errors.ShapeError,
    lib.PT_ERROR_DTYPE: errors.DTypeError,
    lib.PT_ERROR_BOUNDS: errors.BoundsError,
    lib.PT_ERROR_CAPACITY: errors.CapacityError,
    lib.PT_ERROR_READ_ONLY: errors.ReadOnlyError,
    lib.PT_ERROR_TARGET: errors.TargetError,
    lib.PT_ERROR_COPY_REQUIRED: errors.CopyRequiredError,
    lib.PT_ERROR_OUT_OF_MEMORY: errors.OutOfMemoryError,
    lib.PT_ERROR_STATE: errors.StateError,
    lib.PT_ERROR_UNKNOWN_NAME: errors.UnknownNameError,
    lib.PT_ERROR_FORMAT: errors.FormatError,
    lib.PT_ERROR_SERVICE: errors.ServiceError,
    lib.PT_ERROR_DEADLINE: errors.DeadlineError,
    lib.PT_ERROR_CANCELLED: errors.CancelledError,
}


def error_for(status: int, message: str) -> errors.Error:
    return _ERRORS[status](message)


def check(status: int) -> None:
    if status:
        raise error_for(status, ffi.string(lib.pt_error_message()).decode(errors="replace"))
