"""Device memory. Each kind of device has a package here, whose `BACKEND` does its few own things.

Offsets, checks, lifetimes and accounts are the same code as for the host, and `transfers` plans
every copy from what a Backend offers.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol, cast

from pytensor.tensors import backends

if TYPE_CHECKING:
    from pytensor._core import Handle
    from pytensor._core.devices import Device
    from pytensor.targets.jobs import Job


class Backend(backends.DeviceMemory, Protocol):
    """Work on one device happens in the order in which it is asked for."""

    has_kernels: bool

    def run(self, job: Job) -> None:
        """Start a copy within one device. It has elements, and its sides do not overlap."""

    def write(self, dst: Handle, src: Handle) -> None:
        """Copy a run of bytes from the host, which may change them once this returns."""

    def read(self, dst: Handle, src: Handle) -> None:
        """Copy a run of bytes to the host, and return when they are there."""


def backend_of(device: Device) -> Backend:
    return cast(Backend, backends.backend_of(device))
