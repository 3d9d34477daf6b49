"""One call of the runtime's method that makes a session, and ways to make it with changes.

All that we know of a session's private attributes is here and in `sessions`.
"""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pytensor.onnxruntime import option_calls
from pytensor.programs.service import ModelSource

OUR_ENTRY = "session.use_env_allocators"


class Request:
    def __init__(
        self,
        module: Any,
        session: Any,
        method: Callable[..., None],
        arguments: tuple[Any, ...],
        named: Mapping[str, Any],
    ) -> None:
        self.module, self.session = module, session
        self._method, self._arguments, self._named = method, arguments, named
        given = dict(
            zip(("providers", "_", "disabled_optimizers"), arguments, strict=False), **named
        )
        self._providers = given.get("providers")
        self.disabled_optimizers = given.get("disabled_optimizers")
        self.model: str | bytes = session._model_path or session._model_bytes or b""
        self.options = session._sess_options or module.SessionOptions()
        path = os.fsdecode(session._model_path or "")
        self.name = Path(path).name.replace("\0", "") or "model"
        # None unless the model can be read twice, which a pipe cannot.
        self.source: ModelSource | None = None
        if session._model_bytes:
            self.source = ModelSource(self.name, data=session._model_bytes)
        elif os.path.isfile(path):  # noqa: PTH113 (this one never raises)
            self.source = ModelSource(self.name, Path(path).absolute())

    def providers(self) -> set[str]:
        """Those that were asked for and that the runtime has. It refuses malformed ones itself."""
        given = self._providers if isinstance(self._providers, (list, tuple)) else ()
        names = [each[0] if isinstance(each, tuple) and each else each for each in given]
        return {name for name in self.module.get_available_providers() if name in names}

    def entry(self, key: str) -> str | None:
        read = getattr(self.options, "get_session_config_entry", None)  # they may be of any type
        return read and option_calls.config_entry(read, key)

    def create_unchanged(self) -> None:
        self._method(self.session, *self._arguments, **self._named)

    def create(self, model: str | bytes, options: Any, *, may_plan: bool) -> None:
        """Make it on the allocator that is registered. It reads back as the program asked."""
        session, asked = self.session, self.options
        before = session._model_path, session._model_bytes, session._sess_options
        plans = asked.enable_mem_pattern
        if option_calls.config_entry(options.get_session_config_entry, OUR_ENTRY) is None:
            options.add_session_config_entry(OUR_ENTRY, "1")
        try:
            options.enable_mem_pattern = plans and may_plan
            if model is not self.model:
                session._model_path, session._model_bytes = model, None
            session._sess_options = options
            self.create_unchanged()
        except BaseException:
            session._sess_options = before[2]
            raise
        finally:
            session._model_path, session._model_bytes = before[:2]
            options.enable_mem_pattern = plans
        shown = session._sess_options  # a copy that only `get_session_options` uses
        shown.enable_mem_pattern = plans
        shown.graph_optimization_level = asked.graph_optimization_level

    def create_apart(self, model: str | bytes, options: Any) -> Any:
        """Another session, on the runtime's own memory, which the program never sees."""
        other = object.__new__(self.module.InferenceSession)
        vars(other).update(vars(self.session), _sess_options=options)
        if model is not self.model:
            other._model_path, other._model_bytes = model, None
        self._method(other, ["CPUExecutionProvider"], None, self.disabled_optimizers)
        return other
