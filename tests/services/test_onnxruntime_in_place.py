"""Which forms of ONNX Runtime's operators may update state in place."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pytensor as pt
from tests import onnx_models
from tests.support import need

PAIRS = {"present_k": "past_k", "present_v": "past_v"}
WIDTH, CAPACITY = 16, 8
RANDOM = np.random.default_rng(0)
TOKENS = RANDOM.standard_normal((1, 12, WIDTH), "f4")
WEIGHTS = {
    "cos": np.cos(angles := RANDOM.random((2 * CAPACITY, WIDTH // 2), "f4")),
    "sin": np.sin(angles),
    "sink": np.ones(1, "f4"),
    "step": np.full(1, 0.05, "f4"),
}
PER_TENSOR = 'k_quant_type = "PER_TENSOR", v_quant_type = "PER_TENSOR"'


def attention(attributes="", inputs="", outputs="", nodes="", cached="float", width=WIDTH):
    """`inputs` are the operator's optional ones, and `outputs` more of the model's."""
    cache = f"{cached}[1,1,{{0}},{width}] {{1}}_k, {cached}[1,1,{{0}},{width}] {{1}}_v"
    proto = onnx_models.proto(
        f"""(float[1,s,{WIDTH}] x, {cache.format("n", "past")}, int32[1] last, int32 total,
             int64[1,s] positions, float[1,1,s,t] bias, int32[1] count)
        => (float[1,s,{WIDTH}] y, {cache.format("m", "present")} {outputs}) {{
            v = Neg(x)
            y, present_k, present_v {", scores" * ("scores" in outputs)}
                = com.microsoft.GroupQueryAttention <num_heads = 1, kv_num_heads = 1 {attributes}>
                (x, x, v, past_k, past_v, last, total {inputs})
            {nodes} }}""",
        **WEIGHTS,
    )
    proto.opset_import.add(domain="com.microsoft", version=1)
    return proto.SerializeToString()


def plain_session(data):
    ort = need("onnxruntime")
    options = ort.SessionOptions()
    options.log_severity_level = 4
    return ort.InferenceSession(data, options)


def step_inputs(start, tokens):
    total = start + len(tokens)
    return {
        "x": TOKENS[:, tokens],
        "last": np.array([total - 1], "i4"),
        "total": np.array(total, "i4"),
        "positions": np.arange(start, total)[None],
        "bias": np.sin(np.arange(len(tokens) * total, dtype="f4")).reshape(1, 1, -1, total),
        "count": np.array([len(tokens)], "i4"),
    }


def need_runtime_that_runs(data, pasts):
    """Some forms are newer than the oldest runtime that is supported."""
    try:
        (session := plain_session(data)).run(None, step_inputs(0, [0]) | pasts)
    except Exception as error:
        if need("onnxruntime").__version__ >= "1.32":
            raise
        pytest.skip(f"this ONNX Runtime lacks that form: {error}")
    return session


@pytest.mark.parametrize(
    "form",
    [
        {"attributes": ", scale = 0.5, softcap = 2.0, smooth_softmax = 1"},
        {"attributes": ", local_window_size = 2, sliding_window_cache = 0"},
        {"attributes": ", do_rotary = 1, rotary_interleaved = 1", "inputs": ", cos, sin"},
        {"attributes": ", do_rotary = 1", "inputs": ", cos, sin, positions, bias, sink"},
        {"attributes": ", causal = 0"},
        {"attributes": ", qk_output = 1", "outputs": ", float[1,1,s,t] scores"},
        {"attributes": ", qk_output = 2", "outputs": ", float[1,1,s,t] scores"},
        {"inputs": ', ""' * 9 + ", count"},
        {
            "attributes": f", {PER_TENSOR}, kv_cache_bit_width = 8",
            "inputs": ', ""' * 5 + ", step, step",
            "cached": "int8",
        },
        {
            "attributes": f", {PER_TENSOR}, kv_cache_bit_width = 4",
            "inputs": ', ""' * 5 + ", step, step",
            "cached": "uint8",
            "width": WIDTH // 2,
        },
    ],
    ids=lambda form: "".join(map(str, form.values())).strip(", "),
)
def test_each_allowed_attention_gives_the_plain_runtimes_answers_through_rewinds(form):
    data, width = attention(**form), form.get("width", WIDTH)
    dtype = form.get("cached", "float32")
    pasts = dict.fromkeys(PAIRS.values(), np.zeros((1, 1, 0, width), dtype))
    plain, io = need_runtime_that_runs(data, pasts), pt.Computation.load(data).bind()
    for past in pasts:
        io.allocate(past, (1, 1, CAPACITY, width)).fill(3)
    io.carry(PAIRS, in_place=True)
    for start, tokens in (0, [0, 1, 2]), (3, [3]), (4, [4, 5]), (4, [6]), (2, [7]), (3, [8, 9]):
        inputs = step_inputs(start, tokens)
        kept = {name: past[:, :, :start].copy() for name, past in pasts.items()}
        y, pasts["past_k"], pasts["past_v"], *scores = plain.run(None, inputs | kept)
        results = io.run(inputs)
        assert_allclose(results["y"], y, atol=1e-5)
        for expected in scores:
            assert_allclose(results["scores"], expected, atol=1e-5)
    with pytest.raises(pt.CapacityError):
        io.run(step_inputs(5, [0, 1, 2, 3]))


@pytest.mark.parametrize(
    ("form", "words"),
    [
        (
            {"attributes": ", local_window_size = 2, sliding_window_cache = 1"},
            "sliding_window_cache=1 is not safe",
        ),
        ({"attributes": ", q_norm_epsilon = 0.1"}, "'q_norm_epsilon' is not known to be safe"),
        (
            {"nodes": "sum = ReduceSum(present_v)", "outputs": ", float[1,1,1,1] sum"},
            "'ReduceSum' reads the output",
        ),
    ],
)
def test_any_other_attention_is_refused_in_place_and_carried_without(form, words):
    data = attention(**form)
    need_runtime_that_runs(data, dict.fromkeys(PAIRS.values(), np.zeros((1, 1, 4, WIDTH), "f4")))
    io = pt.Computation.load(data).bind()
    with pytest.raises(pt.ArgumentError, match=words):
        io.carry(PAIRS, in_place=True)
    io.carry(PAIRS)
    assert len(io.state) == 2


def scatter(attributes="", nodes="sum = ReduceSum <keepdims = 0> (present)"):
    proto = onnx_models.proto(f"""
        (float[b,n,2] past, float[b,s,2] x, int64[b] at) => (float[b,n,2] present, float sum) {{
            present = TensorScatter {attributes} (past, x, at)  {nodes} }}""")
    proto.opset_import[0].version = 24
    return proto.SerializeToString()


@pytest.mark.parametrize("attributes", ["", '<mode = "linear", axis = 1>'])
def test_tensor_scatter_writes_each_row_where_it_is_told_in_the_memory_given(attributes, tmp_path):
    (path := tmp_path / "scatter.onnx").write_bytes(scatter(attributes))
    io = pt.Computation.load(path).bind(copy=False)
    path.unlink()
    io["past"], expected = np.zeros((2, 2, 4, 2), "f4")
    address = io["past"].address
    io.carry({"present": "past"}, in_place=True)
    for at, length in ([0, 0], 2), ([2, 1], 1), ([1, 2], 2):
        x = RANDOM.integers(1, 9, (2, length, 2)).astype("f4")
        for row, start in enumerate(at):
            expected[row, start : start + length] = x[row]
        results = io.run({"x": x, "at": np.array(at)})
        assert_array_equal(results["present"], expected)
        assert (results["sum"].item(), results["present"].address) == (expected.sum(), address)


@pytest.mark.parametrize(
    ("at", "length", "error"),
    [
        ([0, 4], 1, pt.CapacityError),
        ([3, 0], 2, pt.CapacityError),
        ([0, 0], 5, pt.CapacityError),
        ([0, 2**62], 1, pt.CapacityError),
        ([-1, 0], 1, pt.ServiceError),
    ],
)
def test_tensor_scatter_past_the_capacity_raises_and_writes_nothing_outside(at, length, error):
    io, whole = pt.Computation.load(scatter()).bind(), np.zeros((3, 2, 4, 2), "f4")
    io["past"] = whole[1]
    io.carry({"present": "past"}, in_place=True)
    with pytest.raises(error):
        io.run({"x": np.ones((2, length, 2), "f4"), "at": np.array(at)})
    assert not whole[::2].any()
    assert io.run({"x": np.ones((2, 4, 2), "f4"), "at": np.array([0, 0])})["sum"].item() == 16


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ({"attributes": '<mode = "circular">'}, "mode='circular' is not safe"),
        ({"nodes": "sum = ReduceSum <keepdims = 0> (past)"}, "'ReduceSum' reads it"),
    ],
)
def test_a_tensor_scatter_whose_old_entries_still_matter_is_refused(form, words):
    io = pt.Computation.load(scatter(**form)).bind()
    with pytest.raises(pt.ArgumentError, match=words):
        io.carry({"present": "past"}, in_place=True)
