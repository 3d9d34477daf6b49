"""The same programs give the same results and errors with `pytensor exec` as without it."""

import json
import pickle
import re
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

from tests.exec.commands import output_of, under_exec
from tests.support import ROOT, need, need_onnxruntime_header
from tests.systems import build_library

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def operator_library(tmp_path_factory):
    library = tmp_path_factory.mktemp("operators") / "twice.so"
    source, headers = ROOT / "tests/services/twice_operator.c", need_onnxruntime_header().parent
    return build_library(source, library, f"-I{headers}")


def test_each_part_of_the_sessions_api_does_the_same(
    runtime_environment, operator_library, tmp_path
):
    need("onnx")

    def outcomes(*prefix):
        program = sys.executable, HERE / "session_api.py", operator_library
        done = output_of(*prefix, *program, cwd=tmp_path, env=runtime_environment)
        return json.loads((tmp_path / "outcomes.json").read_text()), done.stdout + done.stderr

    def messages(printed):
        printed = printed.replace("\0", "")  # on Windows the runtime logs in UTF-16
        return set(re.sub(r"\d{4}-\d\d-\d\d [\d:.]+", "", printed).splitlines())

    expected, expected_printing = outcomes()
    cache = "--cache", tmp_path / "cache"
    for options in (), cache, cache, ("--memory-limit", 10**9):
        found, printed = outcomes(*under_exec(*options))
        for name, (outcome, allocations) in found.items():
            assert outcome == expected[name][0], (name, options)
            assert allocations > 0, (name, options)
        assert messages(printed) == messages(expected_printing), options
    assert len(list((tmp_path / "cache").iterdir())) > 5


@pytest.fixture(scope="module")
def operator_cases(tmp_path_factory):
    onnx = need("onnx")

    def as_fed(value):
        is_proto = isinstance(value, onnx.TensorProto)
        value = onnx.numpy_helper.to_array(value) if is_proto else value
        return np.asarray(value) if isinstance(value, np.generic) else value

    with warnings.catch_warnings(action="ignore"):
        collected = need("onnx.backend.test.case.node").collect_testcases(None)
    cases = []
    for case in collected:
        # An expanded case has only operators with cases of their own. Training draws at random.
        if not re.search("expanded|training_dropout|bernoulli|random", case.name):
            case.model.ir_version = min(case.model.ir_version, 10)
            names = [port.name for port in case.model.graph.input]
            inputs = dict(zip(names, map(as_fed, case.data_sets[0][0]), strict=False))
            cases.append((case.name, case.model.SerializeToString(), inputs))
    path = tmp_path_factory.mktemp("cases") / "cases.pickle"
    path.write_bytes(pickle.dumps(cases))
    return path


def test_onnxs_operator_cases_give_the_same_bits(runtime_environment, operator_cases, tmp_path):
    def lines(step, *prefix):
        program = sys.executable, HERE / "operator_cases.py", operator_cases, str(step)
        return output_of(*prefix, *program, env=runtime_environment).stdout.splitlines()

    *expected, _ = lines(1)
    assert sum(" ran " in line for line in expected) > 700
    for step, options in (1, ()), (10, ("--cache", tmp_path)):  # storing waits for the disk
        *found, allocations = lines(step, *under_exec(*options))
        assert found == expected[::step]
        assert int(allocations) > 2 * 700 / step
