"""A save happens whole or not at all."""

import os
import stat

import numpy as np
import pytest

import pytensor as pt
from tests.support import run_python
from tests.systems import make_link, needs_fifos, needs_file_modes, needs_rlimits

NAMES = ["a.npy", "a.npz", "a.safetensors", "a.png"]
OLD = np.ones((2, 2), "u1")
each_name = pytest.mark.parametrize("name", NAMES)

# A limit on the size of files stands in for the full disk. Past it a write fails, or, with the
# signal's default action, the process dies at that point with no chance to clean up.
PAST_THE_LIMIT = """
    import errno, os, resource, signal
    import numpy as np
    import pytensor as pt

    new = np.random.default_rng(0).integers(0, 256, (600, 600), "u1")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
"""


@pytest.fixture
def old_files(tmp_path):
    for name in NAMES:
        pt.save(tmp_path / name, OLD)
    return {name: (tmp_path / name).read_bytes() for name in NAMES}


@needs_rlimits
def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path, old_files):
    code = f"""
    for name in {NAMES}:
        try:
            pt.save(name, new)
        except OSError as error:
            print(error.errno == errno.EFBIG and error.filename)
    """
    assert run_python(PAST_THE_LIMIT + code, cwd=tmp_path).split() == NAMES
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == old_files


@needs_rlimits
def test_a_kill_in_the_middle_leaves_the_old_file(tmp_path, old_files):
    code = f"""
    for name in {NAMES}:
        if not os.fork():
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            pt.save(name, new)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]) == -signal.SIGXFSZ)
    """
    assert run_python(PAST_THE_LIMIT + code, cwd=tmp_path).split() == ["True"] * len(NAMES)
    assert {name: (tmp_path / name).read_bytes() for name in NAMES} == old_files


@each_name
@needs_file_modes
def test_a_new_file_has_the_usual_permissions_and_an_old_one_keeps_its_own(tmp_path, name):
    (tmp_path / "usual").touch()
    pt.save(tmp_path / name, OLD)
    assert (tmp_path / name).stat().st_mode == (tmp_path / "usual").stat().st_mode
    (tmp_path / name).chmod(0o640)
    pt.save(tmp_path / name, OLD)
    assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o640


def test_saving_through_a_link_changes_what_it_points_to(tmp_path):
    pt.save(tmp_path / "real.npy", OLD)
    make_link(tmp_path / "link.npy", "real.npy")
    pt.save(tmp_path / "link.npy", OLD + 1)
    assert (tmp_path / "link.npy").is_symlink()
    assert np.load(tmp_path / "real.npy").tolist() == [[2, 2], [2, 2]]


@pytest.mark.parametrize("make", ["mkdir", pytest.param("mkfifo", marks=needs_fifos)])
def test_only_a_regular_file_is_replaced(tmp_path, make):
    getattr(os, make)(tmp_path / "a.npy")
    with pytest.raises(OSError, match="not a regular file"):
        pt.save(tmp_path / "a.npy", OLD)


def test_a_missing_folder_is_reported_with_the_path_given(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        pt.save(tmp_path / "no" / "a.npy", OLD)
    assert caught.value.filename == str(tmp_path / "no" / "a.npy")


@pytest.mark.parametrize("name", ["a.txt", "a", "a.psd"])
def test_a_suffix_that_nothing_writes_is_refused(tmp_path, name):
    with pytest.raises(pt.FormatError, match="cannot tell what format"):
        pt.save(tmp_path / name, OLD)
