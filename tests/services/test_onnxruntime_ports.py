"""ONNX ports that are not tensors of numbers, and outputs that are declared wrongly."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pytensor as pt
from tests import onnx_models
from tests.support import need

ROWS = np.random.default_rng(0).standard_normal((30, 4), "f4")
REVIEWS = ["good film", "bad film", "très good plot", "bad bad plot", "good", "dull and bad"]


def load(graph, **weights):
    return pt.Computation.load(onnx_models.model(graph, **weights))


def exported(estimator, kind, shape, **settings):
    skl2onnx = need("skl2onnx")
    port = getattr(skl2onnx.common.data_types, kind)(shape)
    return skl2onnx.convert_sklearn(estimator, initial_types=[("x", port)], **settings)


@pytest.mark.parametrize("classes", [["tulip", "iris", "桜"], [7, -2, 2**40]], ids=["text", "ints"])
@pytest.mark.parametrize("opset", [9, None])
def test_a_classifiers_zipmap_is_a_tensor_with_labels(classes, opset, tmp_path):
    fitted = need("sklearn.linear_model").LogisticRegression().fit(ROWS, classes * 10)
    proto = exported(fitted, "FloatTensorType", [None, 4], target_opset=opset)
    assert "ZipMap" in {node.op_type for node in proto.graph.node}
    (path := tmp_path / "flowers.onnx").write_bytes(proto.SerializeToString())
    first = pt.Computation.load(path)
    assert first.snapshot().data == path.read_bytes()
    cached = [pt.Computation.load(path, cache=tmp_path / "cache") for _ in range(2)]
    assert [model.metadata["cache"] for model in cached] == ["stored", "hit"]
    for model in (first, pt.Computation.load(first.snapshot()), *cached):
        assert str(model.program_shape.results[1]) == "f32[?,3]"
        assert model.metadata["labels"] == {"output_probability": fitted.classes_.tolist()}
        label, chances = model.run({"x": ROWS}).values()
        assert_allclose(chances, fitted.predict_proba(ROWS), atol=1e-5)
        if max(map(len, map(str, classes))) < 10:  # the exporter narrows integer labels
            assert label.tolist() == fitted.predict(ROWS).tolist()


def test_a_classifier_that_is_exported_for_doubles_gives_floats():
    fitted = need("sklearn.linear_model").LogisticRegression().fit(ROWS, [0, 1, 2] * 10)
    model = pt.Computation.load(exported(fitted, "DoubleTensorType", [None, 4]).SerializeToString())
    chances = model.run({"x": ROWS.astype("f8")})["output_probability"]
    assert chances.dtype == np.float32
    assert_allclose(chances, fitted.predict_proba(ROWS), atol=1e-5)


def test_a_text_pipeline_takes_lists_and_arrays():
    words = need("sklearn.feature_extraction.text").TfidfVectorizer()
    forest = need("sklearn.ensemble").RandomForestClassifier(3, random_state=0)
    fitted = need("sklearn.pipeline").make_pipeline(words, forest)
    fitted.fit(REVIEWS, ["up", "down", "up", "down", "up", "down"])
    proto = exported(fitted, "StringTensorType", [None], options={id(words): {"locale": "C"}})
    model = pt.Computation.load(proto.SerializeToString())
    assert model.program_shape.parameters == (pt.TextInfo([None], name="x"),)
    plain = need("onnxruntime").InferenceSession(proto.SerializeToString())
    labels, maps = plain.run(None, {"x": REVIEWS})
    classes = model.metadata["labels"]["output_probability"]
    for given in (REVIEWS, np.array(REVIEWS), np.array(REVIEWS, object)):
        results = model.run({"x": given})
        assert_array_equal(results["output_label"], labels, strict=True)
        assert_allclose(results["output_probability"], [[row[c] for c in classes] for row in maps])


@pytest.fixture
def join_io():
    return load("(string[n,2] x) => (string[n,2] y) { y = StringConcat(x, x) }").bind()


def test_strings_pass_whole_and_each_side_is_a_counted_copy(join_io):
    join_io["x"] = [["", "a\0b"], ["猫", b"raw"]]
    before = pt.memory.stats().bytes_copied
    assert join_io.run()["y"].tolist() == [["", "a\0ba\0b"], ["猫猫", "rawraw"]]
    assert {name: copy.nbytes for name, copy in join_io.copies.items()} == {"x": 9, "y": 18}
    assert pt.memory.stats().bytes_copied - before == 27
    assert (join_io["y"].shape, join_io["y"].numpy()[1, 0]) == ((2, 2), "猫猫")
    assert join_io.run({"x": np.empty((0, 2), object)})["y"].shape == (0, 2)
    with pt.memory.no_copies(), pytest.raises(pt.CopyRequiredError, match="strings"):
        join_io.run()


def test_a_bound_array_of_strings_is_read_at_each_run(join_io):
    join_io["x"] = words = np.array([["a", "b"]])
    for letter in "cd":
        words[0, 0] = letter
        assert join_io.run()["y"][0, 0] == 2 * letter
    join_io["x"] = None
    with pytest.raises(pt.StateError, match="input 'x'"):
        join_io.run()


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        ([["a", 1]], pt.DTypeError, "an item is of type int"),
        ("a", pt.ShapeError, "put it in a list"),
        ([["a", None]], pt.DTypeError, "NoneType"),
        (np.ones((1, 2), "f4"), pt.DTypeError, "float"),
        (["a", "b"], pt.ShapeError, r"expects str\[n,2\], got str\[2\]"),
        ([["a", "b"], ["c"]], pt.ShapeError, "different lengths"),
        ([["a", "\ud800"]], pt.DTypeError, "not valid Unicode"),
    ],
)
def test_what_is_not_the_text_of_a_port_is_refused(join_io, given, error, words):
    with pytest.raises(error, match=words):
        join_io.run({"x": given})


def test_a_text_port_has_no_memory(join_io):
    for use in (
        lambda: join_io.allocate("x", (1, 2)),
        lambda: join_io["y"].set_user_tensor(bytearray(8)),
        lambda: join_io["y"].set_tensor(np.ones(2)),
        lambda: join_io.carry({"y": "x"}),
    ):
        with pytest.raises(pt.DTypeError, match="holds text"):
            use()


def test_text_that_is_only_passed_through_comes_back():
    assert load("(string x) => (string x) {}").run({"x": "one"})["x"].item() == "one"


def test_an_optional_is_a_tensor_or_left_out():
    model = load("""(optional(float[2]) x) => (bool has, optional(float[2]) same) {
        has = OptionalHasElement(x) same = Identity(x) }""")
    assert (model.program_shape.optional, str(model.program_shape.results[1])) == ({"x"}, "f32[2]")
    io = model.bind()
    for runner in (model, io):
        results = runner.run({"x": ROWS[0, :2]})
        assert (results["has"].item(), results["same"].tolist()) == (True, ROWS[0, :2].tolist())
        for inputs in ({}, {"x": None}):
            assert {name: x.item() for name, x in runner.run(inputs).items()} == {"has": False}
    assert io["same"].is_null
    io["same"] = given = np.zeros(2, "f4")
    assert list(io.run({"x": ROWS[1, :2]})) == ["has", "same"]
    assert list(io.run()) == ["has"]
    assert_array_equal(given, ROWS[1, :2])


def test_any_other_output_is_listed_and_left_out():
    model = load("""(float[2] x) => (seq(float[2]) all, float[2] y) {
        all = SequenceConstruct(x) y = Neg(x) }""")
    assert str(model.program_shape) == "(x: f32[2]) -> (all: seq(f32[2]), y: f32[2])"
    io, inputs = model.bind(), {"x": ROWS[0, :2]}
    assert list(model.run(inputs)) == list(io.run(inputs)) == ["y"]
    assert "seq(f32[2])" in repr(io["all"])
    for use in (
        lambda: model.run(inputs, ["all"]),
        lambda: io.allocate("all"),
        lambda: io["all"].set_tensor(ROWS),
        lambda: io["all"].numpy(),
    ):
        with pytest.raises(pt.DTypeError, match=r"output 'all' is seq\(f32\[2\]\)"):
            use()


def test_any_other_input_is_listed_and_cannot_be_given():
    model = load("(seq(float[2]) all) => (int64 n) { n = SequenceLength(all) }")
    assert isinstance(model.program_shape.parameters[0], pt.OpaqueInfo)
    for inputs in ({}, {"all": [ROWS[0]]}):
        with pytest.raises(pt.DTypeError, match=r"input 'all'.* is seq"):
            model.run(inputs)


@pytest.mark.parametrize("is_cached", [False, True])
def test_outputs_that_do_not_need_such_an_input_can_be_used(is_cached, tmp_path):
    graph = """(seq(float[4]) all, float[4] x, bool on) => (float[4] sum, float[4] y, float[4] z) {
        first = SequenceAt(all, zero) y = Mul(x, weights) sum = Add(first, y)
        z = If (on) <then_branch = a () => (float[4] p) { p = Neg(first) },
                     else_branch = b () => (float[4] q) { q = Neg(x) }> }"""
    data = onnx_models.model(graph, zero=np.array(0), weights=ROWS[1])
    for _ in range(1 + is_cached):
        model = pt.Computation.load(data, cache=tmp_path if is_cached else None)
        assert [port.name for port in model.program_shape.results] == ["sum", "y", "z"]
        inputs = {"x": ROWS[0], "on": False}
        assert_array_equal(model.run(inputs, ["y"])["y"], ROWS[0] * ROWS[1])
        for outputs in (None, ["z"]):
            with pytest.raises(pt.DTypeError, match=r"needs input 'all'.*outputs="):
                model.run(inputs, outputs)
    assert model.metadata.get("cache") == ("hit" if is_cached else None)
    assert model.snapshot().data == data
    unread = load("(seq(float[4]) all, float[4] x) => (float[4] y) { y = Neg(x) }")
    assert_array_equal(unread.run({"x": ROWS[0]})["y"], -ROWS[0])


@pytest.mark.parametrize(
    ("given", "declared"), [("n,2,4", "5,2,4"), ("n,s,4", "1,8,4"), ("3,n,4", "3,1,4")]
)
def test_an_output_with_the_sizes_of_the_exporters_example_takes_the_real_ones(given, declared):
    io = load(f"(float[{given}] x) => (float[{declared}] y) {{ y = Neg(x) }}").bind()
    io["x"], io["y"] = x, y = ROWS[:6].reshape(3, 2, 4), np.zeros((3, 2, 4), "f4")
    io.run()
    assert_array_equal(y, -x)
    with pytest.raises(pt.ShapeError, match="axis 2 is 5, not 4"):
        io.allocate("y", (3, 2, 5))


@pytest.mark.parametrize("declared", ["1,4", "1,m"])
def test_an_outputs_real_batch_wins_over_the_declared_one(declared):
    io = load(f"(float[n,4] x) => (float[{declared}] y) {{ y = Neg(x) }}").bind()
    io["y"].set_user_tensor(buffer := np.zeros((5, 4), "f4"))
    for rows in (1, 3, 5, 1):
        assert_array_equal(io.run({"x": ROWS[:rows]})["y"], -ROWS[:rows], strict=True)
        assert_array_equal(buffer[:rows], -ROWS[:rows])
    with pytest.raises(pt.CapacityError):
        io.run({"x": ROWS})
    given = io.allocate("y", (3, 4))
    io.run({"x": ROWS[:3]})
    assert_array_equal(given, -ROWS[:3])
    with pytest.raises(pt.ShapeError, match=r"memory for f32\[3,4\], but the run gives f32\[2,4\]"):
        io.run({"x": ROWS[:2]})


def test_an_output_that_is_declared_rightly_is_still_written_in_place():
    graph = "(float[n,4] x) => (float[1,4] y) { y = ReduceMax(x, first) }"
    io = load(graph, first=np.array([0])).bind(copy=False)
    io["y"].set_user_tensor(buffer := np.zeros(4, "f4"))
    io.run({"x": ROWS})
    assert_array_equal(buffer, ROWS.max(0))
