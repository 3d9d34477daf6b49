"""One line of results, and whether it meets its target."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Unit = Literal["seconds", "bytes", "lines"]


@dataclass(frozen=True)
class Row:
    name: str
    ours: float
    peers: Mapping[str, float] = field(default_factory=dict)
    unit: Unit = "seconds"
    speedup: float | None = None
    """The target: the best peer's figure is at least this many times ours."""
    memcpy: float | None = None
    memcpy_limit: float | None = None
    """A second target: ours is at most this many times memcpy's."""
    charted: bool = False
    limit: float | None = None
    """A target that needs no peer: ours is at most this much."""
    against: str | None = None
    """The peer that the ratio and its target are about, if that is not the best one."""
    program: str | None = None
    """The whole program that this measures. The chart gives each a line, with a panel per unit."""

    @property
    def ratio(self) -> float | None:
        if not self.peers:
            return None
        theirs = self.peers[self.against] if self.against else min(self.peers.values())
        return theirs / self.ours if self.ours else float("inf")

    @property
    def memcpy_ratio(self) -> float | None:
        return None if self.memcpy is None else self.ours / self.memcpy

    @property
    def met(self) -> bool | None:
        """None if the row has no target."""
        to_memcpy = self.memcpy_ratio or float("inf")
        verdicts = []
        if self.speedup is not None:
            verdicts.append((self.ratio or 0) >= self.speedup)
        if self.memcpy_limit is not None:
            verdicts.append(to_memcpy <= self.memcpy_limit)
        if self.limit is not None:
            verdicts.append(self.ours <= self.limit)
        return all(verdicts) if verdicts else None
