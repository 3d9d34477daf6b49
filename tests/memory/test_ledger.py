import threading

import numpy as np
import pytest

import pytensor as pt
from pytensor import memory
from tests.support import resident_bytes, run_python
from tests.systems import ALLOCATORS


@pytest.fixture(autouse=True)
def default_settings():
    yield
    memory.set_limit(None)
    memory.track(False)


def test_stats_count_requested_bytes_and_keep_the_peak():
    memory.reset_peak()
    before = memory.stats()
    pt.empty(12, "uint8").release()
    with pt.empty(4, "uint8"), pt.as_tensor(np.zeros(100, "uint8")):
        now = memory.stats()
    assert now.num_allocs - before.num_allocs == 2
    assert now.peak_bytes_in_use - before.bytes_in_use == 12
    assert now.bytes_in_use - before.bytes_in_use == 4
    assert now.bytes_borrowed - before.bytes_borrowed == 100
    assert now.bytes_limit is None


def test_each_target_has_its_own_stats():
    host, device = memory.stats(target="cpu"), memory.stats(target="cuda:7")
    with pt.empty(10, "uint8"):
        assert memory.stats(target="cpu").bytes_in_use == host.bytes_in_use + 10
        assert memory.stats(target="cuda:7") == device
    with pytest.raises(pt.TargetError, match="'tpu'"):
        memory.stats(target="tpu")


def test_live_lists_the_roots_made_since_a_mark_oldest_first():
    early = pt.empty(1)
    since = memory.mark()
    own, borrowed = pt.empty(3, name="scores"), pt.as_tensor(bytearray(5))
    view = own[1:]
    own.release()
    found = [(root.name, root.requested_bytes, root.allocator_name) for root in memory.live(since)]
    assert found == [("scores", 12, "pool"), (None, 5, "borrowed")]
    assert early.describe() in memory.live()
    del view, borrowed
    assert memory.live(since) == []


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_built_in_allocator_gives_aligned_zeros_under_its_name(allocator):
    tensor = pt.zeros((3, 1000), allocator=allocator)
    assert tensor.describe().allocator_name == allocator
    assert tensor.address % 64 == 0
    assert not tensor.numpy().any()


def test_an_allocation_past_the_limit_is_refused_and_changes_nothing():
    limit = memory.stats().bytes_in_use + 1000
    memory.set_limit(limit)
    held = pt.empty(600, "uint8")
    before = memory.stats()
    with pytest.raises(pt.OutOfMemoryError, match=f"limit of {limit}"):
        pt.empty(401, "uint8")
    assert memory.stats() == before
    assert before.bytes_limit == limit
    assert pt.as_tensor(np.zeros(5000)).nbytes == 40000
    held.release()
    assert pt.empty(1000, "uint8").nbytes == 1000


@pytest.mark.parametrize(
    ("bad", "error"),
    [(-1, pt.ArgumentError), (1e9, TypeError), ("1", TypeError), (True, TypeError)],
)
def test_a_limit_or_mark_that_is_no_count_is_refused(bad, error):
    with pytest.raises(error, match="number of bytes"):
        memory.set_limit(bad)
    with pytest.raises(error, match="since"):
        memory.live(bad)
    assert memory.stats().bytes_limit is None


def test_origins_are_recorded_only_while_tracked():
    assert pt.empty(1).describe().origin is None
    memory.track(True)
    scope = {"pt": pt, "np": np}
    exec(compile("\nmade = pt.empty(1)\nlent = pt.as_tensor(np.ones(1))", "job.py", "exec"), scope)
    memory.track(False)
    assert scope["made"].describe().origin == "job.py:2"
    assert scope["lent"].describe().origin == "job.py:3"
    assert pt.empty(1).describe().origin is None


def test_no_copies_holds_on_every_thread():
    refused = []

    def convert():
        with pytest.raises(pt.CopyRequiredError, match="no_copies") as caught:
            pt.as_tensor([1, 2])
        refused.append(caught.type)

    with memory.no_copies():
        thread = threading.Thread(target=convert)
        thread.start()
        thread.join()
    assert refused == [pt.CopyRequiredError]
    assert pt.as_tensor([1, 2]).tolist() == [1, 2]


class TestWholeProcess:
    def test_the_environment_turns_tracking_on(self):
        code = "import pytensor as pt; print(pt.empty(1).describe().origin)"
        assert run_python(code, env={"PYTENSOR_TRACK": "1"}) == "<string>:1\n"

    def test_trim_gives_cached_pages_back(self):
        pt.empty(50_000_000, "uint8").fill(1)
        assert memory.stats().bytes_cached >= 50_000_000
        before = resident_bytes()
        memory.trim()
        assert memory.stats().bytes_cached == 0
        assert before - resident_bytes() > 45_000_000

    def test_large_zeros_cost_nothing_until_they_are_touched(self):
        before = resident_bytes()
        with pt.zeros(400_000_000, "uint8"):
            assert resident_bytes() - before < 5_000_000
        memory.trim()

    def test_resident_memory_stays_flat_under_changing_sizes(self):
        sizes = np.random.default_rng(0).integers(1, 2_000_000, 2000).tolist()
        memory.trim()
        before = resident_bytes()
        for size in sizes:
            pt.empty(size, "uint8")[::4096].fill(1)
        assert resident_bytes() - before < 25_000_000
