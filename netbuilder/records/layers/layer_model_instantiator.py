"""Generates the nets of a LayerModelHelper. With `include_tags`, only layers that have one of those tags are used."""

from collections.abc import Iterable
from typing import Any

from netbuilder.graph.net import Net
from netbuilder.records import schema
from netbuilder.records.layers.base import InstantiationContext
from netbuilder.records.layers.layer_model_helper import LayerModelHelper
from netbuilder.records.layers.tags import Tags

__all__ = [
    "generate_eval_net",
    "generate_predict_net",
    "generate_training_nets",
    "generate_training_nets_forward_only",
    "shrink_output_schema",
]

_EXCLUDED_BY = {
    InstantiationContext.TRAINING: Tags.EXCLUDE_FROM_TRAIN,
    InstantiationContext.EVAL: Tags.EXCLUDE_FROM_EVAL,
    InstantiationContext.PREDICTION: Tags.EXCLUDE_FROM_PREDICTION,
}


def shrink_output_schema(net: Net, out_schema: schema.Field) -> Any:
    """The columns whose blobs the net has."""
    columns = zip(
        out_schema.field_names(), out_schema.field_types(), out_schema.field_blobs(), out_schema.field_metadata()
    )
    kept = [column for column in columns if net.BlobIsDefined(column[2])]
    if len(kept) == len(out_schema.field_names()):
        return out_schema
    return schema.from_column_list(*zip(*kept)) if kept else schema.Struct()


def _joined(*records: Any) -> schema.Struct:
    return sum((each if isinstance(each, schema.Struct) else schema.Tuple(each) for each in records), schema.Struct())


def _generate(
    model: LayerModelHelper, name: str, context: str, include_tags: Iterable[str] | None, init_net: Net | None = None
) -> Net:
    net, wanted = Net(name), None if include_tags is None else set(include_tags)
    inputs, outputs = model.input_feature_schema, model.output_schema
    if context != InstantiationContext.PREDICTION:
        inputs, outputs = _joined(inputs, model.trainer_extra_schema), _joined(outputs, model.metrics_schema)
    for layer in model.layers:
        if _EXCLUDED_BY[context] not in layer.tags and (wanted is None or wanted & layer.tags):
            layer.add_operators(net, init_net, context)
    net.set_input_record(inputs)
    net.set_output_record(shrink_output_schema(net, outputs))
    return net


def generate_predict_net(model: LayerModelHelper, include_tags: Iterable[str] | None = None) -> Net:
    return _generate(model, "predict_net", InstantiationContext.PREDICTION, include_tags)


def generate_eval_net(model: LayerModelHelper, include_tags: Iterable[str] | None = None) -> Net:
    return _generate(model, "eval_net", InstantiationContext.EVAL, include_tags)


def generate_training_nets_forward_only(
    model: LayerModelHelper, include_tags: Iterable[str] | None = None
) -> tuple[Net, Net]:
    init_net = model.create_init_net("train_init_net")
    return init_net, _generate(model, "train_net", InstantiationContext.TRAINING, include_tags, init_net)


def generate_training_nets(model: LayerModelHelper, include_tags: Iterable[str] | None = None) -> tuple[Net, Net]:
    """The init net, and the net of one step. A model without a loss gets only the forward pass."""
    init_net, net = generate_training_nets_forward_only(model, include_tags)
    model.apply_regularizers_on_loss(net, init_net)
    if model.has_loss():
        gradients = net.AddGradientOperators(model.loss.field_blobs(), trained=model._trained())
        model.apply_post_grad_net_modifiers(net, init_net, gradients)
        model.apply_optimizers(net, init_net, gradients)
        model.apply_regularizers_after_optimizer(net, init_net, gradients)
        model.apply_final_net_modifiers(net, init_net, gradients)
    return init_net, net
