from tests.services.kit import CONSTANT, CONV_BIAS, CONV_FILTER, DENSE, Kit
from tests.support import need


class Models(Kit):
    """SavedModels, as TensorFlow 2 writes them."""

    def __init__(self, folder):
        super().__init__(folder)
        self.tf = need("tensorflow")

    def run_directly(self, path, inputs):
        function = self.tf.saved_model.load(str(path)).signatures["serving_default"]
        names = sorted(function.structured_input_signature[1])
        results = function(**dict(zip(names, inputs, strict=True)))
        return [results[name].numpy() for name in sorted(results)]

    def damage(self, path, keep):
        super().damage(path / "saved_model.pb", keep)

    def write(self, name, function, *shapes, dtype="float32", variables=()):
        tf = self.tf
        specs = [tf.TensorSpec(shape, dtype) for shape in shapes]
        module = tf.Module()
        module.weights = list(variables)
        module.serve = tf.function(function, input_signature=specs, autograph=False)
        tf.saved_model.save(module, str(self.folder / name), signatures=module.serve)
        return self.folder / name

    def affine(self):
        return self.write("affine", lambda x: 2 * x + 1, [None, 4])

    def relu(self):
        return self.write("relu", lambda x: self.tf.nn.relu(x), [None, 4])

    def pair(self):
        return self.write("pair", lambda a, b: (a + b, a - b), [2, 4], [2, 4])

    def scalar(self):
        return self.write("scalar", lambda x: 2 * x, [])

    def identity(self):
        return self.write("identity", lambda x: x, [2, 4])

    def constant(self):
        weight = self.tf.Variable(CONSTANT)
        return self.write("constant", lambda x: (x + 1, weight.value()), [4], variables=[weight])

    def boxes(self):
        return self.write("boxes", lambda x: self.tf.boolean_mask(x, x[:, 0] > 0), [8, 4])

    def cache(self):
        def join(cache, token):  # a signature's inputs are in the order of their names
            return self.tf.concat([cache, token], 2)

        return self.write("cache", join, [1, 8, None, 128], [1, 8, 1, 128])

    def bfloat16(self):
        return self.write("bfloat16", lambda x: 2 * x, [4], dtype="bfloat16")

    def hungry(self):
        tf = self.tf
        return self.write("hungry", lambda x: tf.reduce_sum(tf.nn.relu(x[:, None] * x)), [None])

    def failing(self):
        return self.write("failing", lambda x: self.tf.reshape(x, [2, 2]) + 1, [None])

    def strings(self):
        return self.write("strings", lambda x: x, [2], dtype="string")

    def convnet(self):
        tf = self.tf
        kernel, bias, dense = weights = [tf.Variable(w) for w in (CONV_FILTER, CONV_BIAS, DENSE)]

        def network(image):
            features = tf.nn.relu(tf.nn.conv2d(image, kernel, 1, "VALID") + bias)
            return tf.reduce_mean(features, [1, 2]) @ dense

        return self.write("convnet", network, [1, 16, 16, 3], variables=weights)
