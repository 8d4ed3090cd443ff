"""A choice of normalisation, to be applied to a field of a layer model."""

from typing import Any

__all__ = ["BatchNormalizer", "LayerNormalizer", "Normalizer"]


class Normalizer:
    def __call__(self, net: Any, param: Any) -> Any:
        """Adds a layer to the model `net`, and returns its output."""
        return self._run(net, param)

    def _run(self, net: Any, param: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define _run()")


class BatchNormalizer(Normalizer):
    def __init__(self, momentum: float, scale_init_value: float = 1.0) -> None:
        self._settings = {"momentum": momentum, "scale_init_value": scale_init_value}

    def _run(self, net: Any, param: Any) -> Any:
        return net.BatchNormalization(param, **self._settings)


class LayerNormalizer(Normalizer):
    def __init__(self, epsilon: float, use_layer_norm_op: bool = True, scale_init_value: float = 1.0) -> None:
        self._settings = {"epsilon": epsilon, "scale_init_value": scale_init_value}

    def _run(self, net: Any, param: Any) -> Any:
        return net.LayerNormalization(param, **self._settings)
