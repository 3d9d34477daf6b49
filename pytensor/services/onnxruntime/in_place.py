"""The operators that can update a past where it lies, and the forms of them that are safe.

A safe form only appends. So a step can be taken back, or made again after a failure, by giving a
smaller length. Whatever is not listed is refused, since a later runtime may give it any meaning.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from onnx import NodeProto

_ANY = None


class Sharing(NamedTuple):
    domains: tuple[str, ...]
    # The places of each past among its inputs, and of that one's present among its outputs. The
    # operator looks for the sharing only if all the pairs have it.
    pairs: tuple[tuple[int, int], ...]
    changes_shape: bool  # a present is as long as the capacity in place, and else as its contents
    known_inputs: int
    known_outputs: int
    safe_attributes: Mapping[str, int | bytes | None]  # each with its one safe value, or _ANY

    def obstacle_in(self, node: NodeProto) -> str | None:
        for attribute in node.attribute:
            value = attribute.s if attribute.type == attribute.STRING else attribute.i
            if attribute.name not in self.safe_attributes:
                return f"its attribute {attribute.name!r} is not known to be safe in place"
            if self.safe_attributes[attribute.name] not in (_ANY, value):
                shown = value.decode(errors="replace") if isinstance(value, bytes) else value
                return f"{node.op_type!r} with {attribute.name}={shown!r} is not safe in place"
        for side, names, known in (
            ("input", node.input, self.known_inputs),
            ("output", node.output, self.known_outputs),
        ):
            for name in filter(None, names[known:]):
                return f"{node.op_type!r} has the {side} {name!r}, not known to be safe in place"
        return None


OPERATORS = {
    "GroupQueryAttention": Sharing(
        ("com.microsoft",),
        pairs=((3, 1), (4, 2)),
        changes_shape=True,
        known_inputs=17,  # up to query_seqlens
        known_outputs=4,
        safe_attributes={
            "num_heads": _ANY,
            "kv_num_heads": _ANY,
            "scale": _ANY,
            "softcap": _ANY,
            "smooth_softmax": _ANY,
            "local_window_size": _ANY,
            "do_rotary": _ANY,
            "rotary_interleaved": _ANY,
            "causal": _ANY,
            "qk_output": _ANY,
            "k_quant_type": _ANY,
            "v_quant_type": _ANY,
            "kv_cache_bit_width": _ANY,
            "qk_norm_epsilon": _ANY,
            "sliding_window_cache": 0,  # otherwise it moves entries, and drops the oldest
        },
    ),
    "TensorScatter": Sharing(
        ("", "ai.onnx"),
        pairs=((0, 0),),
        changes_shape=False,
        known_inputs=3,
        known_outputs=1,
        safe_attributes={"axis": _ANY, "mode": b"linear"},  # "circular" overwrites the oldest
    ),
}


def sharing_of(node: NodeProto) -> Sharing | None:
    sharing = OPERATORS.get(node.op_type)
    return sharing if sharing and node.domain in sharing.domains else None
