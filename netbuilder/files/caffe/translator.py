"""Turns a model of the first Caffe into nets, as `caffe2.python.caffe_translator`. Caffe is not needed.

`caffe_pb2` has the messages for those who lack Caffe's own, which serve too.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

from netbuilder.files.caffe import messages
from netbuilder.files.caffe.finishing import FreshNames, state_the_padding, write_each_blob_once
from netbuilder.files.caffe.layer import Layer
from netbuilder.files.caffe.rules import RULES, Rule
from netbuilder.files.mobile_exporter import add_tensor
from netbuilder.files.net_files import save_model
from operators.core.errors import BadInput, NetError
from operators.core.files.atomic import FilePath
from operators.core.nets import leaves_of, make_op, read_from_outside
from operators.core.nets.fills import PLACEHOLDER
from operators.core.tensor_protos import from_proto
from operators.core.types import Array, Shape
from operators.proto import caffe_net_pb2 as caffe_pb2
from operators.proto.arguments import MakeArgument
from operators.proto.caffe2_pb2 import NetDef, OperatorDef, TensorProto, TensorProtos

__all__ = [
    "AddArgument",
    "BaseTranslate",
    "ConvertTensorProtosToInitNet",
    "TranslateModel",
    "TranslatorRegistry",
    "caffe_pb2",
    "load_model",
]

Translator = TypeVar("Translator", bound=Callable[..., Any])


def _as_translator(rule: Rule) -> Callable[..., Any]:
    def translate(message: Any, blobs: Sequence[Array], is_test: bool, net: Any = None, **_: Any) -> Any:
        layer = Layer(message, blobs, is_test, net.op if net else ())
        rule(layer)
        return layer.ops, layer.parameters

    return translate


class TranslatorRegistry:
    registry_: ClassVar[dict[str, Callable[..., Any]]] = {kind: _as_translator(rule) for kind, rule in RULES.items()}

    @classmethod
    def Register(cls, op_name: str) -> Callable[[Translator], Translator]:
        """Decorates `f(layer, pretrained_blobs, is_test, **kwargs)`, which returns operators and TensorProtos."""

        def register(function: Translator) -> Translator:
            cls.registry_[op_name] = function
            return function

        return register

    @classmethod
    def TranslateLayer(
        cls, layer: Any, pretrained_blobs: Sequence[Array], is_test: bool, **kwargs: Any
    ) -> tuple[list[OperatorDef], list[TensorProto]]:
        _check_types([layer])
        ops, parameters = cls.registry_[_type_of(layer)](layer, pretrained_blobs, is_test, **kwargs)
        return [ops] if isinstance(ops, OperatorDef) else list(ops or ()), list(parameters)

    @classmethod
    def TranslateModel(
        cls,
        caffe_net: Any,
        pretrained_net: Any,
        is_test: bool = False,
        net_state: Any = None,
        remove_legacy_pad: bool = False,
        input_dims: Sequence[int] | None = None,
    ) -> tuple[NetDef, TensorProtos]:
        """The net and its parameters, from two NetParameters. The tops of data layers become inputs.

        `net_state` chooses the layers, by default those of the TEST phase. `remove_legacy_pad` states each pooling's
        padding outright, which fixes the images' size: the declared one, or `input_dims` for the first input.
        """
        state = caffe_pb2.NetState() if net_state is None else net_state
        layers = messages.active_layers(caffe_net, state)
        _check_types(layers)
        weights = {layer.name: layer.blobs for layer in messages.layers_of(pretrained_net) if layer.blobs}
        net, parameters = NetDef(name=caffe_net.name), TensorProtos()
        fresh = FreshNames([name for layer in layers for name in (*layer.bottom, *layer.top)])
        for layer in layers:
            try:
                blobs = [messages.array_of(blob) for blob in weights.get(layer.name, ())]
                ops, made = cls.TranslateLayer(
                    layer, blobs, is_test, net=net, net_params=parameters, input_dims=input_dims
                )
            except BadInput as problem:
                raise NetError(f"cannot translate the {_type_of(layer)} layer '{layer.name}': {problem}") from None
            _rename_apart(layer, ops, made, fresh)
            net.op.extend(ops)
            parameters.protos.extend(made)
        shapes: dict[str, Shape] = {tensor.name: tuple(tensor.dims) for tensor in parameters.protos}
        write_each_blob_once(net.op, shapes)
        if remove_legacy_pad:
            inputs = [name for name in read_from_outside(net.op) if name not in shapes]
            given = dict(zip(inputs, [tuple(map(int, input_dims))] if input_dims else []))
            state_the_padding(net, shapes | messages.declared_inputs(caffe_net, state) | given)
        return net, parameters


TranslateModel = TranslatorRegistry.TranslateModel


def _type_of(layer: Any) -> str:
    """The older `layers` spell INNER_PRODUCT for InnerProduct."""
    if isinstance(layer.type, str):
        return layer.type
    old = messages.enum_name(layer, "type")
    letters = old.replace("SOFTMAX_LOSS", "SOFTMAX_WITH_LOSS").replace("_", "")
    return next((kind for kind in TranslatorRegistry.registry_ if kind.upper() == letters), old)


def _check_types(layers: Sequence[Any]) -> None:
    if unknown := sorted(set(map(_type_of, layers)) - TranslatorRegistry.registry_.keys()):
        raise NetError(
            f"these kinds of Caffe layer are not supported: {', '.join(map(repr, unknown))}. "
            "caffe_translator.TranslatorRegistry.Register adds one."
        )


def _rename_apart(layer: Any, ops: Sequence[OperatorDef], parameters: Sequence[TensorProto], fresh: FreshNames) -> None:
    """Two layers that work in place on one blob would otherwise give their parameters the same names."""
    own = dict.fromkeys([*(tensor.name for tensor in parameters), *(name for op in ops for name in op.output)])
    names = {name: fresh(name) for name in own if name not in (*layer.bottom, *layer.top)}
    for tensor in parameters:
        tensor.name = names.get(tensor.name, tensor.name)
    for blobs in (blobs for op in ops for blobs in (op.input, op.output)):
        blobs[:] = [names.get(name, name) for name in blobs]


def BaseTranslate(layer: Any, caffe2_type: str) -> OperatorDef:
    """An operator with the layer's bottoms and tops."""
    return OperatorDef(type=caffe2_type, input=layer.bottom, output=layer.top)


def AddArgument(op: OperatorDef, key: str, value: Any) -> None:
    op.arg.append(MakeArgument(key, value))


def _init_net(parameters: TensorProtos, inputs: dict[str, Shape]) -> NetDef:
    init = NetDef()
    for tensor in parameters.protos:
        add_tensor(init, tensor.name, from_proto(tensor))
    for name, shape in inputs.items():
        init.op.append(make_op("ConstantFill", [], [name], shape=shape))
        init.op[-1].name = PLACEHOLDER
    return init


def ConvertTensorProtosToInitNet(net_params: TensorProtos, input_name: str) -> NetDef:
    """A net that fills the parameters, and holds the input's place."""
    return _init_net(net_params, {input_name: (1,)})


def load_model(prototxt: FilePath, caffemodel: FilePath, **options: Any) -> tuple[NetDef, NetDef]:
    """The init net and the predict net of two files, in test mode. `options` go to `TranslateModel`.

    The init net holds the place of each input whose shape is declared, with zeros of that shape.
    """
    options.setdefault("is_test", True)
    definition = messages.read_definition(prototxt)
    predict, parameters = TranslateModel(definition, messages.read_weights(caffemodel), **options)
    state = options.get("net_state") or caffe_pb2.NetState()
    layers, declared = messages.active_layers(definition, state), messages.declared_inputs(definition, state)
    filled = dict.fromkeys(tensor.name for tensor in parameters.protos)
    read = dict.fromkeys(name for name in read_from_outside(predict.op) if name not in filled)
    sources = dict.fromkeys([*definition.input, *(top for layer in layers if not layer.bottom for top in layer.top)])
    if unknown := [name for name in read if name not in sources]:
        raise NetError(f"'{prototxt}' uses the blob '{unknown[0]}', which no input and no earlier layer gives")
    predict.external_input[:] = [*(name for name in sources if name in read), *filled]
    tops = {top for layer in layers for top in layer.top}
    tops.difference_update(name for layer in layers if not layer.top for name in layer.bottom)
    predict.external_output[:] = [name for name in leaves_of(predict.op) if name in tops]
    return _init_net(parameters, {name: shape for name, shape in declared.items() if name in read}), predict


def _main() -> None:
    parser = argparse.ArgumentParser(prog="caffe_translator", description="Turns a Caffe model into two nets.")
    parser.add_argument("prototext")
    parser.add_argument("caffemodel")
    parser.add_argument("--init_net", default="init_net.pb")
    parser.add_argument("--predict_net", default="predict_net.pb")
    parser.add_argument("--remove_legacy_pad", action="store_true", help="state the padding of each pooling outright")
    parser.add_argument("--input_dims", type=int, nargs="+", help="the input's shape, for --remove_legacy_pad")
    given = parser.parse_args()
    try:
        padding = {"remove_legacy_pad": given.remove_legacy_pad, "input_dims": given.input_dims}
        save_model(*load_model(given.prototext, given.caffemodel, **padding), given.init_net, given.predict_net)
    except NetError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    _main()
