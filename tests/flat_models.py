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
        if code in _OPTIONS and not options.get("bare"):
            made.builtinOptionsType = getattr(find("BuiltinOptions"), f"{_OPTIONS[code]}Options")
            made.builtinOptions = make(f"{_OPTIONS[code]}Options", **options)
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
