"""Real servers, each with two workers, on loopback."""

import http.client
import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from tests import onnx_models
from tests.exec.commands import under_exec
from tests.support import eventually, need_installed

APPLICATION = '''
import json, os, sys, time
from pathlib import Path
import numpy, onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1  # the runtime's threads do not survive a fork
session = onnxruntime.InferenceSession("m.onnx", options)

def answer():
    """It blocks its worker until both have a request."""
    Path(f"{os.getpid()}.busy").touch()
    while len(list(Path().glob("*.busy"))) < 2:
        time.sleep(0.01)
    [y] = session.run(None, {"x": numpy.ones((1, 512), "f4")})
    return json.dumps([os.getpid(), y.tolist(), sys.modules["pytensor"].memory.report()]).encode()

def wsgi(environment, start):
    start("200 OK", [])
    return [answer()]

async def asgi(scope, receive, send):
    body = answer()
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": body})
'''
GUNICORN = "gunicorn --workers 2 --no-control-socket --bind fd://{} app:wsgi"
UVICORN = "uvicorn --workers 2 --lifespan off --timeout-worker-healthcheck 120 --fd {} app:asgi"


def get(port):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request("GET", "/")
        return json.loads(connection.getresponse().read())


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says who maps a file")
@pytest.mark.parametrize("server", [GUNICORN, f"{GUNICORN} --preload", UVICORN])
def test_the_workers_of_a_server_answer_from_one_copy_of_the_weights(server, tmp_path):
    need_installed(server.split()[0])
    weights = np.random.default_rng(0).integers(-9, 9, (512, 512)).astype("f4")
    graph = "(float[n,512] x) => (float[n,512] y) { y = MatMul(x, w) }"
    (tmp_path / "m.onnx").write_bytes(onnx_models.model(graph, w=weights))
    (tmp_path / "app.py").write_text(APPLICATION)
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(2) as clients:
        port, descriptor = listener.getsockname()[1], listener.fileno()
        command = [*under_exec("--cache", "cache"), sys.executable, "-m"]
        command += server.format(descriptor).split()
        with subprocess.Popen(command, cwd=tmp_path, pass_fds=[descriptor]) as process:
            try:
                first = clients.submit(get, port)
                assert eventually(lambda: list(tmp_path.glob("*.busy")))
                answers = [get(port), first.result()]
            finally:
                process.terminate()
    assert process.returncode == 0
    assert len({pid for pid, _, _ in answers}) == 2
    for _, y, report in answers:
        assert y == [weights.sum(0).tolist()]
        assert "m.onnx" in report and " mapped" in report
    assert any("mapped, shared" in report for _, _, report in answers)
    assert len(list((tmp_path / "cache").iterdir())) == 1
