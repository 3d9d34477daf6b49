"""Write the model that infer.cpp runs, which averages each channel: make_model.py OUT.onnx"""

import sys

import onnx
import onnx.parser

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
channel_means (float[batch, 3, 224, 224] images) => (float[batch, 3] means) {
    means = ReduceMean <axes = [2, 3], keepdims = 0> (images)
}
"""

if __name__ == "__main__":
    onnx.save(onnx.parser.parse_model(MODEL), sys.argv[1])
