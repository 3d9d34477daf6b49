from itertools import islice

import numpy as np
import pytest

import pytensor as pt
from tests.support import need, need_installed, run_python

pytestmark = pytest.mark.download
STEPS = 24


@pytest.fixture(scope="module")
def example():
    for package in ("onnxruntime", "onnxscript", "torch", "transformers"):
        need_installed(package)
    return need("examples.generate")


@pytest.fixture(scope="module")
def tokenizer(example):
    return example.Tokenizer.from_pretrained(example.REPOSITORY)


@pytest.fixture(scope="module")
def model(example):
    with pt.Computation.load(example.export_distilgpt2()) as model:
        yield model


@pytest.fixture(scope="module")
def plain_loop(example):
    session = need("onnxruntime").InferenceSession(example.export_distilgpt2())
    names = [port.name for port in session.get_inputs()]

    def loop(prompt):
        tokens, ids, cache = [], prompt, [np.empty((1, 12, 0, 64), np.float32)] * 12
        for _ in range(STEPS):
            feed = dict(zip(names, [np.array([ids]), *cache], strict=True))
            logits, *cache = session.run(None, feed)
            ids = [int(logits.argmax())]
            tokens += ids
        return tokens

    return loop


@pytest.mark.parametrize("text", ["The first computers were built", "Hello"])
def test_it_agrees_with_a_plain_loop_with_no_copy_or_leak(
    example, tokenizer, model, plain_loop, text
):
    prompt = tokenizer.encode(text).ids
    with pt.memory.leak_check(), pt.memory.no_copies():
        tokens = list(islice(example.generate(model, prompt), STEPS))
    assert tokens == plain_loop(prompt)


def test_the_export_agrees_with_pytorch_run_without_a_cache(example, tokenizer, plain_loop):
    torch = need("torch")
    reference = need("transformers").GPT2LMHeadModel.from_pretrained(example.REPOSITORY)
    prompt = tokenizer.encode(example.PROMPT).ids
    tokens = plain_loop(prompt)
    with torch.no_grad():
        logits = reference(torch.tensor([prompt + tokens]), use_cache=False).logits
    assert logits[0, len(prompt) - 1 : -1].argmax(-1).tolist() == tokens


def test_only_the_newest_cache_is_held(example, tokenizer, model):
    prompt = tokenizer.encode(example.PROMPT).ids
    before = pt.memory.stats().bytes_in_use
    tokens = example.generate(model, prompt)
    assert len(list(islice(tokens, STEPS))) == STEPS
    cache_bytes, logits_bytes = 12 * 768 * 4 * (len(prompt) + STEPS - 1), 50257 * 4
    assert pt.memory.stats().bytes_in_use - before == cache_bytes + logits_bytes


def test_the_script_prints_the_plain_loop_s_text(example, tokenizer, plain_loop):
    printed = run_python(f"import runpy; runpy.run_path({example.__file__!r}, run_name='__main__')")
    prompt = tokenizer.encode(example.PROMPT).ids
    assert tokenizer.decode(prompt + plain_loop(prompt)) in printed
    assert "0 bytes of hidden copies, 0 bytes still in use" in printed
