"""Reading Caffe's messages: ours or those of any Caffe, with `layer` or the older `layers`."""

import math
from typing import Any

import numpy as np
from google.protobuf import text_format
from google.protobuf.message import DecodeError

from netbuilder.files.proto_text import TryReadProtoWithClass
from operators.core.checks import require
from operators.core.errors import BadInput
from operators.core.files.atomic import FilePath
from operators.core.files.message_text import parse_text
from operators.core.files.messages import MAX_MESSAGE, parse
from operators.core.files.reading import read_whole, unreadable
from operators.core.types import Array, Shape
from operators.proto.caffe_net_pb2 import LayerParameter, NetParameter
from operators.proto.repeated import to_array


def layers_of(net: Any) -> list[Any]:
    return [*net.layer, *net.layers]


def _with_layers(net: Any, path: FilePath) -> Any:
    if not layers_of(net):
        raise unreadable(path, "it holds no layers, so it is not a Caffe model")
    return net


def read_definition(path: FilePath) -> Any:
    try:
        return _with_layers(TryReadProtoWithClass(NetParameter, read_whole(path, MAX_MESSAGE, "a net")), path)
    except DecodeError as error:
        problem = str(error).removeprefix("cannot read a NetParameter: ")
        unknown = " It is misspelt, or belongs to a layer or a fork of Caffe that is not supported."
        raise unreadable(path, problem + unknown * ("has no field named" in problem)) from None


def read_weights(path: FilePath) -> Any:
    try:
        return _with_layers(parse(NetParameter, read_whole(path, MAX_MESSAGE, "a .caffemodel")), path)
    except BadInput:
        raise unreadable(path, "it is truncated or damaged, or is not a .caffemodel") from None


def array_of(blob: Any) -> Array:
    """A BlobProto's values. Old files give every shape four axes."""
    shape = (blob.num, blob.channels, blob.height, blob.width) if blob.num else tuple(blob.shape.dim)
    doubles = getattr(blob, "double_data", None)
    values = to_array(doubles, np.float64).astype(np.float32) if doubles else to_array(blob.data, np.float32)
    fits = values.size == math.prod(shape) and min(shape, default=0) >= 0
    require(fits, f"a blob of shape {list(shape)} holds {values.size} values")
    return values.reshape(shape)


def settings_of(layer: Any, field: str) -> Any:
    """As our message, which refuses a setting that only a fork knows rather than pass over it."""
    kind = type(getattr(LayerParameter(), field))
    return parse_text(kind, text_format.MessageToString(getattr(layer, field, kind())))


def enum_name(message: Any, field: str) -> str:
    return message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number[getattr(message, field)].name


def _meets(state: Any, rule: Any) -> bool:
    return (
        (not rule.HasField("phase") or rule.phase == state.phase)
        and (not rule.HasField("min_level") or rule.min_level <= state.level)
        and (not rule.HasField("max_level") or rule.max_level >= state.level)
        and set(rule.stage) <= set(state.stage)
        and set(rule.not_stage).isdisjoint(state.stage)
    )


def active_layers(net: Any, state: Any) -> list[Any]:
    """Those that the `include` and `exclude` rules keep in a NetState."""
    return [
        layer
        for layer in layers_of(net)
        if (not layer.include or any(_meets(state, rule) for rule in layer.include))
        and not any(_meets(state, rule) for rule in layer.exclude)
    ]


def declared_inputs(net: Any, state: Any) -> dict[str, Shape]:
    """The inputs whose shapes the net states, in any of Caffe's three ways."""
    shapes = [tuple(shape.dim) for shape in net.input_shape]
    shapes = shapes or [tuple(net.input_dim[start : start + 4]) for start in range(0, len(net.input_dim), 4)]
    declared = dict(zip(net.input, shapes))
    for layer in active_layers(net, state):
        if layer.type == "Input":
            shapes = [tuple(shape.dim) for shape in layer.input_param.shape]
            declared.update(zip(layer.top, shapes * len(layer.top) if len(shapes) == 1 else shapes))
    return declared
