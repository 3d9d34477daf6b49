"""Uses each part of InferenceSession, and writes what came of it to outcomes.json.

It imports no pytensor. Its argument is a library that has the operator test.Twice.
"""

import gc
import json
import queue
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
from onnxruntime import InferenceSession

SHRINK = "memory.enable_memory_arena_shrinkage"
WEIGHTS = np.random.default_rng(0).normal(size=(64, 64)).astype("f4")
X = np.random.default_rng(1).normal(size=(3, 64)).astype("f4")
LAYER = "(float[n,64] x) => (float[n,64] y) { product = MatMul(x, w) y = Tanh(product) }"
ENDLESS = """(float[1] x, int64 turns) => (float[1] y) { y = Loop(turns, "", x) <body = turn
    (int64 i, bool on, float[1] a) => (bool again, float[1] b)
    { again = Identity(on) b = Neg(a) }> }"""
PARTS = []


def part(function):
    PARTS.append(function)
    return function


def model(graph=LAYER, **weights):
    imports = '["": 21, "ai.onnx.ml": 3, "test": 1]'
    proto = onnx.parser.parse_model(f"<ir_version: 10, opset_import: {imports}> graph {graph}")
    weights = {"w": WEIGHTS, **weights} if "w)" in graph else weights
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in weights.items())
    onnx.helper.set_model_props(proto, {"characters": "a\nb"})
    return proto.SerializeToString()


def options_with(**properties):
    options = ort.SessionOptions()
    for name, value in properties.items():
        setattr(options, name, value)
    return options


def failure_of(work):
    try:
        return work()
    except Exception as error:
        return type(error).__name__, re.sub(" at 0x[0-9a-fA-F]+", "", str(error))


def readable(options):
    names = [name for name, x in vars(ort.SessionOptions).items() if isinstance(x, property)]
    return {name: str(getattr(options, name)) for name in names}


@part
def description():
    Path("layer.onnx").write_bytes(model())
    session = InferenceSession(Path("layer.onnx"), providers=ort.get_available_providers())
    ports = [(x.name, x.type, x.shape) for x in session.get_inputs() + session.get_outputs()]
    meta = session.get_modelmeta()
    about = meta.custom_metadata_map, meta.graph_name, meta.producer_name, session._model_path
    return (
        type(session).__name__,
        ports,
        about,
        session.get_providers(),
        session.run(None, {"x": X}),
    )


@part
def options_read_back():
    options = options_with(intra_op_num_threads=2, enable_cpu_mem_arena=False, logid="mine")
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    sessions = [InferenceSession(model(), options), InferenceSession(model(), options)]
    sessions += [
        InferenceSession(model()),
        InferenceSession(model(), sessions[0].get_session_options()),
    ]
    shown = [readable(each.get_session_options()) for each in sessions]
    return readable(options), shown, [each.run(None, {"x": X}) for each in sessions]


@part
def subclass():
    class Doubling(InferenceSession):
        def __init__(self):
            super().__init__(model(), disabled_optimizers=["ConstantFolding"])

        def run(self, *arguments):
            return [2 * each for each in super().run(*arguments)]

    return Doubling().run(["y"], {"x": X})


@part
def bindings():
    session = InferenceSession(model())
    binding, given = session.io_binding(), np.zeros_like(X)
    binding.bind_cpu_input("x", X)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    allocated = binding.copy_outputs_to_cpu()
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(given))
    session.run_with_iobinding(binding, ort.RunOptions())
    return allocated, given


@part
def ort_values():
    session, value = InferenceSession(model()), ort.OrtValue.ortvalue_from_numpy(X)
    feeds, fetches = (ort.capi._pybind_state.OrtValueVector() for _ in range(2))
    feeds.push_back(value._get_c_value())
    host = ort.OrtDevice.make("cpu", 0)._get_c_device()
    session.run_with_ortvaluevector(ort.RunOptions(), ["x"], feeds, ["y"], fetches, [host])
    return session.run_with_ort_values(None, {"x": value})[0].numpy(), fetches[0].numpy()


@part
def run_async():
    session, answers = (
        InferenceSession(model(), options_with(intra_op_num_threads=2)),
        queue.Queue(),
    )
    seen = []
    for x in X, X[:, :5].copy():
        session.run_async(None, {"x": x}, lambda *given: answers.put(given), "mine")
        seen.append(answers.get(timeout=60))
    alone = InferenceSession(model(), options_with(intra_op_num_threads=1))
    return seen, failure_of(lambda: alone.run_async(None, {"x": X}, print, None))


@part
def sequences_and_maps():
    graph = """(seq(float[n]) xs, float[1,2] p) => (seq(float[n]) ys, seq(map(int64, float)) m) {
        first = Constant <value_int = 0> () x = SequenceAt(xs, first) y = Neg(x)
        ys = SequenceInsert(xs, y) m = ai.onnx.ml.ZipMap <classlabels_int64s = [4, 7]> (p) }"""
    return InferenceSession(model(graph)).run(None, {"xs": list(X), "p": X[:1, :2].copy()})


@part
def strings():
    graph = (
        "(string[n] x) => (string[n] y) { twice = StringConcat(x, x) y = StringConcat(twice, x) }"
    )
    return InferenceSession(model(graph)).run(None, {"x": np.array(["é" * 40, ""], object)})


@part
def custom_operators():
    options = ort.SessionOptions()
    options.register_custom_ops_library(sys.argv[1])
    graph = "(float[2] x) => (float[2] y) { y = test.Twice(x) }"
    return InferenceSession(model(graph), options).run(None, {"x": X[0, :2]})


@part
def profiling():
    session = InferenceSession(model(), options_with(enable_profiling=True))
    session.run(None, {"x": X})
    return [event["name"] for event in json.loads(Path(session.end_profiling()).read_text())]


@part
def saved_optimised_models():
    results, level = [], ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    for name in "saved.onnx", "saved.ort":
        options = options_with(optimized_model_filepath=name, graph_optimization_level=level)
        InferenceSession(model(), options)
        results.append(InferenceSession(name).run(None, {"x": X}))
    return results, [node.op_type for node in onnx.load("saved.onnx").graph.node]


@part
def external_data():
    onnx.save(onnx.load_from_string(model()), "apart.onnx", save_as_external_data=True)
    return InferenceSession("apart.onnx").run(None, {"x": X})


@part
def set_providers():
    session = InferenceSession(model(), options_with(intra_op_num_threads=1))
    before = session.run(None, {"x": X})
    session.set_providers(["CUDAExecutionProvider", ("CPUExecutionProvider", {})])
    shown = readable(session.get_session_options())
    return before, session.run(None, {"x": X}), session.get_providers(), shown


@part
def options_that_change_the_model():
    results = []
    for size in 3, 5:
        options = ort.SessionOptions()
        options.add_free_dimension_override_by_name("n", size)
        session = InferenceSession(model(), options)
        results += [
            session.get_inputs()[0].shape,
            failure_of(lambda s=session: s.run(None, {"x": X})),
        ]
    for factor in 2, 3:
        options, weights = ort.SessionOptions(), factor * WEIGHTS
        options.add_initializer("w", value := ort.OrtValue.ortvalue_from_numpy(weights))
        results += [InferenceSession(model(), options).run(None, {"x": X}), value.shape()]
    return results


@part
def adapters():
    graph = LAYER.replace("[n,64] x", "[n,64] x, float[64,64] w")
    written = ort.AdapterFormat()
    written.set_parameters({"w": ort.OrtValue.ortvalue_from_numpy(other := -WEIGHTS)})
    written.export_adapter("w.onnx_adapter")
    adapter, options = ort.LoraAdapter(), ort.RunOptions()
    adapter.Load("w.onnx_adapter")
    options.add_active_adapter(adapter)
    options.add_run_config_entry(SHRINK, "cpu:0")
    session = InferenceSession(model(graph))
    return other.shape, session.run(None, {"x": X}), session.run(None, {"x": X}, options)


@part
def shrinking_the_arena():
    results = []
    for has_arena, arenas in (True, "cpu:0"), (True, "gpu:0"), (False, "cpu:0"):
        session = InferenceSession(model(), options_with(enable_cpu_mem_arena=has_arena))
        options = ort.RunOptions()
        options.add_run_config_entry(SHRINK, arenas)
        results.append(failure_of(lambda s=session, o=options: s.run(None, {"x": X}, o)))
        results.append(options.get_run_config_entry(SHRINK))
    return results


@part
def terminating():
    session, options = InferenceSession(model(ENDLESS)), ort.RunOptions()
    options.add_run_config_entry(SHRINK, "cpu:0")
    threading.Timer(0.1, setattr, (options, "terminate", True)).start()
    stopped = failure_of(
        lambda: session.run(None, {"x": X[0, :1], "turns": np.array(2**62)}, options)
    )
    options.terminate = False
    after = session.run(None, {"x": X[0, :1], "turns": np.array(3)}, options)
    return stopped[0], "terminate flag" in stopped[1], after


@part
def errors():
    session = InferenceSession(model())
    Path("empty.onnx").touch()
    return [
        failure_of(work)
        for work in (
            lambda: InferenceSession("absent.onnx"),
            lambda: InferenceSession("empty.onnx"),
            lambda: InferenceSession("."),
            lambda: InferenceSession(model()[:100]),
            lambda: InferenceSession(model(LAYER.replace("Tanh", "test.Absent"))),
            lambda: InferenceSession(model(), providers=[3], enable_fallback=0),
            lambda: InferenceSession(model(), "options"),
            lambda: session.run(None, {}),
            lambda: session.run(["z"], {"x": X}),
            lambda: session.run(None, {"x": X.astype("f8")}),
            lambda: session.run(None, {"x": X.T.copy()}),
            lambda: session.run(None, {"x": X[:0]}, "options")[0],
        )
    ]


@part
def results_outlive_their_session():
    session = InferenceSession(model())
    values = [ort.OrtValue.ortvalue_from_numpy(x) for x in (X, X[:0])]
    empty = InferenceSession(model()).run_with_ort_values(None, {"x": values[1]})
    results = [session.run(None, {"x": X}), session.run_with_ort_values(None, {"x": values[0]})]
    del session
    gc.collect()
    for _ in range(3):  # these reuse whatever was freed
        InferenceSession(model()).run(None, {"x": -X})
    return results[0], results[1][0].numpy(), empty.pop().shape()


@part
def sessions_made_on_many_threads():
    options = options_with(intra_op_num_threads=1)

    def answer(factor):
        return InferenceSession(model(w=factor % 4 * WEIGHTS), options).run(None, {"x": X})

    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(answer, range(32))), readable(options)


@part
def seeded_random_numbers():
    graph = """(float[n,64] x) => (float[n,64] y) { a = Identity(w) b = Neg(a) c = MatMul(x, b)
        noise = RandomNormalLike(c) y = Add(c, noise) }"""
    ort.set_seed(7)
    return InferenceSession(model(graph)).run(None, {"x": X})


def allocations():
    package = sys.modules.get("pytensor")
    return package.memory.stats().num_allocs if package else 0


def main():
    outcomes = {}
    for each in PARTS:
        before = allocations()
        outcomes[each.__name__] = each(), allocations() - before
    Path("outcomes.json").write_text(
        json.dumps(outcomes, default=lambda x: (str(x.dtype), x.tolist()))
    )


if __name__ == "__main__":
    main()
