"""Small models with state, and one stream of each through plain onnxruntime."""

from copy import copy

import numpy as np

import pytensor as pt
from tests import onnx_models
from tests.interrupting import before_each_run
from tests.support import need

WIDTH = 64  # so that a token has 256 bytes in each cache, and 16 fill a page of 4 kB
CACHE = {"present_k": "past_k", "present_v": "past_v"}


def recurrent():
    """`pick` must be 0 or 1, or the run fails inside the runtime."""
    return onnx_models.model(
        """(float[batch,4] x, float[2,batch,4] state, float gain, int64[batch,1] pick)
        => (float[batch,4] y, float[2,batch,4] next) {
            bias = Gather(biases, pick)  scaled = Mul(x, gain)  shifted = Add(scaled, bias)
            sum = Add(state, shifted)  next = Sin(sum)
            y = ReduceSum <keepdims = 0> (next, first) }""",
        biases=np.array([0.25, -0.5], "f4"),
        first=np.array([0]),
    )


def _with_opset(proto, domain, version):
    del proto.opset_import[: int(not domain)]
    proto.opset_import.append(need("onnx").helper.make_opsetid(domain, version))
    return proto.SerializeToString()


def attention():
    cache = f"float[batch,1,{{0}},{WIDTH}] {{0}}_k, float[batch,1,{{0}},{WIDTH}] {{0}}_v"
    proto = onnx_models.proto(
        f"""(float[batch,new,{WIDTH}] x, int64[batch,total] mask, {cache.format("past")})
        => (float[batch,new,{WIDTH}] y, int64[batch,total] echo, {cache.format("present")}) {{
            lengths = ReduceSum <keepdims = 0> (mask, second)  less = Sub(lengths, one)
            last = Cast <to = 6> (less)  shape = Shape(mask)  longest = Gather(shape, one)
            total = Cast <to = 6> (longest)  v = Neg(x)  echo = Neg(mask)
            y, present_k, present_v = com.microsoft.GroupQueryAttention
                <num_heads = 1, kv_num_heads = 1> (x, x, v, past_k, past_v, last, total) }}""",
        one=np.array(1),
        second=np.array([1]),
    )
    return _with_opset(proto, "com.microsoft", 1)


def scatter():
    proto = onnx_models.proto(
        f"""(float[batch,1,{WIDTH}] x, int64[batch] at, float[batch,room,{WIDTH}] past)
        => (float[batch,{WIDTH}] y, float[batch,room,{WIDTH}] present) {{
            present = TensorScatter(past, x, at)
            y = ReduceSum <keepdims = 0> (present, second) }}""",
        second=np.array([1]),
    )
    return _with_opset(proto, "", 24)


def calls_of(model, slots=8):
    return model.streams({"next": "state"}, {"state": (2, 1, 4)}, slots=slots, axes={"state": 1})


def chats_of(model, slots=8, capacity=96):
    """With no capacity, the cache grows."""
    shapes = dict.fromkeys(CACHE.values(), (1, 1, capacity, WIDTH))
    return model.streams(CACHE, shapes, slots=slots, in_place=capacity > 0, ragged=["mask"])


def sound(value, gain=1.0, pick=0):
    return {"x": np.full((1, 4), value, "f4"), "gain": gain, "pick": np.array([[pick]])}


def tokens(start, count=1, seed=0):
    x = np.random.default_rng([start, seed]).standard_normal((1, count, WIDTH), "f4")
    return {"x": x, "mask": np.ones((1, start + count), np.int64)}


class Alone:
    """One stream, with its state carried by hand."""

    def __init__(self, model, pairs, shapes):
        self.session = need("onnxruntime").InferenceSession(model)
        self.pairs, self.length = pairs, 0
        self.state = {name: np.zeros(shape, "f4") for name, shape in shapes.items()}

    def fork(self):
        return copy(self)

    def run(self, inputs):
        feed = {
            name: np.asarray(value, "f4" if isinstance(value, float) else None)
            for name, value in inputs.items()
        }
        names = [port.name for port in self.session.get_outputs()]
        results = dict(zip(names, self.session.run(names, feed | self.state), strict=True))
        self.state = {name: results.pop(output) for output, name in self.pairs.items()}
        return results


def call_alone():
    return Alone(recurrent(), {"next": "state"}, {"state": (2, 1, 4)})


def chat_alone():
    return Alone(attention(), CACHE, dict.fromkeys(CACHE.values(), (1, 1, 0, WIDTH)))


def assert_same(results, expected):
    assert results.keys() == expected.keys()
    for name, result in results.items():
        np.testing.assert_allclose(np.asarray(result), expected[name], atol=2e-5, strict=True)


def load(model, **settings):
    return pt.Computation.load(model, threads=1, **settings)


def count_runs(work):
    made = []
    with before_each_run(lambda: made.append(None)):
        work()
    return len(made)
