import re

import numpy as np
import pytest

import pytensor as pt
from pytensor import memory
from pytensor._core import ffi, lib
from tests.support import run_python


def rows(report, name):
    return [re.split(r"\s{2,}", line.strip()) for line in report.splitlines() if name in line]


def test_roots_are_grouped_and_the_largest_group_is_first():
    since = memory.mark()
    kept = [pt.empty(100, name="mask"), *(pt.empty(1000, name="frame") for _ in range(3))]
    kept += [kept[1][0], pt.as_tensor(np.zeros(10))]
    report = memory.report(since)
    assert repr(report) == str(report)
    assert rows(report, "  ")[1:] == [
        ["12.0 kB", "3", "frame", "-", "pool", "4 tensors"],
        ["400 B", "1", "mask", "-", "pool", "1 tensor"],
        ["80 B", "1", "-", "-", "borrowed", "1 tensor"],
    ]
    assert "PYTENSOR_TRACK=1" in report


def test_it_says_what_holds_a_root_that_has_no_tensor():
    since = memory.mark()
    kept = [
        pt.zeros(4, name="as-array").numpy(),
        memoryview(pt.zeros(4, name="as-buffer")),
        np.from_dlpack(pt.zeros(4, name="as-dlpack")),
    ]
    with pt.TensorReference(pt.empty(4, name="in-flight")):
        report = memory.report(since)
    assert rows(report, "as-array")[0][-1] == "1 export"
    assert rows(report, "as-buffer")[0][-1] == "1 export"
    assert rows(report, "as-dlpack")[0][-1] == "1 native reference"
    assert rows(report, "in-flight")[0][-1] == "1 TensorReference"
    assert "is a DLPack export" in report
    kept.clear()
    assert memory.report(since).startswith("No live buffers.")


def test_a_small_view_that_pins_a_large_root_is_named():
    since = memory.mark()
    video = pt.empty(100_000_000, "uint8", name="video")
    header = video[:16]
    assert "pin" not in memory.report(since)
    video.release()
    assert rows(memory.report(since), "video")[1] == ["16 B", "100.0 MB", "1", "video", "-"]
    header = header.to()
    assert "video" not in memory.report(since)


@pytest.mark.parametrize("export", [pt.Tensor.numpy, np.asarray])
def test_slices_of_an_array_pin_its_root_unless_the_whole_is_held_too(export):
    since = memory.mark()
    whole = export(pt.zeros((1000, 100), name="video"))
    kept = {"log": [(1, whole[0, :4]), whole[1:][0, :2]]}
    assert "pin" not in memory.report(since)
    del whole
    assert rows(memory.report(since), "video")[1] == ["24 B", "400.0 kB", "1", "video", "-"]
    kept.clear()


def test_c_and_python_word_a_leak_and_the_totals_alike():
    with pytest.raises(pt.LeakError) as raised, memory.leak_check():
        since = memory.mark()
        kept = [np.from_dlpack(pt.zeros(n, "uint8", name=str(n))) for n in (999, 1049, 999_951)]
    in_python, made = memory.report(since), ffi.new("pt_report **")
    assert lib.pt_report_create(since, made) == lib.PT_OK
    rows_in_c, totals = ffi.string(lib.pt_report_text(made[0])).decode().split("\n\n")
    lib.pt_report_destroy(made[0])
    assert str(raised.value).startswith(rows_in_c)
    assert totals.partition(", cached")[0] in in_python
    kept.clear()


def test_a_name_cannot_steer_the_terminal():
    since = memory.mark()
    with pt.empty(1, name="[red]é\x1b[2J\n"):
        assert r"[red]é\x1b[2J\n" in memory.report(since)


def test_a_long_table_is_cut_short_and_still_adds_up():
    since = memory.mark()
    kept = [pt.empty(10, "uint8", name=f"part{i}") for i in range(80)]
    report = memory.report(since)
    assert len(rows(report, "part")) == len(kept) - 30
    assert "300 B in 30 smaller rows" in report


class TestWholeProcess:
    def test_growth_elsewhere_shows_as_not_ours(self):
        printed = run_python("""
            import pytensor as pt
            print(pt.memory.report())
            ours = pt.empty(60_000_000, "uint8")
            ours.fill(1)
            print(pt.memory.report())
            theirs = b"x" * 80_000_000
            print(pt.memory.report())
        """)
        start, with_ours, with_theirs = map(float, re.findall(r"([\d.]+) MB is not ours", printed))
        assert abs(with_ours - start) < 5
        assert abs(with_theirs - start - 80) < 5

    def test_growth_outside_the_ledger_is_said_plainly(self):
        printed = run_python("""
            import pytensor as pt
            since = pt.memory.mark()
            ours = pt.empty(60_000_000, "uint8")
            ours.fill(1)
            print(pt.memory.report(since))
            theirs = b"x" * 80_000_000
            print(pt.memory.report(), pt.memory.report(since), pt.memory.report())
        """)
        said = re.findall(r"outside the ledger grew by ([\d.]+) MB since the (\w+)", printed)
        assert [when for _, when in said] == ["last", "mark"]
        assert all(75 < float(megabytes) < 85 for megabytes, _ in said)

    def test_the_pool_can_be_switched_off_for_a_heap_profiler(self):
        code = """
            import pytensor as pt
            with pt.empty(1_000_000) as tensor:
                print(tensor.describe().allocator_name, tensor.to("int8").describe().allocator_name)
            print(pt.memory.stats().bytes_cached)
        """
        printed = run_python(code, env={"PYTENSOR_ALLOCATOR": "system"})
        assert printed.split() == ["system", "system", "0"]
