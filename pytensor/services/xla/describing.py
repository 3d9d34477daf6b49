"""What a module says of its ports."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func

from pytensor.programs.shape import OpaqueInfo, ProgramShape
from pytensor.services.xla.module import Ir, can_stand_in_for, functions_of, is_token, operations_of
from pytensor.tensors.info import TensorInfo

DTYPES = {
    "i1": "bool", "f16": "float16", "f32": "float32", "f64": "float64", "bf16": "bfloat16",
    "f8E4M3FN": "float8_e4m3fn", "f8E5M2": "float8_e5m2",
    "complex<f32>": "complex64", "complex<f64>": "complex128",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}  # fmt: skip
# With open dimensions, jax.export's `main` works them out and then calls this, which has the names.
_EXPORTED_MAIN = "_wrapped_jax_export_main"
_SAME_BYTES = ("stablehlo.reshape", "stablehlo.dynamic_reshape")


def _text(function: Ir, group: str, position: int, key: str) -> str | None:
    """An attribute of one of a function's arguments or results."""
    if group not in function.attributes or key not in function.attributes[group][position]:
        return None
    attribute = function.attributes[group][position][key]
    return str(attribute.value) if isinstance(attribute, ir.StringAttr) else None


def takes_platform_index(module: Ir) -> bool:
    """A module that was exported for several platforms is told which by its first argument."""
    main = functions_of(module)["main"]
    first = _text(main, "arg_attrs", 0, "jax.global_constant") if main.type.inputs else None
    return first == "_platform_index"


def read_shape(module: Ir) -> ProgramShape:
    functions = functions_of(module)
    main = functions["main"]
    inputs, outputs = list(main.type.inputs)[takes_platform_index(module) :], main.type.results
    named = list((functions.get(_EXPORTED_MAIN) or main).arguments)
    if len(named) < len(inputs) or any(_name_of(value) for value in main.arguments):
        named = list(main.arguments)
    given = [_name_of(value) for value in named[len(named) - len(inputs) :]]
    results = [_text(main, "res_attrs", at, "jax.result_info") for at in range(len(outputs))]
    return ProgramShape(_ports("input", inputs, given), _ports("output", outputs, results))


def _name_of(value: Ir) -> str | None:
    location = value.location
    # Before jaxlib 0.10.1, every kind of location is of one class.
    is_named = isinstance(location, ir.NameLoc) if hasattr(ir, "NameLoc") else location.is_a_name()
    return str(location.name_str) if is_named else None


def _ports(side: str, types: Sequence[Ir], given: Sequence[str | None]) -> tuple[TensorInfo, ...]:
    numbered = [f"{'arg' if side == 'input' else 'result'}{at}" for at in range(len(types))]
    names = [name or number for name, number in zip(given, numbered, strict=True)]
    if len(set(names)) < len(names):
        names = numbered
    return tuple(_port(name, kind) for name, kind in zip(names, types, strict=True))


def _port(name: str, kind: Ir) -> TensorInfo:
    if not isinstance(kind, ir.RankedTensorType) or str(kind.element_type) not in DTYPES:
        return OpaqueInfo(name=name, type_name=str(kind))
    shape = [None if size < 0 else size for size in kind.shape]
    return TensorInfo(shape, DTYPES[str(kind.element_type)], name=name)


def results_that_need(module: Ir, position: int) -> set[int]:
    """The results that cannot be had without this input. A token only orders effects."""
    functions = functions_of(module)
    main, position = functions["main"], position + takes_platform_index(module)
    kind = main.type.inputs[position]
    if not can_stand_in_for(kind):
        return set(range(len(main.type.results)))
    return set() if is_token(kind) else _dependent_results(main, {position}, functions, ())


def _dependent_results(
    function: Ir, arguments: set[int], functions: Mapping[str, Ir], callers: tuple[str, ...]
) -> set[int]:
    """The places of the results that depend on these arguments."""
    values = {function.arguments[at] for at in arguments}
    for operation in function.entry_block.operations:
        name = operation.callee.value if isinstance(operation, func.CallOp) else None
        if name and name not in callers and not functions[name].is_external:
            if passed := {at for at, value in enumerate(operation.operands) if value in values}:
                inner = _dependent_results(functions[name], passed, functions, (*callers, name))
                values.update(operation.results[at] for at in inner)
        elif any(value in values for each in operations_of(operation) for value in each.operands):
            values.update(operation.results)
    return {at for at, value in enumerate(_returned_values(function)) if value in values}


def passed_through(module: Ir) -> list[bool]:
    """For each result, whether it is only an input or a constant, which XLA then has to copy."""
    functions = functions_of(module)
    return [
        _source_argument(value, functions, ()) is not None
        for value in _returned_values(functions["main"])
    ]


def _returned_values(function: Ir) -> list[Ir]:
    operations = function.entry_block.operations
    return list(operations[len(operations) - 1].operands)


def _source_argument(
    value: Ir, functions: Mapping[str, Ir], callers: tuple[str, ...]
) -> int | None:
    """The argument whose bytes a value is, -1 for a constant's, or None if it is computed."""
    while not isinstance(value, ir.BlockArgument):
        maker = value.owner.opview
        if maker.operation.name in _SAME_BYTES:
            value = maker.operands[0]
        elif isinstance(maker, func.CallOp) and (name := maker.callee.value) not in callers:
            returned = [] if functions[name].is_external else _returned_values(functions[name])
            if value.result_number >= len(returned):
                return None
            source = _source_argument(returned[value.result_number], functions, (*callers, name))
            if source is None or source < 0:
                return source
            value = maker.operands[source]
        else:
            return -1 if maker.operation.name == "stablehlo.constant" else None
    return int(value.arg_number)
