"""What every layer has: a name, tags, an input and an output record, and parameters."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from netbuilder.graph.net import Net
from netbuilder.graph.records.fields import Field, Scalar
from netbuilder.graph.references import BlobReference
from netbuilder.modeling.errors import demand
from netbuilder.records.layers.features import is_request_only_scalar
from netbuilder.records.layers.tags import TagContext
from operators.proto.caffe2_pb2 import NetDef, OperatorDef
from workspace.api import InferShapesAndTypes
from workspace.scope import NameScope

Fill = tuple[str, dict[str, Any]]  # a fill operator's type and arguments


class InstantiationContext:
    ACCUMULATE_PRED = "accumulate_pred"
    EVAL = "eval"
    PREDICTION = "prediction"
    TRAINING = "training"


class AccessedFeatures(NamedTuple):
    type: str
    ids: set[int]


class LayerPsParam(NamedTuple):
    sparse_key: Any
    average_length: float | None


class LayerParameter:
    """A blob, the operator that fills it, and what trains it."""

    def __init__(
        self,
        parameter: Any = None,
        optimizer: Any = None,
        initializer: OperatorDef | None = None,
        ps_param: LayerPsParam | None = None,
        regularizer: Any = None,
    ) -> None:
        demand(isinstance(parameter, BlobReference), f"a parameter is a BlobReference, not {type(parameter).__name__}")
        self.parameter: BlobReference = parameter
        self.optimizer = optimizer
        self.initializer = initializer
        self.ps_param = ps_param
        self.regularizer = regularizer

    @property
    def shape(self) -> list[int] | None:
        if self.initializer is None:
            return None
        return InferShapesAndTypes([NetDef(op=[self.initializer])], {})[0].get(str(self.parameter))

    def __str__(self) -> str:
        return str(self.parameter)


class ModelLayer:
    """A subclass sets `output_schema` in its constructor, and defines `add_ops`.

    `add_ops` serves prediction. Evaluation falls back on it, and training on evaluation.
    """

    def __init__(
        self,
        model: Any,
        prefix: str,
        input_record: Any,
        predict_input_record_fields: Any = None,
        tags: Iterable[str] | None = None,
        **kwargs: Any,
    ) -> None:
        self.name: str = model.next_layer_name(prefix)
        self.model = model
        self.kwargs = kwargs
        self.input_record = input_record
        fields = predict_input_record_fields
        self.predict_input_record = (
            input_record[fields if isinstance(fields, list) else [fields]] if fields else input_record
        )
        scalars = input_record.all_scalars()
        self.request_only = bool(scalars) and all(map(is_request_only_scalar, scalars))
        self.output_schema: Any = None
        self.tags = {*([tags] if isinstance(tags, str) else tags or ()), *TagContext.current().tags}
        self.params: list[LayerParameter] = []

    def get_type(self) -> str:
        return type(self).__name__

    def get_parameters(self) -> list[LayerParameter]:
        return self.params

    def get_accessed_features(self) -> dict[str, list[AccessedFeatures]]:
        """By input field. Only a layer that picks features out by their ids has any."""
        return {}

    def get_next_blob_reference(self, name: str) -> BlobReference:
        with NameScope(self.name, reset=True):
            return self.model.net.NextScopedBlob(name)

    def create_param(
        self,
        param_name: str,
        shape: Sequence[int] | None,
        initializer: Fill | None,
        optimizer: Any,
        ps_param: LayerPsParam | None = None,
        regularizer: Any = None,
    ) -> BlobReference:
        with NameScope(self.name, reset=True):
            param = self.model.create_param(param_name, shape, initializer, optimizer, ps_param, regularizer)
        self.params.append(param)
        return param.parameter

    def add_init_params(self, init_net: Net) -> None:
        """A parameter that another layer has filled there is not filled again."""
        for param in self.params:
            if param.initializer is not None and not init_net.BlobIsDefined(param.parameter):
                init_net.extend_ops([param.initializer])

    def add_operators(
        self, net: Net, init_net: Net | None = None, context: str = InstantiationContext.TRAINING
    ) -> None:
        add = {
            InstantiationContext.TRAINING: self.add_train_ops,
            InstantiationContext.EVAL: self.add_eval_ops,
            InstantiationContext.PREDICTION: self.add_ops,
            InstantiationContext.ACCUMULATE_PRED: self.add_ops_to_accumulate_pred,
        }[context]
        if init_net is not None:
            self.add_init_params(init_net)
        with NameScope(self.name):
            add(net)

    def add_ops(self, net: Net) -> None:
        raise NotImplementedError(f"{self.get_type()} must define add_ops()")

    def add_eval_ops(self, net: Net) -> None:
        self.add_ops(net)

    def add_train_ops(self, net: Net) -> None:
        self.add_eval_ops(net)

    def add_ops_to_accumulate_pred(self, net: Net) -> None:
        self.add_eval_ops(net)

    def export_output_for_metrics(self) -> None:
        self.model.add_metric_field(f"{self.name}/output", self.output_schema)

    def _row_shape(self, field: Field) -> tuple[int, ...]:
        """The shape of one example of an input."""
        if not isinstance(field, Scalar):
            raise AssertionError(f"{self.get_type()} takes a Scalar, not a {type(field).__name__}")
        demand(
            field.dtype.base.kind != "V",
            f"{self.get_type()} must know the type and shape of '{field.get()}': give its layer `output_dtypes`",
        )
        return field.dtype.shape

    def _output(self, shape: Sequence[int] = (), name: str = "output", dtype: Any = np.float32) -> Scalar:
        return Scalar((dtype, tuple(shape)), self.get_next_blob_reference(name))


def uniform_fill(numerator: float, count: int) -> Fill:
    bound = (numerator / count) ** 0.5
    return "UniformFill", {"min": -bound, "max": bound}


def constant_fill(value: float) -> Fill:
    return "ConstantFill", {"value": float(value)}
