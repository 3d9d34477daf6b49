"""A chat server whose users share one SmolLM2, one system prompt, and each run of the model.

    pip install ".[onnx]" huggingface_hub "tokenizers<1"
    python examples/chat_server.py              # a few users come, ask and leave
    python examples/chat_server.py --port 8765  # then: nc 127.0.0.1 8765

A connection is a conversation. Each line that it sends gets a reply, which ends with a NUL and a
new line. The first run downloads HuggingFaceTB/SmolLM2-135M-Instruct (270 MB) and writes it as
ONNX, in Hugging Face's cache.
"""

import argparse
import asyncio
import sys
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, closing, suppress
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

sys.path.append(str(Path(__file__).parent.parent))  # For examples.models.

import pytensor as pt
from examples.models import download, smollm2

SYSTEM = "You work at Ada's honey shop in Lisbon. A jar costs six euros. Answer in one sentence."
QUESTIONS = ["How much is a jar?", "Where is the shop?", "What do you sell?"]
MOST_USERS, CAPACITY, MOST_TOKENS = 16, 2048, 48
END_OF_REPLY = b"\0\n"


async def read(stream: pt.Stream, tokens: Sequence[int], start: int) -> int:
    """The likeliest token after `tokens`, which follow `start` others in the stream's cache."""
    mask = np.ones((1, start + len(tokens)), np.int64)
    results = await stream.run_async({"input_ids": np.array([tokens]), "attention_mask": mask})
    return int(results["logits"].numpy().argmax())


class Chat:
    def __init__(self, model: pt.Computation) -> None:
        self.tokenizer = Tokenizer.from_file(str(download(smollm2.REPOSITORY, "tokenizer.json")))
        self.tokenizer.encode_special_tokens = True  # What a user types is only ever text.
        shapes = dict.fromkeys(
            smollm2.CACHE.values(), (1, smollm2.HEADS, CAPACITY, smollm2.HEAD_WIDTH)
        )
        self.streams = model.streams(
            smollm2.CACHE, shapes, slots=1 + MOST_USERS, in_place=True, ragged=["attention_mask"]
        )
        self.system = self.streams.open()
        self.prompt = self.turn("system", SYSTEM)

    def turn(self, role: str, text: str | None = None) -> list[int]:
        """In the model's chat template. With no text, the turn is left for the model to write."""
        start = [smollm2.START_OF_TURN, *self.tokenizer.encode(f"{role}\n{text or ''}").ids]
        return start if text is None else start + self.end_of_turn()

    def end_of_turn(self) -> list[int]:
        return [smollm2.END_OF_TURN, *self.tokenizer.encode("\n").ids]

    async def start(self, port: int) -> asyncio.Server:
        await read(self.system, self.prompt, 0)
        return await asyncio.start_server(self.serve, "127.0.0.1", port)

    async def converse(self, lines: asyncio.StreamReader) -> AsyncGenerator[bytes, None]:
        with self.system.fork() as stream:  # It has read the prompt, whose pages it shares.
            length, unread = len(self.prompt), list[int]()
            async for line in lines:
                unread += self.turn("user", line.decode(errors="replace").strip())
                unread += self.turn("assistant")
                decoder = DecodeStream(skip_special_tokens=True)
                for _ in range(MOST_TOKENS):
                    token = await read(stream, unread, length)
                    length, unread = length + len(unread), []
                    if token == smollm2.END_OF_TURN:
                        break
                    unread = [token]
                    yield (decoder.step(self.tokenizer, token) or "").encode()
                unread += self.end_of_turn()
                yield END_OF_REPLY

    async def serve(self, lines: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async with aclosing(self.converse(lines)) as pieces:
            try:
                async for piece in pieces:
                    writer.write(piece)
                    await writer.drain()  # This raises once the user has left.
            except (pt.CapacityError, ValueError) as error:  # Too many users, or too long a text.
                writer.write(f"[{error}]".encode() + END_OF_REPLY)
            except ConnectionError:
                pass
            finally:
                writer.close()


async def ask(port: int, questions: Sequence[str]) -> list[str]:
    """One user's conversation."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with closing(writer):
        writer.write("".join(f"{question}\n" for question in questions).encode())
        replies = [await reader.readuntil(END_OF_REPLY) for _ in questions]
    return [reply.removesuffix(END_OF_REPLY).decode() for reply in replies]


async def main(port: int | None) -> None:
    with pt.Computation.load(smollm2.export_smollm2()) as model:
        chat = Chat(model)
        async with await chat.start(port or 0) as server:
            bound = server.sockets[0].getsockname()[1]
            print(f"Listening on 127.0.0.1:{bound}.", flush=True)
            if port is not None:
                await server.serve_forever()
            replies = await asyncio.gather(*(ask(bound, [question]) for question in QUESTIONS))
            for question, (reply,) in zip(QUESTIONS, replies, strict=True):
                print(f"{question}\n  {reply}")
            print(pt.memory.report())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--port", type=int, help="serve here until interrupted; 0 is any free port")
    with suppress(KeyboardInterrupt):
        asyncio.run(main(parser.parse_args().port))
