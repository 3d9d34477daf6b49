"""The demo's model, which draws a picture's edges in ink, on a pale wash of its colours."""

from __future__ import annotations

import numpy as np

HALO = 2  # how many pixels the model looks at on each side

# The convolution sums whole numbers, which float32 holds exactly in any order, and the rest works
# pixel by pixel. So the size of a tile cannot change a bit of the result.
_GRAPH = """
<ir_version: 8, opset_import: ["": 18]>
edges (float[1,3,height,width] image) => (float[1,3,height,width] edges)
<int64[8] border = {0,0,2,2,0,0,2,2}, int64[1] channels = {1}, float fade = {-0.00008},
 float above_grain = {1.12}, float darkest = {0.1}, float bare = {1}, float tint = {0.42},
 float paper = {165}> {
    padded = Pad <mode = "edge"> (image, border)
    slopes = Conv(padded, sobel)
    steepness = ReduceL2(slopes, channels)
    faded = Mul(steepness, fade)
    lightness = Add(faded, above_grain)
    lines = Clip(lightness, darkest, bare)

    tinted = Mul(image, tint)
    wash = Add(tinted, paper)
    edges = Mul(wash, lines)
}
"""


def build() -> bytes:
    """(image: f32[1,3,height,width]) -> (edges: the same), with both on a scale of 0 to 255."""
    from onnx import numpy_helper, parser

    down = np.outer([-1, -2, 0, 2, 1], [1, 4, 6, 4, 1])
    sobel = np.stack([[down] * 3, [down.T] * 3]).astype(np.float32)
    model = parser.parse_model(_GRAPH)
    model.graph.initializer.append(numpy_helper.from_array(sobel, "sobel"))
    return bytes(model.SerializeToString())
