"""One prepared call of TF_SessionRun."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from pytensor._core import Handle, fast, lib
from pytensor._core import ffi as core_ffi
from pytensor._core.calls import CData, address_of, root_of
from pytensor._core.dtypes import DType, code_of
from pytensor.errors import ServiceError
from pytensor.programs.service import Obstacle, Transient
from pytensor.services._calls import Call, Request
from pytensor.services.tensorflow import api
from pytensor.services.tensorflow.api import RuntimeFailure, ffi
from pytensor.services.tensorflow.ports import Port
from pytensor.services.tensorflow.session import RUN_OPTIONS, Session
from pytensor.tensors import roots
from pytensor.tensors.tensor import Tensor, tensor_of_handle

_TYPE_OF = {code_of(name): kind for kind, name in api.DTYPES.items()}
_RETURN_LOAN = core_ffi.addressof(lib, "tf_return_loan")
_HELD = Obstacle(
    "the result's memory is also the model's, or another result's", "Leave it out of outputs=."
)


class Run(Call):
    def __init__(
        self,
        session: Session,
        inputs: Mapping[str, Port],
        outputs: Mapping[str, Port],
        request: Request,
        endangered: Collection[str],
    ) -> None:
        """`endangered` names the inputs that the graph may keep or overwrite."""
        tf = self._tf = session.tf
        self._model, self._adopter = session.name, session.adopter
        fed = {inputs[name].edge: tensor for name, tensor in request.inputs.items()}
        # TensorFlow refuses to fetch what it is fed.
        echoes = {
            inputs[name].edge: Transient(tensor._view(), _HELD) if name in endangered else tensor
            for name, tensor in request.inputs.items()
        }
        self._echoed = {
            n: echoes[edge] for n in request.outputs if (edge := outputs[n].edge) in fed
        }
        self._fetched = [outputs[name] for name in request.outputs if name not in self._echoed]
        self._lent = [t._view() for name, t in request.inputs.items() if name not in endangered]
        self._inputs = ffi.new("TF_Tensor *[]", [self._lend(t._view()) for t in fed.values()])
        self._outputs = ffi.new("TF_Tensor *[]", len(self._fetched))
        self._status = tf.TF_NewStatus()
        self._arguments = (self._fetched or request.ops) and (
            session.pointer,
            RUN_OPTIONS,
            ffi.new("TF_Output[]", [session.output(edge) for edge in fed]),
            self._inputs,
            len(fed),
            ffi.new("TF_Output[]", [session.output(port.edge) for port in self._fetched]),
            self._outputs,
            len(self._fetched),
            ffi.new("TF_Operation *[]", [session.operation(name) for name in request.ops]),
            len(request.ops),
            ffi.NULL,
            self._status,
        )

    def _lend(self, memory: Handle) -> CData:
        described = _TYPE_OF[memory.code], memory.shape, memory.ndim
        if not memory.size:
            return self._tf.TF_AllocateTensor(*described, 0)
        data, root = ffi.cast("void *", memory.address), root_of(memory)
        lib.pt_buffer_retain(root)
        return self._tf.TF_NewTensor(*described, data, memory.nbytes, _RETURN_LOAN, root)

    def run(self) -> Mapping[str, Tensor | Transient]:
        results: dict[str, Tensor | Transient] = dict(self._echoed)
        if not self._arguments:
            return results
        tf, outputs = self._tf, self._outputs
        try:
            tf.TF_SessionRun(*self._arguments)
            api.check(self._status)
            for place, port in enumerate(self._fetched):
                results[str(port.info.name)] = self._take(place, port.info.dtype)
        except RuntimeFailure as failure:
            raise ServiceError(f"TensorFlow failed to run {self._model!r}: {failure}") from None
        finally:
            for place, tensor in enumerate(outputs):
                if tensor:
                    outputs[place] = ffi.NULL
                    tf.TF_DeleteTensor(tensor)
        return results

    def _take(self, place: int, dtype: DType) -> Tensor | Transient:
        tf, tensor = self._tf, self._outputs[place]
        shape = tuple([tf.TF_Dim(tensor, axis) for axis in range(tf.TF_NumDims(tensor))])
        if 0 in shape:
            return tensor_of_handle(roots.allocate(shape, dtype))
        moved = tf.TF_TensorMaybeMove(tensor)  # only if nothing else holds its memory
        if moved:
            tensor = self._outputs[place] = moved
        data = tf.TF_TensorData(tensor)
        if not moved:
            for lent in self._lent:
                if 0 <= (ahead := address_of(data) - lent.address) < lent.nbytes:
                    where = roots.c_spec(shape, dtype), root_of(lent), lent.offset + ahead
                    return tensor_of_handle(
                        fast.make(lib.pt_tensor_create, *where, core_ffi.NULL, False)
                    )
        result = tensor_of_handle(self._adopter.adopt(data, shape, dtype, tensor))
        self._outputs[place] = ffi.NULL
        return result if moved else Transient(result._view(), _HELD)

    def close(self) -> None:
        for tensor in self._inputs:
            self._tf.TF_DeleteTensor(tensor)
        self._tf.TF_DeleteStatus(self._status)
