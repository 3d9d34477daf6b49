"""Reading a StableHLO module, and fitting it to the shapes of one run."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import jax.export
from jax.extend.mlir import deserialize_portable_artifact, refine_polymorphic_shapes
from jax.interpreters.mlir import make_ir_context, module_to_bytecode
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func, stablehlo

from pytensor.errors import Error, FormatError
from pytensor.services.xla.recognising import BYTECODE_MAGIC
from pytensor.services.xla.trial import try_reading
from pytensor.tensors.info import Shape

Ir: TypeAlias = Any  # a module, operation, value or type of MLIR's

_INNER_MAIN = "_pytensor_main"


class Stored(NamedTuple):
    """What a file holds."""

    format: str
    code: bytes  # MLIR text or bytecode
    platforms: tuple[str, ...] = ()  # those that it was exported for, where the file says


def unpack(data: bytes, model: str) -> Stored:
    """The code that it returns is safe to parse."""
    if BYTECODE_MAGIC not in data:
        try:  # jaxlib aborts on a message that is not UTF-8, and messages quote the text
            return Stored("mlir", data.decode("utf-8-sig").encode())
        except UnicodeDecodeError as error:
            raise FormatError(f"{model!r} is neither MLIR bytecode nor UTF-8: {error}") from None
    is_bare = data.startswith(BYTECODE_MAGIC)
    stored = Stored("mlirbc", data) if is_bare else _unpack_exported(data, model)
    try_reading(stored.code, model)
    return stored


def _unpack_exported(data: bytes, model: str) -> Stored:
    try:
        exported = jax.export.deserialize(bytearray(data))
    except Exception as error:  # a flatbuffer is not verified, so damage may raise anything
        raise FormatError(f"JAX cannot read {model!r} as an Exported: {error!r}") from None
    return Stored("jax_export", bytes(exported.mlir_module_serialized), exported.platforms)


@contextmanager
def blaming_the_file(model: str) -> Iterator[None]:
    """Damage may show only when a name or an attribute is read."""
    try:
        yield
    except Error:
        raise
    except (ir.MLIRError, RuntimeError, ValueError, AttributeError, TypeError) as error:
        raise FormatError(
            f"{model!r} is damaged, or not StableHLO: {message_without_notes(error)}"
        ) from None


def message_without_notes(error: Exception) -> str:
    """MLIR's message, less its notes: the stack that traced an operation, and all its constants."""
    return re.split(r"\n[^\n]*\bnote: ", str(error))[0].strip()


@contextmanager
def parsed_module(code: bytes, model: str) -> Iterator[Ir]:
    """The module, in a context of its own: a context never frees the constants that it has seen."""
    with make_ir_context() as context, ir.Location.unknown():
        module = ir.Module.parse(code)
        if any(op.operation.name.startswith("vhlo.") for op in module.body):
            module = deserialize_portable_artifact(code, context)
        main = functions_of(module).get("main")
        if main is None or main.is_external:
            raise FormatError(f"{model!r} is not a StableHLO program: it has no function 'main'")
        yield module


def functions_of(module: Ir) -> dict[str, Ir]:
    return {op.name.value: op for op in module.body if isinstance(op, func.FuncOp)}


def operations_of(parent: Ir) -> list[Ir]:
    """A module or an operation, and all that is nested in it."""
    found = []

    def note(operation: Ir) -> Any:
        found.append(operation)
        return ir.WalkResult.ADVANCE

    parent.operation.walk(note)
    return found


def is_token(kind: Ir) -> bool:
    return str(kind) == "!stablehlo.token"


def can_stand_in_for(kind: Ir) -> bool:
    """Whether `specialise` can make a value of this type, for an input that is left out."""
    if not isinstance(kind, ir.RankedTensorType):
        return is_token(kind)
    return kind.has_static_shape and isinstance(kind.element_type, (ir.IntegerType, ir.FloatType))


def _stand_in(kind: Ir) -> Ir:
    if is_token(kind):
        return stablehlo.create_token()
    flags = ir.RankedTensorType.get(kind.shape, ir.IntegerType.get_signless(1))
    zeros = ir.DenseElementsAttr.get_splat(flags, ir.BoolAttr.get(False))
    return stablehlo.convert(kind, stablehlo.constant(zeros))


def specialise(
    module: Ir, shapes: Sequence[Shape | None], kept: Sequence[int], platform_index: int | None
) -> bytes:
    """Bytecode whose `main` takes exactly these shapes, and gives the results that are `kept`.

    An input whose shape is None is left out. The old `main` is called from a new one, which leaves
    behind what would make the executable overwrite an input or use another layout than row-major.
    It raises what the refinement does.
    """
    inner = functions_of(module)["main"]
    inner.attributes["sym_name"] = ir.StringAttr.get(_INNER_MAIN)
    inner.attributes["sym_visibility"] = ir.StringAttr.get("private")
    for name in ("arg_attrs", "res_attrs"):
        if name in inner.attributes:
            del inner.attributes[name]
    declared, results = list(inner.type.inputs), list(inner.type.results)
    index_type = None if platform_index is None else declared.pop(0)
    fixed = [
        ir.RankedTensorType.get(shape, kind.element_type)
        for shape, kind in zip(shapes, declared, strict=True)
        if shape is not None
    ]
    with ir.InsertionPoint(module.body):
        main = func.FuncOp("main", (fixed, [results[at] for at in kept]), visibility="public")
    with ir.InsertionPoint(main.add_entry_block()):
        operands, arguments = [], iter(main.arguments)
        for shape, kind in zip(shapes, declared, strict=True):
            value = _stand_in(kind) if shape is None else next(arguments)
            operands.append(value if value.type == kind else stablehlo.convert(kind, value))
        if index_type is not None:
            index = ir.IntegerAttr.get(index_type.element_type, platform_index)
            operands.insert(
                0, stablehlo.constant(ir.DenseElementsAttr.get_splat(index_type, index))
            )
        made = func.CallOp(results, _INNER_MAIN, operands).results
        func.ReturnOp([made[at] for at in kept])
    refined: bytes = refine_polymorphic_shapes(module_to_bytecode(module), enable_shardy=True)
    return refined
