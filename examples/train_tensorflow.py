"""Train y = w * x + b in a TensorFlow graph through `ops`, then predict from a snapshot.

    pip install ".[tensorflow]"
    python examples/train_tensorflow.py [FOLDER]

The trained model is saved in FOLDER, if one is given. Only `build_graph` uses TensorFlow's Python
package: a program that is handed the graph needs just the C library.
"""

import sys

import numpy as np

import pytensor as pt

STEPS, BATCH = 300, 32


def build_graph() -> bytes:
    import tensorflow.compat.v1 as tf

    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [None], name="x")
        target = tf.placeholder(tf.float32, [None], name="target")
        w, b = tf.Variable(5.0, name="w"), tf.Variable(3.0, name="b")
        y = tf.identity(w * x + b, name="y")
        loss = tf.reduce_mean(tf.square(y - target), name="loss")
        tf.train.GradientDescentOptimizer(0.1).minimize(loss, name="train")
        tf.variables_initializer([w, b], name="init")
    return bytes(graph.as_graph_def().SerializeToString())


def train(graph: bytes) -> pt.Snapshot:
    random = np.random.default_rng(0)
    with pt.Computation.load(graph, options={"outputs": ["y:0", "loss:0"]}) as model:
        print(model.program_shape)
        model.run({}, outputs=[], ops=["init"])

        io = model.bind(copy=False)  # each batch is written where TensorFlow reads it
        x, target = (io.allocate(name, [BATCH]).numpy() for name in ("x:0", "target:0"))
        for step in range(STEPS):
            x[:] = random.uniform(-1, 1, BATCH)
            target[:] = 0.5 * x - 1
            loss = io.run(outputs=["loss:0"], ops=["train"])["loss:0"]
            if step % 100 == 0:
                print(f"step {step}: loss {loss.item():.6f}")
        return model.snapshot()


def main() -> None:
    snapshot = train(build_graph())
    with pt.Computation.load(snapshot) as trained:
        y = trained.run({"x:0": np.array([0, 1], "float32")}, outputs=["y:0"])["y:0"].numpy()
    print(f"reloaded: w = {y[1] - y[0]:.3f}, b = {y[0]:.3f}")
    if len(sys.argv) > 1:
        snapshot.save(sys.argv[1])


if __name__ == "__main__":
    main()
