import io
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address

import numpy as np
import pytest
from PIL import Image

import pytensor as pt
from pytensor.image import Recipe
from pytensor.ray import Predictor
from tests import onnx_models
from tests.formats.pictures import encoded, photograph
from tests.support import need, need_installed, run_python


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
        (batch() | {"b": np.ones((3, 2))}, ["sum"], pt.DTypeError, "'b'.*f64.*cast it to float32"),
        (batch() | {"b": np.array([[1], [1, 2], []], object)}, ["sum"], pt.DTypeError, "differ"),
        (batch() | {"sum": np.ones(3)}, ["sum"], pt.ArgumentError, "'sum' would replace"),
        (batch(), None, pt.ShapeError, "'total'.* 3 rows"),
        (batch(), ["mean"], pt.UnknownNameError, "'mean'"),
    ],
)
def test_a_batch_that_does_not_fit_is_refused_by_name(snapshot, given, outputs, error, words):
    with pytest.raises(error, match=words):
        Predictor(snapshot, outputs=outputs)(given)


def identity(port, **settings):
    with pt.Computation.load(
        onnx_models.model(f"({port} x) => ({port} y) {{ y = Identity(x) }}"), **settings
    ) as model:
        return model.snapshot()


def objects(*rows):
    column = np.empty(len(rows), object)
    for index, row in enumerate(rows):
        column[index] = row
    return column


@pytest.mark.parametrize("shape", [(4, 3), (1, 3), (4, 2, 3), (2, 2, 1, 3)])
@pytest.mark.parametrize("kind", ["list_", "large_list", "fixed"])
def test_a_parquet_column_of_lists_is_stacked_in_one_counted_copy(tmp_path, kind, shape):
    arrow, parquet = need("pyarrow"), need("pyarrow.parquet")
    values = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    nested = arrow.float32()
    for length in shape[:0:-1]:
        nested = arrow.list_(nested, length) if kind == "fixed" else getattr(arrow, kind)(nested)
    parquet.write_table(arrow.table({"x": arrow.array(values.tolist(), nested)}), tmp_path / "t")
    given = {"x": parquet.read_table(tmp_path / "t")["x"].to_numpy()}

    model = identity(f"float{['n', *shape[1:]]}".replace("'", ""))
    before = pt.memory.stats().bytes_copied
    np.testing.assert_array_equal(Predictor(model)(given)["y"], values, strict=True)
    assert pt.memory.stats().bytes_copied - before == values.nbytes
    with pytest.raises(pt.CopyRequiredError, match="column 'x'"):
        Predictor(model, copy=False)(given)


def test_pythons_lists_take_the_inputs_dtype_if_they_fit_it():
    floats, small = Predictor(identity("float[n,2]")), Predictor(identity("int8[n,2]"))
    assert floats({"x": objects([1, 2], [0.5, 4])})["y"].tolist() == [[1, 2], [0.5, 4]]
    assert small({"x": objects([1, 2], (3, -4))})["y"].tolist() == [[1, 2], [3, -4]]
    for misfit in [300, 1], [0.5, 1]:
        with pytest.raises(pt.DTypeError, match="'x'"):
            small({"x": objects([1, 2], misfit)})
    halves = Predictor(identity("float16[n,2]"))
    assert halves({"x": objects([1.5, np.inf])})["y"].tolist() == [[1.5, np.inf]]
    with pytest.raises(pt.DTypeError, match="'x'"):
        halves({"x": objects([1, 2], [120000.0, 1])})


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (objects(None, np.ones((2, 2), "f4")), "null in row 0"),
        (objects([[1, 2], [3, 4]], [[1, 2], None]), "null in row 1"),
        (objects([[1, 2], [3, 4]], [[1, 2], [3]]), r"\(2,\) where row 1 has \(1,\)"),
        (objects(np.ones((2, 2)), np.ones((2, 2))), "'x'.*f64"),
        (objects({"a": 1}, {"a": 2}), "'x'.*dict"),
    ],
)
def test_rows_that_cannot_be_stacked_are_refused_by_name(column, words):
    with pytest.raises(pt.DTypeError, match=words):
        Predictor(identity("float[n,2,2]"))({"x": column})


@pytest.mark.parametrize("port", ["string[n]", "string[n,1]"])
def test_a_column_of_text_feeds_an_input_of_strings(port):
    predictor = Predictor(identity(port))
    assert predictor({"x": objects("naïve", "")})["y"].ravel().tolist() == ["naïve", ""]
    with pytest.raises(pt.DTypeError, match="'x' has a null in row 1"):
        predictor({"x": objects("a", None)})


def test_a_column_of_numbers_feeds_an_input_of_one_value_per_row_in_place():
    result = Predictor(identity("int64[n,1]"), copy=False)({"x": np.arange(3)})
    assert result["y"].tolist() == [[0], [1], [2]]


PICTURES = [
    np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    for shape in [(20, 30, 3), (9, 7, 3), (12, 12), (5, 40, 4)]
]


def over_white(pixels):
    picture = Image.fromarray(pixels).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")


@pytest.mark.parametrize(
    ("port", "layout", "size"),
    [
        ("float[n,3,6,8]", None, None),
        ("float[n,6,8,3]", None, None),
        ("float[n,3,h,8]", None, (6, None)),
        ("float[n,c,h,w]", "NCHW", (6, 8)),
    ],
)
def test_a_recipe_prepares_pictures_of_differing_sizes_with_no_copy(port, layout, size):
    model = identity(port, layouts=layout and {"x": layout})
    recipes = pickle.loads(
        pickle.dumps({"x": Recipe(size=size, filter="pillow-nearest", scale=0.5)})
    )
    predictor = Predictor(model, copy=False, recipes=recipes)
    resized = [over_white(each).resize((8, 6), Image.Resampling.NEAREST) for each in PICTURES]
    expected = np.stack(resized) / 2
    expected = expected if port.endswith("3]") else expected.transpose(0, 3, 1, 2)

    result = predictor({"x": objects(*PICTURES), "id": np.arange(4)})
    assert list(result) == ["id", "y"]
    np.testing.assert_array_equal(result["y"], expected)
    # This is how Ray gives a grey picture among colour ones.
    mixed = objects(PICTURES[1], PICTURES[2][None])
    np.testing.assert_array_equal(predictor({"x": mixed})["y"], expected[1:3])
    # Ray makes one array of pictures that happen to agree in size.
    np.testing.assert_array_equal(predictor({"x": PICTURES[0][None]})["y"], expected[:1])


@pytest.mark.parametrize(
    ("port", "recipes", "error", "words"),
    [
        ("float[n,3,6,8]", {"image": Recipe()}, pt.UnknownNameError, r"'image'.*\['x'\]"),
        ("float[n,3,6,8]", {"x": "recipe.json"}, TypeError, "Recipe.from_file"),
        ("float[n,3,8,3]", {"x": Recipe()}, pt.ShapeError, "layouts="),
        ("float[n,10]", {"x": Recipe()}, pt.ShapeError, "layouts="),
    ],
)
def test_a_recipe_that_does_not_suit_the_model_is_refused_at_once(port, recipes, error, words):
    with pytest.raises(error, match=words):
        Predictor(identity(port), recipes=recipes)


@pytest.mark.parametrize(
    ("picture", "error", "words"),
    [
        (None, pt.DTypeError, "null in row 1"),
        (np.ones((4, 4, 3), "f4"), pt.DTypeError, "uint8"),
        (b"\xff\xd8\xff an encoded photo", pt.FormatError, "not an image"),
        (encoded(photograph(60, 80))[:-200], pt.FormatError, "entry 1 .*truncated"),
        ("photo.jpg", pt.DTypeError, "read_binary_files"),
    ],
    ids=["null", "floats", "no picture", "cut short", "path"],
)
def test_a_row_that_is_no_picture_is_refused_with_its_column(picture, error, words):
    predictor = Predictor(identity("float[n,3,6,8]"), recipes={"x": Recipe()})
    with pytest.raises(error, match=f"column 'x'.*{words}"):
        predictor({"x": objects(PICTURES[0], picture)})


def resized(data, width, height):
    with Image.open(io.BytesIO(data)) as image:
        return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))


def test_a_column_may_hold_encoded_files():
    files = [encoded(photograph(30, 50)), encoded(photograph(41, 20), "PNG")]
    predictor = Predictor(identity("float[n,6,8,3]"), copy=False, recipes={"x": Recipe()})
    found = predictor({"x": objects(*files)})["y"]
    np.testing.assert_array_equal(found, [resized(each, 8, 6) for each in files])


def test_sizes_that_follow_the_picture_give_each_row_what_it_would_get_alone():
    files = [encoded(photograph(*sides)) for sides in ((20, 40), (30, 60), (60, 20), (20, 40))]
    recipe = Recipe(size_rule="detr", short_side=10, fit="pad", zero_padding=True)
    predictor = Predictor(identity("float[n,h,w,3]"), recipes={"x": recipe})
    found = predictor({"x": objects(*files), "id": np.arange(4)})
    assert found["id"].tolist() == [0, 1, 2, 3]
    sizes = [(20, 10), (20, 10), (10, 30), (20, 10)]
    for row, file, size in zip(found["y"], files, sizes, strict=True):
        np.testing.assert_array_equal(row, resized(file, *size))


def test_results_of_one_shape_are_one_array_whatever_the_pictures_sizes():
    graph = "(float[n,3,h,w] x) => (float[n,3,1,1] y) { y = GlobalMaxPool(x) }"
    pictures = [np.full((4 + value, 5, 3), value, "u1") for value in (1, 2, 2)]
    found = Predictor(snapshot_of(graph), recipes={"x": Recipe()})({"x": objects(*pictures)})
    assert found["y"][:, 0, 0, 0].tolist() == [1, 2, 2]


def test_predictors_with_one_cache_map_the_same_weights(tmp_path):
    weights = np.random.default_rng(0).normal(size=(512, 512)).astype("f4")
    graph = "(float[n,512] x) => (float[n,512] y) { y = MatMul(x, w) }"
    with pt.Computation.load(onnx_models.model(graph, w=weights)) as model:
        snapshot = model.snapshot()
    predictors = [Predictor(snapshot, cache=tmp_path / "cache") for _ in range(2)]
    assert [each._model.metadata["cache"] for each in predictors] == ["stored", "hit"]

    (tmp_path / "file").touch()
    with pytest.warns(RuntimeWarning, match="the cache .*file' was not used"):
        predictors.append(Predictor(snapshot, cache=tmp_path / "file"))
    for predictor in predictors:
        np.testing.assert_array_equal(
            predictor({"x": np.eye(2, 512, dtype="f4")})["y"], weights[:2]
        )


def test_a_model_that_keeps_state_starts_each_batch_afresh():
    need_installed("ai_edge_litert")
    from tests.flat_models import fused_lstm, tflite

    given = {"x": np.ones((1, 3, 4), "f4")}
    with pt.Computation.load(tflite(fused_lstm())) as model:
        snapshot, first = model.snapshot(), model.run(given)["y"].tolist()
        assert model.run(given)["y"].tolist() != first
    with pytest.warns(RuntimeWarning, match="keeps state"):
        predictor = Predictor(snapshot)
    assert [predictor(given)["y"].tolist() for _ in range(2)] == [first, first]


def snapshot_of(graph, **weights):
    with pt.Computation.load(onnx_models.model(graph, **weights)) as model:
        return model.snapshot()


STEPS = np.random.default_rng(0).random((4, 4, 3), "f4")


@pytest.mark.parametrize(
    ("port", "result", "body"),
    [
        ("batch,time,3", "time,batch,3", "s = CumSum(x, one) y = Transpose <perm = [1,0,2]> (s)"),
        ("?,?,3", "?,?,3", "s = CumSum(x, one) y = Transpose <perm = [1,0,2]> (s)"),
        ("seq,batch,3", "seq,batch,3", "y = CumSum(x, zero)"),
    ],
)
def test_rows_go_along_each_ports_batch_axis(port, result, body):
    graph = f"(float[{port}] x) => (float[{result}] y) {{ {body} }}"
    predictor = Predictor(snapshot_of(graph, zero=np.array(0), one=np.array(1)))
    np.testing.assert_allclose(predictor({"x": STEPS})["y"], STEPS.cumsum(1), rtol=1e-6)


def test_ports_with_no_entry_for_each_row_are_refused():
    body = "flat = Reshape(x, to) keep = Greater(flat, zero) y = Compress(flat, keep)"
    graph = f"(float[n,2] x) => (float[detections] y) {{ {body} }}"
    predictor = Predictor(snapshot_of(graph, to=np.array([-1]), zero=np.float32(0)))
    with pytest.raises(pt.ShapeError, match=r"'y'.*2 rows"):
        predictor({"x": np.float32([[1, 2], [0, 0]])})
    with pytest.raises(pt.ShapeError, match=r"'x'.*layouts="):
        Predictor(identity("float[time,3]"))({"x": STEPS[0]})
    with pytest.raises(pt.DTypeError, match="'s' is seq"):
        Predictor(snapshot_of("(float[n] x) => (seq(float[n]) s) { s = SequenceConstruct(x) }"))


def test_dynamic_quantization_is_warned_of():
    body = "q, s, z = DynamicQuantizeLinear(x) y = DequantizeLinear(q, s, z)"
    with pytest.warns(RuntimeWarning, match="depend on the others in its batch"):
        Predictor(snapshot_of(f"(float[n,3] x) => (float[n,3] y) {{ {body} }}"))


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
