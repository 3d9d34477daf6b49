"""Models that keep state between runs."""

from pathlib import Path

import numpy as np
import pytest

import pytensor as pt
from tests import flat_models
from tests.support import need

SEQUENCES = np.random.default_rng(0).random((3, 1, 3, 4), "f4")


@pytest.fixture(autouse=True)
def _files(command):
    Path("m.tflite").write_bytes(flat_models.tflite(flat_models.fused_lstm()))
    Path("in").mkdir()
    for i, sequence in enumerate(SEQUENCES):
        np.save(f"in/{i}.npy", sequence)


def interpret(sequences):
    """One after another, in one Interpreter."""
    interpreter = need("ai_edge_litert.interpreter").Interpreter("m.tflite")
    interpreter.allocate_tensors()
    return np.concatenate([interpreter.get_signature_runner()(x=x)["y"] for x in sequences])


@pytest.mark.parametrize("option", ["", "--keep-state", "--restart", "--restart --jobs 3"])
def test_each_file_starts_afresh_unless_the_state_is_to_be_kept(command, option):
    afresh, carried = np.concatenate([interpret([x]) for x in SEQUENCES]), interpret(SEQUENCES)
    assert not np.allclose(afresh, carried, atol=1e-3)
    done = command(f"run m.tflite in {option} --out r.npy")
    assert done.stderr.count("Warning: 'm.tflite' keeps state") == (option == "")
    np.testing.assert_allclose(np.load("r.npy"), carried if "keep" in option else afresh, atol=1e-5)


def test_one_file_needs_no_choice_and_two_choices_are_refused(command):
    assert command("run m.tflite in/0.npy").stderr == ""
    assert "not both" in command.refusal("run m.tflite in --restart --keep-state")


def test_inspect_says_so(command):
    assert command.json("inspect m.tflite")["is_stateful"] is True


def test_compare_starts_each_sample_afresh():
    with pt.Computation.load("m.tflite") as used:
        used.run({"x": SEQUENCES[0]})
        assert pt.compare("m.tflite", used, list(SEQUENCES), atol=0)


def test_numbered_files_keep_their_state_in_the_order_of_their_numbers(command):
    sequences = np.random.default_rng(1).random((12, 1, 3, 4), "f4")
    for i, sequence in enumerate(sequences):
        np.save(f"in/{i}.npy", sequence)
    command("run m.tflite in --keep-state --out r.npy")
    np.testing.assert_allclose(np.load("r.npy"), interpret(sequences), atol=1e-5)
    as_a_shell_sorts = " ".join(sorted(map(str, Path("in").iterdir())))
    assert "10 comes before 2" in command(f"run m.tflite {as_a_shell_sorts} --keep-state").stderr
