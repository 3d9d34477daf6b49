"""The whole programs still run, and their versions agree. Nothing here is timed."""

import sys

import numpy as np
import pytest
from PIL import Image

from benchmarks import Row
from benchmarks._contest import Version, contest, count_lines
from benchmarks._report import table
from tests.support import need, need_installed

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")


def test_lines_leave_out_the_docstring_comments_and_blanks():
    assert count_lines('"""One.\n\nTwo.\n"""\n\nimport os\n  # why\nx = (\n    1  # one\n)\n') == 4
    assert count_lines("import os\n") == 1


def test_a_target_may_name_its_peer_or_be_a_limit_and_the_best_peer_is_shown_too():
    peers = {"plain": 3.0, "by hand": 1.0}
    named = Row("a", 1.0, peers, speedup=2, against="plain")
    assert named.met
    assert not Row("a", 1.0, peers, speedup=2, against="by hand").met
    assert Row("b", 1e-6, limit=2e-6).met
    late = Row("b", 3e-6, limit=2e-6)
    lines = table("", [named, late], markdown=False).splitlines()
    assert lines[3].split()[-6:] == ["1.00x", "3.00x", "≥", "2x", "plain", "met"]
    assert lines[4].split()[-4:] == ["≤", "2", "µs", "missed"]


@linux_only
@pytest.mark.parametrize("is_exact", [True, False])
def test_versions_whose_answers_differ_are_not_reported(tmp_path, is_exact):
    for package in "onnx", "onnxruntime", "cv2":
        need_installed(package)
    models = need("tests.onnx_models")
    versions, kind = {}, "float[1,3,224,224]"
    for operator in "Identity", "Neg":
        graph = f"({kind} image) => ({kind} logits) {{ logits = {operator}(image) }}"
        (tmp_path / operator).write_bytes(models.model(graph))
        versions[operator] = Version("video_plain", (tmp_path / operator,), is_exact)
    with pytest.raises(AssertionError, match="gives other answers"):
        contest(versions, [np.full((6, 4), 200, "u1")], turn=1, rounds=1, tolerance=1e-3)


def save_thin_llama(smollm2, path):
    """It has SmolLM2's cache and vocabulary, and random weights: a tenth of the work."""
    heads, width = smollm2.HEADS, smollm2.HEADS * smollm2.HEAD_WIDTH
    config = {"num_attention_heads": heads, "num_key_value_heads": heads, "hidden_size": width}
    config |= {"num_hidden_layers": 30, "max_position_embeddings": 128, "vocab_size": 49152}
    config |= {"rope_theta": 1e4, "rms_norm_eps": 1e-5}
    layer = {f"self_attn.{part}_proj": (width, width) for part in "qkvo"}
    layer |= {"mlp.gate_proj": (8, width), "mlp.up_proj": (8, width), "mlp.down_proj": (width, 8)}
    layer |= {"input_layernorm": width, "post_attention_layernorm": width}
    shapes = {f"layers.{n}.{name}": shape for n in range(30) for name, shape in layer.items()}
    shapes |= {"embed_tokens": (49152, width), "norm": width}
    random = np.random.default_rng(0)
    weights = {f"model.{name}.weight": random.random(s, "f4") - 0.5 for name, s in shapes.items()}
    path.write_bytes(smollm2.llama(config, weights).SerializeToString())
    return path


@linux_only
@pytest.mark.download
def test_a_quick_run_of_the_programs_fills_the_chart(tmp_path, monkeypatch):
    for package in "av", "cv2", "matplotlib", "onnx", "onnxruntime", "silero_vad", "tokenizers":
        need_installed(package)
    smollm2 = need("examples.models.smollm2")
    thin = save_thin_llama(smollm2, tmp_path / "llama.onnx")
    monkeypatch.setattr(smollm2, "export_smollm2", lambda: thin)
    rows = [row for row in need("benchmarks.programs").rows(quick=True) if row.program]
    assert [row.unit for row in rows] == ["seconds", "bytes", "lines"] * 5
    assert all(row.met is not False for row in rows if row.unit == "lines")
    need("benchmarks._chart").draw(rows, "A machine.", tmp_path / "speed.png")
    with Image.open(tmp_path / "speed.png") as chart:
        assert chart.width > 1000
