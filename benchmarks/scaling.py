"""Two threads, ten times the data, and a copy's extra memory.

Both sizes of each pair are past the last cache, so that the same memory serves them.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import pytensor as pt
from benchmarks import Row, Work, aligned, best_times
from benchmarks._copying import NORMALISE, copier, noise
from benchmarks._memory import peak_growth
from benchmarks._plain_loop import plain_loop


def _normalising(frame_count: int, size: tuple[int, int] = (2160, 3840)) -> Work:
    src = pt.as_tensor(noise((frame_count, *size, 3), "uint8"), layout="NHWC")
    dst = pt.as_tensor(aligned((frame_count, 3, *size), "float32"), layout="NCHW")
    return copier(dst, src, **NORMALISE)


def _transposing(side: int) -> Work:
    src = noise((side, side), "float32")
    return copier(pt.as_tensor(aligned(src.shape, "float32")), pt.as_tensor(src.T))


def _converting(count: int) -> Work:
    src = noise((count,), "float32")
    return copier(pt.as_tensor(aligned(src.shape, "float16")), pt.as_tensor(src))


def _on_threads(count: int, work: Work) -> Work:
    def run() -> object:
        pt.set_num_threads(count)
        return work()

    return run


def _two_threads(size: tuple[int, int]) -> Row:
    """Here the plain loop has two threads too."""
    work = _normalising(1, size)
    half = (3 * size[0] * size[1] // 2,)
    loops = [plain_loop(aligned(half, "float32").data, aligned(half, "uint8").data) for _ in (0, 1)]
    with ThreadPoolExecutor(2) as threads:
        two, one, loop = best_times(
            [
                _on_threads(2, work),
                _on_threads(1, work),
                lambda: list(threads.map(lambda each: each(), loops)),
            ],
            effort=3,
        )
    name = "4K RGB to float32 CHW, on two threads"
    return Row(name, two, {"one thread": one}, speedup=1.5, plain_loop=loop)


def _growth(name: str, make: Callable[[int], Work], small: int, large: int) -> Row:
    pt.set_num_threads(1)
    first, second = best_times([make(small), make(large)])
    # A tenth of slack, for the part of the smaller copy that the cache still holds.
    return Row(f"{name}, ten times the data", second, {"10 x a tenth": 10 * first}, speedup=0.9)


def _extra_memory(side: int) -> Row:
    setup = f"""
import pytensor as pt
planes, pixels = pt.empty((3, {side}, {side})), pt.empty(({side}, {side}, 3), "uint8")
planes.numpy()[...] = pixels.numpy()[...] = 1
"""
    work = """
planes.copy_from(pixels.transpose((2, 0, 1)), scale=2)
pixels.copy_from(planes.transpose((2, 1, 0)))
planes[0].copy_from(planes[1].transpose((1, 0)))
"""
    name = f"extra memory of three copies of {side}x{side}"
    return Row(name, peak_growth(setup, work), {"the limit": 1e6}, "bytes", speedup=1)


def rows(quick: bool) -> Iterator[Row]:
    shrink = 10 if quick else 1
    frame = (2160 // shrink, 3840 // shrink)
    yield _two_threads(frame)
    yield _growth("4K RGB to float32 CHW", lambda count: _normalising(count, frame), 1, 10)
    # Rows are whole cache lines at both sizes.
    yield _growth("float32 transpose", _transposing, 4000 // shrink, 12656 // shrink)
    yield _growth("float32 to float16", _converting, 2**24 // shrink, 10 * 2**24 // shrink)
    yield _extra_memory(4096 // shrink)
