import numpy as np
import pytest

import pytensor as pt
from tests.support import need, need_installed, run_python

pytestmark = pytest.mark.download


@pytest.fixture(scope="module")
def example():
    for package in ("huggingface_hub", "onnxruntime", "tokenizers"):
        need_installed(package)
    return need("examples.embed")


def test_it_agrees_with_plain_onnxruntime_with_no_copy_or_leak(example):
    sentences = [*example.SENTENCES, "", "Grüße aus Köln", "far too long " * 200, "Short."]
    path = example.download(example.REPOSITORY, "onnx/model.onnx")
    with pt.memory.leak_check(), pt.memory.no_copies(), pt.Computation.load(path) as model:
        vectors = example.embed(model, sentences)

    session = need("onnxruntime").InferenceSession(path)
    tokenizer = example.Tokenizer.from_pretrained(example.REPOSITORY)
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    for sentence, vector in zip(sentences, vectors, strict=True):
        encoding = tokenizer.encode(sentence)
        feed = {
            "input_ids": np.array([encoding.ids]),
            "attention_mask": np.array([encoding.attention_mask]),
            "token_type_ids": np.array([encoding.type_ids]),
        }
        mean = session.run(None, feed)[0][0].mean(axis=0)
        np.testing.assert_allclose(vector, mean / np.linalg.norm(mean), atol=1e-6)


def test_the_script_answers_a_question_on_memory_with_the_leak(example):
    printed = run_python(f"import runpy; runpy.run_path({example.__file__!r}, run_name='__main__')")
    assert "never freed" in printed.splitlines()[2]
    assert "0 bytes of hidden copies, 0 bytes still in use" in printed
