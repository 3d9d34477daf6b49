"""An ONNX Runtime session as a Program."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from pytensor._core.calls import address_of
from pytensor._core.devices import HOST
from pytensor.errors import ArgumentError, ServiceError, StateError
from pytensor.programs.service import ModelSource, PortNotes, Program
from pytensor.programs.shape import OpaqueInfo
from pytensor.programs.snapshot import Snapshot
from pytensor.services.onnxruntime import describing, devices, graph
from pytensor.services.onnxruntime.external_data import without_weights
from pytensor.services.onnxruntime.loading import LoadedSession
from pytensor.services.usable import UsablePorts


class Session(Program):
    """Its runs are in C: see csrc/run/ort."""

    no_timeout = no_cancel = None

    def __init__(
        self, source: ModelSource, threads: int | None, options: Mapping[str, Any]
    ) -> None:
        loaded = self._loaded = LoadedSession(source, threads, options)
        api, session, self._name = loaded.api, loaded.session, source.name
        try:
            self.shape = describing.read_shape(session)
            self.metadata = {**describing.read_metadata(api, session), **loaded.metadata}
            optional_outputs = describing.read_optional_outputs(session)
            notes, left_out = self._find_usable_ports()
            if left_out:
                loaded.close()
                source.account.mapped_files.clear()
                loaded = self._loaded = LoadedSession(source, threads, options, left_out)
                session = loaded.session
                self.metadata |= loaded.metadata
            self._readers = self._read_sharing()
            self.session_address = address_of(session)
            self.notes = notes._replace(optional_outputs=optional_outputs)
            self.device = devices.device_of(loaded.providers)
            if self.device != HOST:
                session.device_memory = devices.memory_info(api, self.device)
                self.notes = self.notes._replace(on_device=devices.ports_on_device(api, session))
        except BaseException:
            loaded.close()
            raise

    def _find_usable_ports(self) -> tuple[PortNotes, set[str]]:
        """If an input is needed but cannot be given: what works without it, and what is to go."""
        shape, stored = self.shape, self._loaded.stored
        lacking = {
            place: str(port.name)
            for place, port in enumerate(shape.parameters)
            if isinstance(port, OpaqueInfo) and port.name not in shape.optional
        }
        if not lacking or stored.is_ort_format:
            return PortNotes(), set()
        with stored.opened() as model:
            readers = graph.Readers(model)
        reached = {place: readers.downstream_of(name) for place, name in lacking.items()}
        usable = UsablePorts(
            shape,
            lambda at: [n for n, x in enumerate(shape.results) if x.name in reached.get(at, ())],
        )
        left_out = set[str]().union(*reached.values())
        return usable.notes, left_out if usable.outputs and len(left_out) > len(lacking) else set()

    def _read_sharing(self) -> graph.Readers | None:
        """Read now where an update in place is possible, since the file may be replaced later."""
        if self._loaded.stored.is_ort_format:
            return None
        with self._loaded.stored.opened() as model:
            return graph.Readers(model) if graph.may_update_in_place(model) else None

    @property
    def pasts(self) -> Collection[str]:
        try:
            return self._readers.pasts if self._readers else ()
        except ServiceError:  # without the package that reads a graph, nothing is done in place
            return ()

    def outline(self) -> Snapshot:
        if self._readers:
            return Snapshot("onnx", self._readers.outline)
        if self._loaded.stored.is_ort_format:
            return self.snapshot()
        with self._loaded.stored.opened() as model:
            return Snapshot("onnx", without_weights(model))

    def check_in_place(self, outputs_to_inputs: Mapping[str, str]) -> None:
        if self._loaded.api.series < (1, 26):
            raise ArgumentError(
                f"ONNX Runtime {self._loaded.api.version} does not check a length against the "
                'capacity: run `pip install "onnxruntime>=1.26"`, or carry without in_place'
            )
        if self._loaded.stored.is_ort_format:
            raise ArgumentError(
                f"{self._name!r} is in the .ort format, whose graph cannot be checked for an "
                "update in place: load the .onnx file, or carry without in_place"
            )
        if self._readers is None:  # it will be refused, and the graph says for which operator
            try:
                with self._loaded.stored.opened() as model:
                    self._readers = graph.Readers(model)
            except StateError:
                raise ArgumentError(
                    f"{self._name!r} has no operator that is made to share its past and present: "
                    "carry without in_place"
                ) from None
        self._readers.check_in_place(outputs_to_inputs)

    def snapshot(self) -> Snapshot:
        return self._loaded.snapshot()

    def close(self) -> None:
        self._loaded.close()
