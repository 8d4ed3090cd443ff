"""One call from a trained model to an ONNX file."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from netbuilder.graph.references import as_list
from netbuilder.onnx.exporting import boundary, weights
from netbuilder.onnx.exporting.conversion import ExportError, Options, convert
from netbuilder.onnx.exporting.placeholders import Origins
from netbuilder.onnx.exporting.saving import save
from netbuilder.onnx.exporting.translation import has_form
from operators.core.arrays import is_array
from operators.core.errors import nearest
from operators.core.files.atomic import FilePath
from operators.core.nets import backward_slice, inner_ops, switch_to_test
from operators.core.nets.declarations import Declared, declared_inputs
from operators.core.registry import catalogue
from operators.proto.caffe2_pb2 import NetDef, OperatorDef
from workspace.graph.protos import as_proto, blob_name


def exportable_operators() -> list[str]:
    """The operators that have an ONNX form. A few lack one for some arguments or element types."""
    return sorted(filter(has_form, catalogue()))


def _free_softmax_of_labels(net: NetDef) -> None:
    """The probabilities that SoftmaxWithLoss gives do not depend on its labels, so a predictor need not take any."""
    for position, op in reversed(list(enumerate(net.op))):
        if op.type == "SoftmaxWithLoss" and op.output:
            axis = [argument for argument in op.arg if argument.name == "axis"]
            softmax = OperatorDef(type="Softmax", input=op.input[:1], output=op.output[:1], arg=axis)
            op.output[0] += " (beside the loss)"
            net.op.insert(position, softmax)


def _cut_at(ops: Sequence[OperatorDef], inputs: Iterable[str]) -> None:
    """Lets an input take the place of whatever made it, such as a reader of a database."""
    pending = set(inputs)
    for op in ops:
        pending.difference_update(op.input)
        op.output[:] = [f"{name} (replaced by the input)" if name in pending else name for name in op.output]


def _origins(model: Any, init_net: NetDef | None) -> Origins:
    given = None if init_net is None else list(init_net.op)
    if not hasattr(model, "param_init_net"):
        return Origins(given)
    return Origins([*model.param_init_net.Proto().op, *(given or ())], set(map(str, model.GetAllParams(""))))


def _data_inputs(net: NetDef, origins: Origins) -> list[str]:
    """What the net reads, apart from its parameters."""
    outputs = boundary.outputs_to_export(net)
    return sorted(origins.inputs(net.op, backward_slice(net.op, set(outputs), into_sub_nets=True).needs))


def _declare(name: str, example: Any, declared: Declared | None) -> Declared:
    held: Any = weights.from_workspace([name]).get(name)
    example = held if example is None else example
    if is_array(example):
        return boundary.declared(name, example.dtype, example.shape)
    if example is None and declared is not None:
        return declared
    if not isinstance(example, (tuple, list)):
        raise ExportError(f"the shape of the input '{name}' is not known: feed it, or give it in `inputs`")
    if len(example) == 2 and isinstance(example[1], (tuple, list)):
        return boundary.declared(name, *example)
    return boundary.declared(name, getattr(held if is_array(held) else declared, "dtype", np.float32), example)


def export(
    model: Any,
    path: FilePath,
    inputs: Any = None,
    outputs: Any = None,
    *,
    training: bool = False,
    init_net: Any = None,
    opset: int | None = None,
    dynamic_batch: bool = True,
    external_data: bool = False,
) -> None:
    """Writes a ModelHelper, or a net, as an ONNX file with the weights that the current workspace holds.

    `inputs` lists blobs that have been fed, or maps each name to an example array, a shape, or (type, shape).
    Only what `outputs` depend on is exported, with Dropout and SpatialBN in test mode. With `training`, the file
    holds one whole step instead: each blob that it overwrites is an input, and the output `<name>_updated`.
    Weights that an `init_net` makes come from there. They go to a second file past 2 GB, or with `external_data`.
    The `opset` is 17, or the oldest after it that has what the net needs.
    """
    options, net = Options(opset, dynamic_batch, training), copy.deepcopy(as_proto(model, NetDef))
    init_net = None if init_net is None else as_proto(init_net, NetDef)
    net.external_output[:] = (
        boundary.outputs_to_export(net) if outputs is None else [blob_name(name) for name in as_list(outputs)]
    )
    if not training:
        switch_to_test(net.op)
        _free_softmax_of_labels(net)
    origins = _origins(model, init_net)
    if not isinstance(inputs, Mapping):
        inputs = dict.fromkeys(_data_inputs(net, origins) if inputs is None else as_list(inputs))
    examples = {blob_name(name): example for name, example in inputs.items()}
    read = {name for op in net.op for name in (*op.input, *(name for inner in inner_ops(op) for name in inner.input))}
    for name in examples.keys() - read:
        raise ExportError(f"no operator of net '{net.name}' reads the input '{name}'.{nearest(name, read)}")
    _cut_at(net.op, examples)
    declared = {name: _declare(name, example, declared_inputs(net).get(name)) for name, example in examples.items()}
    save(convert(net, init_net, declared, origins, options), path, external_data)
