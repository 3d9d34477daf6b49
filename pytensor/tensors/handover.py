"""Getting a shared root's descriptor to another process.

A pipe cannot carry a descriptor, so the sender keeps the root and sends a Ticket. Whoever reads
that asks the sender's server, a thread on an abstract Unix socket, which leaves no file behind. The
socket takes datagrams, so the server works even when its process has no descriptor left.
"""

import errno
import hmac
import itertools
import multiprocessing.util
import os
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from pytensor._core import Handle, lib, system
from pytensor._core.calls import root_of
from pytensor.errors import OutOfMemoryError, StateError

_SECRET_BYTES = 16
_ASK_AGAIN_SECONDS = 0.25
_LINGER_SECONDS = 3.0
_AFTER_QUEUES_ARE_FLUSHED = -10  # multiprocessing joins its feeder threads at priority -5


class Ticket(NamedTuple):
    """Good for one descriptor, once, while its sender lives."""

    pid: int
    address: str
    token: bytes
    inode: int


def descriptor_of(handle: Handle) -> int:
    """Its root's, or -1 if that is not shared."""
    return int(lib.pt_shared_descriptor(root_of(handle)))


def _new_socket() -> socket.socket:
    try:
        return socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE):
            raise _no_descriptor() from None
        raise


def _no_descriptor() -> OutOfMemoryError:
    return OutOfMemoryError(
        "out of file descriptors while passing a shared tensor: each shared buffer keeps one open. "
        "Release some, take views of one larger buffer, or raise the limit (ulimit -n)."
    )


class _Server:
    """Holds the roots that this process has sent, until they are asked for."""

    def __init__(self) -> None:
        self.address = f"\0pytensor-{os.urandom(12).hex()}"
        # Any process can see the address, so only those who have read a ticket get an answer.
        self.secret = os.urandom(_SECRET_BYTES)
        self.serials = itertools.count()
        self.waiting: dict[bytes, Handle] = {}
        self.served = threading.Event()
        self.socket = _new_socket()
        self.socket.settimeout(None)
        self.socket.bind(self.address)
        threading.Thread(target=self._serve, name="pytensor-handover", daemon=True).start()

    def _serve(self) -> None:
        while True:
            token, asker = self.socket.recvfrom(64)
            if asker and hmac.compare_digest(token[:_SECRET_BYTES], self.secret):
                with suppress(OSError):  # the asker has gone
                    self._hand_over(token, asker)
                    # The asker waits for this, so by the time it has a tensor we have let go.
                    self.socket.sendto(b"done", asker)
                self.served.set()

    def _hand_over(self, token: bytes, asker: bytes) -> None:
        handle = self.waiting.get(token)
        if handle is not None:
            try:
                descriptor = descriptor_of(handle).to_bytes(4, sys.byteorder)
                rights = socket.SOL_SOCKET, socket.SCM_RIGHTS, descriptor
                self.socket.sendmsg([b"root"], [rights], 0, asker)
            finally:
                self.waiting.pop(token, None)


_server: _Server | None = None
_opening = threading.Lock()


def offer(handle: Handle) -> Ticket:
    """Hold a shared root until the ticket is redeemed or revoked."""
    global _server
    with _opening:
        server = _server = _server or _Server()
    token = server.secret + next(server.serials).to_bytes(8)
    server.waiting[token] = handle.clone()
    return Ticket(os.getpid(), server.address, token, os.fstat(descriptor_of(handle)).st_ino)


def revoke() -> int:
    """Let go of every root that has not been asked for, and say how many tickets that voids."""
    waiting = _server.waiting if _server else {}
    return sum(waiting.pop(token, None) is not None for token in list(waiting))


@contextmanager
def redeem(ticket: Ticket) -> Iterator[int]:
    """The descriptor, which is open inside the block."""
    descriptors: list[int] = []
    try:
        _ask(ticket, descriptors)
        # Once the sender has gone, another process could take its address.
        if not descriptors or os.fstat(descriptors[0]).st_ino != ticket.inode:
            raise StateError(
                f"process {ticket.pid} no longer offers this shared tensor: its handle was "
                "received before, or revoked. Send it again."
            )
        yield descriptors[0]
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def _ask(ticket: Ticket, descriptors: list[int]) -> None:
    with _new_socket() as line:
        line.bind("")  # an address of the kernel's choice, for the answer
        line.settimeout(_ASK_AGAIN_SECONDS)
        try:
            line.connect(ticket.address)
            while True:
                # Only sending shows that a datagram socket's peer has died.
                with suppress(TimeoutError):
                    line.send(ticket.token)
                    while _receive(line, descriptors) != b"done":
                        pass
                    return
        except (ConnectionError, PermissionError):
            if not descriptors:
                raise StateError(
                    f"process {ticket.pid} sent a shared tensor, and ended before it was received "
                    "(or is on another machine). Keep the sender alive until then, or send the "
                    "data: tensor.to() is a copy that is not shared."
                ) from None


def _receive(line: socket.socket, descriptors: list[int]) -> bytes:
    word, extras, flags, _ = line.recvmsg(4, socket.CMSG_LEN(4), socket.MSG_CMSG_CLOEXEC)
    descriptors += [int.from_bytes(data, sys.byteorder) for _, _, data in extras if data]
    if flags & socket.MSG_CTRUNC.value:
        raise _no_descriptor()
    return word


def _linger() -> None:
    """A worker that ends right after sending its result waits while that is being received.

    It gives up in the end, since its parent may be waiting in join() before it reads.
    """
    if _server is not None and multiprocessing.parent_process() is not None:
        while _server.waiting and _server.served.wait(_LINGER_SECONDS):
            _server.served.clear()


def _linger_at_exit(_: object = None) -> None:
    multiprocessing.util.Finalize(None, _linger, exitpriority=_AFTER_QUEUES_ARE_FLUSHED)


def _leave_the_parent_s_server() -> None:
    """An inherited socket would hide the parent's death, and its roots would never be asked for."""
    global _server
    if _server is not None:
        _server.socket.close()
        _server.waiting.clear()
        _server = None
    _opening.release()


_linger_at_exit()
# A forked worker starts with no finalizers.
multiprocessing.util.register_after_fork(_Server, _linger_at_exit)
system.on_fork(
    before=_opening.acquire,
    after_in_parent=_opening.release,
    after_in_child=_leave_the_parent_s_server,
)
