"""SmolLM2, or another Llama without rotary scaling, with ONNX Runtime's GroupQueryAttention.

    (input_ids: i64[batch,new], attention_mask: i64[batch,total], past_key_0, past_value_0, ...)
    -> (logits: f32[batch,vocabulary], present_key_0, present_value_0, ...)

The mask has a one for each token so far, the new ones too, and may be padded with zeros on the
right. So may a first prompt. The logits are those of each row's own last token.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  It teaches NumPy bfloat16, which the weights are in.
import numpy as np
import onnx
import safetensors.numpy
from numpy.typing import NDArray

from examples.models import download, made_once
from examples.models.graph import Graph

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
HEADS, HEAD_WIDTH = 3, 64
START_OF_TURN, END_OF_TURN = 1, 2
# Each output that holds keys or values, and the input that takes it in the next run.
CACHE = {f"present_{part}_{n}": f"past_{part}_{n}" for n in range(30) for part in ("key", "value")}


def export_smollm2() -> Path:
    """The ONNX file, made once, with 540 MB of weights beside it."""

    def write(folder: Path) -> None:
        config = json.loads(download(REPOSITORY, "config.json").read_bytes())
        weights = safetensors.numpy.load_file(download(REPOSITORY, "model.safetensors"))
        folder.mkdir()
        model = llama(config, weights)
        onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights")

    return made_once("smollm2-padded", write) / "model.onnx"


def llama(config: Mapping[str, Any], published: Mapping[str, NDArray[Any]]) -> onnx.ModelProto:
    """The graph for a `config.json` and its weights. The output layer shares the embeddings."""
    heads, cached_heads = config["num_attention_heads"], config["num_key_value_heads"]
    head_width = config["hidden_size"] // heads
    layers = range(config["num_hidden_layers"])

    weights = {name: np.asarray(value, np.float32) for name, value in published.items()}
    turns = config["rope_theta"] ** -np.linspace(0, 1, head_width // 2, endpoint=False)
    angles = np.outer(np.arange(config["max_position_embeddings"]), turns)
    weights |= {"cos": np.cos(angles).astype("f4"), "sin": np.sin(angles).astype("f4")}
    weights |= {"one": np.array(1), "second": np.array([1])}

    def cache(when: str) -> str:
        kind = f"float[batch,{cached_heads},{when},{head_width}]"
        return ", ".join(f"{kind} {when}_{part}_{n}" for n in layers for part in ("key", "value"))

    inputs = f"int64[batch,new] input_ids, int64[batch,total] attention_mask, {cache('past')}"
    outputs = f"float[batch,{config['vocab_size']}] logits, {cache('present')}"
    graph = Graph("llama", f"({inputs}) => ({outputs})", weights)
    node = graph.node

    def normalise(x: str, name: str) -> str:
        epsilon = config["rms_norm_eps"]
        return node("SimplifiedLayerNormalization", x, f"{name}.weight", axis=-1, epsilon=epsilon)

    def project(x: str, *names: str) -> str:
        """By several matrices side by side, as one product."""
        parts = [weights.pop(f"{name}_proj.weight") for name in names]
        weights[names[0]] = np.concatenate(parts).T
        return node("MatMul", x, names[0])

    lengths = node("ReduceSum", "attention_mask", "second", keepdims=0)
    last_positions = node("Cast", node("Sub", lengths, "one"), to=onnx.TensorProto.INT32)
    total = node("Gather", node("Shape", "attention_mask"), "one")
    total = node("Cast", total, to=onnx.TensorProto.INT32)

    x = node("Gather", "model.embed_tokens.weight", "input_ids")
    for number in layers:
        layer = f"model.layers.{number}"
        y = normalise(x, f"{layer}.input_layernorm")
        y = node(
            "GroupQueryAttention",
            *(project(y, *(f"{layer}.self_attn.{part}" for part in "qkv")), "", ""),
            *(f"past_key_{number}", f"past_value_{number}", last_positions, total, "cos", "sin"),
            also=(f"present_key_{number}", f"present_value_{number}"),
            domain="com.microsoft",
            num_heads=heads,
            kv_num_heads=cached_heads,
            do_rotary=1,
        )
        x = node("Add", x, project(y, f"{layer}.self_attn.o"))
        y = normalise(x, f"{layer}.post_attention_layernorm")
        gate, up = project(y, f"{layer}.mlp.gate"), project(y, f"{layer}.mlp.up")
        y = node("Mul", node("Mul", gate, node("Sigmoid", gate)), up)
        x = node("Add", x, project(y, f"{layer}.mlp.down"))
    new = node("Gather", node("Shape", "input_ids"), "one")
    last = node("Unsqueeze", node("Sub", node("Min", lengths, new), "one"), "second")
    x = normalise(node("GatherND", x, last, batch_dims=1), "model.norm")
    node("Gemm", x, "model.embed_tokens.weight", transB=1)
    return graph.finish("logits")
