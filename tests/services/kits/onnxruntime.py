import numpy as np

from tests import onnx_models
from tests.services.kit import CONSTANT, CONV_BIAS, CONV_FILTER, DENSE, Kit
from tests.support import need

ONE, TWO = np.array(1, "f4"), np.array(2, "f4")


class Models(Kit):
    def __init__(self, folder):
        super().__init__(folder)
        self.ort = need("onnxruntime")

    def run_directly(self, path, inputs):
        session = self.ort.InferenceSession(path)
        names = [port.name for port in session.get_inputs()]
        return session.run(None, dict(zip(names, inputs, strict=True)))

    def write(self, name, graph, **weights):
        path = self.folder / f"{name}.onnx"
        path.write_bytes(onnx_models.model(graph, **weights))
        return path

    def affine(self):
        graph = "(float[n,4] x) => (float[n,4] y) { d = Mul(x, two) y = Add(d, one) }"
        return self.write("affine", graph, one=ONE, two=TWO)

    def relu(self):
        return self.write("relu", "(float[n,4] x) => (float[n,4] y) { y = Relu(x) }")

    def pair(self):
        graph = """(float[2,4] a, float[2,4] b) => (float[2,4] sum, float[2,4] difference) {
            sum = Add(a, b) difference = Sub(a, b) }"""
        return self.write("pair", graph)

    def scalar(self):
        return self.write("scalar", "(float x) => (float y) { y = Mul(x, two) }", two=TWO)

    def identity(self):
        return self.write("identity", "(float[2,4] x) => (float[2,4] x) {}")

    def constant(self):
        graph = "(float[4] x) => (float[4] y, float[4] weight) { y = Add(x, one) }"
        return self.write("constant", graph, one=ONE, weight=CONSTANT)

    def boxes(self):
        graph = """(float[8,4] x) => (float[k,4] y) {
            first = Gather <axis = 1> (x, at) keep = Greater(first, zero)
            y = Compress <axis = 0> (x, keep) }"""
        return self.write("boxes", graph, at=np.array(0), zero=np.array(0, "f4"))

    def cache(self):
        graph = """(float[1,8,n,128] past, float[1,8,1,128] new) => (float[1,8,m,128] present) {
            present = Concat <axis = 2> (past, new) }"""
        return self.write("cache", graph)

    def bfloat16(self):
        graph = """(bfloat16[4] x) => (bfloat16[4] y) {
            wide = Cast <to = 1> (x) twice = Mul(wide, two) y = Cast <to = 16> (twice) }"""
        return self.write("bfloat16", graph, two=TWO)

    def hungry(self):
        graph = """(float[n] x) => (float y) {
            column = Unsqueeze(x, last) outer = Mul(column, x) positive = Relu(outer)
            y = ReduceSum <keepdims = 0> (positive) }"""
        return self.write("hungry", graph, last=np.array([1]))

    def failing(self):
        graph = "(float[n] x) => (float[2,2] y) { square = Reshape(x, to) y = Add(square, one) }"
        return self.write("failing", graph, to=np.array([2, 2]), one=ONE)

    def strings(self):
        return self.write("strings", "(string[2] x) => (string[2] y) { y = Identity(x) }")

    def convnet(self):
        graph = """(float[1,16,16,3] image) => (float[1,5] logits) {
            planes = Transpose <perm = [0,3,1,2]> (image)
            features = Conv(planes, filter, bias) positive = Relu(features)
            means = ReduceMean <keepdims = 0> (positive, space) logits = MatMul(means, dense) }"""
        weights = {"filter": CONV_FILTER.transpose(3, 2, 0, 1), "bias": CONV_BIAS, "dense": DENSE}
        return self.write("convnet", graph, space=np.array([2, 3]), **weights)
