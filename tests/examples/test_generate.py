from itertools import islice

import pytest

import pytensor as pt
from tests.support import need, need_installed

pytestmark = pytest.mark.download
STEPS = 12


@pytest.fixture(scope="module")
def example():
    for package in ("huggingface_hub", "onnx", "onnxruntime", "torch", "transformers"):
        need_installed(package)
    return need("examples.generate")


@pytest.fixture(scope="module")
def encode(example):
    tokenizer = example.Tokenizer.from_pretrained(example.REPOSITORY)
    return lambda text: tokenizer.encode(text).ids


@pytest.fixture(scope="module")
def story(example, encode):
    return encode(f"<|im_start|>user\n{example.STORY}\n")


@pytest.fixture(scope="module")
def turn(encode):
    return lambda question: encode(f"{question}<|im_end|>\n<|im_start|>assistant\n")


@pytest.fixture(scope="module")
def model(example):
    with pt.Computation.load(example.export_smollm2(), threads=1) as model:
        yield model


@pytest.fixture(scope="module")
def transformers_reply(example):
    torch, llama = need("torch"), need("transformers").LlamaForCausalLM
    reference = llama.from_pretrained(example.REPOSITORY, dtype=torch.float32)

    def reply(prompt, **settings):
        ids = torch.tensor([prompt])
        settings |= {"attention_mask": torch.ones_like(ids), "do_sample": False}
        return reference.generate(ids, max_new_tokens=STEPS, **settings)[0, len(prompt) :].tolist()

    return reply


def test_replies_after_a_rewind_are_those_of_transformers_with_no_copy_or_leak(
    example, model, story, turn, transformers_reply
):
    turns = [turn(question) for question in example.QUESTIONS]
    with pt.memory.leak_check(), pt.memory.no_copies():
        context = example.Context(model, story, 100)
        replies = [list(islice(context.generate(tokens), STEPS)) for tokens in turns]
        del context
    for tokens, reply in zip(turns, replies, strict=True):
        expected = transformers_reply(story + tokens)
        assert reply == [token for token in expected if token != example.END_OF_TURN]


def test_the_cache_stays_where_it_is_and_refuses_a_text_past_its_capacity(example, model, story):
    context = example.Context(model, story[:2], 6)
    cache = context.io.state["past_key_0"].numpy()
    assert not cache[:, :, 2:].any()
    next(context.generate(story[2:6]))
    assert cache.any(axis=-1).all()
    with pytest.raises(pt.CapacityError):
        next(context.generate(story[2:7]))


@pytest.mark.parametrize("question", ["Where does Ada keep her bees?", "What is 2 + 2?"])
def test_beams_are_those_of_transformers(
    example, model, turn, encode, transformers_reply, question
):
    prompt = encode("<|im_start|>user\n") + turn(question)
    with pt.memory.leak_check():
        reply = example.beam_search(model, prompt, 4, STEPS)
    assert reply == transformers_reply(prompt, num_beams=4, early_stopping=True)


def test_the_script_answers_from_the_story(example, monkeypatch, capsys):
    monkeypatch.setattr(example, "MOST_TOKENS", STEPS)
    example.main(example.QUESTIONS[:1])
    greedy, beams = capsys.readouterr().out.splitlines()[2:4]
    assert "on a roof" in greedy
    assert "on a roof" in beams
