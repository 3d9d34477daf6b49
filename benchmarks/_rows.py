"""One line of results, and whether it meets its target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import geometric_mean
from typing import Literal

Unit = Literal["seconds", "bytes", "lines", "requests", "classes"]


@dataclass(frozen=True)
class Row:
    name: str
    ours: float
    peers: Mapping[str, float] = field(default_factory=dict)
    unit: Unit = "seconds"
    speedup: float | None = None
    """The target: the best peer's figure is at least this many times ours."""
    plain_loop: float | None = None
    """The time of a loop that only reads and writes as many bytes."""
    worst: "Row | None" = None
    """For a summary of many cases, the one with the lowest ratio. It may have its own target."""
    charted: bool = False
    limit: float | None = None
    """A target that needs no peer: ours is at most this much."""
    against: str | None = None
    """The peer that the ratio and its target are about, if that is not the best one."""
    further_speedups: Mapping[str, float] = field(default_factory=dict)
    """Targets against other peers, by their names."""
    program: str | None = None
    """The whole program that this measures. The chart gives each a line, with a panel per unit."""

    @property
    def ratio(self) -> float | None:
        if not self.peers:
            return None
        theirs = self.peers[self.against] if self.against else min(self.peers.values())
        return theirs / self.ours if self.ours else float("inf")

    @property
    def best_ratio(self) -> float | None:
        """Against the best peer, whichever the target is about."""
        return replace(self, against=None).ratio

    @property
    def loop_ratio(self) -> float | None:
        return None if self.plain_loop is None else self.ours / self.plain_loop

    @property
    def met(self) -> bool | None:
        """None if the row has no target."""
        verdicts = []
        if self.speedup is not None:
            verdicts.append((self.ratio or 0) >= self.speedup)
        verdicts += [self.peers[peer] >= x * self.ours for peer, x in self.further_speedups.items()]
        if self.worst and self.worst.met is not None:
            verdicts.append(self.worst.met)
        if self.limit is not None:
            verdicts.append(self.ours <= self.limit)
        return all(verdicts) if verdicts else None


def summarize(
    name: str, cases: Sequence[Row], *, speedup: float | None = None, charted: bool = False
) -> Row:
    """One row for a kind of work: geometric means over its cases, each beside its best peer."""
    shared = [peer for peer in cases[0].peers if all(peer in case.peers for case in cases)]
    peers = {peer: geometric_mean(case.peers[peer] for case in cases) for peer in shared}
    best = geometric_mean(min(case.peers.values()) for case in cases)
    if best < min(peers.values()):
        peers["best for each"] = best
    loops = [case.plain_loop for case in cases if case.plain_loop]
    return Row(
        name,
        geometric_mean(case.ours for case in cases),
        peers,
        speedup=speedup,
        plain_loop=geometric_mean(loops) if loops else None,
        worst=min(cases, key=lambda case: case.ratio or 0),
        charted=charted,
    )
