import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from tests.support import eventually, need, need_installed

pytestmark = pytest.mark.download
TEXTS = ["It rained.", "Grüße aus Köln", "The night train to Vienna leaves after midnight.", ""]
OVERSIZED = ["word " * 300] * 64


@pytest.fixture(scope="module")
def example():
    for package in ("huggingface_hub", "onnxruntime", "tokenizers"):
        need_installed(package)
    return need("examples.embedding_service")


@pytest.fixture(scope="module")
def paths(example):
    names = "onnx/model.onnx", "onnx/model_quantized.onnx"
    return [example.download(example.REPOSITORY, name) for name in names]


@pytest.fixture(scope="module")
def settings(example, tmp_path_factory):
    tokenizer = example.download(example.REPOSITORY, "tokenizer.json")
    return example.Settings(tokenizer, tmp_path_factory.mktemp("cache"), deadline_seconds=60)


@pytest.fixture(scope="module")
def service(example, settings, paths):
    with closing(example.Service(settings, workers=2)) as service:
        service.load(paths[0])
        yield service
    assert [process.exitcode for process, _ in service.workers] == [0, 0]


def plain_vectors(example, path):
    session = need("onnxruntime").InferenceSession(path)
    tokenizer = example.Tokenizer.from_pretrained(example.REPOSITORY)
    tokenizer.no_padding()
    for text in TEXTS:
        ids = np.array([tokenizer.encode(text).ids])
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        mean = session.run(None, feed)[0][0].mean(axis=0)
        yield mean / np.linalg.norm(mean)


def test_no_request_is_lost_to_an_oversized_one_or_a_swap(example, service, paths, tmp_path):
    replies, done = [], threading.Event()

    def client(number):
        while not done.wait(0.01):
            replies.append((number, *example.ask(service.url, [TEXTS[number]])))

    def all_are_answered_again():
        seen = len(replies)
        return eventually(lambda: len({number for number, *_ in replies[seen:]}) == len(TEXTS))

    (tmp_path / "broken.onnx").write_bytes(paths[1].read_bytes()[:1000])
    with ThreadPoolExecutor(len(TEXTS)) as threads:
        clients = [threads.submit(client, number) for number in range(len(TEXTS))]
        try:
            assert all_are_answered_again()
            assert [example.ask(service.url, OVERSIZED)[0] for _ in range(3)] == [413] * 3
            with pytest.raises(ValueError, match=r"broken\.onnx cannot be served"):
                service.load(tmp_path / "broken.onnx")
            service.load(paths[1])
            after_swap = {example.ask(service.url, TEXTS)[1]["model"] for _ in range(4)}
            assert all_are_answered_again()
            service.load(paths[0])
        finally:
            done.set()
    for each in clients:
        each.result()  # A connection that was dropped raises here.

    assert {status for _, status, _ in replies} == {200}
    expected = {path.name: list(plain_vectors(example, path)) for path in paths}
    assert {fields["model"] for *_, fields in replies} == expected.keys()
    assert after_swap == {paths[1].name}
    for number, _, fields in replies:
        np.testing.assert_allclose(
            fields["vectors"][0], expected[fields["model"]][number], atol=1e-5
        )


def test_texts_of_one_request_do_not_change_each_other(example, service, paths):
    _, fields = example.ask(service.url, TEXTS)
    np.testing.assert_allclose(fields["vectors"], list(plain_vectors(example, paths[0])), atol=1e-5)


@pytest.mark.parametrize("body", ["one text", [], [1], ["a"] * 257])
def test_a_request_that_is_not_a_few_texts_is_refused(example, service, body):
    status, fields = example.ask(service.url, body)
    assert status == 400
    assert "must" in fields["error"]


def test_a_slow_request_ends_at_the_deadline_and_the_worker_goes_on(example, settings, paths):
    hurried = replace(settings, deadline_seconds=0.5, budget_bytes=2_000_000_000)
    with closing(example.Service(hurried, workers=1)) as service:
        service.load(paths[0])
        assert service.url.startswith("http://127.0.0.1:")
        assert example.ask(service.url, OVERSIZED)[0] == 504
        assert example.ask(service.url, TEXTS)[0] == 200
