"""Layers that normalise over the batch, or within each example."""

from typing import Any

from netbuilder.graph.net import Net
from netbuilder.graph.records.fields import Scalar
from netbuilder.modeling.errors import demand
from netbuilder.records.layers.base import ModelLayer, constant_fill


class BatchNormalization(ModelLayer):
    """Of vectors, or of images in the given `order`."""

    def __init__(
        self,
        model: Any,
        input_record: Scalar,
        name: str = "batch_normalization",
        scale_optim: Any = None,
        bias_optim: Any = None,
        momentum: float = 0.9,
        order: str = "NCHW",
        scale_init_value: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(model, name, input_record, **kwargs)
        shape = self._row_shape(input_record)
        demand(len(shape) in (1, 3), f"BatchNormalization takes vectors or images, not examples of shape {list(shape)}")
        demand(order in ("NCHW", "NHWC"), f"the order is NCHW or NHWC, not {order!r}")
        self._of_vectors = len(shape) == 1
        self.momentum, self.order = momentum, "NCHW" if self._of_vectors else order
        channels = [shape[0 if order == "NCHW" else -1]]
        self.scale = self.create_param("scale", channels, constant_fill(scale_init_value), scale_optim)
        self.bias = self.create_param("bias", channels, constant_fill(0), bias_optim)
        self.rm = self.create_param("running_mean", channels, constant_fill(0), model.NoOptim)
        self.riv = self.create_param("running_inv_var", channels, constant_fill(1), model.NoOptim)
        self.output_schema = self._output(shape)

    def _normalise(self, net: Net, statistics: list[Any]) -> None:
        x, output = self.input_record(), self.output_schema()
        net.SpatialBN(
            [net.ExpandDims(x, dims=[2, 3]) if self._of_vectors else x, self.scale, self.bias, self.rm, self.riv],
            [output, *statistics],
            momentum=self.momentum,
            is_test=not statistics,
            order=self.order,
            **self.kwargs,
        )
        if self._of_vectors:
            net.Squeeze(output, output, dims=[2, 3])

    def add_train_ops(self, net: Net) -> None:
        self._normalise(net, [self.rm, self.riv, *map(net.NextScopedBlob, ("bn_saved_mean", "bn_saved_iv"))])

    def add_ops(self, net: Net) -> None:
        self._normalise(net, [])


class LayerNormalization(ModelLayer):
    """Over the axes from `axis` on, with a scale and a bias for each position along `axis`."""

    def __init__(
        self,
        model: Any,
        input_record: Scalar,
        name: str = "layer_normalization",
        scale_optim: Any = None,
        bias_optim: Any = None,
        epsilon: float = 1e-4,
        axis: int = 1,
        use_layer_norm_op: bool = True,
        scale_init_value: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(model, name, input_record, **kwargs)
        shape = self._row_shape(input_record)
        demand(1 <= axis <= len(shape), f"examples of shape {list(shape)} cannot be normalised from axis {axis}")
        self.epsilon, self.axis = epsilon, axis
        self.scale = self.create_param("scale", [shape[axis - 1]], constant_fill(scale_init_value), scale_optim)
        self.bias = self.create_param("bias", [shape[axis - 1]], constant_fill(0), bias_optim)
        self.output_schema = self._output(shape)

    def add_ops(self, net: Net) -> None:
        outputs = [net.NextScopedBlob(name) for name in ("ln_output", "ln_mean", "ln_stdev")]
        net.LayerNorm(self.input_record(), outputs, axis=self.axis, epsilon=self.epsilon)
        scaled = net.Mul([outputs[0], self.scale], net.NextScopedBlob("ln_scaled"), broadcast=1, axis=self.axis)
        net.Add([scaled, self.bias], self.output_schema(), broadcast=1, axis=self.axis)
