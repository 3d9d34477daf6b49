"""Every error derives from `Error`, and from the built-in that a caller would already catch."""


class Error(Exception):
    """The base of pytensor's errors."""


class ArgumentError(Error, ValueError):
    """An argument has no meaning, such as an unknown option or a `std` of zero."""


class ShapeError(Error, ValueError):
    """A rank, dimension or layout is wrong."""


class CapacityError(Error, ValueError):
    """A shape does not fit the memory that was given."""


class ReadOnlyError(Error, ValueError):
    """The memory cannot be written."""


class FormatError(Error, ValueError):
    """A file is damaged, or of the wrong kind."""


class TargetError(Error, ValueError):
    """The memory is on another device, or the device cannot be used."""


class DTypeError(Error, TypeError):
    """A dtype or quantization is wrong or unsupported."""


class BoundsError(Error, IndexError):
    """An index or window is outside its tensor."""


class UnknownNameError(Error, KeyError):
    """There is no port, operation or service of that name."""

    def __str__(self) -> str:
        return Exception.__str__(self)  # KeyError would put the whole sentence in quotes


class CopyRequiredError(Error, BufferError):
    """The call needs a copy, and copies are forbidden there."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation is past the limit, an arena or the machine."""


class StateError(Error, RuntimeError):
    """The object is null, released, reset or in use."""


class ServiceError(Error, RuntimeError):
    """A runtime is missing, or it failed."""


class DeadlineError(Error, TimeoutError):
    """A run did not end within its `timeout`."""


class CancelledError(Error, RuntimeError):
    """A run was stopped by `Binding.cancel` or a `CancelToken`."""


class LeakError(Error, AssertionError):
    """Buffers outlived a `leak_check`."""
