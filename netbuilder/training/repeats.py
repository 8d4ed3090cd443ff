"""Refuses to apply one gradient twice, which is what running a notebook's cell again would do."""

from typing import TYPE_CHECKING

from netbuilder.graph.net import Net
from netbuilder.graph.references import as_list
from netbuilder.modeling.parameter_info import ParameterInfo
from operators.core.errors import NetError

if TYPE_CHECKING:
    from netbuilder.training.base import Optimizer


def _key(optimizer: "Optimizer", info: ParameterInfo) -> tuple[str, str, bool]:
    return info.name, str(as_list(info.grad)[-1]), optimizer.changes_only_the_gradient


def note_applied(optimizer: "Optimizer", net: Net, info: ParameterInfo) -> None:
    net.ledger.applied[_key(optimizer, info)] = type(optimizer).__name__


def _still_stands(net: Net, changed: str, gradient: str) -> bool:
    """The user may have deleted the update since, or added a backward pass that makes the gradient anew."""
    for op in reversed(net.Proto().op):
        if op.is_gradient_op and gradient in op.output:
            return False
        if changed in op.output:
            return True
    return False


def refuse_repeat(optimizer: "Optimizer", net: Net, info: ParameterInfo) -> None:
    param, gradient, only_gradient = key = _key(optimizer, info)
    earlier = net.ledger.applied.get(key)
    if earlier and _still_stands(net, gradient if only_gradient else param, gradient):
        raise NetError(
            f"'{param}' already has {earlier} in net '{net}', and a second one would act on it twice a step. "
            "To change a setting, build the model again; to use two optimizers, give each its own parameters."
        )
