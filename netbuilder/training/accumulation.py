"""Gradient accumulation: each run adds its gradients up, and every few runs a branch updates from their mean."""

import contextlib
import copy
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from netbuilder.graph.editing import ops_of, replace_ops
from netbuilder.graph.net import Net
from netbuilder.graph.operator_defs import DataType
from netbuilder.graph.references import BlobReference
from netbuilder.modeling.errors import demand
from netbuilder.modeling.model_helper import ModelHelper
from netbuilder.modeling.parameter_info import ParameterInfo
from netbuilder.training.state import create_state, facts_of, on_host, placed_on
from operators.core.gradient import GradientSlice
from operators.core.nets import argument, make_op, read_from_outside, writes_of, written_by
from operators.proto.caffe2_pb2 import DeviceOption, NetDef, OperatorDef

RUNS, _DUE = BlobReference("accumulated_runs"), BlobReference("update_is_due")


def check_runs(net: Net, runs: int) -> None:
    """A net's optimizers share one count of steps, so they must update together."""
    demand(isinstance(runs, (int, np.integer)) and runs > 0, f"accumulate is {runs!r}, but must be a positive integer")
    earlier = net.ledger.accumulated_runs
    demand(earlier in (None, runs), f"accumulate is {runs}, but {earlier} for another optimizer of net '{net}'")


def with_mean_gradient(info: ParameterInfo) -> ParameterInfo:
    mean, name = copy.copy(info), info.blob + "_mean_grad"
    mean.grad = GradientSlice(name + "_indices", name) if isinstance(info.grad, GradientSlice) else name
    return mean


def _count_runs(model: ModelHelper, runs: int) -> None:
    if not model.net.BlobIsDefined(_DUE):
        with on_host():
            model.param_init_net.ConstantFill([], RUNS, shape=[1], value=0, dtype=DataType.INT64)
            model.param_init_net.ledger.state[str(RUNS)] = None
            enough = model.net.ConstantFill([], RUNS + "_needed", shape=[1], value=int(runs), dtype=DataType.INT64)
            model.net.GE([model.net.Iter(RUNS, RUNS), enough], _DUE)


class _DenseTotal:
    def __init__(self, model: ModelHelper, info: ParameterInfo) -> None:
        self._net, gradient = model.net, BlobReference(info.grad)
        self._total = create_state(model.param_init_net, f"{info.blob}_grad_total", info.blob, 0, None, None)
        self._is_half = facts_of(model.param_init_net, info.blob).dtype == np.float16
        if self._is_half:
            gradient = self._net.HalfToFloat(gradient, self._total + "_addend")
        self._net.Add([self._total, gradient], self._total)

    def take(self, mean: BlobReference, share: float) -> None:
        wide = self._net.Scale(self._total, mean + "_wide" if self._is_half else mean, scale=share)
        if self._is_half:
            self._net.FloatToHalf(wide, mean)
        self._net.ConstantFill(self._total, self._total, value=0.0, dtype_of_input=1)


def _look_ups_behind(
    ops: Sequence[OperatorDef], last_write: Mapping[str, int], gradient: GradientSlice
) -> list[GradientSlice]:
    """The gradients that the backward pass has joined for a table with several look-ups; or else the whole."""
    if not all(str(blob) in last_write and ops[last_write[str(blob)]].type == "Concat" for blob in gradient):
        return [gradient]
    of_ids, of_values = (ops[last_write[str(blob)]] for blob in gradient)
    is_intact = all(
        last_write.get(name, -1) < last_write[op.output[0]] for op in (of_ids, of_values) for name in op.input
    )
    if argument(of_ids, "sparse_part") != b"indices" or not is_intact:
        return [gradient]
    return list(map(GradientSlice, of_ids.input, of_values.input))


class _SparseTotal:
    """The rows in the order of one large batch, which matters to an optimizer that takes repeated ids in turn."""

    def __init__(self, model: ModelHelper, info: ParameterInfo, parts: list[GradientSlice]) -> None:
        self._net, self._param = model.net, info.blob
        self._shape = facts_of(model.param_init_net, info.blob).shape
        self._net.ledger.accumulated_parts[info.name] = parts
        self._ids, self._values = (
            [info.blob + f"_grad_total_{kind}_{number}" for number in range(len(parts))] for kind in ("ids", "values")
        )
        for totals, blobs in zip((self._ids, self._values), zip(*parts)):
            for total, blob in zip(totals, map(BlobReference, blobs)):
                model.param_init_net.ConstantFill([], total, shape=[0])
                self._net.Append([total, self._net.FlattenToVec(blob, total + "_addend")], total)

    def take(self, mean: GradientSlice, share: float) -> None:
        net, stem = self._net, mean.values
        net.Concat(self._ids, [mean.indices, mean.indices + "_split"], axis=0, sparse_part="indices")
        joined, _ = net.Concat(self._values, [stem + "_joined", stem + "_split"], axis=0)
        flat = net.Scale(joined, stem + "_flat", scale=share)
        if self._shape is None:
            net.ResizeLike([flat, net.Gather([self._param, mean.indices], stem + "_like")], mean.values)
        else:
            net.Reshape(flat, [mean.values, stem + "_shape"], shape=[-1, *self._shape[1:]])
        for total in *self._ids, *self._values:
            net.ConstantFill([], total, shape=[0])


@contextlib.contextmanager
def accumulating(
    model: ModelHelper, infos: Sequence[ParameterInfo], devices: Sequence[DeviceOption | None], runs: int
) -> Iterator[None]:
    """The operators that are added inside run once in `runs`, and find the gradients of `with_mean_gradient`."""
    net, ops, totals = model.net, ops_of(model.net), list[_DenseTotal | _SparseTotal]()
    last_write = {name: position for position, op in enumerate(ops) for name in writes_of(op)}
    _count_runs(model, runs)
    for info, device in zip(infos, devices):
        with placed_on(device):
            if isinstance(info.grad, GradientSlice):
                totals.append(_SparseTotal(model, info, _look_ups_behind(ops, last_write, info.grad)))
            else:
                totals.append(_DenseTotal(model, info))
    start = len(net.Proto().op)
    with on_host():
        net.ConstantFill([], RUNS, shape=[1], value=0, dtype=DataType.INT64)
    for info, device, total in zip(infos, devices, totals):
        with placed_on(device):
            total.take(with_mean_gradient(info).grad, 1 / runs)
    yield
    branch = NetDef(name=f"{net}_update_{start}", op=net.Proto().op[start:])
    inputs = [str(_DUE), *read_from_outside(branch.op)]
    replace_ops(net, start, [make_op("If", inputs, written_by(branch.op), then_net=branch)])
