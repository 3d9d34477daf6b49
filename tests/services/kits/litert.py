from tests import flat_models
from tests.services.flat_kit import FlatKit
from tests.support import need


class Models(FlatKit):
    suffix = ".tflite"
    encode = staticmethod(flat_models.tflite)

    def __init__(self, folder):
        super().__init__(folder)
        self.interpreter = need("ai_edge_litert.interpreter").Interpreter

    def run_directly(self, path, inputs):
        interpreter = self.interpreter(model_path=path)
        places = [port["index"] for port in interpreter.get_input_details()]
        for place, values in zip(places, inputs, strict=True):
            interpreter.resize_tensor_input(place, values.shape)
        interpreter.allocate_tensors()
        for place, values in zip(places, inputs, strict=True):
            interpreter.set_tensor(place, values)
        interpreter.invoke()
        return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]
