"""Speed beside the alternatives, measured side by side: `python -m benchmarks [GROUP...]`.

To add a group, add one module here. Its name, which has no leading underscore, is the group's, the
first line of its docstring is the title, and it runs in a process of its own:

    '''Saving an array.'''

    def rows(quick: bool) -> Iterator[Row]:
        yield compare("1 MB", ours, {"NumPy": theirs}, speedup=1, tolerance=None)

`compare` times callables in turn, after checking that their answers agree. A `Row` can also be made
directly, from any time or size of which less is better. With `quick`, a group only has to show that
it runs, in a few seconds. One whose import raises `ModuleNotFoundError` is reported as not run.
"""

from benchmarks._rows import Row
from benchmarks._timing import Work, aligned, best_times, compare, keep_freed_pages

__all__ = ["Row", "Work", "aligned", "best_times", "compare", "keep_freed_pages"]
