"""An ONNX graph, written one operator at a time from a model's published weights."""

from collections.abc import Mapping
from typing import Any

import onnx
from numpy.typing import NDArray


class Graph:
    """`ports` is in ONNX's text form: `(float[n] x) => (float[n] y)`."""

    def __init__(self, name: str, ports: str, weights: Mapping[str, NDArray[Any]]) -> None:
        header = '<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]>'
        self._model = onnx.parser.parse_model(f"{header} {name} {ports} {{}}")
        self._weights = weights

    def node(self, kind: str, *inputs: str, also: tuple[str, ...] = (), **attributes: Any) -> str:
        """Add an operator, and return its first output's name. `also` names the others."""
        nodes = self._model.graph.node
        outputs = [f"x{len(nodes)}", *also]
        nodes.append(onnx.helper.make_node(kind, inputs, outputs, **attributes))
        return outputs[0]

    def name_output(self, name: str) -> None:
        """Make the last operator give the model's output of this name."""
        self._model.graph.node[-1].output[0] = name

    def finish(self, output: str) -> onnx.ModelProto:
        """The model, with the weights that it uses. The last operator makes `output`."""
        self.name_output(output)
        graph = self._model.graph
        for name in sorted(self._weights.keys() & {n for node in graph.node for n in node.input}):
            graph.initializer.append(onnx.numpy_helper.from_array(self._weights[name], name))
        return self._model
