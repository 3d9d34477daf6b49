import asyncio

import numpy as np
import pytest

import pytensor as pt
from tests.support import need, need_installed

pytestmark = pytest.mark.download
STEPS = 8


@pytest.fixture(scope="module")
def example():
    for package in ("huggingface_hub", "onnx", "onnxruntime", "torch", "transformers"):
        need_installed(package)
    return need("examples.chat_server")


@pytest.fixture(scope="module")
def model(example):
    with pt.Computation.load(example.smollm2.export_smollm2(), threads=1) as model:
        yield model


@pytest.fixture(scope="module")
def transformers_replies(example):
    torch, transformers = need("torch"), need("transformers")
    repository = example.smollm2.REPOSITORY
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    reference = transformers.LlamaForCausalLM.from_pretrained(repository, dtype=torch.float32)

    def replies(questions):
        chat = [{"role": "system", "content": example.SYSTEM}]
        for question in questions:
            chat.append({"role": "user", "content": question})
            prompt = tokenizer.apply_chat_template(
                chat, add_generation_prompt=True, return_dict=True, return_tensors="pt"
            )
            tokens = reference.generate(**prompt, max_new_tokens=STEPS, do_sample=False)[0]
            reply = tokenizer.decode(
                tokens[prompt["input_ids"].shape[1] :], skip_special_tokens=True
            )
            chat.append({"role": "assistant", "content": reply})
            yield reply

    return lambda questions: list(replies(questions))


def serve(example, model, users):
    """What `users(port)` returns, once every connection has ended."""

    async def main():
        chat = example.Chat(model)
        async with await chat.start(0) as server, asyncio.timeout(300):
            found = await users(server.sockets[0].getsockname()[1])
            while chat.streams.open_count > 1:
                await asyncio.sleep(0.01)
        return found

    return asyncio.run(main())


def test_users_who_come_and_go_get_the_replies_of_transformers(
    example, model, transformers_replies, monkeypatch
):
    monkeypatch.setattr(example, "MOST_TOKENS", STEPS)
    talks = [example.QUESTIONS[:2], example.QUESTIONS[2:], ["Hello!"]]

    async def leave_and_let_another_come(port):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"Tell me a story.\n")
        await reader.read(1)
        writer.transport.abort()
        return await example.ask(port, talks[2])

    def users(port):
        early = (example.ask(port, talk) for talk in talks[:2])
        return asyncio.gather(*early, leave_and_let_another_come(port))

    assert serve(example, model, users) == [transformers_replies(talk) for talk in talks]


def test_a_text_past_the_capacity_is_told_so(example, model, monkeypatch):
    monkeypatch.setattr(example, "CAPACITY", 48)
    (reply,) = serve(example, model, lambda port: example.ask(port, ["honey " * 40]))
    assert "capacity" in reply


def test_prompts_that_are_padded_on_the_right_get_their_own_last_tokens(example, model):
    smollm2, prompts = example.smollm2, [[504, 3575, 282, 4649, 314], [6403, 1980]]

    def logits(ids, mask):
        empty = np.empty((len(ids), smollm2.HEADS, 0, smollm2.HEAD_WIDTH), "f4")
        inputs = {"input_ids": np.array(ids), "attention_mask": np.array(mask)}
        return model.run(inputs | dict.fromkeys(smollm2.CACHE.values(), empty))["logits"].numpy()

    padded = logits([prompts[0], [*prompts[1], 0, 0, 0]], [[1] * 5, [1, 1, 0, 0, 0]])
    alone = [logits([ids], [[1] * len(ids)])[0] for ids in prompts]
    np.testing.assert_allclose(padded, alone, atol=1e-3)


def test_a_token_on_a_past_is_not_padded_into_a_prompt(example, model):
    smollm2, text = example.smollm2, [504, 3575, 282, 4649, 314]
    shapes = dict.fromkeys(smollm2.CACHE.values(), (1, smollm2.HEADS, 16, smollm2.HEAD_WIDTH))
    ragged = ["input_ids", "attention_mask"]
    chats = model.streams(smollm2.CACHE, shapes, slots=3, in_place=True, ragged=ragged)

    def step(start, end):
        return {"input_ids": np.array([text[start:end]]), "attention_mask": np.ones((1, end), "i8")}

    a, b, c = chats.open(), chats.open(), chats.open()
    expected = chats.run({a: step(0, 2), b: step(0, 3)})[b]["logits"]
    found = chats.run({a: step(2, 3), c: step(0, 5)})[a]["logits"]
    np.testing.assert_allclose(found, expected, atol=1e-3)
