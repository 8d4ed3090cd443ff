"""Tells weights from inputs where an init net fills both, or the workspace holds both."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from netbuilder.onnx.exporting import boundary, weights
from operators.core.arrays import is_array
from operators.core.nets import argument, has_sub_nets, written_by
from operators.core.nets.fills import CONSTANT
from operators.proto.caffe2_pb2 import OperatorDef

_LOOK_UPS = ("Gather", "BatchGather")  # their first input may be a frozen table as well as data


def _is_blank(fill: OperatorDef) -> bool:
    if fill.type == "ConstantFill":
        return not argument(fill, "value", 0)
    is_given = fill.type.startswith("GivenTensor") and fill.name != CONSTANT and len(argument(fill, "shape", ()))
    return bool(is_given) and not np.any(np.asarray(argument(fill, "values", ())).astype(bool))


def _is_outgrown(fill: OperatorDef, held: Any) -> bool:
    return is_array(held) and held.shape != tuple(argument(fill, "shape", ()))


@dataclass(frozen=True)
class Origins:
    """What is known of where a net's blobs come from."""

    init_ops: Sequence[OperatorDef] | None = None  # None if there is no init net to go by
    parameters: Set[str] | None = None  # None if no model lists them

    def _fills(self) -> dict[str, OperatorDef]:
        last = {name: op for op in self.init_ops or () for name in op.output}
        return {name: op for name, op in last.items() if op.type.endswith("Fill") and not op.input}

    def _unclaimed(self, ops: Sequence[OperatorDef], names: Set[str]) -> set[str]:
        """Those of the blobs that nothing shows to be a weight, a setting or a branch's result."""
        results = written_by(op for op in ops if has_sub_nets(op))
        return set(names).difference(
            self.parameters or (), boundary.used_as_weights(ops), boundary.lists_of_sizes(ops), results
        )

    def doubtful(self, ops: Sequence[OperatorDef], names: Set[str]) -> set[str]:
        """Those of the blobs that may be inputs: the init net does not make them, or only holds their place."""
        if self.init_ops is None:
            return set()
        names, fills = self._unclaimed(ops, names), self._fills()
        held = weights.from_workspace(names)
        filled = {name: fills[name] for name in names if name in fills}
        holders = {name for name, fill in filled.items() if _is_blank(fill) or _is_outgrown(fill, held.get(name))}
        return names.difference(written_by(self.init_ops)) | holders

    def inputs(self, ops: Sequence[OperatorDef], names: Set[str]) -> set[str]:
        """Those of the blobs that must be fed."""
        made, fills = written_by(self.init_ops or ()), self._fills()
        unmade = set(names).difference(made, self.parameters or (), boundary.used_as_weights(ops))
        tables = {name for op in ops if op.type in _LOOK_UPS for name in op.input[:1]}
        filled = {name: fills[name] for name in self._unclaimed(ops, names) - tables if name in fills}
        held = weights.from_workspace(filled)
        if found := unmade | {name for name, fill in filled.items() if _is_outgrown(fill, held.get(name))}:
            return found
        # A model has some input, so here the init net fills them all.
        used = {name for op in ops for name in op.input[:1]} | {name for name, x in held.items() if np.any(x)}
        blank = {name for name, fill in filled.items() if _is_blank(fill) and name in used}
        drawn = {name for name, fill in filled.items() if fill.type in weights.RANDOM_FILLS}
        return blank or (set() if self.parameters is None else drawn)
