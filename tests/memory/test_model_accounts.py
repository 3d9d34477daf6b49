"""One model's share of the ledger: its name, its figures and its limit."""

import re
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

import pytensor as pt
from pytensor import memory
from tests.onnx_models import model
from tests.support import eventually, need, run_python
from tests.systems import windows_lacks

# A run holds two tables of n * n floats, and its result has n.
OUTER = """(float[n,1] x) => (float[n,1] y) {
    row = Transpose(x)  table = Mul(x, row)  sines = Sin(table)  y = MatMul(sines, x)
}"""
# It holds n floats until it is stopped, or for as many turns as it is told.
HOLDER = """(int64[1] n, int64 turns) => (float[n] y) {
    big = ConstantOfShape <value = float[1] {1}> (n)
    go = Constant <value = bool {1}> ()
    one = ReduceMax <keepdims = 0> (big)
    total = Loop (turns, go, one) <body = step (int64 i, bool on, float a) => (bool go_on, float b)
        { go_on = Identity(on)  b = Abs(a) }>
    y = Mul(big, total)
}"""


@pytest.fixture(autouse=True)
def no_limit_is_left():
    yield
    memory.set_limit(None)


def ones(n):
    return {"x": np.ones((n, 1), "float32")}


def holding(nbytes, turns=1):
    return {"n": np.array([nbytes // 4]), "turns": np.array(turns)}


def test_a_models_figures_are_its_own_runs_and_results():
    first, second = (pt.Computation.load(model(OUTER), memory_limit=n) for n in (10**8, None))
    result = first.run(ones(500))["y"]
    in_use, peak, limit, mapped = first.memory_stats()
    assert (in_use, limit, mapped) == (2000, 10**8, 0)
    assert 10**6 < peak < 3 * 10**6
    assert second.memory_stats() == (0, 0, None, 0)
    memory.reset_peak()
    result.release()
    assert first.memory_stats()[:2] == (0, 2000)


def test_two_models_of_one_name_get_a_row_each():
    since = memory.mark()
    models = [pt.Computation.load(model(OUTER), name="twin", memory_limit=10**7) for _ in range(2)]
    results = [each.run(ones(n)) for each, n in zip(models, (500, 250), strict=True)]
    lines = [re.split(r"\s{2,}", line.strip()) for line in memory.report(since).splitlines()]
    assert [row[:3] for row in lines if "pool" in row and "1 tensor" in row] == [
        ["2.0 kB", "1", "twin"],
        ["1.0 kB", "1", "twin"],
    ]
    assert [row[0] for row in lines if row[2:4] == ["10.0 MB", "twin"]] == ["2.0 kB", "1.0 kB"]
    assert results[0]["y"].describe().name == models[0].name == "twin"


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"memory_limit": -1}, pt.ArgumentError),
        ({"memory_limit": 1e9}, TypeError),
        ({"name": 7}, TypeError),
        ({"name": "a\0b"}, pt.ArgumentError),
    ],
)
def test_a_bad_setting_is_refused_by_name(settings, error):
    with pytest.raises(error, match=next(iter(settings))):
        pt.Computation.load(model(OUTER), **settings)


def test_results_that_are_kept_count_against_the_limit_until_they_go():
    with pt.Computation.load(model(HOLDER), memory_limit=3_500_000, name="small") as limited:
        kept = [limited.run(holding(10**6)) for _ in range(2)]
        with pytest.raises(pt.OutOfMemoryError, match=r"'small'.*memory_limit of 3500000"):
            kept += [limited.run(holding(10**6)) for _ in range(2)]
        kept.clear()
        assert limited.run(holding(10**6))["y"][0].item() == 1


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("whose", ["model", "process"])
def test_only_the_oversized_requests_fail(whose, threads):
    own_limit = 8_000_000 if whose == "model" else None
    with pt.Computation.load(model(OUTER), threads=threads, memory_limit=own_limit) as limited:
        before = memory.stats().bytes_in_use
        memory.set_limit(None if own_limit else before + 8_000_000)

        def serve(n):
            try:
                return round(limited.run(ones(n))["y"][0, 0].item() / np.sin(1))
            except pt.OutOfMemoryError:
                return None

        sizes = [1500 if turn % 20 == 0 else 200 for turn in range(200)]
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(serve, sizes)) == [200 if n == 200 else None for n in sizes]
        assert memory.stats().bytes_in_use == before


@pytest.mark.parametrize("whose", ["model", "process"])
def test_a_run_that_lacks_room_waits_for_it_within_its_deadline_and_holds_nothing(whose):
    own_limit = 10_000_000 if whose == "model" else None
    large = pt.Computation.load(model(HOLDER), threads=1, memory_limit=own_limit)
    small = large if own_limit else pt.Computation.load(model(HOLDER), threads=1)
    before, token = memory.stats().bytes_in_use, pt.CancelToken()
    memory.set_limit(None if own_limit else before + 10_000_000)
    strided = {**holding(2_000_000), "n": np.array([500_000, 0])[::2]}
    with ThreadPoolExecutor(2) as pool:
        long_run = pool.submit(large.run, holding(9_000_000, 2**62), timeout=60, cancel=token)
        assert eventually(lambda: large.memory_stats().bytes_in_use >= 9_000_000)
        with pytest.raises(pt.OutOfMemoryError, match=r"needs 2000000\d bytes or more"):
            small.run(holding(20_000_000))
        with pytest.raises(pt.DeadlineError):
            small.run(strided, timeout=0.05)
        waiting = pool.submit(small.run, strided, timeout=60)
        assert not wait([waiting], 0.1).done
        assert memory.stats().bytes_in_use - before < 9_001_000
        token.cancel()
        assert waiting.result()["y"].nbytes == 2_000_000
    assert isinstance(long_run.exception(), pt.CancelledError)


@pytest.mark.parametrize("threads", [None, 2])
@pytest.mark.parametrize("whose", ["model", "process"])
def test_every_request_that_fits_by_itself_is_answered_and_its_state_advances_once(whose, threads):
    graph = """(float[n,1] x, float[1] count) => (float[n,1] y, float[1] next) {
        next = Add(count, one)  row = Transpose(x)  table = Mul(x, row)  sines = Sin(table)
        both = Add(table, sines)  y = MatMul(both, x) }"""
    own_limit, before = 16_000_000 if whose == "model" else None, memory.stats().bytes_in_use
    memory.set_limit(None if own_limit else before + 16_000_000)
    data = model(graph, one=np.ones(1, "f4"))
    limited = pt.Computation.load(data, threads=threads, memory_limit=own_limit)
    memory.reset_peak()

    def serve(_):
        io = limited.bind()
        io["count"] = np.zeros(1, "f4")
        io.carry({"next": "count"})
        answers = [io.run(ones(900), timeout=120)["y"][0, 0].item() for _ in range(2)]
        return io["count"].item(), [round(each / (1 + np.sin(1))) for each in answers]

    with limited, ThreadPoolExecutor(32) as pool:
        assert list(pool.map(serve, range(32))) == [(2, [900, 900])] * 32
        assert threads or limited.memory_stats().peak_bytes_in_use <= 16_000_000


def test_a_limit_is_hard_with_the_default_threads():
    printed = run_python(f"""
        import numpy as np, pytensor as pt
        from pytensor._core.system import peak_resident_bytes
        limited = pt.Computation.load({model(HOLDER)!r}, memory_limit=50_000_000)
        before = peak_resident_bytes()
        try:
            limited.run({{"n": np.array([400_000_000]), "turns": 1}})
        except pt.OutOfMemoryError:
            print(peak_resident_bytes() - before)
    """)
    assert int(printed) < 50_000_000


def test_a_model_with_more_threads_has_what_it_took_past_the_limit_in_its_peak():
    with pt.Computation.load(model(HOLDER), threads=2, memory_limit=10**6) as limited:
        with pytest.raises(pt.OutOfMemoryError):
            limited.run(holding(10**7))
        assert limited.memory_stats().peak_bytes_in_use >= 10**7


@pytest.mark.parametrize("form", ["misaligned", "strided"])
def test_every_kind_of_staged_input_counts_against_the_limit(form):
    graph = "(float[n] x) => (float y) { y = ReduceSum <keepdims = 0> (x) }"
    raw = np.zeros(32_004, "u1")
    x = raw[1:16_001].view("f4") if form == "misaligned" else raw[:32_000].view("f4")[::2]
    with pytest.raises(pt.OutOfMemoryError, match=r"input 'x' needs a copy.* 16000 .*4096"):
        pt.Computation.load(model(graph), memory_limit=4096).run({"x": x})


@windows_lacks("getrusage")
def test_a_run_on_one_thread_is_never_given_memory_past_the_limit():
    resource = need("resource")
    with pt.Computation.load(model(HOLDER), threads=1, memory_limit=10**6) as limited:
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        with pytest.raises(pt.OutOfMemoryError):
            limited.run(holding(10**10))
        assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 4000


def test_resetting_one_model_leaves_another_the_blocks_that_it_reuses():
    memory.trim()
    staying, going = (pt.Computation.load(model(OUTER), threads=1) for _ in range(2))
    going.run(ones(2500))
    staying.run(ones(500))
    going.reset()
    assert staying.memory_stats().peak_bytes_in_use <= memory.stats().bytes_cached < 20_000_000


def test_a_leak_check_names_the_port_that_holds_a_result():
    with pt.Computation.load(model(OUTER), name="outer") as outer:
        binding = outer.bind()
        words = "held by 1 tensor: output 'y' of a binding of 'outer'"
        with pytest.raises(pt.LeakError, match=words), memory.leak_check():
            binding.run(ones(3))


def test_the_limit_covers_the_copies_that_a_run_makes():
    graph = "(float[n] x) => (float[n] x, float sum) { sum = ReduceSum <keepdims = 0> (x) }"
    echo, x = pt.Computation.load(model(graph), memory_limit=100_000), np.ones(60_000, "float32")
    assert echo.run({"x": x}, ["sum"])["sum"].item() == 60_000
    assert echo.run({"x": x[::6]})["x"].shape == (10_000,)
    with pytest.raises(pt.OutOfMemoryError, match=r"input 'x' needs a copy.* 120000 .*100000"):
        echo.run({"x": x[::2]}, ["sum"])
    with pytest.raises(pt.OutOfMemoryError, match=r"output 'x' needs a copy.* 240000 "):
        echo.run({"x": x})
