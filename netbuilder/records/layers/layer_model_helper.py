"""LayerModelHelper: a list of layers, from which nets for training, evaluation and prediction are generated."""

import functools
import itertools
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from typing import Any

from netbuilder.graph.net import Net
from netbuilder.graph.operator_defs import CreateOperator
from netbuilder.graph.references import BlobReference, ScopedName
from netbuilder.modeling.errors import demand
from netbuilder.modeling.model_helper import ModelHelper
from netbuilder.modeling.parameter_sharing import parameter_sharing_context
from netbuilder.records import schema
from netbuilder.records.layers import layers
from netbuilder.records.layers.base import Fill, LayerParameter, LayerPsParam, ModelLayer
from netbuilder.training.regularizer import RegularizationBy
from netbuilder.training.state import placed_on
from operators.core.errors import NetError
from operators.core.registry import catalogue, unknown_operator
from operators.core.unsupported import unsupported_kind
from operators.proto.caffe2_pb2 import DeviceOption, OperatorDef

__all__ = ["LayerModelHelper"]

Devices = Mapping[str, DeviceOption] | None


def _unused(name: str, taken: Container[str]) -> str:
    names = itertools.chain([name], (f"{name}_auto_{number}" for number in itertools.count()))
    return next(each for each in names if each not in taken)


def _same_optimizer(one: Any, other: Any) -> bool:
    return one == other or (
        type(one) is type(other) and getattr(one, "attributes", 0) == getattr(other, "attributes", 1)
    )


def _constant(blob: BlobReference, array: Any, dtype: Any, initializer: Any) -> OperatorDef:
    demand((array is None) != (initializer is None), f"the constant '{blob}' needs either an array or an initializer")
    if initializer is not None:
        return initializer(blob)
    return Net("constant").Const(array, blob, dtype).Net().Proto().op[0]


class LayerModelHelper(ModelHelper):
    """`model.Layer(record, ...)` adds a layer and returns its output, and so does `model.Op(record, outputs)`.

    The features are the inputs of every net. `trainer_extra_schema` holds those that prediction lacks, such as labels.
    A parameter is trained by the optimizer that its layer was given, or else by `default_optimizer`.
    """

    def __init__(
        self,
        name: str,
        input_feature_schema: schema.Field,
        trainer_extra_schema: schema.Field,
        keep_blobs: bool = False,
        use_attribution: bool = True,
    ) -> None:
        super().__init__(name)
        self.input_feature_schema: Any = self._record(input_feature_schema, keep_blobs)
        self.trainer_extra_schema: Any = self._record(trainer_extra_schema, keep_blobs)
        self.metrics_schema = schema.Struct()
        self.layers: list[ModelLayer] = []
        self.prediction: list[tuple[schema.Field, float]] = []
        self.default_optimizer: Any = None
        self.param_to_optim: dict[str, Any] = {}
        self.param_to_reg: dict[BlobReference, Any] = {}
        self.global_constants: dict[str, BlobReference] = {}
        self.global_constant_initializers: dict[BlobReference, OperatorDef] = {}
        self._output_schema: Any = None
        self._loss: Any = None
        self._layer_names: set[str] = set()
        self._shapes: dict[str, list[int] | None] = {}
        self._post_grad_net_modifiers: list[Any] = []
        self._final_net_modifiers: list[Any] = []
        for constant, value in {"ONE": 1.0, "NAN": float("nan"), "ZERO": 0.0}.items():
            self.add_global_constant(constant, value)
        self.add_global_constant("ZERO_RANGE", [0, 0], "int32")

    def _record(self, given: schema.Field, keep_blobs: bool = False) -> Any:
        return given.clone() if keep_blobs else schema.NewRecord(self.net, given)

    # Layers and their parameters

    def __getattr__(self, layer: str) -> Callable[..., Any]:
        if layer.startswith("_") or "layers" not in vars(self):
            raise AttributeError(layer)
        if not layers.layer_exists(layer) and layer not in layers.UNSUPPORTED.split():
            if layer in catalogue():
                return functools.partial(self._add_operator, layer)
            if unsupported_kind(layer):
                raise AttributeError(unknown_operator(layer))
        kind = layers.get_layer_class(layer)
        return lambda *args, **kwargs: self.add_layer(kind(self, *args, **kwargs))

    def _add_operator(self, op_type: str, /, *args: Any, **kwargs: Any) -> Any:
        def add(net: Net, inputs: schema.Field, outputs: schema.Field, **arguments: Any) -> None:
            net.add_operator(op_type, inputs.field_blobs(), outputs.field_blobs(), **arguments)

        settings: dict[str, Any] = {"function": add, "name": op_type, **kwargs}
        return self.add_layer(layers.Functional(self, *args, **settings))

    def TensorProtosDBInput(self, *args: Any, **kwargs: Any) -> Any:
        """A layer over a reader, like any other operator. With `db` and `db_type`, it is ModelHelper's method."""
        if "db" in kwargs or len(args) > 3:
            return super().TensorProtosDBInput(*args, **kwargs)
        return self._add_operator("TensorProtosDBInput", *args, **kwargs)

    def next_layer_name(self, prefix: str) -> str:
        self._layer_names.add(name := _unused(ScopedName(prefix), self._layer_names))
        return name

    def add_layer(self, layer: ModelLayer) -> Any:
        demand(layer.output_schema is not None, f"{layer.get_type()} must set output_schema in its constructor")
        for param in layer.get_parameters():
            self._check_optimizer(str(param), param.optimizer)
        layer.add_operators(self.net, self.param_init_net)
        self.layers.append(layer)
        for param in layer.get_parameters():
            if str(param) not in self.param_to_optim:
                self.params.append(param.parameter)
                self.param_to_optim[str(param)] = param.optimizer or self.default_optimizer
            self.param_to_reg[param.parameter] = param.regularizer or self.param_to_reg.get(param.parameter)
        if layer.request_only:
            layers.set_request_only(layer.output_schema)
        return layer.output_schema

    def _check_optimizer(self, name: str, optimizer: Any) -> None:
        if name in self.param_to_optim:
            same = _same_optimizer(self.param_to_optim[name], optimizer or self.default_optimizer)
            demand(same, f"the layers that share the parameter '{name}' must give it the same optimizer")

    def create_param(  # type: ignore[override]
        self,
        param_name: str | BlobReference,
        shape: Sequence[int] | None,
        initializer: Fill | None,
        optimizer: Any = None,
        ps_param: LayerPsParam | None = None,
        regularizer: Any = None,
    ) -> LayerParameter:
        """`initializer` is a fill operator's type and arguments, or None for a value that comes from elsewhere."""
        if isinstance(param_name, str):
            param_name = BlobReference(parameter_sharing_context.get_parameter_name(param_name))
        name, sizes = str(param_name), None if shape is None else list(shape)
        known = self._shapes.setdefault(name, sizes)
        demand(known == sizes, f"the parameter '{name}' has the shape {known}, so it cannot be shared as {sizes}")
        self._check_optimizer(name, optimizer)
        fill = None
        if initializer is not None and self.init_params:
            op_type, *arguments = initializer
            settings: dict[str, Any] = {"shape": sizes, **dict(*arguments)}
            fill = CreateOperator(op_type, [], param_name, **settings)
        return LayerParameter(param_name, optimizer, fill, ps_param, regularizer)

    def set_initialize_params(self, initialize_params: bool) -> None:
        self.init_params = initialize_params

    def get_parameter_blobs(self) -> list[BlobReference]:
        return list(self.params)

    def NoOptim(self, *args: Any, **kwargs: Any) -> None:
        """The optimizer of a parameter that is not trained."""

    # Constants

    def add_global_constant(
        self, name: str, array: Any = None, dtype: Any = None, initializer: Callable[..., OperatorDef] | None = None
    ) -> BlobReference:
        """A blob that every init net fills: with `array`, or by the operator `initializer(blob)`."""
        demand(name not in self.global_constants, f"there is a global constant '{name}' already")
        fill = _constant(blob := self.net.NextBlob(name), array, dtype, initializer)
        self.global_constants[name], self.global_constant_initializers[blob] = blob, fill
        self.param_init_net.extend_ops([fill])
        return blob

    def maybe_add_global_constant(
        self, name: str, array: Any = None, dtype: Any = None, initializer: Callable[..., OperatorDef] | None = None
    ) -> BlobReference:
        if (blob := self.global_constants.get(name)) is None:
            return self.add_global_constant(name, array, dtype, initializer)
        fills = self.global_constant_initializers[blob], _constant(blob, array, dtype, initializer)
        demand(str(fills[0]) == str(fills[1]), f"the global constant '{name}' has another value already")
        return blob

    def create_init_net(self, name: str) -> Net:
        """A net that fills the constants."""
        net = Net(name)
        net.extend_ops(self.global_constant_initializers.values())
        return net

    # What the nets give

    @property
    def output_schema(self) -> Any:
        demand(self._output_schema is not None, f"model '{self.name}' has no output_schema yet")
        return self._output_schema

    @output_schema.setter
    def output_schema(self, record: schema.Field) -> None:
        demand(self._output_schema is None, "the output_schema is set already: call clear_output_schema() first")
        self._output_schema = record

    def clear_output_schema(self) -> None:
        self._output_schema = None

    def add_output_schema(self, name: str, value: schema.Field) -> None:
        record = schema.Struct() if self._output_schema is None else self._output_schema
        demand(name not in record, f"the output_schema has a field '{name}' already")
        self._output_schema = record + schema.Struct((name, value))

    def add_trainer_extra_schema(self, trainer_extra_schema: schema.Struct) -> None:
        self.trainer_extra_schema += self._record(trainer_extra_schema)

    def add_metric_field(self, name: str, value: Any) -> None:
        """A further output of the nets for training and evaluation."""
        demand(name not in self.metrics_schema, f"there is a metric '{name}' already")
        self.metrics_schema += schema.Struct((name, value))

    def filter_metrics_schema(self, white_set: Collection[str]) -> None:
        """Keeps only these metrics."""
        self.metrics_schema = self.metrics_schema[
            [name for name in self.metrics_schema.field_names() if name in white_set]
        ]

    def add_prediction(self, prediction: schema.Field, weight: float = 1.0) -> None:
        self.prediction.append((prediction, weight))

    @property
    def loss(self) -> Any:
        demand(self.has_loss(), f"model '{self.name}' has no loss yet")
        return self._loss

    @loss.setter
    def loss(self, loss: schema.Field) -> None:
        demand(not self.has_loss(), "the loss is set already: use add_loss for another")
        self._loss = loss

    def has_loss(self) -> bool:
        return self._loss is not None

    def add_loss(self, loss: schema.Field, name: str = "unnamed") -> None:
        """Training lowers the sum of the losses."""
        demand(isinstance(loss, schema.Field), f"a loss is a layer's output, not {type(loss).__name__}")
        losses = schema.Struct() if self._loss is None else self._loss
        if not isinstance(losses, schema.Struct):
            losses = schema.Struct(("unnamed", losses))
        self._loss = losses + schema.Struct((_unused(name, losses.fields), loss))

    # The steps of generate_training_nets

    def add_post_grad_net_modifiers(self, modifier: Any) -> None:
        """A NetModifier, such as GradientClipping, to run between the backward pass and the updates."""
        self._post_grad_net_modifiers.append(modifier)

    def add_final_net_modifiers(self, modifier: Any) -> None:
        self._final_net_modifiers.append(modifier)

    def _regularize(self, net: Net, init_net: Net, by: str, grad_map: Mapping[Any, Any], devices: Devices) -> list[Any]:
        results = []
        for param, regularizer in self.param_to_reg.items():
            if regularizer is not None:
                with placed_on((devices or {}).get(str(param))):
                    results.append(regularizer(net, init_net, param, grad_map.get(param), by=by))
        return results

    def apply_regularizers_on_loss(self, train_net: Net, train_init_net: Net, blob_to_device: Devices = None) -> None:
        known = {None, *(self.loss.field_blobs() if self.has_loss() else ())}  # the nets may be generated again
        for penalty in self._regularize(train_net, train_init_net, RegularizationBy.ON_LOSS, {}, blob_to_device):
            if penalty not in known:
                self.add_loss(schema.Scalar(blob=penalty), str(penalty))

    def apply_regularizers_after_optimizer(
        self, train_net: Net, train_init_net: Net, grad_map: Mapping[Any, Any], blob_to_device: Devices = None
    ) -> None:
        self._regularize(train_net, train_init_net, RegularizationBy.AFTER_OPTIMIZER, grad_map, blob_to_device)

    def apply_post_grad_net_modifiers(
        self,
        trainer_net: Net,
        trainer_init_net: Net,
        grad_map: Mapping[Any, Any],
        blob_to_device: Devices = None,
        modify_output_record: bool = False,
    ) -> None:
        gradients = {param: grad_map[param] for param in self._trained() if param in grad_map}
        for modifier in self._post_grad_net_modifiers:
            modifier(trainer_net, trainer_init_net, gradients, blob_to_device, modify_output_record)

    def apply_final_net_modifiers(
        self,
        trainer_net: Net,
        trainer_init_net: Net,
        grad_map: Mapping[Any, Any],
        blob_to_device: Devices = None,
        modify_output_record: bool = False,
    ) -> None:
        for modifier in self._final_net_modifiers:
            modifier(trainer_net, trainer_init_net, grad_map, blob_to_device, modify_output_record)

    def _trained(self) -> list[BlobReference]:
        return [param for param in self.params if self.param_to_optim[str(param)] != self.NoOptim]

    def apply_optimizers(
        self, train_net: Net, train_init_net: Net, grad_map: Mapping[Any, Any], blob_to_device: Devices = None
    ) -> None:
        """Updates the parameters that the losses depend on."""
        for param in filter(grad_map.__contains__, self._trained()):
            if (optimizer := self.param_to_optim[str(param)] or self.default_optimizer) is None:
                raise NetError(f"nothing trains '{param}': give its layer an optimizer, or set model.default_optimizer")
            with placed_on((blob_to_device or {}).get(str(param))):
                optimizer(train_net, train_init_net, param, grad_map[param])
