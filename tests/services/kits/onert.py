from typing import ClassVar

from tests import flat_models
from tests.services.flat_kit import FlatKit
from tests.support import need


class Models(FlatKit):
    suffix = ".circle"
    encode = staticmethod(flat_models.circle)
    lacks: ClassVar = {"bfloat16": "onert has no such type"}

    def __init__(self, folder):
        super().__init__(folder)
        self.onert = need("onert")

    def run_directly(self, path, inputs):
        return self.onert.infer.session(str(path)).infer(inputs)

    def boxes(self):
        """onert has no WHERE, so this keeps as many leading rows as have a positive first value."""
        g = flat_models.Graph()
        x = g.input("x", (8, 4))
        first = g.op("GATHER", x, g.constant(0, "int32"), shape=(8,), axis=1)
        keep = g.op("GREATER", first, g.constant(0), shape=(8,), dtype="bool")
        ones = g.op("CAST", keep, shape=(8,), dtype="int32")
        count = g.op("SUM", ones, g.constant([0], "int32"), shape=(1,), dtype="int32", keepDims=1)
        size = g.op("CONCATENATION", count, g.constant([4], "int32"), shape=(2,), dtype="int32")
        rows = g.op("SLICE", x, g.constant([0, 0], "int32"), size, shape=(-1, 4))
        return self.write("boxes", g.output("y", rows))
