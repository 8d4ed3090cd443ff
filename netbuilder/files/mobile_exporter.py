"""Exports a trained net as an init net that holds its weights, and a predict net."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from netbuilder.files.statistics import unlisted_statistics
from netbuilder.graph.operator_defs import CreateOperator
from operators.arrays import describe
from operators.core.nets import leaves_of, read_from_outside, written_by
from operators.errors import NetError, NetWarning
from operators.proto.caffe2_pb2 import NetDef
from operators.proto.tensors import DATA_TYPES, storable
from workspace.definitions.protos import as_proto, blob_name
from workspace.scope import EmptyDeviceScope

__all__ = ["Export", "add_tensor"]

_FILLS = {
    "float32": "GivenTensorFill",
    "float64": "GivenTensorDoubleFill",
    "int32": "GivenTensorIntFill",
    "int64": "GivenTensorInt64Fill",
    "int16": "GivenTensorInt16Fill",
    "bool": "GivenTensorBoolFill",
    "uint8": "GivenTensorByteStringToUInt8Fill",
    "object": "GivenTensorStringFill",
}
# Operators whose outputs after the first serve only their gradients.
_WITH_BY_PRODUCTS = ("Concat", "DepthConcat", "Dropout", "InstanceNorm", "LayerNorm", "LRN", "Reshape", "SpatialBN")


def _append(net: NetDef, kind: str, inputs: list[str], output: str, **arguments: Any) -> None:
    with EmptyDeviceScope():
        op = CreateOperator(kind, [], [], **arguments)
    op.input.extend(inputs)  # only now, so that no name scope applies
    op.output.append(output)
    net.op.append(op)


def add_tensor(net: NetDef, name: Any, blob: Any) -> None:
    """Appends the operators that fill `name` with an array."""
    name = blob_name(name)
    if not isinstance(blob, np.ndarray):
        raise NetError(f"cannot export '{name}': it is {describe(blob)}, not a tensor")
    array = storable(blob)
    if array.dtype.name not in _FILLS:  # no operator fills these types directly
        wide = f"{name}_widened"
        add_tensor(net, wide, array.astype(np.float32 if array.dtype.kind == "f" else np.int32))
        if array.dtype.kind == "f":
            return _append(net, "FloatToHalf", [wide], name)
        return _append(net, "Cast", [wide], name, to=DATA_TYPES[array.dtype])
    with np.errstate(over="ignore"):
        if array.dtype == np.float64 and not np.array_equal(array, array.astype(np.float32), equal_nan=True):
            message = f"'{name}' is rounded to float32, which is all that an init net holds; Save keeps float64"
            warnings.warn(message, NetWarning, stacklevel=2)
        values = [array.tobytes()] if array.dtype == np.uint8 else array
        _append(net, _FILLS[array.dtype.name], [], name, shape=array.shape, values=values)


def _results(net: NetDef) -> list[str]:
    by_products = {name for op in net.op if op.type in _WITH_BY_PRODUCTS for name in op.output[1:]}
    by_products.update(op.output[-1] for op in net.op if op.type == "RecurrentNetwork")
    leaves = set(leaves_of(net.op)) - by_products
    return [name for name in written_by(net.op) if name in leaves]


def Export(workspace: Any, net: Any, params: Iterable[Any]) -> tuple[NetDef, NetDef]:
    """The init net and the predict net. Batch-norm statistics are included even if `params` leaves them out.

    `workspace` is the module, or a `workspace.C.Workspace`.
    """
    fetch = getattr(workspace, "FetchBlob", None) or workspace.fetch_blob
    init, predict = NetDef(), NetDef()
    predict.CopyFrom(as_proto(net, NetDef))
    parameters = list(dict.fromkeys(map(blob_name, params)))
    parameters += unlisted_statistics(predict, parameters)
    inputs = [name for name in read_from_outside(predict.op) if name not in parameters]
    for name in parameters:
        add_tensor(init, name, fetch(name))
    for name in inputs:  # Caffe2's Predictor wants every input to exist
        add_tensor(init, name, np.zeros((1, 1), np.float32))
    predict.external_input[:] = [*inputs, *parameters]
    predict.external_output[:] = list(predict.external_output) or _results(predict)
    return init, predict
