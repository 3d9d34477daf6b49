"""Random programs over every class, against a model of who holds what."""

import gc
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import pytensor as pt
from pytensor import memory
from tests.onnx_models import model
from tests.systems import ALLOCATORS

INFO = pt.TensorInfo(["n"], "float32")
ADD_ONE = "(float[n] x) => (float[n] y) { y = Add(x, one) }"
TENSORS = ("tensor", "window", "io", "input", "output")
picks = st.integers(0, 11)


@dataclass(eq=False)
class Root:
    values: list
    deleted: list | None = None  # the calls of its deleter, if it has one


class View(NamedTuple):
    root: Root
    start: int
    length: int

    @property
    def values(self):
        return self.root.values[self.start : self.start + self.length]

    def part(self, start, length):
        return View(self.root, self.start + start, length)


@dataclass(eq=False)
class Holder:
    """What the model knows of one object."""

    kind: str
    target: "View | Holder | None" = None
    window: tuple | None = None  # (start, length)
    keeps: list = field(default_factory=list)  # a window's parent, or a binding's ports
    program: list | None = None  # the bindings of the program that a Computation owns

    def chain(self):
        return [self, *self.target.chain()] if isinstance(self.target, Holder) else [self]

    def view(self):
        """The View of this moment, or the error that using it raises."""
        seen = self.target.view() if isinstance(self.target, Holder) else self.target
        if not isinstance(seen, View):
            return seen or pt.StateError
        if self.window is None:
            return seen
        return seen.part(*self.window) if sum(self.window) <= seen.length else pt.BoundsError

    def roots(self):
        if isinstance(self.target, View):
            yield self.target.root
        for other in (self.target, *self.keeps):
            if isinstance(other, Holder):
                yield from other.roots()


class Ownership(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.since = memory.mark()
        self.objects = {}  # the program's variables: each Holder's real object
        self.known = {}  # each Root, by allocation id

    def choose(self, pick, *kinds):
        found = [holder for holder in self.objects if holder.kind in kinds]
        return found[-1 - pick % len(found)] if found else None

    def usable(self, pick):
        holder = self.choose(pick, *TENSORS)
        return holder if holder and isinstance(holder.view(), View) else None

    def new_root(self, tensor, values, deleted=None):
        allocation_id = tensor.describe().allocation_id
        assert allocation_id not in self.known
        self.known[allocation_id] = Root(list(values), deleted)
        return View(self.known[allocation_id], 0, len(values))

    @initialize()
    def start(self):
        self.make("pool", 6)
        self.make_io()
        self.load()
        self.bind(0)

    @rule(how=st.sampled_from([*ALLOCATORS, "arena", "array", "pointer"]), n=st.integers(1, 6))
    def make(self, how, n):
        values, deleted = np.arange(n, dtype="float32") + 10 * len(self.known), None
        if how == "array":
            tensor = pt.as_tensor(values)
        elif how == "pointer":
            deleted = []
            tensor = pt.from_pointer(
                values.ctypes.data, n, "float32", owner=values, deleter=lambda: deleted.append(1)
            )
        else:
            tensor = pt.empty(n, allocator=pt.Arena(bytearray(999)) if how == "arena" else how)
            tensor.copy_from(values)
        self.objects[Holder("tensor", self.new_root(tensor, values.tolist(), deleted))] = tensor

    @rule(pick=picks, start=picks)
    def take_slice(self, pick, start):
        if source := self.usable(pick):
            view = source.view()
            start %= view.length
            part = view.part(start, view.length - start)
            self.objects[Holder("tensor", part)] = self.objects[source][start:]

    @rule(pick=picks, how=st.sampled_from([np.asarray, memoryview, np.from_dlpack]))
    def export(self, pick, how):
        if source := self.usable(pick):
            self.objects[Holder("export", source.view())] = how(self.objects[source])

    @rule(pick=picks)
    def round_trip(self, pick):
        if source := self.usable(pick):
            self.objects[Holder("tensor", source.view())] = pt.as_tensor(
                self.objects[source].numpy()
            )

    @rule(pick=picks, value=picks)
    def fill(self, pick, value):
        if target := self.usable(pick):
            self.objects[target].fill(value)
            root, start, length = target.view()
            root.values[start : start + length] = [value] * length

    @rule(pick=picks, through_c=st.booleans())
    def take_reference(self, pick, through_c):
        if source := self.usable(pick):
            reference = pt.TensorReference(self.objects[source])
            if through_c:
                reference = pt.TensorReference.adopt(reference.detach())
            self.objects[Holder("reference", source.view())] = reference

    @rule(pick=picks, start=st.integers(0, 2), length=st.integers(1, 3))
    def make_window(self, pick, start, length):
        if parent := self.usable(pick):
            target = parent.target if parent.kind == "tensor" else parent
            holder = Holder("window", target, (start, length), [parent])
            if holder.view() is pt.BoundsError:
                with pytest.raises(pt.BoundsError):
                    pt.SubTensor(self.objects[parent], [length], [start])
            else:
                self.objects[holder] = pt.SubTensor(self.objects[parent], [length], [start])

    @rule()
    def make_io(self):
        self.objects[Holder("io")] = pt.IOTensor(INFO)

    @rule(pick=picks, other=picks)
    def set_tensor(self, pick, other):
        port, given = self.choose(pick, "io", "input"), self.usable(other)
        if port and given and port in given.chain():
            with pytest.raises(pt.StateError, match="points at it"):
                self.objects[port].set_tensor(self.objects[given])
        elif port and given:
            self.objects[port].set_tensor(self.objects[given])
            port.target = given.target if given.kind == "tensor" else given

    @rule(pick=picks, n=st.integers(1, 6))
    def apply_shape(self, pick, n):
        port = self.choose(pick, "io", "input")
        if port and port.target is None:
            self.objects[port].apply_shape([n])
            self.objects[port].fill(n)
            port.target = self.new_root(self.objects[port], [n] * n)

    @rule()
    def load(self):
        computation = pt.Computation.load(model(ADD_ONE, one=np.float32(1)), threads=1)
        self.objects[Holder("computation", program=[])] = computation

    @rule(pick=picks)
    def bind(self, pick):
        owner = self.choose(pick, "computation")
        if owner and owner.program is not None:
            holder = Holder("binding", keeps=[Holder("input"), Holder("output")])
            owner.program.append(holder)
            binding = self.objects[holder] = self.objects[owner].bind()
            self.objects.update(zip(holder.keeps, (binding["x"], binding["y"]), strict=True))
        elif owner:
            with pytest.raises(pt.StateError):
                self.objects[owner].bind()

    @rule(pick=picks, other=st.none() | picks, keep=st.booleans())
    def run(self, pick, other, keep):
        if not (holder := self.choose(pick, "binding")):
            return
        given = None if other is None else self.usable(other)
        inputs = given and {"x": self.objects[given]}
        seen = (given or holder.keeps[0]).view() if holder.keeps else pt.StateError
        if not isinstance(seen, View):
            with pytest.raises(seen):
                self.objects[holder].run(inputs)
            return
        result = self.objects[holder].run(inputs)["y"]
        holder.keeps[1].target = self.new_root(result, [value + 1 for value in seen.values])
        if keep:
            self.objects[Holder("tensor", holder.keeps[1].target)] = result

    @rule(pick=picks)
    def reset(self, pick):
        if owner := self.choose(pick, "computation"):
            self.objects[owner].reset()
            for binding in owner.program or ():
                binding.keeps = []
            owner.program = None

    @rule(pick=picks)
    def move(self, pick):
        if old := self.choose(pick, "window", "computation"):
            self.objects[Holder(**vars(old))] = self.objects[old].move()
            old.target, old.keeps, old.program = None, [], None

    @rule(pick=picks)
    def release(self, pick):
        if holder := self.choose(pick, *TENSORS):
            self.objects[holder].release()
            holder.target, holder.keeps = None, []

    @rule(pick=picks)
    def forget(self, pick):
        if holder := self.choose(pick, *{holder.kind for holder in self.objects}):
            gone = self.objects.pop(holder)
            if holder.kind == "reference":
                gone.unref()

    @invariant()
    def a_root_lives_exactly_while_something_reaches_it(self):
        reached = {root for holder in self.objects for root in holder.roots()}
        live = {self.known.get(root.allocation_id) for root in memory.live(self.since)} - {None}
        assert live == reached
        for root in self.known.values():
            assert root.deleted in (None, [] if root in reached else [1])

    @invariant()
    def each_object_shows_its_own_values_or_refuses(self):
        for holder, real in self.objects.items():
            seen = holder.view()
            if holder.kind == "reference":
                assert self.known[real.describe().allocation_id] is seen.root
            elif isinstance(seen, View):
                assert real.tolist() == seen.values
            elif holder.kind in TENSORS:
                with pytest.raises(seen):
                    real.tolist()

    def teardown(self):
        while self.objects:
            self.forget(0)
        if memory.live(self.since):
            gc.collect()
        assert memory.live(self.since) == []


TestOwnership = Ownership.TestCase
TestOwnership.settings = settings(
    max_examples=60, stateful_step_count=50, suppress_health_check=list(HealthCheck)
)
