"""Where the memory tools learn of runs and bindings, which are in a layer above them."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager

from pytensor._core import Handle

# Each is called with a model's name, and gives a context that the run happens inside.
observers: list[Callable[[str], AbstractContextManager[object]]] = []

# Each lists the memory that ports hold, with such words as "output 'y' of a binding of 'm.onnx'".
port_listers: list[Callable[[], Iterable[tuple[str, Handle]]]] = []
