"""Applies an optimizer to a model whose gradients exist: placement, overrides, and the multipliers of the rate."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from netbuilder.graph.analysis import InferBlobDevices
from netbuilder.graph.operator_defs import DataType
from netbuilder.graph.references import BlobLike, BlobReference
from netbuilder.modeling.errors import demand
from netbuilder.modeling.model_helper import ModelHelper
from netbuilder.modeling.parameter_info import ParameterInfo
from netbuilder.training.accumulation import accumulating, check_runs, with_mean_gradient
from netbuilder.training.repeats import refuse_repeat
from netbuilder.training.state import facts_of, on_host, placed_on, survey
from operators.core.errors import NetError
from operators.core.gradient import GradientSlice
from operators.proto.caffe2_pb2 import DeviceOption
from workspace.scope import NameScope

if TYPE_CHECKING:
    from netbuilder.training.base import Optimizer

LR_INJECTION = "lr_injection"
Devices = Mapping[str, DeviceOption]


def values_of(grad: Any) -> BlobReference:
    return BlobReference(grad.values if isinstance(grad, GradientSlice) else grad)


def get_param_device(
    param_name: BlobLike, grad: Any, param_to_device: Devices | None = None, default_device: DeviceOption | None = None
) -> DeviceOption | None:
    """Where a parameter is, or else where its gradient is."""
    devices = param_to_device or {}
    return next((devices[str(blob)] for blob in (param_name, values_of(grad)) if str(blob) in devices), default_device)


def nothing_to_update(model: ModelHelper) -> NetError:
    if not model.params:
        why = "it has no parameters. Make them with brew or model.create_param, or list them with model.AddParameter"
    elif model.skip_sparse_optim and model.param_to_grad:
        why = "all its gradients are sparse, and it has skip_sparse_optim=True"
    else:
        why = f"the loss depends on none of its {len(model.params)} parameters, or StopGradient hides them all"
    return NetError(f"there is nothing to update in model '{model.name}': {why}")


def apply_gradients(
    optimizer: "Optimizer",
    model: ModelHelper,
    infos: Sequence[ParameterInfo],
    max_gradient_norm: float | None = None,
    allow_lr_injection: bool = False,
    *,
    overridable: bool = True,
    accumulate: int = 1,
) -> None:
    """Adds the update of each of `infos`, by its own optimizer if it has one."""
    demand(max_gradient_norm is None or max_gradient_norm > 0, f"max_gradient_norm cannot be {max_gradient_norm}")
    model.Validate()
    net, init_net = model.net, model.param_init_net
    survey(init_net)
    devices = InferBlobDevices(net) | InferBlobDevices(init_net)
    plan = [(info, info.optimizer if overridable and info.optimizer else optimizer) for info in infos]
    if not optimizer.changes_only_the_gradient:
        check_runs(net, accumulate)
    if accumulate > 1:
        plan = [(with_mean_gradient(info), chosen) for info, chosen in plan]
    for info, chosen in plan:
        refuse_repeat(chosen, net, info)
        chosen.prepare(net, init_net, info)
    with contextlib.ExitStack() as branch:
        if accumulate > 1:
            places = [get_param_device(info.blob, info.grad, devices) for info in infos]
            branch.enter_context(accumulating(model, infos, places, accumulate))
            devices |= {str(values_of(info.grad)): at for (info, _), at in zip(plan, places) if at is not None}
        _add_updates(optimizer, model, plan, devices, max_gradient_norm, allow_lr_injection)
    if not optimizer.changes_only_the_gradient:
        net.ledger.accumulated_runs = accumulate


def _add_updates(
    optimizer: "Optimizer",
    model: ModelHelper,
    plan: Sequence[tuple[ParameterInfo, "Optimizer"]],
    devices: Devices,
    max_gradient_norm: float | None,
    allow_lr_injection: bool,
) -> None:
    net, init_net, infos = model.net, model.param_init_net, [info for info, _ in plan]
    _separate_gradients(model, [info for info, chosen in plan if chosen.overwrites_gradient], devices)
    ratio = None if max_gradient_norm is None else _norm_ratio(model, infos, devices, max_gradient_norm)
    injection = _injection(model) if allow_lr_injection else None
    own = {chosen: chosen._lr_multiplier for _, chosen in plan}
    try:
        for chosen, multiplier in own.items():
            chosen.add_lr_multiplier(_product(model, [ratio, injection if chosen is optimizer else None, multiplier]))
        for info, chosen in plan:
            with placed_on(get_param_device(info.blob, info.grad, devices)):
                chosen(net, init_net, info)
    finally:  # the next model or the next parameters must not get this norm
        for chosen, multiplier in own.items():
            chosen.add_lr_multiplier(multiplier)


def _separate_gradients(model: ModelHelper, overwritten: Sequence[ParameterInfo], devices: Devices) -> None:
    """The inputs of a Sum share one gradient blob. An update that overwrites it must have a copy."""
    gradients = model.get_param_to_grad(model.params) | {info.blob: info.grad for info in overwritten}
    users = Counter(map(values_of, gradients.values()))
    for info in overwritten:
        values = values_of(info.grad)
        if users[values] > 1:
            users[values] -= 1
            with placed_on(get_param_device(info.blob, info.grad, devices)):
                own = model.net.Copy(values, model.net.NextBlob(f"{info.blob}_grad_copy"))
            info.grad = GradientSlice(info.grad.indices, own) if isinstance(info.grad, GradientSlice) else own
            model.param_to_grad[info.blob] = model.grad_map[info.blob] = info.grad


def _squared_norm(model: ModelHelper, info: ParameterInfo, number: int) -> BlobReference:
    net, values, dtype = model.net, values_of(info.grad), facts_of(model.param_init_net, info.blob).dtype
    if dtype == np.float16:  # its squares overflow at 256
        values = net.HalfToFloat(values, net.NextScopedBlob(f"grad_{number}_fp32"))
    if isinstance(info.grad, GradientSlice):  # the rows of a repeated id add up before they are squared
        values = net.DeduplicateGradientSlices(GradientSlice(info.grad.indices, values)).values
    total = net.SumSqrElements(values, net.NextScopedBlob(f"grad_{number}_squared_sum"))
    return total if dtype in (np.float16, np.float32) else net.Cast(total, to=DataType.FLOAT)


def _norm_ratio(model: ModelHelper, infos: Sequence[ParameterInfo], devices: Devices, limit: float) -> BlobReference:
    """limit / max(limit, the norm of all the gradients together), on the host. Each device is waited for once."""
    net, groups, totals = model.net, defaultdict(list), []
    for number, info in enumerate(info for info in infos if info.name not in model._mirrors):
        device = get_param_device(info.blob, info.grad, devices) or DeviceOption()
        groups[device.device_type, device.device_id, device.node_name].append((device, info, number))
    with NameScope("norm_clipped_grad_update"):
        for group in groups.values():
            with placed_on(group[0][0]):
                totals.append(net.EnsureCPUOutput(net.Sum([_squared_norm(model, *member[1:]) for member in group])))
        with on_host():
            total = net.Sum(totals, net.NextScopedBlob("grad_squared_full_sum"))
            norm = net.Pow(total, net.NextScopedBlob("global_norm"), exponent=0.5)
            most = model.param_init_net.ConstantFill(
                [], model.param_init_net.NextScopedBlob("clip_norm"), value=float(limit)
            )
            return net.Div(
                [most, net.Max([norm, most], net.NextScopedBlob("max_norm"))], net.NextScopedBlob("norm_ratio")
            )


def _injection(model: ModelHelper) -> BlobReference:
    blob = BlobReference(LR_INJECTION)
    if not model.param_init_net.BlobIsDefined(blob):
        with on_host():
            model.param_init_net.ConstantFill([], blob, shape=[1], value=1.0)
    model.param_init_net.ledger.state[LR_INJECTION] = None
    return blob


def _product(model: ModelHelper, factors: Sequence[BlobReference | None]) -> BlobReference | None:
    given = list(dict.fromkeys(factor for factor in factors if factor is not None))
    if not given:
        return None
    product, *others = given
    with on_host():
        for factor in others:
            product = model.net.Mul([product, factor], model.net.NextScopedBlob("lr_multiplier"), broadcast=1)
    return product
