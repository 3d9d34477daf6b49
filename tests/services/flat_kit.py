"""The models that LiteRT and onert share: their formats differ in little but the name."""

from tests.flat_models import Graph
from tests.services.kit import CONSTANT, CONV_BIAS, CONV_FILTER, DENSE, Kit

VALID, RELU = 1, 1  # the schema's Padding and ActivationFunctionType


class FlatKit(Kit):
    suffix: str

    def encode(self, graph):
        raise NotImplementedError

    def write(self, name, graph):
        path = self.folder / f"{name}{self.suffix}"
        path.write_bytes(self.encode(graph))
        return path

    def affine(self):
        g = Graph()
        twice = g.op("MUL", g.input("x", (-1, 4)), g.constant(2), shape=(-1, 4))
        return self.write("affine", g.output("y", g.op("ADD", twice, g.constant(1), shape=(-1, 4))))

    def relu(self):
        g = Graph()
        return self.write("relu", g.output("y", g.op("RELU", g.input("x", (-1, 4)), shape=(-1, 4))))

    def pair(self):
        g = Graph()
        a, b = g.input("a", (2, 4)), g.input("b", (2, 4))
        g.output("sum", g.op("ADD", a, b, shape=(2, 4)))
        return self.write("pair", g.output("difference", g.op("SUB", a, b, shape=(2, 4))))

    def scalar(self):
        g = Graph()
        twice = g.op("MUL", g.input("x", ()), g.constant(2), shape=())
        return self.write("scalar", g.output("y", twice))

    def identity(self):
        g = Graph()
        return self.write("identity", g.output("y", g.input("x", (2, 4))))

    def constant(self):
        g = Graph()
        g.output("y", g.op("ADD", g.input("x", (4,)), g.constant(1), shape=(4,)))
        return self.write("constant", g.output("weight", g.constant(CONSTANT)))

    def boxes(self):
        g = Graph()
        x = g.input("x", (8, 4))
        first = g.op("GATHER", x, g.constant(0, "int32"), shape=(8,), axis=1)
        keep = g.op("GREATER", first, g.constant(0), shape=(8,), dtype="bool")
        rows = g.op("WHERE", keep, shape=(-1, 1), dtype="int64")
        return self.write("boxes", g.output("y", g.op("GATHER_ND", x, rows, shape=(-1, 4))))

    def cache(self):
        g = Graph()
        past, new = g.input("past", (1, 8, -1, 128)), g.input("new", (1, 8, 1, 128))
        both = g.op("CONCATENATION", past, new, shape=(1, 8, -1, 128), axis=2)
        return self.write("cache", g.output("present", both))

    def bfloat16(self):
        g = Graph()
        wide = g.op("CAST", g.input("x", (4,), "bfloat16"), shape=(4,))
        twice = g.op("MUL", wide, g.constant(2), shape=(4,))
        narrow = g.op("CAST", twice, shape=(4,), dtype="bfloat16")
        return self.write("bfloat16", g.output("y", narrow))

    def hungry(self):
        g = Graph()
        x = g.input("x", (-1,))
        column = g.op("EXPAND_DIMS", x, g.constant(1, "int32"), shape=(-1, 1))
        positive = g.op("RELU", g.op("MUL", column, x, shape=(-1, -1)), shape=(-1, -1))
        total = g.op("SUM", positive, g.constant([0, 1], "int32"), shape=())
        return self.write("hungry", g.output("y", total))

    def failing(self):
        g = Graph()
        square = g.op("RESHAPE", g.input("x", (-1,)), g.constant([2, 2], "int32"), shape=(2, 2))
        y = g.op("ADD", square, g.constant(1), shape=(2, 2))
        return self.write("failing", g.output("y", y))

    def strings(self):
        g = Graph()
        x = g.input("x", (2,), "string")
        y = g.op("GATHER", x, g.constant([1, 0], "int32"), shape=(2,), dtype="string")
        return self.write("strings", g.output("y", y))

    def convnet(self):
        g = Graph()
        weights = g.constant(CONV_FILTER.transpose(3, 0, 1, 2)), g.constant(CONV_BIAS)
        options = {"padding": VALID, "strideW": 1, "strideH": 1, "fusedActivationFunction": RELU}
        image = g.input("image", (1, 16, 16, 3))
        features = g.op("CONV_2D", image, *weights, shape=(1, 14, 14, 4), **options)
        means = g.op("MEAN", features, g.constant([1, 2], "int32"), shape=(1, 4))
        dense = g.constant(DENSE.T), g.constant([0] * 5)
        logits = g.op("FULLY_CONNECTED", means, *dense, shape=(1, 5))
        return self.write("convnet", g.output("logits", logits))
