"""Models from TensorFlow's own converter, and what LiteRT's Python API makes of them."""

import numpy as np

from tests.support import made_once, need, need_installed, run_python

_CONVERT = """
import keras, numpy as np, tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
Converter = tf.lite.TFLiteConverter

def save(name, converter, **settings):
    for key, value in settings.items():
        setattr(converter, key, value)
    open(name + ".tflite", "wb").write(converter.convert())

def traced(name, shape, function, owner=None):
    function = tf.function(function, autograph=False)
    graph = function.get_concrete_function(tf.TensorSpec(shape, name="x"))
    save(name, Converter.from_concrete_functions([graph], owner or function))

image = keras.Input((8, 8, 3), name="image")
network = keras.Sequential([image, layers.Conv2D(4, 3), layers.Conv2D(5, 6), layers.Flatten()])
network.export("saved", verbose=False)
save("flatten", Converter.from_saved_model("saved"))
save("appended", Converter.from_saved_model("saved"), _experimental_use_buffer_offset=True)
samples = np.random.default_rng(0).random((16, 1, 8, 8, 3), "f4")
save(
    "int8", Converter.from_saved_model("saved"), optimizations=[tf.lite.Optimize.DEFAULT],
    representative_dataset=lambda: ([sample] for sample in samples),
    inference_input_type=tf.int8, inference_output_type=tf.int8,
)

rows = [None, 4]
twice = lambda n, x: (n + 1, 2 * x)
traced("mask", rows, lambda x: tf.boolean_mask(x, x[:, 0] > 0.5))
traced("unique", rows, lambda x: tf.unique(tf.round(3 * x[:, 0])))
traced("top_k", rows, lambda x: tf.math.top_k(x, 2))
traced("shape", rows, lambda x: (tf.shape(x), 2 * tf.shape(x)[0], tf.fill(tf.shape(x), 2.0)))
traced("loop", rows, lambda x: tf.while_loop(lambda n, x: n < 3, twice, (0, x))[1])
is_small = lambda x: x[0] < 100
traced("growing", [4], lambda x: tf.while_loop(is_small, lambda x: [tf.abs(2 * x) * 2], [x])[0])
traced("branch", rows, lambda x: tf.cond(x[0, 0] > 0.5, lambda: x, lambda: tf.concat([x, x], 0)))
traced("echo", rows, lambda x: (2 * x, 2 * x, x))

counter = tf.Module()
counter.total = tf.Variable(tf.zeros(4))
traced("counter", [4], lambda x: tf.where(counter.total.assign_add(x) > 2.5), counter)
"""


def converted(tmp_path_factory, name):
    need_installed("tensorflow")
    folder = made_once(
        tmp_path_factory, "converted", lambda folder: run_python(_CONVERT, cwd=folder, timeout=600)
    )
    return folder / f"{name}.tflite"


def interpret(path, x):
    """The outputs of a model with one input, in the graph's order."""
    interpreter = need("ai_edge_litert.interpreter").Interpreter(model_path=path)
    place = interpreter.get_input_details()[0]["index"]
    interpreter.resize_tensor_input(place, x.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(place, x)
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]


def assert_matches_the_interpreter(model, path, batches=(3, 3, 1, 7, 2, 7)):
    """Run one binding at each batch size in turn, and return it."""
    io, (port,) = model.bind(), model.program_shape.parameters
    random = np.random.default_rng(0)
    for batch in batches:
        x = io.allocate(port.name, (batch, *port.shape[1:])).numpy()
        x[...] = random.random(x.shape)
        for ours, theirs in zip(io.run().values(), interpret(path, x), strict=True):
            np.testing.assert_allclose(ours.numpy(), theirs, atol=1e-5, strict=True)
    return io
