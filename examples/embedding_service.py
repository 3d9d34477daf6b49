"""Serve embeddings from several processes, with a deadline, a budget, and a model swapped live.

    pip install ".[onnx]" huggingface_hub "tokenizers<1"
    python examples/embedding_service.py         # shows it at work, and stops
    python examples/embedding_service.py 8000    # serves on that port; type a model's path to swap
    curl -d '["A sentence.", "Another."]' http://127.0.0.1:8000

It listens on loopback only. The first run downloads Xenova/all-MiniLM-L6-v2, in float32 (90 MB)
and quantized (23 MB).
"""

import json
import multiprocessing
import signal
import socket
import sys
import threading
import urllib.error
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

sys.path.append(str(Path(__file__).parent.parent))  # For examples.models.

import pytensor as pt
from examples.models import download, kept_path

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS, MOST_TEXTS, MOST_BODY_BYTES = 256, 256, 1_000_000


@dataclass(frozen=True)
class Settings:
    tokenizer: Path
    cache: Path
    """A folder. The workers map the weights from here, so they share one copy."""
    deadline_seconds: float = 5
    budget_bytes: int = 64_000_000
    """For all of one worker's runs together. Past it, the largest fails and the others go on."""


class Worker(ThreadingHTTPServer):
    """One process's server, with a thread for each request. They all share its model."""

    daemon_threads = False  # Closing waits for the requests in flight.

    def __init__(self, listener: socket.socket, settings: Settings) -> None:
        super().__init__(listener.getsockname(), Handler, bind_and_activate=False)
        self.socket.close()
        listener.setblocking(False)  # A client wakes every worker, and only one gets it.
        self.socket, self.settings = listener, settings
        self.tokenizer = Tokenizer.from_file(str(settings.tokenizer))
        self.tokenizer.enable_padding()
        self.tokenizer.enable_truncation(MOST_TOKENS)

    def load(self, path: Path) -> None:
        cache, budget = self.settings.cache, self.settings.budget_bytes
        model = pt.Computation.load(path, threads=1, cache=cache, memory_limit=budget)
        self.embed(model, ["A model that cannot answer never replaces one that can."])
        # Requests in flight keep the old model, which is freed when the last of them is done.
        self.model = model

    def embed(self, model: pt.Computation, texts: list[str]) -> np.ndarray:
        """A unit vector for each text."""
        encodings = self.tokenizer.encode_batch(texts)
        ids = np.array([encoding.ids for encoding in encodings])
        mask = np.array([encoding.attention_mask for encoding in encodings])
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = model.run(feed, timeout=self.settings.deadline_seconds)["last_hidden_state"]
        sums = np.einsum("btw,bt->bw", states.numpy(), mask.astype(np.float32))
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


class Handler(BaseHTTPRequestHandler):
    server: Worker
    timeout = 30  # For a client that stalls.

    def do_POST(self) -> None:
        model = self.server.model
        try:
            vectors = self.server.embed(model, self.read_texts())
        except pt.DeadlineError as error:
            self.reply(HTTPStatus.GATEWAY_TIMEOUT, error=str(error))
        except pt.OutOfMemoryError as error:
            self.reply(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, error=str(error))
        except (ValueError, TypeError, RecursionError) as error:
            self.reply(HTTPStatus.BAD_REQUEST, error=str(error))
        else:
            self.reply(HTTPStatus.OK, model=model.name, vectors=vectors.tolist())

    def read_texts(self) -> list[str]:
        size = int(self.headers.get("Content-Length", 0))
        if not 0 < size <= MOST_BODY_BYTES:
            raise ValueError(f"the body must have 1 to {MOST_BODY_BYTES} bytes")
        texts = json.loads(self.rfile.read(size))
        if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
            raise ValueError("the body must be a JSON list of strings")
        if not 0 < len(texts) <= MOST_TEXTS:
            raise ValueError(f"a request must have 1 to {MOST_TEXTS} texts")
        return texts

    def reply(self, status: HTTPStatus, **fields: object) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(fields).encode())

    def log_message(self, *_: object) -> None:
        pass


def work(listener: socket.socket, settings: Settings, parent: Connection) -> None:
    """A worker's life. It loads each model that its parent names, until the parent has gone."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    with Worker(listener, settings) as worker:
        serving = threading.Thread(target=worker.serve_forever, args=(0.1,))
        with suppress(EOFError, ConnectionError):
            while path := parent.recv():
                try:
                    worker.load(path)
                except Exception as error:
                    parent.send(f"{path} cannot be served: {error}")
                    continue
                if not serving.is_alive():
                    serving.start()
                parent.send(None)
        if serving.is_alive():
            worker.shutdown()


class Service:
    """Worker processes that take turns at one socket. They answer once `load` has been called."""

    def __init__(self, settings: Settings, workers: int, port: int = 0) -> None:
        context = multiprocessing.get_context("spawn")
        self.workers = []
        with socket.create_server(("127.0.0.1", port)) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            for _ in range(workers):
                ours, theirs = context.Pipe()
                process = context.Process(target=work, args=(listener, settings, theirs))
                process.start()
                theirs.close()
                self.workers.append((process, ours))

    def load(self, path: Path) -> None:
        """Serve this model from now on. The workers load it in turn, and all keep answering."""
        for _, pipe in self.workers:
            pipe.send(path)
            if refusal := pipe.recv():
                raise ValueError(refusal)

    def close(self) -> None:
        for process, pipe in self.workers:
            pipe.close()
            process.join()


def ask(url: str, texts: object) -> tuple[int, dict[str, Any]]:
    """A client: the reply's status and fields."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(url, json.dumps(texts).encode()) as reply:
            return reply.status, json.load(reply)
    except urllib.error.HTTPError as reply:
        with reply:
            return reply.code, json.load(reply)


def show(service: Service) -> None:
    """Four clients keep asking while one request is far too large, and the model is swapped."""
    done = threading.Event()

    def client() -> Counter[str]:
        outcomes: Counter[str] = Counter()
        while not done.is_set():
            status, fields = ask(service.url, ["It rained.", "Let the dough rise."])
            outcomes[f"answered by {fields['model']}" if status == 200 else "failed"] += 1
        return outcomes

    with ThreadPoolExecutor(4) as threads:
        clients = [threads.submit(client) for _ in range(4)]
        try:
            print("Too large:", *ask(service.url, ["word " * MOST_TOKENS] * 64))
            service.load(download(REPOSITORY, "onnx/model_quantized.onnx"))
            done.wait(0.5)
        finally:
            done.set()
    for outcome, count in sum((each.result() for each in clients), Counter[str]()).items():
        print(f"{count} requests {outcome}")


def serve(service: Service) -> None:
    print(f"Serving on {service.url}. Type a model's path to swap it in. Ctrl-C stops.", flush=True)
    with suppress(KeyboardInterrupt):
        for line in sys.stdin:
            try:
                service.load(Path(line.strip()))
            except ValueError as error:
                print(error, file=sys.stderr)
        threading.Event().wait()


def main(port: int | None) -> None:
    settings = Settings(download(REPOSITORY, "tokenizer.json"), kept_path("mapped"))
    with closing(Service(settings, workers=2, port=port or 0)) as service:
        service.load(download(REPOSITORY, "onnx/model.onnx"))
        (show if port is None else serve)(service)


if __name__ == "__main__":
    if sys.argv[2:] or not all(port.isdecimal() and int(port) < 65536 for port in sys.argv[1:]):
        sys.exit("usage: embedding_service.py [PORT]")
    main(int(sys.argv[1]) if sys.argv[1:] else None)
