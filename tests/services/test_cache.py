"""`cache=` with ONNX Runtime: what an entry belongs to, and what can happen to one."""

import os
import re
import shutil
import stat
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pytensor as pt
from pytensor._core import system
from tests import onnx_models
from tests.services.damage import flip_bit
from tests.support import ROOT, need
from tests.systems import (
    WINDOWS,
    let_everyone_write,
    needs_file_modes,
    needs_proc,
    needs_rlimits,
    windows_lacks,
)

# The sizes are odd, so that the runtime writes most of these at offsets that suit no kernel.
GRAPH = """(float[n,1031] x) => (float[n,67] y) {
    shifted = Add(x, shift)  hidden = MatMul(shifted, first)  y = MatMul(hidden, second) }"""
SIZES = {"shift": (1031,), "first": (1031, 259), "second": (259, 67)}
INPUTS = {"x": np.ones((2, 1031), "f4")}

WORKER = """
import sys, numpy as np, pytensor as pt
path, folder = sys.argv[1:]
{before}
model = pt.Computation.load(path, cache=folder, threads=1)
print(model.run({{"x": np.ones((2, 1031), "f4")}})["y"][1, 1].item(), model.metadata["cache"])
{after}
"""


def weights(seed):
    """Small integers, so that the answer is exact."""
    random = np.random.default_rng(seed)
    return {name: random.integers(-2, 3, size).astype("f4") for name, size in SIZES.items()}


def expected(seed=0):
    made = weights(seed)
    return (INPUTS["x"] + made["shift"]) @ made["first"] @ made["second"]


def load(source, folder, seed=0, **settings):
    """What became of the cache, once the model has given the right answer."""
    with pt.Computation.load(source, cache=folder, threads=1, **settings) as model:
        assert_array_equal(model.run(INPUTS)["y"], expected(seed))
        return model.metadata["cache"]


def start(path, folder, before="", after=""):
    command = [sys.executable, "-c", WORKER.format(before=before, after=after), path, folder]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=ROOT
    )


def outcome(worker):
    answer, status = worker.communicate(timeout=120)[0].strip().split(" ", 1)
    assert (worker.returncode, float(answer)) == (0, expected()[1, 1])
    return status


@pytest.fixture
def path(tmp_path):
    (tmp_path / "m.onnx").write_bytes(onnx_models.model(GRAPH, **weights(0)))
    return tmp_path / "m.onnx"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "new" / "cache"


def test_a_path_its_bytes_and_its_snapshot_share_one_entry(path, folder):
    with pt.Computation.load(path) as plain, pt.Computation.load(path, cache=folder) as cached:
        assert cached.metadata == {**plain.metadata, "cache": "stored"}
        assert cached.program_shape == plain.program_shape
        assert (snapshot := cached.snapshot()) == plain.snapshot()
    assert [load(source, folder) for source in (path, path.read_bytes(), snapshot)] == ["hit"] * 3
    assert len(list(folder.iterdir())) == 1


@needs_file_modes
def test_an_entry_is_for_its_user_alone(path, folder):
    load(path, folder)
    [entry] = folder.iterdir()
    assert [each.stat().st_mode & 0o777 for each in (folder, entry)] == [0o700] * 2
    assert {file.stat().st_mode & 0o777 for file in entry.iterdir()} == {0o400}


def test_the_weights_are_mapped_aligned_and_in_the_ledger(path, folder):
    before = pt.memory.stats()
    with pt.Computation.load(path, cache=folder) as model:
        [file] = folder.glob("*/weights")
        now = pt.memory.stats()
        assert now.bytes_in_use - before.bytes_in_use < 10_000
        assert now.bytes_borrowed - before.bytes_borrowed == file.stat().st_size
        assert model.memory_stats().bytes_mapped == file.stat().st_size > path.stat().st_size
    assert pt.memory.stats().bytes_borrowed == before.bytes_borrowed
    assert bytes(file) not in system.kernel_file("self/maps")
    system.check_not_in_use(file)
    graph = need("onnx").load(file.with_name("model.onnx"), load_external_data=False).graph
    entries = [entry for tensor in graph.initializer for entry in tensor.external_data]
    offsets = [entry.value for entry in entries if entry.key == "offset"]
    offsets += [e.value.split("|")[1].split(";")[0] for e in entries if "prepacked" in e.key]
    assert [int(offset) % 64 for offset in offsets] == [0] * 5


@pytest.mark.parametrize("apart", [False, True])
def test_a_changed_model_of_the_same_size_and_time_gets_a_new_entry(tmp_path, folder, apart):
    path, changing = tmp_path / "m.onnx", tmp_path / ("w.bin" if apart else "m.onnx")
    for seed in 0, 1:
        proto = onnx_models.proto(GRAPH, **weights(seed))
        changing.unlink(missing_ok=True)
        need("onnx").save(proto, path, save_as_external_data=apart, location="w.bin")
        os.utime(changing, (1, 1))
        assert [load(path, folder, seed) for _ in range(2)] == ["stored", "hit"]


def test_an_old_model_that_lists_its_weights_as_inputs_gains_no_inputs(folder):
    graph = "(float[2] x, float[2] w) => (float[2] y) { folded = Neg(w)  y = Add(x, folded) }"
    proto = onnx_models.proto(graph, w=np.ones(2, "f4"))
    proto.ir_version, proto.opset_import[0].version = 3, 8
    with pt.Computation.load(proto.SerializeToString(), cache=folder) as model:
        assert model.metadata["cache"] == "stored"
        assert model.run({"x": np.zeros(2, "f4")})["y"].tolist() == [-1, -1]


def test_other_options_get_another_entry(path, folder):
    choices = {}, {"optimization": "none"}, {"config": {"session.disable_prepacking": 1}}
    assert [load(path, folder, options=options) for options in choices] == ["stored"] * 3


@pytest.mark.parametrize("damage", ["cut weights", "cut graph", "no weights", "zeroed graph"])
def test_a_damaged_entry_is_stored_again(path, folder, damage):
    load(path, folder)
    [file] = folder.glob("*/weights" if "weights" in damage else "*/model.onnx")
    size = file.stat().st_size
    file.unlink()
    if damage != "no weights":
        file.write_bytes(bytes(size - ("cut" in damage)))
    assert [load(path, folder) for _ in range(2)] == ["stored", "hit"]
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize("name", ["weights", "model.onnx"])
@pytest.mark.parametrize("share", [0, 0.3, 0.7, 1])
def test_one_wrong_bit_anywhere_in_an_entry_is_found(path, folder, name, share):
    load(path, folder)
    [file] = folder.glob(f"*/{name}")
    flip_bit(file, share)
    assert [load(path, folder) for _ in range(2)] == ["stored", "hit"]
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize("pattern", ["*", "*/weights", "*/model.onnx"])
@pytest.mark.parametrize("bit", [pytest.param(stat.S_IWGRP, marks=needs_file_modes), stat.S_IWOTH])
def test_an_entry_that_others_could_have_written_is_replaced(path, folder, pattern, bit):
    load(path, folder)
    [opened] = folder.glob(pattern)
    if WINDOWS:
        let_everyone_write(opened)
    else:
        opened.chmod(opened.stat().st_mode | bit)
    assert [load(path, folder) for _ in range(2)] == ["stored", "hit"]
    assert not opened.exists()
    assert len(list(folder.iterdir())) == 1


def test_a_file_system_that_ignores_modes_gets_no_entry_and_a_reason(path, folder, monkeypatch):
    def make_for_all(draft):
        draft.mkdir()
        let_everyone_write(draft)

    monkeypatch.setattr(system, "make_private_folder", make_for_all)
    assert "does not let this user keep files from others" in load(path, folder)
    assert list(folder.iterdir()) == []


def test_overwriting_a_model_removes_its_old_entries_and_no_others(path, folder):
    other = path.with_name("other.onnx")
    other.write_bytes(onnx_models.model(GRAPH, **weights(2)))
    as_bytes = [onnx_models.model(GRAPH, **weights(seed)) for seed in (3, 4)]
    unchanged = [(other, 2), (as_bytes[0], 3), (as_bytes[1], 4)]
    for source, seed in [(path, 0), *unchanged]:
        load(source, folder, seed)
    load(path, folder, options={"optimization": "none"})
    assert len(list(folder.iterdir())) == 5
    path.write_bytes(onnx_models.model(GRAPH, **weights(1)))
    assert load(path, folder, 1) == "stored"
    assert len(list(folder.iterdir())) == 4
    assert [load(source, folder, seed) for source, seed in unchanged] == ["hit"] * 3


def test_an_entry_with_no_hit_for_a_month_is_removed_and_the_users_files_stay(path, folder):
    models = [onnx_models.model(GRAPH, **weights(seed)) for seed in range(3)]
    for seed in 0, 1:
        load(models[seed], folder, seed)
    (notes := folder / "notes").mkdir()
    for each in folder.iterdir():
        os.utime(each, (time.time() - 31 * 24 * 3600,) * 2)
    assert [load(models[seed], folder, seed) for seed in (0, 2)] == ["hit", "stored"]
    assert [load(models[seed], folder, seed) for seed in (0, 1)] == ["hit", "stored"]
    assert notes.exists()


@windows_lacks("way to delete a file that is mapped")
def test_an_entry_may_be_deleted_while_it_is_mapped(path, folder):
    load(path, folder)
    with pt.Computation.load(path, cache=folder) as model:
        shutil.rmtree(folder)
        assert load(path, folder) == "stored"
        assert_array_equal(model.run(INPUTS)["y"], expected())


def test_what_cannot_be_cached_loads_as_usual_and_says_why(path, folder):
    reason = r"m\.onnx" if WINDOWS else "Not a directory"
    assert re.match(f"not used: .*{reason}", load(path, path / "cache"))
    ort = need("onnxruntime")
    settings = ort.SessionOptions()
    settings.optimized_model_filepath, settings.log_severity_level = f"{path}.ort", 3
    ort.InferenceSession(path, settings)
    assert ".ort format" in load(f"{path}.ort", folder)


def test_a_model_that_does_not_load_raises_its_own_error_and_leaves_nothing(path, folder):
    with pytest.raises(pt.FormatError, match="cannot load 'model'"):
        pt.Computation.load(path.read_bytes()[:5000], cache=folder)
    assert list(folder.iterdir()) == []


@needs_proc
def test_a_report_reads_the_mappings_once_however_many_models_map_files(path, folder, monkeypatch):
    since = pt.memory.mark()
    models = [pt.Computation.load(path, cache=folder, threads=1) for _ in range(5)]
    models.append(pt.Computation.load(path, cache=folder / "a (deleted) b", threads=1))
    for model in models:
        model.run(INPUTS)
    opened, real_open = [], open
    monkeypatch.setattr("builtins.open", lambda *a, **k: opened.append(a[0]) or real_open(*a, **k))
    report = pt.memory.report(since)
    assert opened.count("/proc/self/smaps") == 1
    assert (report.count("mapped, shared"), report.count("mapped, not shared yet")) == (5, 1)


class TestProcesses:
    def test_eight_that_start_at_once_make_one_entry(self, path, folder):
        wait = "pt.Computation.load(path); print(flush=True); sys.stdin.readline()"
        workers = [start(path, folder, wait) for _ in range(8)]
        for worker in workers:
            worker.stdout.readline()
        for worker in workers:
            print(file=worker.stdin, flush=True)
        assert sorted(map(outcome, workers)) == ["hit"] * 7 + ["stored"]
        assert len(list(folder.iterdir())) == 1

    @needs_proc
    def test_a_report_says_when_another_shares_the_weights(self, path, folder):
        since = pt.memory.mark()
        with pt.Computation.load(path, cache=folder) as model:
            model.run(INPUTS)
            assert "mapped, not shared yet" in pt.memory.report(since)
            with start(path, folder, after="sys.stdout.flush(); sys.stdin.read()") as worker:
                assert "hit" in worker.stdout.readline()
                assert "mapped, shared" in pt.memory.report(since)

    def test_one_killed_in_mid_write_costs_the_next_only_time(self, path, folder):
        kill = """import os; sys.addaudithook(lambda event, args: event == "open"
            and str(args[0]).endswith(os.sep + "weights") and os.kill(os.getpid(), 9))"""
        with start(path, folder, kill) as worker:
            assert worker.wait() == (9 if WINDOWS else -9)
        assert any(file.stat().st_size > 1_000_000 for file in folder.glob("*/*"))
        assert load(path, folder) == "stored"
        assert len(list(folder.iterdir())) == 1

    @needs_rlimits
    def test_a_full_disk_leaves_no_entry(self, path, folder):
        fill = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000,) * 2)"
        assert outcome(start(path, folder, fill)).startswith("not used: ")
        assert list(folder.iterdir()) == []

    @needs_file_modes
    def test_a_read_only_folder_is_not_written(self, path):
        # Permissions do not bind root, which first loads what another user could not read.
        as_user = (
            "import os; path = open(path, 'rb').read();"
            f"pt.Computation.load(path, cache={str(path.parent / 'other')!r});"
            "os.geteuid() or os.seteuid(65534)"
        )
        with tempfile.TemporaryDirectory() as folder:
            Path(folder).chmod(0o555)
            assert "Permission denied" in outcome(start(path, folder, as_user))
