"""Initializers add the operators that give a parameter its first value."""

from collections.abc import Mapping, Sequence
from typing import Any

from netbuilder.graph.net import Net
from netbuilder.graph.operator_defs import DataType
from netbuilder.graph.references import BlobLike, BlobReference, full_name
from netbuilder.modeling.parameter_info import ParameterInfo

__all__ = [
    "ExternalInitializer",
    "Initializer",
    "PseudoFP16Initializer",
    "ReversePseudoFP16Initializer",
    "pFP16Initializer",
    "update_initializer",
]

Fill = tuple[str, Mapping[str, Any]]  # a fill operator's type and arguments


class Initializer:
    """Fills a parameter with the operator `operator_name`, given `kwargs` as its arguments."""

    def __init__(self, operator_name: str | None = None, **kwargs: Any) -> None:
        self.operator_name = operator_name
        self.operator_kwargs = kwargs

    def update(self, operator_name: str, kwargs: Mapping[str, Any]) -> None:
        if self.operator_name is not None:
            raise ValueError(
                f"this initializer uses {self.operator_name} already, and cannot change to {operator_name}"
            )
        self.operator_name, self.operator_kwargs = operator_name, dict(kwargs)

    def create_param(self, param_name: BlobLike, init_net: Net, shape: Sequence[int] | None) -> ParameterInfo:
        return ParameterInfo(None, self._fill(param_name, init_net, shape), shape=shape)

    def _fill(self, name: BlobLike, init_net: Net, shape: Sequence[int] | None) -> BlobReference:
        if self.operator_name is None:
            raise ValueError(f"the initializer of '{name!s}' names no fill operator, such as 'XavierFill'")
        return getattr(init_net, self.operator_name)([], name, shape=shape, **self.operator_kwargs)


class ExternalInitializer:
    """Adds no operator: the value is loaded, fed, or made by another model."""

    def create_param(self, param_name: BlobLike, init_net: Net, shape: Sequence[int] | None) -> ParameterInfo:
        return ParameterInfo(None, BlobReference(full_name(param_name), init_net), shape=shape)


class PseudoFP16Initializer(Initializer):
    """A float16 parameter, with a float32 copy for the optimizer to update."""

    def create_param(self, param_name: BlobLike, init_net: Net, shape: Sequence[int] | None) -> ParameterInfo:
        full = self._fill(BlobReference(full_name(param_name) + "_fp32"), init_net, shape)
        half = init_net.FloatToHalf(full, param_name)
        return ParameterInfo(None, half, shape=shape, blob_copy={DataType.FLOAT: full})


class ReversePseudoFP16Initializer(Initializer):
    """A float32 parameter, with a float16 copy."""

    def create_param(self, param_name: BlobLike, init_net: Net, shape: Sequence[int] | None) -> ParameterInfo:
        full = self._fill(param_name, init_net, shape)
        half = init_net.FloatToHalf(full, full + "_fp16")
        return ParameterInfo(None, full, shape=shape, blob_copy={DataType.FLOAT16: half})


pFP16Initializer = PseudoFP16Initializer  # the older spelling


def update_initializer(
    initializer_class: type[Initializer] | None,
    operator_name_and_kwargs: Fill | None,
    default_operator_name_and_kwargs: Fill,
) -> Initializer:
    """An initializer of the given class (or the plain one) that uses the given fill (or the default)."""
    # Caffe2 ignores further items, and published scripts pass them.
    operator_name, arguments, *_ = operator_name_and_kwargs or default_operator_name_and_kwargs
    return (initializer_class or Initializer)(operator_name, **arguments)
