from typing import ClassVar

import numpy as np

from tests.services.kit import CONSTANT, CONV_BIAS, CONV_FILTER, DENSE, Kit
from tests.support import need

FAILING = """
func.func public @main(%x: tensor<?xf32>) -> tensor<2x2xf32> {
  %square = stablehlo.reshape %x : (tensor<?xf32>) -> tensor<2x2xf32>
  %one = stablehlo.constant dense<1.0> : tensor<2x2xf32>
  %y = stablehlo.add %square, %one : tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}"""
TOKEN = """
func.func public @main(%token: !stablehlo.token) -> !stablehlo.token {
  return %token : !stablehlo.token
}"""


class Models(Kit):
    """Bytecode, as jax.export writes it."""

    lacks: ClassVar = {"boxes": "XLA fixes every shape when it compiles"}

    def __init__(self, folder):
        super().__init__(folder)
        self.jax = need("jax")
        self._exported = {}

    def run_directly(self, path, inputs):
        """JAX loads no bare module, so this runs the Exported that has the same bytes."""
        results = self._exported[path.read_bytes()].call(*inputs)
        return [np.asarray(result) for result in self.jax.tree.leaves(results)]

    def export(self, function, *shapes, dtype="float32", **settings):
        jax = self.jax
        scope = jax.export.SymbolicScope()
        dimensions = (jax.export.symbolic_shape(shape, scope=scope) for shape in shapes)
        specs = [jax.ShapeDtypeStruct(shape, dtype) for shape in dimensions]
        return jax.export.export(jax.jit(function), **settings)(*specs)

    def write(self, name, function, *shapes, dtype="float32"):
        exported = self.export(function, *shapes, dtype=dtype)
        self._exported[exported.mlir_module_serialized] = exported
        path = self.folder / f"{name}.mlirbc"
        path.write_bytes(exported.mlir_module_serialized)
        return path

    def write_text(self, name, text):
        path = self.folder / f"{name}.mlir"
        path.write_text(text)
        return path

    def affine(self):
        return self.write("affine", lambda x: 2 * x + 1, "n, 4")

    def relu(self):
        return self.write("relu", self.jax.nn.relu, "n, 4")

    def pair(self):
        return self.write("pair", lambda a, b: (a + b, a - b), "2, 4", "2, 4")

    def scalar(self):
        return self.write("scalar", lambda x: 2 * x, "")

    def identity(self):
        return self.write("identity", lambda x: x, "2, 4")

    def constant(self):
        return self.write("constant", lambda x: (x + 1, CONSTANT), "4")

    def cache(self):
        def join(past, new):
            return self.jax.numpy.concatenate([past, new], 2)

        # JAX takes each variable to be at least 1.
        return self.write("cache", join, "1, 8, n - 1, 128", "1, 8, 1, 128")

    def bfloat16(self):
        return self.write("bfloat16", lambda x: 2 * x, "4", dtype=self.jax.numpy.bfloat16)

    def hungry(self):
        return self.write("hungry", lambda x: self.jax.nn.relu(x[:, None] @ x[None]).sum(), "n")

    def failing(self):
        return self.write_text("failing", FAILING)

    def strings(self):
        return self.write_text("token", TOKEN)

    def convnet(self):
        def network(image):
            features = self.jax.lax.conv_general_dilated(
                image, CONV_FILTER, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC")
            )
            return self.jax.nn.relu(features + CONV_BIAS).mean((1, 2)) @ DENSE

        return self.write("convnet", network, "1, 16, 16, 3")
