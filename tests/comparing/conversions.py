"""One convolution as an NCHW float model, and as its NHWC int8 conversion, with optional faults."""

import numpy as np

from tests import flat_models, onnx_models

WEIGHTS = np.random.default_rng(0).integers(-127, 128, (5, 3, 3, 3)).astype("i1")  # OHWI
WEIGHT_SCALE, INPUT_SCALE, OUTPUT_SCALE = 1 / 512, 1 / 255, 1 / 48


def reference(height=8, width=10):
    """It takes values from 0 to 1."""
    graph = f"""(float[n,3,{height},{width}] image) => (float[n,5,{height - 2},{width - 2}] map)
        {{ map = Conv(image, w) }}"""
    return onnx_models.model(graph, w=WEIGHTS.transpose(0, 3, 1, 2).astype("f4") * WEIGHT_SCALE)


def converted(height=8, width=10, *, swaps_channels=False, weight_scale=WEIGHT_SCALE):
    g = flat_models.Graph()
    x = g.input("input_1", (1, height, width, 3), "int8", quantization=([INPUT_SCALE], [-128], 0))
    stored = WEIGHTS[..., ::-1] if swaps_channels else WEIGHTS
    weights = g.constant(stored, "int8", quantization=([weight_scale], [0], 0))
    bias = g.constant([0] * 5, "int32", quantization=([INPUT_SCALE * weight_scale], [0], 0))
    result = {"shape": (1, height - 2, width - 2, 5), "quantization": ([OUTPUT_SCALE], [0], 0)}
    steps = dict.fromkeys(("strideW", "strideH", "dilationWFactor", "dilationHFactor"), 1)
    y = g.op("CONV_2D", x, weights, bias, dtype="int8", padding=1, **result, **steps)  # valid
    return flat_models.tflite(g.output("Identity", y))
