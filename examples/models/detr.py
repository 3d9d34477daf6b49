"""DETR, which finds the 80 kinds of object in COCO, for pictures of one size.

(image: f32[1,3,height,width]) -> (logits: f32[1,100,92], boxes: f32[1,100,4])

Each of its 100 guesses has a logit for every class, of which the last is "nothing". Its box is a
centre, a width and a height, as shares of the input's width and height.
"""

import json
from pathlib import Path

import numpy as np
import onnx
import safetensors.numpy
from numpy.typing import NDArray

from examples.models import download, made_once
from examples.models.graph import Graph
from examples.models.resnet import Weights, add_backbone

REPOSITORY = "facebook/detr-resnet-50"
_WIDTH, _HEADS, _LAYERS, _GUESSES = 256, 8, 6, 100
_BACKBONE_STRIDE = 32


def export_detr(height: int, width: int) -> Path:
    """The ONNX file, made once from 167 MB of weights."""

    def write(path: Path) -> None:
        published = safetensors.numpy.load_file(download(REPOSITORY, "model.safetensors"))
        weights = {
            name.removeprefix("model.").removeprefix("backbone.conv_encoder.model."): value
            for name, value in published.items()
        }
        onnx.save(_detr(weights, height, width), path)

    return made_once(f"detr_{width}x{height}.onnx", write)


def published_recipe() -> Path:
    """The file that says how DETR's pictures are prepared."""
    return download(REPOSITORY, "preprocessor_config.json")


def class_names() -> dict[int, str]:
    config = json.loads(download(REPOSITORY, "config.json").read_bytes())
    return {int(number): name for number, name in config["id2label"].items()}


def _positions(rows: int, columns: int) -> NDArray[np.float32]:
    """For each feature: waves that say which row it is in, then waves for its column."""
    periods = 10000 ** np.linspace(0, 1, _WIDTH // 4, endpoint=False)
    shares = (np.indices((rows, columns)).reshape(2, -1).T + 1) / (rows, columns)
    angles = 2 * np.pi * shares[..., None] / periods
    waves = np.stack([np.sin(angles), np.cos(angles)], axis=-1)
    return waves.reshape(1, -1, _WIDTH).astype(np.float32)


def _detr(published: Weights, height: int, width: int) -> onnx.ModelProto:
    weights = {
        **published,
        "positions": _positions(-(-height // _BACKBONE_STRIDE), -(-width // _BACKBONE_STRIDE)),
        "queries": published["query_position_embeddings.weight"][None],
        "no_guesses": np.zeros((1, _GUESSES, _WIDTH), np.float32),
        "flat_shape": np.array([1, _WIDTH, -1], np.int64),
    }
    outputs = f"float[1,{_GUESSES},92] logits, float[1,{_GUESSES},4] boxes"
    graph = Graph("detr", f"(float[1,3,{height},{width}] image) => ({outputs})", weights)
    node = graph.node

    def linear(x: str, name: str) -> str:
        weights[f"{name}.matrix"] = weights[f"{name}.weight"].T
        return node("Add", node("MatMul", x, f"{name}.matrix"), f"{name}.bias")

    def normalise(x: str, name: str) -> str:
        return node("LayerNormalization", x, f"{name}.weight", f"{name}.bias")

    def attend(x: str, x_places: str, seen: str, seen_places: str, name: str) -> str:
        query = linear(node("Add", x, x_places), f"{name}.q_proj")
        key = linear(node("Add", seen, seen_places), f"{name}.k_proj")
        value = linear(seen, f"{name}.v_proj")
        y = node("MultiHeadAttention", query, key, value, num_heads=_HEADS, domain="com.microsoft")
        return normalise(node("Add", x, linear(y, f"{name}.out_proj")), f"{name}_layer_norm")

    def feed_forward(x: str, layer: str) -> str:
        y = linear(node("Relu", linear(x, f"{layer}.fc1")), f"{layer}.fc2")
        return normalise(node("Add", x, y), f"{layer}.final_layer_norm")

    features = add_backbone(graph, weights, "image")
    features = node("Conv", features, "input_projection.weight", "input_projection.bias")
    features = node("Transpose", node("Reshape", features, "flat_shape"), perm=[0, 2, 1])
    for layer in (f"encoder.layers.{index}" for index in range(_LAYERS)):
        features = attend(features, "positions", features, "positions", f"{layer}.self_attn")
        features = feed_forward(features, layer)

    guesses = "no_guesses"
    for layer in (f"decoder.layers.{index}" for index in range(_LAYERS)):
        guesses = attend(guesses, "queries", guesses, "queries", f"{layer}.self_attn")
        guesses = attend(guesses, "queries", features, "positions", f"{layer}.encoder_attn")
        guesses = feed_forward(guesses, layer)
    guesses = normalise(guesses, "decoder.layernorm")

    linear(guesses, "class_labels_classifier")
    graph.name_output("logits")
    for index in range(3):
        guesses = linear(guesses, f"bbox_predictor.layers.{index}")
        guesses = node("Relu" if index < 2 else "Sigmoid", guesses)
    return graph.finish("boxes")
