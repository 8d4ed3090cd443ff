"""Exports a trained net as an init net that holds its weights, and a predict net."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from netbuilder.files.constants import unlisted_constants, unlisted_statistics
from operators.core.arrays import describe
from operators.core.errors import NetError, NetWarning
from operators.core.int8 import Int8Tensor
from operators.core.nets import make_op, outputs_of, read_from_outside
from operators.core.nets.fills import CONSTANT, PLACEHOLDER
from operators.core.tensor_protos import DATA_TYPES, storable
from operators.proto.caffe2_pb2 import NetDef
from workspace.current import current
from workspace.graph.protos import as_proto, blob_name
from workspace.store import Workspace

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


def add_tensor(net: NetDef, name: Any, blob: Any) -> None:
    """Appends the operators that fill `name` with an array."""
    name = blob_name(name)
    if isinstance(blob, Int8Tensor):
        codes, is_bias = blob.data, blob.data.dtype == np.int32
        fill = "Int8GivenIntTensorFill" if is_bias else "Int8GivenTensorFill"
        given: dict[str, Any] = {"shape": codes.shape, "values": codes if is_bias else codes.tobytes()}
        return net.op.append(make_op(fill, [], [name], **given, Y_scale=blob.scale, Y_zero_point=blob.zero_point))
    if not isinstance(blob, np.ndarray):
        raise NetError(f"cannot export '{name}': it is {describe(blob)}, not a tensor")
    array = storable(blob)
    if array.dtype.name not in _FILLS:  # no operator fills these types directly
        wide = f"{name}_widened"
        add_tensor(net, wide, array.astype(np.float32 if array.dtype.kind == "f" else np.int32))
        if array.dtype.kind == "f":
            return net.op.append(make_op("FloatToHalf", [wide], [name]))
        return net.op.append(make_op("Cast", [wide], [name], to=DATA_TYPES[array.dtype]))
    with np.errstate(over="ignore"):
        if array.dtype == np.float64 and not np.array_equal(array, array.astype(np.float32), equal_nan=True):
            message = f"'{name}' is rounded to float32, which is all that an init net holds; Save keeps float64"
            warnings.warn(message, NetWarning, stacklevel=2)
        values = [array.tobytes()] if array.dtype == np.uint8 else array
        net.op.append(make_op(_FILLS[array.dtype.name], [], [name], shape=array.shape, values=values))


def Export(workspace: Any, net: Any, params: Iterable[Any]) -> tuple[NetDef, NetDef]:
    """The init net and the predict net. Constants and batch-norm statistics are kept even if `params` leaves them out.

    `workspace` is the module, or a `workspace.C.Workspace`.

    Any other blob that the net reads is an input, so list a constant that you fed in `params`. The outputs are those
    that the net lists, or else its unread results, without by-products such as Dropout's mask.
    """
    source = workspace if isinstance(workspace, Workspace) else current()
    fetch = getattr(workspace, "FetchBlob", source.fetch_blob)
    init, predict = NetDef(), NetDef()
    predict.CopyFrom(as_proto(net, NetDef))
    parameters = dict.fromkeys(map(blob_name, params))
    parameters |= dict.fromkeys(unlisted_statistics(predict, parameters))
    unlisted = [name for name in read_from_outside(predict.op) if name not in parameters]
    constants = set(unlisted_constants(predict, parameters, source))
    if constants.issuperset(unlisted):  # an init net has filled the input with an example
        constants.difference_update(unlisted[:1])
    for name in parameters:
        add_tensor(init, name, fetch(name))
    for name in unlisted:
        if name not in constants:  # Caffe2's Predictor wants every input to exist
            add_tensor(init, name, np.zeros((1, 1), np.float32))
            init.op[-1].name = PLACEHOLDER
            continue
        add_tensor(init, name, value := fetch(name))
        if value.shape != (1, 1) or value.any():  # otherwise it may be the placeholder of an earlier export
            init.op[-1].name = CONSTANT
    predict.external_input[:] = [*unlisted, *parameters]  # a constant keeps its place: it may stand in for a batch
    predict.external_output[:] = outputs_of(predict)
    return init, predict
