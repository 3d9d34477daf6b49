import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address

import numpy as np
import pytest

import pytensor as pt
from pytensor.ray import Predictor
from tests import onnx_models
from tests.support import need_installed, run_python


@pytest.fixture(scope="module")
def snapshot():
    graph = """(float[n,2] a, float[n,2] b) => (float[n,2] sum, float total) {
        sum = Add(a, b)
        total = ReduceSum<keepdims = 0>(sum)
    }"""
    with pt.Computation.load(onnx_models.model(graph)) as model:
        return pickle.loads(pickle.dumps(model.snapshot()))


def batch(rows=3):
    a = np.arange(rows * 2, dtype=np.float32).reshape(rows, 2)
    a.flags.writeable = False
    return {"name": np.array(["row"] * rows, object), "a": a, "b": a * 10}


def test_outputs_replace_the_inputs_and_other_columns_pass_through(snapshot):
    given = batch()
    with pt.memory.leak_check():
        predictor = Predictor(snapshot, outputs=["sum"], copy=False)
        result = predictor(given)
        predictor(batch(5))
        assert list(result) == ["name", "sum"] and result["name"] is given["name"]
        assert result["sum"].tolist() == (given["a"] + given["b"]).tolist()
        del predictor, result


def test_threads_may_share_one_predictor(snapshot):
    predictor = Predictor(snapshot, outputs=iter(["sum"]), threads=1)
    with ThreadPoolExecutor(4) as threads:
        for rows, result in enumerate(threads.map(predictor, map(batch, range(100)))):
            assert result["sum"].ravel().tolist() == list(range(0, rows * 22, 11))


def test_a_strided_column_is_copied_unless_that_is_forbidden(snapshot):
    given = batch() | {"b": np.ones((3, 4), np.float32)[:, ::2]}
    assert Predictor(snapshot, outputs="sum")(given)["sum"].tolist() == (given["a"] + 1).tolist()
    with pytest.raises(pt.CopyRequiredError, match="'b'"):
        Predictor(snapshot, outputs="sum", copy=False)(given)


@pytest.mark.parametrize(
    ("given", "outputs", "error", "words"),
    [
        ({"data": np.ones(3)}, ["sum"], pt.UnknownNameError, r"\['data'\].*\['a', 'b'\]"),
        ({"a": batch()["a"]}, ["sum"], pt.StateError, "'b'"),
        (batch() | {"b": np.ones((3, 2))}, ["sum"], pt.DTypeError, "'b'.*f64"),
        (batch() | {"b": np.array([[1], [1, 2], []], object)}, ["sum"], pt.DTypeError, "differ"),
        (batch() | {"sum": np.ones(3)}, ["sum"], pt.ArgumentError, "'sum' would replace"),
        (batch(), None, pt.ShapeError, "'total'.* 3 rows"),
        (batch(), ["mean"], pt.UnknownNameError, "'mean'"),
    ],
)
def test_a_batch_that_does_not_fit_is_refused_by_name(snapshot, given, outputs, error, words):
    with pytest.raises(error, match=words):
        Predictor(snapshot, outputs=outputs)(given)


def test_importing_the_module_does_not_import_ray():
    run_python("import sys, pytensor.ray; assert 'ray' not in sys.modules")


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    for package in "ray", "pyarrow", "matplotlib":
        need_installed(package)
    folder = tmp_path_factory.mktemp("ray")
    weights = np.tile(np.float32([1, -2]), (1024, 1))
    graph = "(float[n,1024] x) => (float[n,2] y) { y = MatMul(x, w) }"
    (folder / "model.onnx").write_bytes(onnx_models.model(graph, w=weights))
    run_python(
        f"""
        import runpy, sys
        sys.argv[1:] = [{str(folder)!r}]
        runpy.run_module("tests.processes.ray_job", run_name="__main__")
        """,
        timeout=600,
    )
    report = json.loads((folder / "report.json").read_text())
    return report | {"killed": int((folder / "killed").read_text())}


def test_killing_one_of_two_workers_loses_no_row(job):
    rows = sorted(job["rows"], key=lambda row: row["id"])
    assert [(row["id"], row["y"]) for row in rows] == [
        (number, [1024 * number, -2048 * number]) for number in range(240)
    ]
    assert len({row["pid"] for row in rows} | {job["killed"]}) >= 2
    assert rows[130]["pid"] != job["killed"]


def test_inputs_are_read_in_the_object_store_and_not_held(job):
    facts = {(row["in_store"], row["bytes_copied"], row["bytes_borrowed"]) for row in job["rows"]}
    assert facts == {(True, 0, 0)}


def test_the_local_ray_stays_on_loopback_with_no_dashboard(job):
    addresses = [ip_address(host.removeprefix("::ffff:")) for host in job["hosts"]]
    assert addresses and all(address.is_loopback for address in addresses)
    assert any("raylet" in command for command in job["commands"])
    assert not any("dashboard.py" in command for command in job["commands"])
