"""FlatBuffers tables, read with every offset checked.

The `flatbuffers` package has no verifier in Python, and onert ignores the verdict of its own.
"""

from __future__ import annotations

import mmap
import struct
from typing import Any

Bytes = bytes | mmap.mmap


class Damage(Exception):
    """What is wrong with a file, as a clause."""


def require(data: Bytes, start: int, nbytes: int) -> None:
    if start < 0 or start + nbytes > len(data):
        raise Damage(f"it has {len(data)} bytes, and refers to byte {start + nbytes}")


def _read(data: Bytes, code: str, at: int, count: int = 1) -> tuple[Any, ...]:
    require(data, at, count * struct.calcsize(code))
    return struct.unpack_from(f"<{count}{code}", data, at)


def _follow(data: Bytes, at: int) -> int:
    return at + int(_read(data, "I", at)[0])


class Table:
    """A field is named by its slot in the schema, and its type by a code of the `struct` module."""

    __slots__ = ("_data", "_fields", "at")

    def __init__(self, data: Bytes, at: int) -> None:
        self._data, self.at = data, at
        vtable = at - _read(data, "i", at)[0]
        vtable_bytes, table_bytes = _read(data, "H", vtable, 2)
        self._fields: tuple[int, ...] = _read(data, "H", vtable, max(vtable_bytes // 2, 2))[2:]
        require(data, at, table_bytes)
        if at % 4 or max(self._fields, default=0) >= table_bytes:
            raise Damage(f"it has no table at byte {at}")

    @classmethod
    def root(cls, data: Bytes) -> Table:
        return cls(data, _follow(data, 0))

    def position(self, slot: int) -> int:
        """Where the field itself is; 0 if it is left out."""
        offset = self._fields[slot] if slot < len(self._fields) else 0
        return offset and self.at + offset

    def target(self, slot: int) -> int:
        """Where the table, vector or string that the field refers to is; 0 if it is left out."""
        at = self.position(slot)
        return at and _follow(self._data, at)

    def number(self, slot: int, code: str) -> int:
        at = self.position(slot)
        return at and int(_read(self._data, code, at)[0])

    def vector(self, slot: int, item_bytes: int) -> tuple[int, int]:
        """Where the first item is, and how many there are."""
        at = self.target(slot)
        if not at:
            return 0, 0
        (count,) = _read(self._data, "I", at)
        require(self._data, at + 4, count * item_bytes)
        return at + 4, count

    def numbers(self, slot: int, code: str) -> tuple[Any, ...]:
        return _read(self._data, code, *self.vector(slot, struct.calcsize(code)))

    def text(self, slot: int) -> str:
        start, count = self.vector(slot, 1)
        require(self._data, start, count + 1)  # C reads up to the NUL
        return self._data[start : start + count].decode(errors="replace")

    def table(self, slot: int) -> Table | None:
        at = self.target(slot)
        return Table(self._data, at) if at else None

    def tables(self, slot: int) -> list[Table]:
        start, count = self.vector(slot, 4)
        return [Table(self._data, _follow(self._data, start + 4 * n)) for n in range(count)]
