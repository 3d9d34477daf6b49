"""Small .tflite and .circle models, written through each format's own schema package.

graph = Graph()
x = graph.input("x", (-1, 4))
graph.output("y", graph.op("RELU", x, shape=(-1, 4)))
data = tflite(graph)
"""

import numpy as np

from tests.support import need

_OPTIONS = {
    "CONCATENATION": "Concatenation", "CONV_2D": "Conv2D", "FULLY_CONNECTED": "FullyConnected",
    "MEAN": "Reducer", "SUM": "Reducer", "ADD": "Add", "SUB": "Sub", "MUL": "Mul",
    "GATHER": "Gather", "RNN": "RNN", "DEPTHWISE_CONV_2D": "DepthwiseConv2D",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM", "ONE_HOT": "OneHot",
    "BATCH_MATMUL": "BatchMatMul",
}  # fmt: skip


class Graph:
    """Tensors are numbers. A dimension of -1 is open. An operator in lower case is a custom one."""

    def __init__(self, signature="serving_default"):
        self.signature = signature
        self.tensors, self.ops, self.inputs, self.outputs = [], [], {}, {}

    def tensor(self, shape, dtype="float32", *, quantization=None, data=None, **fields):
        """`quantization` is (scales, zero points, axis). `fields` are the schema's."""
        self.tensors.append((shape, dtype, quantization, data, fields))
        return len(self.tensors) - 1

    def input(self, name, shape, dtype="float32", **more):
        self.inputs[name] = self.tensor(shape, dtype, **more)
        return self.inputs[name]

    def constant(self, values, dtype="float32", **more):
        values = np.asarray(values, dtype)
        return self.tensor(values.shape, dtype, data=values.tobytes(), **more)

    def op(self, code, *inputs, shape, dtype="float32", quantization=None, **options):
        result = self.tensor(shape, dtype, quantization=quantization)
        self.ops.append((code, inputs, result, options))
        return result

    def output(self, name, tensor):
        self.outputs[name] = tensor
        return self


def fused_lstm(kind="float"):
    """Five units over x[1, 3, 4]. A "hybrid" one has int8 weights, and an "int8" one no floats."""
    g, random = Graph(), np.random.default_rng(0)

    def typed(dtype, scale, when=("int8",)):
        return {"dtype": dtype, "quantization": ([scale], [0], 0)} if kind in when else {}

    def weights(*shape):
        stored = typed("int8", 1 / 128, ("hybrid", "int8"))
        values = random.integers(-99, 99, shape)
        return [g.constant(each if stored else each / 128, **stored) for each in values]

    x = g.input("x", (1, 3, 4), **typed("int8", 1 / 16))
    gates = *weights(4, 5, 4), *weights(4, 5, 5)
    biases = [g.constant([1] * 5, **typed("int32", 1 / 2048)) for _ in range(4)]
    hidden = g.tensor((1, 5), **typed("int8", 1 / 128), isVariable=True)
    cell = g.tensor((1, 5), **typed("int16", 1 / 4096), isVariable=True)
    operands = x, *gates, -1, -1, -1, *biases, -1, -1, hidden, cell, -1, -1, -1, -1
    options = {"fusedActivationFunction": 4, **typed("int8", 1 / 128)}  # tanh
    if kind == "int8":
        options["intermediates"] = [g.tensor((0,), **typed("int8", 1 / 128)) for _ in range(5)]
    y = g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, shape=(1, 3, 5), **options)
    return g.output("y", y)


def tflite(*graphs, description="a test"):
    schema = need("ai_edge_litert.schema_py_generated")
    return _write(lambda name: getattr(schema, name), b"TFL3", graphs, description)


def circle(*graphs, description="a test"):
    package = need("circle_schema").circle

    def find(name):
        return getattr(getattr(package, name.removesuffix("T")), name)

    return _write(find, b"CIR0", graphs, description)


def _write(find, identifier, graphs, description):
    def make(table, **fields):
        made = find(f"{table}T")()
        vars(made).update(fields)
        return made

    buffers = [make("Buffer")]
    codes = sorted({op[0] for graph in graphs for op in graph.ops})

    def tensor(name, shape, dtype, quantization, data, fields):
        kind = getattr(find("TensorType"), dtype.upper())
        made = make("Tensor", name=name, type=kind, hasRank=True)
        made.shape = [1 if size < 0 else size for size in shape]
        made.shapeSignature = list(shape) if -1 in shape else None
        if quantization:
            scales, points, axis = quantization
            made.quantization = make(
                "QuantizationParameters", scale=scales, zeroPoint=points, quantizedDimension=axis
            )
        if data is not None:
            made.buffer = len(buffers)
            buffers.append(make("Buffer", data=np.frombuffer(data, "u1")))
        vars(made).update(fields)
        return made

    def operator(code, inputs, result, options):
        made = make("Operator", opcodeIndex=codes.index(code), inputs=inputs, outputs=[result])
        made.intermediates = options.get("intermediates")
        kind = _OPTIONS.get(code) or (options and code.title().replace("_", ""))
        if kind and not options.get("bare"):
            made.builtinOptionsType = getattr(find("BuiltinOptions"), f"{kind}Options")
            made.builtinOptions = make(f"{kind}Options", **options)
        return made

    def operator_code(code):
        if not code.isupper():
            return make("OperatorCode", builtinCode=32, deprecatedBuiltinCode=32, customCode=code)
        number = getattr(find("BuiltinOperator"), code)
        return make("OperatorCode", builtinCode=number, deprecatedBuiltinCode=min(number, 127))

    def subgraph(graph):
        # As the converter does, give a tensor another name than its signature has for it.
        prefix = f"{graph.signature}_" if graph.signature else ""
        names = {place: prefix + name for name, place in (graph.outputs | graph.inputs).items()}
        return make(
            "SubGraph",
            tensors=[tensor(names.get(n, f"t{n}"), *held) for n, held in enumerate(graph.tensors)],
            inputs=list(graph.inputs.values()),
            outputs=list(graph.outputs.values()),
            operators=[operator(*op) for op in graph.ops],
        )

    def signature(place, graph):
        inputs, outputs = (
            [make("TensorMap", name=name, tensorIndex=at) for name, at in sorted(ports.items())]
            for ports in (graph.inputs, graph.outputs)
        )
        key = graph.signature
        return make(
            "SignatureDef", signatureKey=key, subgraphIndex=place, inputs=inputs, outputs=outputs
        )

    model = make(
        "Model",
        version=3 if identifier == b"TFL3" else 0,
        description=description,
        operatorCodes=[operator_code(code) for code in codes],
        subgraphs=[subgraph(graph) for graph in graphs],
        signatureDefs=[signature(*pair) for pair in enumerate(graphs) if pair[1].signature],
        buffers=buffers,
    )
    builder = need("flatbuffers").Builder()
    builder.Finish(model.Pack(builder), identifier)
    return bytes(builder.Output())
