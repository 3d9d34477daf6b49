"""model.run(dict) of a tiny model with three inputs in LiteRT and TensorFlow, to NumPy arrays."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import cycle

import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import pytensor as pt
from benchmarks import Row, Work, aligned, compare

Inputs = dict[str, np.ndarray]
Call = Callable[[Inputs], np.ndarray]

# NumPy aligns to 16 bytes, so three arrays in four are staged for these runtimes.
_KINDS = {
    "shapes that change": ((1, 2, 3), 16),
    "one shape": ((1,), 16),
    "one shape, aligned": ((1,), 0),
}


def _save(folder: str) -> None:
    module = tf.Module()
    specs = [tf.TensorSpec([None, 16], name=name) for name in "abc"]
    module.serve = tf.function(lambda a, b, c: {"y": a * b + c}, specs, autograph=False)
    tf.saved_model.save(module, folder, signatures=module.serve)


def _ours(model: pt.Computation) -> Call:
    return lambda inputs: model.run(inputs)["y"].numpy()


def _litert(data: bytes, resizes: bool) -> dict[str, list[Call]]:
    runner = Interpreter(model_content=data, num_threads=1).get_signature_runner()
    places = {name: port["index"] for name, port in runner.get_input_details().items()}
    result = runner.get_output_details()["y"]["index"]
    interpreter = Interpreter(model_content=data, num_threads=1)
    interpreter.allocate_tensors()

    def by_steps(inputs: Inputs) -> np.ndarray:
        if resizes:
            for name, array in inputs.items():
                interpreter.resize_tensor_input(places[name], array.shape)
            interpreter.allocate_tensors()
        for name, array in inputs.items():
            interpreter.set_tensor(places[name], array)
        interpreter.invoke()
        answer: np.ndarray = interpreter.get_tensor(result)
        return answer

    return {
        "set_tensor, invoke": [by_steps],
        "signature call": [lambda given: runner(**given)["y"]],
    }


def _tensorflow(folder: str) -> dict[str, list[Call]]:
    loaded = tf.saved_model.load(folder)
    signature = loaded.signatures["serving_default"]
    calls: list[Call] = [
        lambda inputs: signature(**inputs)["y"].numpy(),
        lambda inputs: loaded.serve(**inputs)["y"].numpy(),
    ]
    # TensorFlow 1's session skips the tracing of arguments, and is the quickest public call.
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        ports = tf.compat.v1.saved_model.load(session, ["serve"], folder).signature_def
    served = ports["serving_default"]
    feeds = [served.inputs[name].name for name in "abc"]
    run = session.make_callable(served.outputs["y"].name, feeds)
    return {"signature call": calls, "a session's callable": [lambda inputs: run(*inputs.values())]}


def _in_turn(call: Call, batches: tuple[int, ...], skip: int) -> Work:
    feeds = [{name: aligned((rows, 16), "float32", skip) for name in "abc"} for rows in batches]
    for inputs in feeds:
        for value, array in enumerate(inputs.values(), 2):
            array[...] = value
    turns = cycle(feeds)
    return lambda: call(next(turns))


def rows(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        _save(folder)
        data = tf.lite.TFLiteConverter.from_saved_model(folder).convert()
        for kind, (batches, skip) in _KINDS.items():
            for name, source, peers in (
                ("LiteRT", data, _litert(data, len(batches) > 1)),
                ("TensorFlow", folder, _tensorflow(folder)),
            ):
                with pt.Computation.load(source, threads=1) as model:
                    row = compare(
                        f"{name}, {kind}",
                        _in_turn(_ours(model), batches, skip),
                        {
                            peer: [_in_turn(form, batches, skip) for form in forms]
                            for peer, forms in peers.items()
                        },
                        speedup=1,
                        effort=0.5,
                    )
                yield replace(row, against="signature call")
