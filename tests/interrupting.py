"""Breaking into pytensor's own code: between any two bytecodes, as Ctrl-C may, or in a run."""

import random
import sys
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytensor as pt
from pytensor.memory import tracing
from tests.support import EMULATED

PACKAGE = str(Path(pt.__file__).parent)
# Python itself discards an exception in these, or runs them at no fixed point.
UNREACHABLE = {"__del__", "<module>"}


class Interrupt(BaseException):
    pass


@contextmanager
def before_each_run(action):
    """`action` is called on the thread that runs, once the run has its turn."""

    def run(_model):
        action()
        return nullcontext()

    tracing.open_traces.append(writer := SimpleNamespace(run=run))
    try:
        yield
    finally:
        tracing.open_traces.remove(writer)


def trace(call, at=None):
    """Call it, with Interrupt before that many bytecodes have run. Returns those that ran."""
    points = []

    def step(frame, event, argument):
        # From 3.14, closing an abandoned generator runs bytecodes. None looks for signals.
        if event == "exception" and argument[0] is GeneratorExit:
            frame.f_trace_opcodes = False
        elif event == "opcode":
            if len(points) == at:
                raise Interrupt
            points.append((frame.f_code, frame.f_lasti))
        return step

    def enter(frame, *_):
        code = frame.f_code
        if code.co_filename.startswith(PACKAGE) and code.co_name not in UNREACHABLE:
            frame.f_trace = step  # from Python 3.13, this has to come first
            frame.f_trace_opcodes, frame.f_trace_lines = True, False
            return step
        return None

    def traced():
        """A generator has its own record of the exception in hand, which may be left stale."""
        before = sys.gettrace()
        sys.settrace(enter)
        try:
            call()
        except Interrupt:
            pass
        finally:
            sys.settrace(before)
        yield

    list(traced())
    return points


def at_every_point(call, check, prepare=lambda: None, most=None):
    """Interrupt `call` at each bytecode that it reaches, and `check` after each time.

    A bytecode that it runs several times gets its first turn, its last, or one between, by a seed.
    `most` limits the points, likewise.
    """
    for _ in range(2):  # the first call fills caches
        prepare()
        points = trace(call)
        check()
    assert points, "the call ran none of pytensor's Python code"
    turns, seeded = {}, random.Random(0)
    for turn, point in enumerate(points):
        turns.setdefault(point, []).append(turn)
    chosen = [seeded.choice(each) for each in turns.values()]
    most = 50 if EMULATED else most or len(chosen)
    for turn in seeded.sample(chosen, min(len(chosen), most)):
        prepare()
        trace(call, turn)
        try:
            check()
        except BaseException as error:
            code, offset = points[turn]
            line = next(line for start, end, line in code.co_lines() if start <= offset < end)
            error.add_note(f"after an interrupt in {code.co_qualname}, {code.co_filename}:{line}")
            raise
