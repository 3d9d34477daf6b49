"""A process that serves requests with a published package. It knows nothing of pytensor.

Its arguments are the package, "on" or "off" for ONNX Runtime's arena, and the model's files. Each
line of its input is a request in JSON, and it answers with the CPU seconds and the result.
"""

import hashlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Serve = Callable[[Any], object]


def read_pages(has_arena: bool) -> Serve:
    import rapidocr

    models = Path(rapidocr.__file__).with_name("models")  # given their paths, it downloads nothing
    parts = "Det", "Cls", "Rec"
    engine = rapidocr.RapidOCR(
        params={
            **{f"{part}.model_path": str(*models.glob(f"*_{part.lower()}_*")) for part in parts},
            "Global.log_level": "error",
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
            "EngineConfig.onnxruntime.enable_cpu_mem_arena": has_arena,
        }
    )
    return lambda path: engine(path).txts


def speak(has_arena: bool, model: str, config: str) -> Serve:
    import onnxruntime
    from piper import PiperConfig, PiperVoice, SynthesisConfig

    options = onnxruntime.SessionOptions()  # `PiperVoice.load` has no way to give these two
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, has_arena
    voice = PiperVoice(
        session=onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"]),
        config=PiperConfig.from_dict(json.loads(Path(config).read_bytes())),
    )
    no_noise = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return lambda text: [_digest(x.audio_int16_bytes) for x in voice.synthesize(text, no_noise)]


def embed(has_arena: bool, folder: str) -> Serve:
    from fastembed import TextEmbedding

    model = TextEmbedding(
        "sentence-transformers/all-MiniLM-L6-v2",
        cache_dir=folder,
        specific_model_path=folder,  # given this, it downloads nothing
        threads=1,
        enable_cpu_mem_arena=has_arena,
    )
    return lambda texts: [_digest(vector.tobytes()) for vector in model.embed(texts)]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def main(package: str, arena: str, *files: str) -> None:
    loaders: dict[str, Callable[..., Serve]]
    loaders = {"rapidocr": read_pages, "piper": speak, "fastembed": embed}
    serve = loaders[package](arena == "on", *files)
    for line in sys.stdin:
        start = time.process_time()  # of every thread, page faults included
        result = serve(json.loads(line))
        print(json.dumps([time.process_time() - start, result]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
