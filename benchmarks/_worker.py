"""A serving process with one runtime and nothing else in it, so that its memory can be compared."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np

Inputs = dict[str, np.ndarray]
Model = Callable[[Inputs], np.ndarray]

OURS, PLAIN, SHRINKING = "pytensor", "onnxruntime", "with arena shrinkage"
NO_ARENA, SAVED = "with no arena", "saved by hand"


class Worker:
    """The parent's end. Each method waits for the process to do the work."""

    def __init__(self, runtime: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__, runtime],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def _ask(self, *request: object) -> Any:
        assert self._process.stdin and self._process.stdout
        print(json.dumps(request, default=str), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def load(self, path: Path, cache: Path | None = None) -> float:
        """The seconds that it took. The model before it is dropped first."""
        return float(self._ask("load", path, cache))

    def run(self, *shape: int) -> tuple[float, float]:
        """The seconds that a batch of tokens or pictures took, and the result's first element."""
        seconds, answer = self._ask("run", *shape)
        return seconds, answer

    def memory(self, *fields: str) -> int:
        """The sum of these figures of /proc/PID/smaps_rollup, in bytes."""
        text = Path(f"/proc/{self._process.pid}/smaps_rollup").read_text()
        return 1024 * sum(map(int, re.findall(rf"^(?:{'|'.join(fields)}): +(\d+)", text, re.M)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()


def inputs_of(*shape: int) -> Inputs:
    """Tokens for MiniLM if the shape has two axes, and otherwise pictures for ResNet-50."""
    if len(shape) != 2:
        return {"image": np.full(shape, 0.5, np.float32)}
    ones = np.ones(shape, np.int64)
    return {"input_ids": 2000 * ones, "attention_mask": ones, "token_type_ids": 0 * ones}


def _load_ours(path: str, cache: str | None) -> Model:
    import pytensor as pt

    model = pt.Computation.load(path, threads=1, cache=cache)
    return lambda inputs: next(iter(model.run(inputs).values())).numpy()


def _save_optimized(path: str, cache: str) -> Path:
    """With its packed weights in a file beside it, which the runtime maps. It is saved once."""
    import onnxruntime

    saved = Path(f"{cache}-by-hand", Path(path).name)
    if not saved.exists():
        saved.parent.mkdir(exist_ok=True)
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath, options.log_severity_level = str(saved), 3
        for key, value in (
            ("optimized_model_external_initializers_file_name", f"{saved.name}.weights"),
            ("optimized_model_external_initializers_min_size_in_bytes", "4096"),
            ("save_external_prepacked_constant_initializers", "1"),
        ):
            options.add_session_config_entry(f"session.{key}", value)
        # In another process, so that this one's memory is as if it had found the file there.
        if (child := os.fork()) == 0:
            try:
                onnxruntime.InferenceSession(path, options)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
    return saved


def _load_plain(path: str, cache: str | None, runtime: str) -> Model:
    import onnxruntime

    options, run_options = onnxruntime.SessionOptions(), onnxruntime.RunOptions()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = runtime != NO_ARENA
    if runtime == SHRINKING:
        run_options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    if runtime == SAVED and cache:
        path = str(_save_optimized(path, cache))
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    return lambda inputs: session.run(None, inputs, run_options)[0]


def _serve(runtime: str) -> None:
    models: list[Model] = []
    for line in sys.stdin:
        command, *arguments = json.loads(line)
        if command == "load":
            path, cache = arguments
            models.clear()
            start = time.perf_counter()
            is_ours = runtime == OURS
            models.append(_load_ours(path, cache) if is_ours else _load_plain(path, cache, runtime))
            print(time.perf_counter() - start, flush=True)
        else:
            inputs = inputs_of(*arguments)
            start = time.thread_time()  # a run stays on this thread, page faults included
            answer = float(models[0](inputs).flat[0])
            print(json.dumps([time.thread_time() - start, answer]), flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
