"""What the tests run in other processes, which must be able to import it."""

import os
import resource
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytensor as pt


def shared_files(pid="self"):
    """The inodes of the shared roots that a process has open or mapped."""
    maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
    found = {int(line.split()[4]) for line in maps if "memfd:pytensor" in line}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if "memfd:pytensor" in str(link.readlink()):
                found.add(link.stat().st_ino)
    return found


def limit_descriptors(count):
    resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))


def numbered(number):
    tensor = pt.empty(4, "int64", allocator="shared")
    tensor.fill(number)
    return tensor


class SlowToLoad:
    def __reduce__(self):
        return time.sleep, (0.1,)


def numbered_and_slow(number):
    """Results that queue up behind the pool's reader."""
    return numbered(number), SlowToLoad()


def fill(tensor, value):
    tensor.fill(value)


def identity(value):
    return value


def facts(t):
    return t.info, t.strides, t.offset, t.readonly, t.tolist(), t.describe().allocator_name


def take_turns(inbox, outbox):
    """Writes 1 for the parent to see, and reports what the parent wrote in answer."""
    tensor = inbox.get()
    tensor[0] = 1
    outbox.put("written")
    inbox.get()
    outbox.put(tensor.tolist())


def put_and_end(queue):
    queue.put(numbered(7))


def send_and_die(pipe):
    pipe.send(numbered(7))
    os.kill(os.getpid(), signal.SIGKILL)


def send_and_stay(pipe):
    pipe.send(numbered(7))
    pipe.send("let go")  # the tensor can arrive while the call above still holds it
    time.sleep(60)


def send_fork_and_die(pipe, stay):
    pipe.send(numbered(7))
    if os.fork() == 0:
        pipe.send(shared_files())
        stay.poll(60)
        os._exit(0)
    os.kill(os.getpid(), signal.SIGKILL)


def produce(queue, count):
    limit_descriptors(300)
    for number in range(count):
        queue.put(numbered(number))


def produce_until_refused(pipe):
    limit_descriptors(64)
    count = 0
    try:
        while True:
            pipe.send(numbered(count))
            count += 1
    except pt.OutOfMemoryError as error:
        pipe.send_bytes(b"")
        pipe.send(str(error))
    pipe.recv()


def hold_until_refused(pipe):
    limit_descriptors(64)
    held = []
    try:
        while True:
            pipe.send("more")
            held.append(pipe.recv())
    except pt.OutOfMemoryError as error:
        pipe.send(str(error))
    held.clear()
    pipe.send(pipe.recv().tolist())


def hold(queue, count, ready):
    held = [queue.get() for _ in range(count)]
    ready.send(len(held))
    time.sleep(60)
