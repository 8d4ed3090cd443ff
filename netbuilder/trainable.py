"""Turns a model that only predicts into one that can be trained."""

import copy
import fnmatch
import warnings
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from netbuilder.graph.net import Net
from netbuilder.graph.references import BlobLike, BlobReference, as_list
from netbuilder.modeling import rewriting
from netbuilder.modeling.model_helper import ModelHelper
from netbuilder.modeling.parameter_info import ParameterInfo, ParameterTags
from operators import Array, NetError
from operators.core.errors import NetWarning, nearest
from operators.core.nets import (
    backward_slice,
    flow_of,
    outputs_of,
    read_from_outside,
    with_blobs_listed,
    written_by,
)
from operators.core.nets.fills import CONSTANT, inputs_of
from operators.proto.arguments import value_of
from operators.proto.caffe2_pb2 import NetDef, OperatorDef
from workspace.graph.nodes import decode_net
from workspace.graph.protos import as_proto
from workspace.graph.shapes import Inference
from workspace.predictor import look_swapped

__all__ = ["from_nets", "from_onnx"]


def _needed(ops: Sequence[OperatorDef], outputs: Collection[str], given: Iterable[str] = ()) -> list[OperatorDef]:
    flow = flow_of(ops)
    known = {*flow.reads, *flow.writes}
    for name in outputs:
        if name not in known:
            raise NetError(f"the net has no blob '{name}'.{nearest(name, known)}")
    return list(map(copy.deepcopy, backward_slice(ops, outputs, given=set(given)).ops))


def _tensors_made_by(init: NetDef) -> dict[str, Array]:
    inference = Inference()
    for node in decode_net(init):
        inference.follow(node)
    return {name: value for name, value in inference.blobs.items() if value is not None}


def _matching(patterns: Iterable[BlobLike], names: Collection[str], which: str = "the init net fills") -> set[str]:
    found: set[str] = set()
    for pattern in _names(patterns):
        matches = [pattern] if pattern in names else [name for name in names if fnmatch.fnmatchcase(name, pattern)]
        if not matches and pattern != "*":
            raise NetError(f"'{pattern}' matches nothing that {which}.{nearest(pattern, names)}")
        found.update(matches)
    return found


def _inputs_of(init: NetDef, predict: NetDef) -> list[str]:
    """An init net may fill the input with an example, and then that is the first one listed."""
    read = read_from_outside(predict.op)
    return inputs_of(init, predict) or [name for name in (*predict.external_input, *read) if name in read][:1]


def _net(like: NetDef, name: str, ops: Iterable[OperatorDef]) -> Net:
    """Each operator names its device, so that its gradient and its update run there too."""
    proto = NetDef(name=name, op=ops, arg=like.arg)
    if like.device_option.device_type:
        proto.device_option.CopyFrom(like.device_option)
        for op in proto.op:
            if not op.HasField("device_option"):
                op.device_option.CopyFrom(like.device_option)
    return Net(proto, inplace=True)


def _register(model: ModelHelper, name: str, tensor: Array | None, tag: str) -> None:
    blob = BlobReference(name, model.param_init_net)
    model._parameters_info[blob] = ParameterInfo(None, blob, shape=None if tensor is None else list(tensor.shape))
    model.AddParameter(blob, tag)


def _is_weight(fill: OperatorDef, tensor: Array | None, is_chosen: bool) -> bool:
    """Some exporters store constants as they do weights. A scalar is taken for one, and so is a mask of infinities."""
    if tensor is not None and tensor.dtype.kind != "f":
        return False
    is_constant = fill.name == CONSTANT or (tensor is not None and not tensor.ndim)
    return is_chosen or (not is_constant and all(np.isfinite(value_of(each)).all() for each in fill.arg if each.floats))


def _tag(blob: str, tensor: Array | None, ops: Sequence[OperatorDef]) -> str:
    """A bias is a vector that is added, or is the third input of a layer."""
    is_vector = tensor is not None and sum(size > 1 for size in tensor.shape) <= 1
    is_added = is_vector and any(blob in (op.input if op.type in ("Add", "Sum") else op.input[2:3]) for op in ops)
    return ParameterTags.BIAS if is_added else ParameterTags.WEIGHT


def _names(blobs: Any) -> list[str]:
    return [str(blob) for blob in as_list(blobs)]


def _cut(source: NetDef, predict: NetDef, fed: list[str], wanted: list[str]) -> tuple[NetDef, list[OperatorDef]]:
    """Copies of those parts of the two nets that lead from the inputs to the outputs."""
    if not wanted:
        raise NetError("the predict net has no outputs: list them in its external_output, or name them with outputs=")
    outside = read_from_outside(predict.op)
    listed = with_blobs_listed(predict.op, written_by(predict.op))  # a gradient may read any blob of a branch
    ops = _needed(listed, wanted, given=[blob for blob in fed if blob not in outside])
    filled, read = {blob for op in source.op for blob in op.output}, read_from_outside(ops)
    known = {*filled, *predict.external_input, *outside, *(blob for op in listed for blob in op.input)}
    if unread := [blob for blob in fed if blob not in known]:
        raise NetError(f"the predict net does not read the input '{unread[0]}'.{nearest(unread[0], outside)}")
    if not (stored := [blob for blob in read if blob in filled and blob not in fed]):
        hint = ": are the two swapped?" if look_swapped(source, predict) else ", so there is nothing to train"
        raise NetError(f"the init net fills nothing that the output '{wanted[0]}' depends on{hint}")
    return NetDef(op=_needed(source.op, stored)), ops


def from_nets(
    init_net: Any,
    predict_net: Any,
    *,
    inputs: Iterable[BlobLike] | None = None,
    outputs: Iterable[BlobLike] | None = None,
    frozen: Iterable[BlobLike] = (),
    trained: Iterable[BlobLike] = (),
    is_test: bool = False,
    name: str | None = None,
) -> ModelHelper:
    """A model that starts from the init net's weights, and is ready for a loss and an optimizer.

    `outputs` may name earlier blobs, to cut off a head. Floating-point tensors are trained, but not scalars and
    constants; `frozen` and `trained` hold names or shell patterns that overrule this. With `is_test`, batch norm
    keeps its statistics and dropout stays off. The nets that are given are not changed.
    """
    source, predict = as_proto(init_net, NetDef), as_proto(predict_net, NetDef)
    fills = {blob: op for op in source.op for blob in op.output}
    fed = _inputs_of(source, predict) if inputs is None else _names(inputs)
    wanted = _names(outputs) or outputs_of(predict)
    fixed, chosen = _matching(frozen, fills), _matching(trained, fills)
    init, ops = _cut(source, predict, fed, wanted)

    fresh = rewriting.namer({*fills, *read_from_outside(predict.op), *written_by(predict.op)})
    last = rewriting.write_each_blob_once(ops, fed, fresh)
    rewriting.densify_shared_gathers(ops)
    if not is_test:
        rewriting.start_learning(init, ops, fixed, fresh)
    tensors, made = _tensors_made_by(init), {blob for op in init.op for blob in op.output} - set(fed)
    weights = {blob for blob in made & fills.keys() if _is_weight(fills[blob], tensors.get(blob), blob in chosen)}
    written = set(written_by(ops))
    ops, reached = rewriting.stop_idle_gradients(ops, weights - fixed - written, fresh)

    model, outside = ModelHelper(name or predict.name or "model"), read_from_outside(ops)
    model.param_init_net, model.net = _net(source, model.name + "_init", init.op), _net(predict, model.name, ops)
    for blob in filter(made.__contains__, outside):
        tag = _tag(blob, tensors.get(blob), ops) if blob in reached else ParameterTags.COMPUTED_PARAM
        _register(model, blob, tensors.get(blob), tag)
    model.net.Proto().external_input.extend(dict.fromkeys([*(blob for blob in fed if blob in outside), *outside]))
    model.net.Proto().external_output.extend(last.get(blob, blob) for blob in wanted)
    return model


def from_onnx(model: Any, device: str = "CPU", *, apart: Iterable[str] | None = None, **options: Any) -> ModelHelper:
    """As `from_nets`, for an ONNX model: a ModelProto, its bytes or its path.

    A weight that several nodes read is trained as one, with a warning, since an exporter may have merged equal ones.
    `apart` holds names or shell patterns of those that are to get a copy for each reader; `()` says that none is.
    """
    from netbuilder.onnx.backend import onnx_graph_to_caffe2_net  # onnx is slow to import
    from netbuilder.onnx.importing import loading, merged_weights

    source = loading.load_model(model)
    source = copy.deepcopy(source) if source is model else source
    originals = merged_weights.restore_named(source.graph)
    shared = merged_weights.shared(source.graph)
    merged_weights.separate(source.graph, _matching(apart or (), shared, "several nodes read"))
    helper = from_nets(*onnx_graph_to_caffe2_net(source, device), **options)
    helper.param_init_net.ledger.originals.update(originals)
    if apart is None and (tied := [f"'{name}'" for name in map(str, helper.params) if name in shared]):
        message = (
            f"several nodes read {', '.join(tied)}, so they train one weight together. If the exporter only merged "
            "equal weights, name them in apart=, or give apart='*'; apart=() confirms that they are tied"
        )
        warnings.warn(message, NetWarning, stacklevel=2)
    return helper
