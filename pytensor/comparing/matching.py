"""Finding each port's counterpart in another model: by name, and else by order."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from pytensor.comparing.values import is_text, require_usable_inputs
from pytensor.errors import ArgumentError
from pytensor.programs.shape import ProgramShape, by_name, unknown_name
from pytensor.tensors.info import TensorInfo

Ports = Sequence[TensorInfo]
Match = tuple[TensorInfo, TensorInfo]  # the reference's, and the other's

# TensorFlow's converter shuffles outputs, but numbers them in their first order.
_NUMBERED = re.compile(r"(?:output_|Identity_?|(?:Stateful)?PartitionedCall(?:_\d+)?:)(\d{0,9})")


def match_inputs(reference: ProgramShape, other: ProgramShape) -> list[Match]:
    """Every input that either model needs must have a counterpart."""
    shapes = reference, other
    for shape in shapes:
        require_usable_inputs(shape)
    matches = _match(reference.parameters, other.parameters, reference.optional | other.optional)
    for side, shape in enumerate(shapes):
        matched = {match[side].name for match in matches}
        if by_name(shape.parameters).keys() - matched - shape.optional:
            ours, theirs = (", ".join(map(repr, by_name(s.parameters))) or "none" for s in shapes)
            raise ArgumentError(
                f"the models' inputs do not pair: the reference has {ours}, and the other {theirs}"
            )
    return matches


def match_outputs(ours: Ports, theirs: Ports, chosen: Mapping[str, str | None]) -> dict[str, Match]:
    """Those of `ours` that are `chosen`, or all. One with no counterpart is left out."""
    reference, other = by_name(ours), by_name(theirs)
    for name, partner in chosen.items():
        if name not in reference:
            raise unknown_name("output", name, reference)
        if partner is not None and partner not in other:
            raise unknown_name("output", partner, other)
    matches = {name: (reference[name], other[to]) for name, to in chosen.items() if to}
    rest = _match(
        [port for port in _in_first_order(ours) if port.name not in matches],
        [port for port in _in_first_order(theirs) if port.name not in chosen.values()],
    )
    matches |= {str(match[0].name): match for match in rest}
    return {name: matches[name] for name in chosen or reference if name in matches}


def _in_first_order(ports: Ports) -> Ports:
    found = [_NUMBERED.fullmatch(str(port.name)) for port in ports]
    numbers = {each.string: int(each[1] or 0) for each in found if each}
    return sorted(ports, key=lambda port: numbers[str(port.name)]) if all(found) else ports


def _match(ours: Ports, theirs: Ports, only_by_name: Collection[str] = ()) -> list[Match]:
    """In the order of `ours`."""
    our_ports, their_ports = by_name(ours), by_name(theirs)
    partners = {name: their_ports.pop(name) for name in our_ports if name in their_ports}
    left = [port for name, port in their_ports.items() if name not in only_by_name]
    for suits in (_may_correspond, lambda *_: True):
        for name, port in our_ports.items():
            if name not in partners and name not in only_by_name:
                place = next((at for at, each in enumerate(left) if suits(port, each)), None)
                if place is not None:
                    partners[name] = left.pop(place)
    return [(port, partners[name]) for name, port in our_ports.items() if name in partners]


def _may_correspond(ours: TensorInfo, theirs: TensorInfo) -> bool:
    """Whether they could hold the same values, in some order of axes and with any batch."""
    if is_text(ours) != is_text(theirs):
        return False
    if ours.shape is None or theirs.shape is None:
        return True
    if len(ours.shape) != len(theirs.shape):
        return False
    start = 1 if len(ours.shape) > 1 else 0
    first, second = ours.shape[start:], theirs.shape[start:]
    is_open = not all(isinstance(size, int) for size in first + second)
    return (
        is_open or Counter(first) == Counter(second) or Counter(ours.shape) == Counter(theirs.shape)
    )
