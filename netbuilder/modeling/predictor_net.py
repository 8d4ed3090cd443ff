"""Cuts the part that predicts out of a larger net."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from netbuilder.graph import cloning
from netbuilder.graph.net import Net
from netbuilder.graph.references import BlobLike, BlobReference, as_list
from operators.core.errors import NetError, nearest
from operators.core.nets import (
    argument,
    backward_slice,
    changes_nothing,
    inner_ops,
    move_to,
    read_from_outside,
    reads_of,
    writes_of,
    written_by,
)
from operators.core.nets.flow import wiring_of
from operators.proto.caffe2_pb2 import DeviceOption, NetDef, OperatorDef
from workspace.graph.protos import as_proto
from workspace.graph.retargeting import unfolded


def _names(blobs: Any) -> list[str]:
    return list(dict.fromkeys(str(BlobReference(blob)) for blob in as_list(blobs)))


def _candidates(proto: NetDef, inputs: list[str], outputs: list[str]) -> list[int]:
    """From the first reader of an input to the last writer of an output, and what that stretch needs from before."""
    ops, written = proto.op, written_by(proto.op)
    for name in outputs:
        if name not in written:
            raise NetError(f"no operator of net '{proto.name}' writes '{name}'.{nearest(name, written)}")
    readers = [i for i, op in enumerate(ops) if not changes_nothing(op) and reads_of(op).intersection(inputs)]
    if not readers:
        raise NetError(f"no operator of net '{proto.name}' reads any of {inputs}")
    last = max(i for i, op in enumerate(ops) if writes_of(op).intersection(outputs))
    needed = backward_slice(ops, outputs, given=inputs).positions
    earlier = [i for i in needed if i < readers[0] and writes_of(ops[i]).isdisjoint(inputs)]
    return [*earlier, *range(readers[0], last + 1)]


def _computable(ops: Sequence[OperatorDef], positions: Iterable[int], known: set[str]) -> list[int]:
    kept = []
    for position in positions:
        if known.issuperset(read_from_outside([ops[position]])):
            kept.append(position)
            known.update(writes_of(ops[position]))
    return kept


def _prepare_to_predict(ops: Iterable[OperatorDef]) -> None:
    for op in ops:
        if not argument(op, "is_test", 1):
            raise NetError(f"{op.type} -> '{op.output[0]}' has is_test=0: extract the predictor from a test model")
        if (wiring := wiring_of(op)) is not None:
            wiring.drop_backward(op)
        _prepare_to_predict(inner_ops(op))


def ExtractPredictorNet(
    net_proto: Any,
    input_blobs: Iterable[BlobLike],
    output_blobs: Iterable[BlobLike],
    device: DeviceOption | None = None,
    renames: Mapping[Any, Any] | None = None,
    disabled_inputs: Iterable[BlobLike] | None = None,
) -> tuple[Net, list[str]]:
    """The net that computes `output_blobs` from `input_blobs`, and the names of the other blobs that it reads.

    Operators that depend on `disabled_inputs` are left out.
    """
    proto, inputs, outputs = as_proto(net_proto, NetDef), _names(input_blobs), _names(output_blobs)
    known = {*inputs, *proto.external_input, *read_from_outside(proto.op)} - set(_names(disabled_inputs))
    kept = _computable(proto.op, _candidates(proto, inputs, outputs), known)
    if missing := [name for name in outputs if name not in known]:
        raise NetError(f"'{missing[0]}' cannot be computed from {inputs}: it depends on another or a disabled input")
    names = {str(old): str(new) for old, new in (renames or {}).items()}
    predictor = unfolded(cloning.clone(proto, proto.name + "_predict", names, kept))
    _prepare_to_predict(predictor.op)
    if device is not None:
        for op in predictor.op:
            move_to(op, device)
    inputs = [names.get(name, name) for name in inputs]
    parameters = [name for name in read_from_outside(predictor.op) if name not in inputs]
    predictor.external_input[:] = [*inputs, *parameters]  # a Predictor matches its inputs to the first entries
    predictor.external_output[:] = [names.get(name, name) for name in outputs]
    return Net(predictor, inplace=True), parameters
