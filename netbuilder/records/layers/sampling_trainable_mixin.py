"""For a layer of your own that may train on other blobs, such as a sample of its weights, than it predicts with."""

import abc
from typing import Any

from netbuilder.graph.net import Net

__all__ = ["SamplingTrainableMixin"]


class SamplingTrainableMixin(abc.ABC):
    """Put it before ModelLayer among the bases, and define `param_blobs` and `_add_ops`."""

    train_param_blobs: list[Any] | None = None

    @property
    @abc.abstractmethod
    def param_blobs(self) -> list[Any]: ...

    @abc.abstractmethod
    def _add_ops(self, net: Net, param_blobs: list[Any]) -> None: ...

    def add_ops(self, net: Net) -> None:
        self._add_ops(net, self.param_blobs)

    def add_train_ops(self, net: Net) -> None:
        self._add_ops(net, self.train_param_blobs or self.param_blobs)
