"""What a session remembers from one run to the next, and putting that back."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from pytensor.errors import StateError
from pytensor.programs.snapshot import Snapshot
from pytensor.services.tensorflow.loading import PlainGraph, SavedModel
from pytensor.services.tensorflow.session import Session

# TensorFlow calls these stateful, but no later run can tell that they ran. What a function does is
# judged by its own operations.
_LEAVES_NO_TRACE = re.compile(
    r"""VarHandleOp | Variable(V2|Shape)? | ReadVariableOp | VarIsInitializedOp | DisableCopyOnRead
    | IsVariableInitialized | ResourceGather(Nd)? | Ref(Identity|Enter|Exit|Switch|Merge|Select)
    | (Mutable(Dense)?)?HashTable(OfTensors)?(V2)? | LookupTable(Find|Size|Export)(V2)?
    | \w+Queue(V2)? | Queue(Size|IsClosed)(V2)? | TensorArray\w* | Stack\w* | \w*TemporaryVariable
    | StatefulPartitionedCall | If | Case | While | XlaCallModule | Empty
    | Assert | Print(V2)? | CheckNumerics(V2)? | Timestamp | ReadFile | MatchingFiles
    | Save(V2|Slices)? | MergeV2Checkpoints | \w*Summary\w*""",
    re.VERBOSE,
)
_WRITES_ONLY_VARIABLES = re.compile(
    r"Assign\w*VariableOp | Resource(Sparse)?Apply\w+ | ResourceScatter\w+"
    r"| ResourceStridedSliceAssign | RngReadAndSkip",
    re.VERBOSE,
)
_CHANGES_A_TABLE = re.compile(r"LookupTable(Insert|Remove)(V2)?")


def writers_among(kinds: Iterable[str], has_state: Callable[[str], bool]) -> frozenset[str]:
    """The kinds of operation that can change what a later run gives."""
    return frozenset(k for k in kinds if not _LEAVES_NO_TRACE.fullmatch(k) and has_state(k))


class LiveSession:
    """The session that runs a model now. A restart may replace it."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.writers_run: set[str] = set()  # since the last restart

    def snapshot(self, stored: SavedModel | PlainGraph) -> Snapshot:
        # A SavedModel's own saver knows its tables.
        if isinstance(stored, PlainGraph) and any(
            map(_CHANGES_A_TABLE.fullmatch, self.writers_run)
        ):
            raise StateError(
                f"runs of {self.session.name!r} have written a table, which a snapshot of a "
                "GraphDef cannot hold: export it as a SavedModel, or call restart() first"
            )
        return stored.snapshot(self.session)

    def restart(self, stored: SavedModel | PlainGraph) -> None:
        if not self.writers_run:
            return
        only_variables = all(map(_WRITES_ONLY_VARIABLES.fullmatch, self.writers_run))
        if not (only_variables and stored.restore_variables(self.session)):
            # Tables, queues and random sequences have no other way back.
            spare = Session(self.session.name, self.session.threads)
            try:
                stored.load(spare)
                self.session, spare = spare, self.session
            finally:
                if spare is not self.session:
                    spare.close()
        self.writers_run.clear()
