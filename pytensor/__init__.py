"""The memory layer between a program's data and any inference runtime."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

from pytensor import memory, native
from pytensor._core import calls as _calls
from pytensor._core import lib as _lib
from pytensor._core.descriptions import AllocationDescription
from pytensor.errors import (
    ArgumentError,
    BoundsError,
    CancelledError,
    CapacityError,
    CopyRequiredError,
    DeadlineError,
    DTypeError,
    Error,
    FormatError,
    LeakError,
    OutOfMemoryError,
    ReadOnlyError,
    ServiceError,
    ShapeError,
    StateError,
    TargetError,
    UnknownNameError,
)
from pytensor.tensors.copying import get_num_threads, isa, set_num_threads
from pytensor.tensors.creation import as_tensor, empty, from_dlpack, from_pointer, zeros
from pytensor.tensors.info import TensorInfo
from pytensor.tensors.iotensor import IOTensor
from pytensor.tensors.quantization import Quantization
from pytensor.tensors.reference import ReferenceSet, TensorReference
from pytensor.tensors.subtensor import SubTensor
from pytensor.tensors.tensor import Tensor, TensorBase
from pytensor.tensors.tiling import Tile, split, tiles

if TYPE_CHECKING:
    from pytensor import image as image
    from pytensor import onnxruntime as onnxruntime
    from pytensor import opencl as opencl
    from pytensor import ray as ray
    from pytensor.comparing.models import compare
    from pytensor.comparing.report import Comparison
    from pytensor.formats import load, save
    from pytensor.installation import get_include
    from pytensor.memory import Arena
    from pytensor.programs.binding import Binding
    from pytensor.programs.computation import Computation
    from pytensor.programs.graph_tensor import GraphTensor
    from pytensor.programs.service import Copy
    from pytensor.programs.shape import OpaqueInfo, ProgramShape, TextInfo
    from pytensor.programs.snapshot import Snapshot
    from pytensor.programs.state import SavedState, State
    from pytensor.programs.stopping import CancelToken
    from pytensor.programs.streams.streams import Stream, Streams

__version__ = _calls.py_text(_lib.pt_version())

# Imported on first use, so that `import pytensor` costs little more than NumPy.
_LAZY = {
    "Arena": "memory",
    "Binding": "programs.binding",
    "CancelToken": "programs.stopping",
    "Comparison": "comparing.report",
    "Computation": "programs.computation",
    "Copy": "programs.service",
    "GraphTensor": "programs.graph_tensor",
    "OpaqueInfo": "programs.shape",
    "ProgramShape": "programs.shape",
    "SavedState": "programs.state",
    "Snapshot": "programs.snapshot",
    "State": "programs.state",
    "Stream": "programs.streams.streams",
    "Streams": "programs.streams.streams",
    "TextInfo": "programs.shape",
    "compare": "comparing.models",
    "get_include": "installation",
    "load": "formats",
    "save": "formats",
}
_LAZY_MODULES = ("image", "onnxruntime", "opencl", "ray")

__all__ = [
    "AllocationDescription", "Arena", "ArgumentError", "Binding", "BoundsError", "CancelToken",
    "CancelledError", "CapacityError", "Comparison", "Computation", "Copy", "CopyRequiredError",
    "DTypeError", "DeadlineError", "Error", "FormatError", "GraphTensor", "IOTensor", "LeakError",
    "OpaqueInfo", "OutOfMemoryError", "ProgramShape", "Quantization", "ReadOnlyError",
    "ReferenceSet", "SavedState", "ServiceError", "ShapeError", "Snapshot", "State", "StateError",
    "Stream", "Streams", "SubTensor",
    "TargetError", "Tensor", "TensorBase", "TensorInfo", "TensorReference", "TextInfo", "Tile",
    "UnknownNameError", "as_tensor", "compare", "empty", "from_dlpack", "from_pointer",
    "get_include", "get_num_threads", "isa", "load", "memory", "native", "save", "set_num_threads",
    "split", "tiles", "zeros",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _LAZY_MODULES:
            return _import_module(f"pytensor.{name}")
        if name not in _LAZY:
            raise AttributeError(f"module 'pytensor' has no attribute {name!r}")
        globals()[name] = getattr(_import_module(f"pytensor.{_LAZY[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
