"""Where a trace listens for runs."""

from collections.abc import Callable
from contextlib import AbstractContextManager

# Each is called with a model's name, and gives a context that the run happens inside.
observers: list[Callable[[str], AbstractContextManager[object]]] = []
