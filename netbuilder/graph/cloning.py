"""Copies of nets, with blobs renamed or operators left out."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from operators.core.errors import NetError
from operators.core.nets import backward_slice, flow_of, leaves_of, read_from_outside, rename, written_by
from operators.proto.caffe2_pb2 import NetDef, OperatorDef

if TYPE_CHECKING:
    from netbuilder.graph.net import Net
    from netbuilder.graph.records.fields import Field

Remapper = Callable[[OperatorDef, str, dict[str, str]], Any]


def clone(
    proto: NetDef,
    name: str,
    blob_remap: Mapping[Any, Any] | None = None,
    op_id_mask: Iterable[int] | None = None,
    remap_funcs: Mapping[str, Remapper] | None = None,
    update_external_list: bool = False,
) -> NetDef:
    names = {str(old): str(new) for old, new in (blob_remap or {}).items()}
    copy, remappers = NetDef(), remap_funcs or {}
    copy.CopyFrom(proto)
    copy.name = name
    if op_id_mask is not None:
        del copy.op[:]
        copy.op.extend(proto.op[position] for position in op_id_mask)
    for op in copy.op:
        if op.type in remappers:  # it takes over the arguments
            for field in op.input, op.output, op.control_input:
                field[:] = [names.get(blob, blob) for blob in field]
            remappers[op.type](op, name and name + "/", names)
        else:
            rename(op, names)
    for field in copy.external_input, copy.external_output:
        field[:] = [names.get(blob, blob) for blob in field]
    if update_external_list:
        copy.external_input[:], copy.external_output[:] = read_from_outside(copy.op), leaves_of(copy.op)
    return copy


def clone_partial(
    proto: NetDef, name: str, inputs: Mapping[str, str], outputs: list[str], remap_funcs: Mapping[str, Remapper] | None
) -> NetDef:
    """The operators that compute `outputs` from `inputs` (old name to new), with what they write under `name/`."""
    flow = flow_of(proto.op)
    known = {*proto.external_input, *flow.reads, *flow.writes}
    for blob in outputs:
        if blob not in known:
            raise NetError(f"net '{proto.name}' has no blob '{blob}'")
    part = backward_slice(proto.op, outputs, given=inputs)
    kept, outside, written = part.positions, read_from_outside(part.ops), set(written_by(part.ops))
    names = {blob: f"{name}/{blob}" if name else blob for blob in written.difference(outside)} | dict(inputs)
    copy = clone(proto, name, names, kept, remap_funcs)
    copy.external_input[:] = dict.fromkeys(names.get(blob, blob) for blob in (*inputs, *outside))
    copy.external_output[:] = [names.get(blob, blob) for blob in outputs]
    return copy


def clone_and_bind_net(
    net: "Net",
    name: str,
    prefix: str,
    blob_remap: dict[Any, Any] | None = None,
    inputs: "Field | None" = None,
    keep_schema: bool = True,
) -> tuple["Net", dict[Any, Any]]:
    """A copy that reads the same outside blobs and has `prefix` before its own; and `blob_remap`, completed.

    The blobs of the record `inputs` take the place of those of the same fields in the net's input record.
    """
    flow, names = flow_of(net.Proto().op), {} if blob_remap is None else blob_remap
    if inputs is not None:
        if (record := net.input_record()) is None:
            raise NetError(f"net '{net}' has no input record: set one, or name its inputs in blob_remap")
        given = dict(zip(inputs.field_names(), map(str, inputs.field_blobs())))
        if missing := [field for field in record.field_names() if field not in given]:
            raise AssertionError(f"`inputs` lacks these fields of net '{net}': {', '.join(missing)}")
        names.update(zip(map(str, record.field_blobs()), map(given.get, record.field_names())))
    outside = set(flow.requires)
    for blob in (*net.Proto().external_input, *flow.requires, *flow.writes):
        names.setdefault(blob, blob if blob in outside else prefix + blob)
    return net.Clone(name, names, keep_schema=keep_schema), names
