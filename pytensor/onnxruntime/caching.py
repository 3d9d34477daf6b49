"""A program's own session, made from the cache where that is sure to give the same answers."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytensor.errors import Error, ServiceError
from pytensor.memory.accounts import ModelAccount
from pytensor.onnxruntime import option_calls
from pytensor.onnxruntime.request import OUR_ENTRY, Request
from pytensor.services.onnxruntime.caching import Ports, load_with_mapped_weights
from pytensor.services.onnxruntime.model_file import StoredModel

# How the entries start that choose kernels or tune threads. Others may be about loading or saving.
_STORABLE_ENTRIES = (
    "mlas.", "optimization.", "session.disable_prepacking", "session.disable_quant_qdq",
    "session.dynamic_block_base", "session.enable_quant_qdq_cleanup", "session.force_spinning_stop",
    "session.inter_op", "session.intra_op", "session.qdq", "session.set_denormal_as_zero",
    "session.x64quantprecision",
)  # fmt: skip
# The properties that have no bearing on what is stored. An entry depends on every other.
_ONLY_FOR_RUNNING = (
    "enable_cpu_mem_arena", "enable_mem_", "inter_op_", "intra_op_", "log", "profile_file_prefix",
    "use_per_session_threads",
)  # fmt: skip
_DRAWS = re.compile(rb"Random(Normal|Uniform)|Multinomial|Bernoulli|Dropout")
_QUIET = 4
_METADATA = (
    "custom_metadata_map", "description", "domain", "graph_description", "graph_name",
    "producer_name", "version",
)  # fmt: skip


def create_from_cache(
    folder: Path,
    request: Request,
    account: ModelAccount,
    create: Callable[[str, Any], bool],
    may_be_seeded: bool,
) -> bool:
    """Whether `create` has made the session. If not, the account's remark says why."""
    try:
        calls = _repeatable_calls(request)
        stored = _storable_model(request, may_be_seeded)
    except (OSError, ValueError, Error) as error:
        is_made, outcome = None, f"not used: {error}"
    else:
        is_made, outcome = _load(folder, request, stored, calls, account, create)
    if not is_made:
        account.remark = f"cache {outcome}"
    return bool(is_made)


def _repeatable_calls(request: Request) -> list[option_calls.Call]:
    options = request.options
    calls = option_calls.calls_on(options)
    if calls is None:
        raise ServiceError("pytensor did not see its options being made")
    if options.enable_profiling or options.optimized_model_filepath:
        raise ServiceError("its options ask for a profile or a saved model")
    if not isinstance(request.disabled_optimizers or (), (set, list, tuple)):
        raise ServiceError("its disabled optimizers cannot be read twice")
    calls = [call for call in calls if (call.arguments or [None])[0] != OUR_ENTRY]
    for method, arguments in calls:
        if arguments is None:
            raise ServiceError(f"its options have had {method} called")
        if method == "add_session_config_entry" and not str(arguments[0]).startswith(
            _STORABLE_ENTRIES
        ):
            raise ServiceError(f"its options have the entry {arguments[0]!r}")
    return calls


def _storable_model(request: Request, may_be_seeded: bool) -> StoredModel:
    if request.source is None:
        raise ServiceError("the model is not a plain file")
    stored = StoredModel(request.source)
    if may_be_seeded:
        with stored.opened() as model:
            # An operator adds its place in the graph to the seed, and storing changes those places.
            if _DRAWS.search(model):
                raise ServiceError("the model draws random numbers, and may have been given a seed")
    return stored


def _load(
    folder: Path,
    request: Request,
    stored: StoredModel,
    calls: list[option_calls.Call],
    account: ModelAccount,
    create: Callable[[str, Any], bool],
) -> tuple[bool | None, str]:
    module = request.module

    def mapping_options() -> Any:
        options = option_calls.copy_with(request.options, calls)
        options.graph_optimization_level = module.GraphOptimizationLevel.ORT_DISABLE_ALL
        return options

    def describe(model: str | bytes, options: Any) -> Ports:
        options.log_severity_level, options.enable_cpu_mem_arena = _QUIET, False
        with _as_service_error():
            return _ports_of(request.create_apart(model, options))

    def save(graph: Path, config: Mapping[str, str]) -> Ports:
        added = [option_calls.Call("add_session_config_entry", pair) for pair in config.items()]
        options = option_calls.copy_with(request.options, calls + added)
        with _as_service_error():
            options.optimized_model_filepath = os.fspath(graph)
        return describe(request.model, options)

    def load(graph: Path) -> bool:
        with _as_service_error():
            return create(os.fspath(graph), mapping_options())

    properties = option_calls.properties_of(request.options).items()
    identity = (
        "InferenceSession",
        module.__version__,
        module.get_build_info(),
        sorted((name, x) for name, x in properties if not name.startswith(_ONLY_FOR_RUNNING)),
        calls,
        sorted(map(str, request.disabled_optimizers or ())),
    )
    return load_with_mapped_weights(
        folder,
        stored,
        identity,
        account,
        save=save,
        describe=lambda graph: describe(os.fspath(graph), mapping_options()),
        load=load,
    )


@contextmanager
def _as_service_error() -> Iterator[None]:
    """The cache then steps aside. If the model is at fault, the usual load raises its error."""
    try:
        yield
    except Exception as error:
        raise ServiceError(str(error)) from None


def _ports_of(session: Any) -> Ports:
    inputs = [*session.get_inputs(), *session.get_overridable_initializers()]
    ports = [(port.name, port.type, port.shape) for port in (*inputs, *session.get_outputs())]
    metadata = [getattr(session.get_modelmeta(), name) for name in _METADATA]
    return Ports({port.name for port in inputs}, (ports, len(session.get_inputs()), metadata))
