import math
import tracemalloc

import numpy as np
import pytest

import pytensor as pt
from tests import onnx_models
from tests.comparing import conversions

SCORES = np.array([[1, 5, 2], [7, 0, 1]], "f4")


def model(body, port="float[n,3]", result=None, **weights):
    return onnx_models.model(f"({port} x) => ({result or port} y) {{ {body} }}", **weights)


def echo(port="float[n,3]"):
    return model("y = Identity(x)", port)


def plus(values):
    return model("y = Add(x, k)", k=np.array(values, "f4"))


def test_the_measures_are_those_worked_out_by_hand():
    found = pt.compare(echo(), plus([0, 0, 4]), [SCORES[:1], {"x": SCORES[1:]}])
    y = found.outputs["y"]
    assert (found.passed, found.samples, y.max_abs_error, y.top1_agreement) == (None, 2, 4, 0.5)
    assert y.min_cosine == pytest.approx(38 / math.sqrt(30 * 62))
    assert [(each.sample, each.top1_agreement) for each in y.worst] == [(0, 0), (1, 1)]


@pytest.mark.parametrize(
    ("limit", "passing", "failing", "words"),
    [
        ("atol", 4, 3.9, "largest error is 4, above 3.9"),
        ("min_cosine", 0.88, 0.89, "least cosine is 0.88"),
        ("min_agreement", 0.5, 0.51, "agreement is 0.5, below 0.51"),
    ],
)
def test_each_limit_decides(limit, passing, failing, words):
    arguments = echo(), plus([0, 0, 4]), [SCORES[:1], SCORES[1:]]
    assert pt.compare(*arguments, **{limit: passing})
    failed = pt.compare(*arguments, **{limit: failing})
    assert not failed and words in failed.failures[0]
    with pytest.raises(pt.ArgumentError, match=limit):
        pt.compare(*arguments, **{limit: math.nan})


@pytest.mark.parametrize(
    ("ours", "theirs", "words"),
    [
        (0, math.nan, "NaN in the other, on sample 0"),
        (math.nan, math.nan, "NaN in the reference and the other"),
        (0, math.inf, "infinity that only one side has"),
        (-math.inf, math.inf, "infinity that only one side has"),
    ],
)
def test_what_is_not_a_number_fails_with_no_limit(ours, theirs, words):
    found = pt.compare(plus([0, 0, ours]), plus([0, 0, theirs]), SCORES)
    assert words in found.failures[0]
    assert math.isnan(found.outputs["y"].min_cosine)


def test_a_nan_is_not_forgotten_after_later_samples_agree():
    root = model("y = Sqrt(x)")
    found = pt.compare(root, root, [SCORES, -SCORES, SCORES])
    assert not found and math.isnan(found.outputs["y"].max_abs_error)
    assert found.outputs["y"].worst[0].sample == 1


def test_equal_infinities_and_zeros_agree():
    masked = plus([0, 0, -math.inf])
    assert pt.compare(masked, masked, SCORES, atol=0, min_cosine=1)
    assert pt.compare(echo(), echo(), 0 * SCORES, atol=0, min_cosine=1)
    assert not pt.compare(echo(), plus([0, 0, 1]), 0 * SCORES, min_cosine=0.1)


@pytest.mark.parametrize(
    ("body", "result"),
    [("y = Transpose(x)", "float[3,n]"), ("y = ReduceMax(x)", "float[1,1]")],
    ids=["transposed", "one that NumPy would broadcast"],
)
def test_a_shape_that_differs_is_never_agreement(body, result):
    found = pt.compare(echo(), model(body, result=result), np.ones((2, 3), "f4"))
    assert "the shapes differ: [2, 3] against" in found.failures[0]


def test_large_integers_are_compared_exactly():
    other = model("y = Add(x, k)", "int64[2]", k=np.array([0, 1]))
    y = pt.compare(echo("int64[2]"), other, np.array([2**62, 2**62])).outputs["y"]
    assert (y.max_abs_error, y.top1_agreement) == (1, 0.5)


def test_ports_pair_by_name_and_else_by_order():
    def pair(first, second, results):
        body = f"s = Add({first}, {second}) d = Sub({first}, {second})"
        inputs = ", ".join(f"float[2] {name}" for name in sorted([first, second]))
        return onnx_models.model(f"({inputs}) => ({results}) {{ {body} }}")

    ours = pair("a", "b", "float[2] s, float[2] d")
    assert pt.compare(ours, pair("p", "q", "float[2] d, float[2] s"), atol=0)
    assert not pt.compare(ours, pair("q", "p", "float[2] s, float[2] d"), atol=0)
    lacking = pair("a", "b", "float[2] d")
    assert pt.compare(ours, lacking).failures == ("output 's': the other has none",)
    assert pt.compare(ours, lacking, outputs=["d"], atol=0)
    assert pt.compare(ours, lacking, outputs={"s": "d"}).outputs["s"].max_abs_error > 0
    with pytest.raises(pt.ArgumentError, match="inputs do not pair"):
        pt.compare(ours, echo("float[2]"))


@pytest.mark.parametrize(
    ("results", "partners"),
    [
        ("float[1,1] p, float[1,3] q, float[1,3] r", "qrp"),
        ("float[1,3] output_1, float[1,1] output_2, float[1,3] output_0", "012"),
    ],
)
def test_outputs_that_a_converter_shuffled_still_pair(results, partners):
    def three(results, a, b, c):
        body = f"{a} = Neg(x) {b} = Abs(x) {c} = ReduceMax(x)"
        return onnx_models.model(f"(float[1,3] x) => ({results}) {{ {body} }}")

    names = [f"output_{each}" if each.isdigit() else each for each in partners]
    ours = three("float[1,3] a, float[1,3] b, float[1,1] c", *"abc")
    found = pt.compare(ours, three(results, *names), atol=0)
    assert found and [output.other for output in found.outputs.values()] == names


@pytest.mark.parametrize("size", [(8, 10), (7, 7)], ids=["oblong", "a map that is 5x5x5"])
def test_a_float_nchw_model_compares_with_its_int8_nhwc_conversion_either_way(size):
    models = conversions.reference(*size), conversions.converted(*size)
    for ours, theirs in (models, models[::-1]):
        found = pt.compare(ours, theirs, atol=conversions.OUTPUT_SCALE, min_cosine=0.999)
        [output] = found.outputs.values()
        assert found and output.reordered and output.top1_agreement > 0.9
        assert output.max_abs_error > 0


def test_the_clipped_share_is_counted_for_each_side():
    values = np.zeros((1, 3, 8, 10), "f4")
    values[..., :2], values[..., 2] = -0.1, 1.001  # the second only rounds
    found = pt.compare(conversions.reference(), conversions.converted(), values)
    assert found.clipped == {"image": (None, 0.2)}


def test_stored_integers_for_a_quantized_reference_stand_for_their_real_values():
    stored = np.random.default_rng(0).integers(-128, 128, (1, 8, 10, 3), "i1")
    assert pt.compare(conversions.converted(), conversions.reference(), stored, min_cosine=0.999)


def test_random_samples_are_seeded_and_can_be_sized():
    twice = model("y = Add(x, x)", "float[n,length]")
    pair = echo("float[n,length]"), twice

    def error(**arguments):
        return pt.compare(*pair, **arguments).outputs["y"].max_abs_error

    assert error() == error() != error(seed=1)
    assert error(dims={"n": 0}) == 0 and error(shapes={"x": (50, 50)}) > error()
    with pytest.raises(pt.UnknownNameError, match="no input has an open dimension 'm'"):
        error(dims={"m": 1})


def test_a_fixed_batch_is_filled_with_copies():
    assert pt.compare(echo("float[1,3]"), echo("float[4,3]"), SCORES[:1], atol=0)


@pytest.mark.parametrize(
    ("other", "inputs", "error", "words"),
    [
        ("float[n,4]", None, pt.ShapeError, "no values suit both"),
        ("float[n,3]", np.ones((2, 4)), pt.ShapeError, r"has shape \(2, 4\)"),
        ("float[n,3]", {"z": SCORES}, pt.UnknownNameError, "no input 'z'"),
        ("float[n,3]", [], pt.ArgumentError, "nothing was compared"),
    ],
)
def test_what_cannot_be_compared_is_refused(other, inputs, error, words):
    with pytest.raises(error, match=words):
        pt.compare(echo(), echo(other), inputs)


def test_memory_does_not_grow_with_the_samples_and_loaded_models_stay_loaded():
    def peak(count):
        tracemalloc.start()
        pt.compare(ours, theirs, (np.full((1000, 3), n, "f4") for n in range(count)))
        nbytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return nbytes

    with pt.Computation.load(echo()) as ours, pt.Computation.load(plus([1, 2, 3])) as theirs:
        few = peak(10)
        with pt.memory.leak_check():
            assert peak(100) < few + 60_000  # five samples


def test_a_comparison_with_no_limit_is_neither_true_nor_false():
    found = pt.compare(echo(), model("y = Neg(x)"))
    assert found.passed is None
    with pytest.raises(pt.ArgumentError, match=r"no limit.*atol="):
        bool(found)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def opposites(port, result=None, ending="y = Sigmoid(z)", **weights):
    return (model(f"z = {op}(x) {ending}", port, result, **weights) for op in ("Identity", "Neg"))


@pytest.mark.parametrize(
    ("port", "shape"), [("float[n,1]", (1, 1)), ("float[n]", (1,)), ("float", ())]
)
def test_single_values_are_compared_across_the_samples(port, shape):
    logits = np.float32([2, -1, 3, -4, 0.5])
    found = pt.compare(*opposites(port), [x.reshape(shape) for x in logits], min_cosine=0.99)
    ours, theirs, y = sigmoid(logits), sigmoid(-logits), found.outputs["y"]
    cosine = ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs)
    assert not found and (y.min_cosine, y.top1_agreement) == (pytest.approx(cosine, abs=1e-6), 0)
    assert pt.compare(echo(port), echo(port), [x.reshape(shape) for x in logits], min_cosine=1)


@pytest.mark.parametrize("logits", [[[3]], [[0.01], [-0.02]]], ids=["one", "all near 0.5"])
def test_flipped_decisions_fail_although_their_cosine_is_high(logits):
    found = pt.compare(*opposites("float[n,1]"), np.float32(logits), min_cosine=0.99)
    assert found.outputs["y"].min_cosine > 0.99 and "decision differs" in found.failures[0]


@pytest.mark.parametrize(
    ("shape", "ending"),
    [
        ((1, 1, 6, 8), "y = Sigmoid(z)"),
        ((1, 6, 8, 1), "y = Sigmoid(z)"),
        ((1, 1, 6, 8), "y = Identity(z)"),
        ((1, 1, 2, 6, 8), "y = Sigmoid(z)"),
        ((1, 1, 6, 8), "s = Squeeze(z, one) y = Sigmoid(s)"),
        ((2, 24, 1), "y = Sigmoid(z)"),
        ((48, 1), "s = Squeeze(z, one) y = Sigmoid(s)"),
    ],
)
def test_one_channel_agrees_where_it_is_on_the_same_side(shape, ending):
    logits = np.linspace(1, 5, math.prod(shape), dtype="f4").reshape(shape)
    port = f"float{['n', *shape[1:]]}".replace("'", "")
    ours, theirs = (
        model(f"z = Sub(x, k) {ending}", port, "float[]", k=np.float32(k), one=np.array([1]))
        for k in (0, 3)
    )
    assert pt.compare(ours, theirs, logits).outputs["y"].top1_agreement == 0.5


def test_all_the_samples_decide_whether_scores_are_probabilities():
    pair = echo("float[n,1]"), model("y = Add(x, k)", "float[n,1]", k=np.float32([0.2]))
    assert pt.compare(*pair, [[[0.4]], [[0.9]]]).outputs["y"].top1_agreement == 0.5
    assert pt.compare(*pair, [[[0.4]], [[7.0]]]).outputs["y"].top1_agreement == 1


@pytest.mark.parametrize("port", ["float[1,3,1,1]", "float[1,1,1,3]", "float[3]"])
def test_scores_among_axes_of_one_still_compete(port):
    other = model("y = Mul(x, k)", port, k=np.float32(0.1))
    shape = [int(size) for size in port[6:-1].split(",")]
    assert pt.compare(echo(port), other, np.reshape([0.6, 0.9, 0.7], shape), min_agreement=1)


def test_copies_are_dropped_only_along_an_outputs_batch():
    ours, theirs = (
        model("y = Transpose(x)", f"float[{batch},4]", f"float[4,{batch}]") for batch in (1, 4)
    )
    assert pt.compare(ours, theirs, atol=0) and pt.compare(theirs, ours, atol=0)


def test_a_sample_that_either_model_cannot_hold_is_refused():
    with pytest.raises(pt.DTypeError, match="does not fit float16"):
        pt.compare(echo(), echo("float16[n,3]"), SCORES * 1e4)
