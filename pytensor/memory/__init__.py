"""See, limit and check the memory that pytensor holds.

Every buffer is in one ledger for the whole process, whichever thread made it. Start with `report`.
"""

from pytensor.memory.accounts import ModelStats
from pytensor.memory.arena import Arena
from pytensor.memory.leaks import leak_check
from pytensor.memory.ledger import (
    Stats,
    live,
    mark,
    no_copies,
    reset_peak,
    revoke_handles,
    set_limit,
    stats,
    track,
    trim,
)
from pytensor.memory.reporting import report
from pytensor.memory.tracing import trace

__all__ = [
    "Arena", "ModelStats", "Stats", "leak_check", "live", "mark", "no_copies", "report",
    "reset_peak", "revoke_handles", "set_limit", "stats", "trace", "track", "trim",
]  # fmt: skip
