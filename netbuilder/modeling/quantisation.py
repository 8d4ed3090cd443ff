"""Shrinks a trained model's embedding tables to 8, 4 or 2 bits."""

import copy
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, overload

import numpy as np

from netbuilder.graph.net import Net
from netbuilder.graph.references import BlobLike, BlobReference, as_list
from netbuilder.modeling.model_helper import ModelHelper
from netbuilder.modeling.rewriting import Fresh, namer
from operators.core.arrays import describe, is_array
from operators.core.errors import NetError, nearest
from operators.core.nets import (
    argument,
    backward_slice,
    device_of,
    inner_ops,
    make_op,
    nested,
    nets_within,
    read_from_outside,
    rename,
    switch_to_test,
    written_by,
)
from operators.core.nets.flow import wiring_of
from operators.core.registry import catalogue
from operators.core.types import Array
from operators.proto.caffe2_pb2 import NetDef, OperatorDef
from operators.sparse.quantised import FUSED, Fused
from workspace.current import current
from workspace.graph.protos import as_proto, blob_name

__all__ = ["quantise_tables"]

_POOLING = re.compile(r"Sparse((?:Lengths|SortedSegment|UnsortedSegment)(?:Sum|Mean|Max|WeightedSum))")
_AT_ONCE = 1 << 18  # elements, so that a table of gigabytes needs no temporaries of its own size


def _looks_up(op: OperatorDef, table: str) -> bool:
    takes_rows = _POOLING.fullmatch(op.type) or (op.type == "Gather" and argument(op, "axis", 0) == 0)
    return bool(takes_rows) and table not in op.input[1:]


def _users(ops: Sequence[OperatorDef]) -> Iterator[OperatorDef]:
    """The operators, with those of a branch or a loop in its place."""
    for op in ops:
        wiring = wiring_of(op)
        yield from _users(inner_ops(op)) if wiring is not None and wiring.shares_workspace else [op]


def _obstacle(name: str, readers: Sequence[OperatorDef]) -> str:
    """Why a blob cannot be quantised, if it cannot."""
    table = current().read(name)
    if not (is_array(table) and table.ndim == 2 and table.size and table.dtype in (np.float32, np.float16)):
        return f"it is {describe(table)}, not a matrix of float32 or float16"
    other = next((op for op in readers if not _looks_up(op, name)), None)
    return "" if other is None else f"{other.type} reads it, and not by looking up rows"


def _chosen(net: NetDef, named: Iterable[str] | None, parameters: set[str], fused: Fused) -> list[str]:
    readers: dict[str, list[OperatorDef]] = {name: [] for name in read_from_outside(net.op)}
    for op in _users(net.op):
        for name in readers.keys() & {*op.input, *read_from_outside([op])}:
            readers[name].append(op)
    written = set(written_by(net.op))

    def is_table(name: str) -> bool:
        """Gather may pick from a batch as well, which must not be frozen."""
        look_ups = [op for op in readers[name] if _looks_up(op, name)]
        return any(op.type != "Gather" or name in parameters for op in look_ups)

    def shrinks(table: Array) -> bool:
        return table.shape[1] * fused.bits / 8 + fused.tail < table.shape[1] * table.itemsize

    names = list(filter(is_table, readers) if named is None else dict.fromkeys(named))
    for name in names:
        if name not in readers:
            raise NetError(f"net '{net.name}' reads no table '{name}'.{nearest(name, readers)}")
        if name in written:
            raise NetError(f"net '{net.name}' updates the table '{name}': name what it predicts in `outputs`")
        if named is not None and (obstacle := _obstacle(name, readers[name])):
            raise NetError(f"cannot quantise '{name}': {obstacle}")
    if named is None:
        names = [name for name in names if not _obstacle(name, readers[name]) and shrinks(current().read(name))]
    if not names:
        raise NetError(f"found no table to quantise in net '{net.name}': name one in `tables`")
    return names


def _packed(name: str, fused: Fused, greedy: bool) -> Array:
    table = current().read(name)
    if table.shape[1] * fused.bits % 8:
        raise NetError(f"cannot quantise '{name}': {table.shape[1]} columns of {fused.bits} bits fill no whole bytes")
    limit, low, high = float(np.finfo(fused.scale_type).max), float(table.min()), float(table.max())
    if not (-limit <= low and high <= limit and high - low <= float(np.finfo(np.float32).max)):
        raise NetError(f"cannot quantise '{name}' to {fused.bits} bits: its values run from {low:g} to {high:g}")
    step = max(_AT_ONCE // table.shape[1], 1)
    return np.concatenate([fused.pack(table[row : row + step], greedy) for row in range(0, len(table), step)])


def _rewritten(op: OperatorDef, bits: int, is_half: bool, fresh: Fresh) -> list[OperatorDef]:
    """Caffe2's own operators, so that the net runs there too."""
    kind, device, result = f"Fused{bits}BitRowwise", device_of(op), op.output[0]
    pooling = _POOLING.fullmatch(op.type)
    if pooling and op.type + kind in catalogue():
        return [make_op(op.type + kind, op.input, op.output, device)]
    codes = fresh(f"{result}_codes")
    if pooling:
        rows, (table, *weights, ids, key) = fresh(f"{result}_rows"), op.input
        reduction = make_op(pooling[1], [rows, *weights, key], op.output, device)
        reduction.arg.extend(op.arg)
        gather = make_op("Gather", [table, ids], [codes], device, wrap_indices=False)
        return [gather, make_op(f"{kind}QuantizedToFloat", [codes], [rows], device), reduction]
    gather = make_op("Gather", op.input, [codes], device, wrap_indices=argument(op, "wrap_indices"))
    real = "Float" if not is_half else "HalfFloat" if bits == 8 else "Half"
    return [gather, make_op(f"{kind}QuantizedTo{real}", [codes], [result], device)]


def _rewrite(net: NetDef, tables: Mapping[str, str], replacement: Callable[[OperatorDef], list[OperatorDef]]) -> None:
    for each in reversed(list(nets_within(net))):
        ops: list[OperatorDef] = []
        for op in each.op:
            is_look_up = any(name in tables and _looks_up(op, name) for name in op.input[:1])
            ops += replacement(op) if is_look_up else [copy.deepcopy(op)]
        del each.op[:]
        each.op.extend(ops)
    rename(net, tables)


def _predicting(model: Any, outputs: Any) -> NetDef:
    net = copy.deepcopy(as_proto(model, NetDef))
    if outputs is not None:
        names, written = [blob_name(name) for name in as_list(outputs)], written_by(net.op)
        for name in set(names).difference(written):
            raise NetError(f"no operator of net '{net.name}' writes '{name}'.{nearest(name, written)}")
        switch_to_test(net.op)
        ops = [copy.deepcopy(net.op[position]) for position in backward_slice(net.op, names).positions]
        del net.op[:]
        net.op.extend(ops)
        net.external_input[:], net.external_output[:] = read_from_outside(ops), names
    return net


def _as_model(original: ModelHelper, net: Net, tables: Mapping[str, str], packing: list[OperatorDef]) -> ModelHelper:
    model, read = ModelHelper(str(net), init_params=False), set(read_from_outside(net.Proto().op))
    model.net, model.param_init_net = net, original.param_init_net.Clone(f"{net}_init")
    model.param_init_net.extend_ops(packing)
    model.params += [blob for blob in original.params if str(blob) in read] + [*map(BlobReference, tables.values())]
    model._computed_params += [blob for blob in original.GetComputedParams("") if str(blob) in read]
    return model


@overload
def quantise_tables(
    model: ModelHelper, bits: int = 8, *, outputs: Any = None, tables: Any = None, greedy: bool = False
) -> ModelHelper: ...
@overload
def quantise_tables(
    model: Net | NetDef, bits: int = 8, *, outputs: Any = None, tables: Any = None, greedy: bool = False
) -> Net: ...
def quantise_tables(
    model: ModelHelper | Net | NetDef,
    bits: int = 8,
    *,
    outputs: BlobLike | Iterable[BlobLike] | None = None,
    tables: BlobLike | Iterable[BlobLike] | None = None,
    greedy: bool = False,
) -> ModelHelper | Net:
    """A copy of a trained model or net that looks its rows up in tables of 8, 4 or 2 bits.

    The new tables join the current workspace, as `<table>_8bit` and so on. The original stays as it is.
    `outputs` keeps only what they depend on, in test mode, which a model that trains needs. By default `tables` are
    all that are only looked up, and would shrink; one that only Gather reads must be a parameter of the model.
    At 4 and 2 bits, `greedy` spends time on a search for each row's best range, which lowers the error.
    """
    if bits not in FUSED:
        raise NetError(f"`bits` is {bits!r}, but must be 8, 4 or 2")
    if greedy and bits == 8:
        raise NetError("`greedy` is for 4 and 2 bits")
    net, fused = _predicting(model, outputs), FUSED[bits]
    parameters = set(map(str, model.GetAllParams(""))) if isinstance(model, ModelHelper) else set()
    names = _chosen(net, None if tables is None else map(blob_name, as_list(tables)), parameters, fused)
    used = {name for op in net.op for each in nested(op) for name in (*each.input, *each.output)}
    fresh = namer(used | set(current().blob_names()))
    packed = {name: _packed(name, fused, greedy) for name in names}
    renamed = {name: fresh(f"{name}_{bits}bit") for name in names}
    halves = {name for name in names if current().read(name).dtype == np.float16}
    _rewrite(net, renamed, lambda op: _rewritten(op, bits, op.input[0] in halves, fresh))
    net.name += f"_{bits}bit"
    for name in names:
        current().store(renamed[name], packed.pop(name))
    if not isinstance(model, ModelHelper):
        return Net(net, inplace=True)
    packing = [make_op(f"FloatToFused{bits}BitRowwiseQuantized", [name], [renamed[name]]) for name in names]
    return _as_model(model, Net(net, inplace=True), renamed, packing)
