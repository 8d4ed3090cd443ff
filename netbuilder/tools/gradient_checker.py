"""Compares the gradient of an operator, or of a net, with central differences."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

import workspace
from netbuilder.graph.autodiff.backward import gradient_of
from netbuilder.graph.autodiff.gradient_registry import GradientRegistry
from netbuilder.graph.autodiff.naming import GradientNames
from netbuilder.graph.net import Net
from netbuilder.graph.references import BlobLike
from operators.core.errors import NetError
from operators.core.gradient import GradientSlice
from operators.core.tensor_protos import dtype_of
from operators.core.types import Array
from operators.proto.caffe2_pb2 import DeviceOption, NetDef, OperatorDef
from workspace.store import Workspace

__all__ = ["GradientChecker", "NetGradientChecker", "getGradientForOp"]


def _central_differences(loss: Callable[[Array], float], at: Array, step: float) -> Array:
    estimate, x = np.zeros_like(at), at.copy()
    if at.dtype.kind in "iu":  # a fraction of a step would not move an integer
        estimate, step = estimate.astype(np.float64), max(round(step), 1)
    for index in np.ndindex(at.shape):
        x[index] = high = at[index] + at.dtype.type(step)
        above = loss(x)
        x[index] = low = at[index] - at.dtype.type(step)
        below = loss(x)
        x[index] = at[index]
        estimate[index] = (above - below) / (float(high) - float(low))  # the step as it was rounded
    return estimate


def as_dense(gradient: Any, like: Array, fetch: Callable[[Any], Array]) -> Array:
    if not isinstance(gradient, GradientSlice):
        return fetch(gradient)
    dense = np.zeros_like(like)
    np.add.at(dense, fetch(gradient.indices), fetch(gradient.values))
    return dense


def getGradientForOp(op: OperatorDef) -> tuple[list[OperatorDef], list[Any]]:
    """The operator's gradient operators and its inputs' gradients, given `<output>_grad` for every output."""
    return GradientRegistry.GetGradientForOp(op, [name + "_grad" for name in op.output])


class GradientChecker:
    """Checks operators in a workspace of its own. The loss is half the sum of the outputs' squares."""

    def __init__(
        self,
        stepsize: float,
        threshold: float,
        device_option: DeviceOption | None = None,
        workspace_name: str = "gradient_check",
        input_device_options: Mapping[str, DeviceOption] | None = None,
    ) -> None:
        self._stepsize = stepsize
        self._threshold = threshold
        self._device_option = device_option or DeviceOption()
        self._workspace_name = workspace_name
        self._input_device_options = input_device_options or {}

    def CheckSimple(
        self,
        op: OperatorDef,
        inputs: Sequence[Array],
        input_to_check: int,
        outputs_with_grads: Sequence[int],
        grad_ops: Sequence[OperatorDef] | None = None,
        input_device_options: Mapping[str, DeviceOption] | None = None,
        ensure_outputs_are_inferred: bool = False,
    ) -> tuple[bool, Array, Array]:
        """Returns whether the two agree within the threshold, the gradient, and its estimate."""
        net = NetDef(op=[op])
        op, name, at = net.op[0], op.input[input_to_check], np.asarray(inputs[input_to_check])
        op.device_option.CopyFrom(self._device_option)
        devices = input_device_options or self._input_device_options

        def feed(x: Array) -> None:
            for blob, value in (*zip(op.input, inputs), (name, x)):
                workspace.FeedBlob(blob, value, devices.get(blob, self._device_option))

        def loss(x: Array) -> float:
            feed(x)
            workspace.RunOperatorOnce(op)
            outputs = [workspace.FetchBlob(op.output[position]) for position in outputs_with_grads]
            return sum(float(np.square(output, dtype=np.float64).sum()) for output in outputs) / 2

        with workspace.WorkspaceGuard(self._workspace_name):
            feed(at)
            inferred = workspace.InferShapesAndTypes([net]) if ensure_outputs_are_inferred else None
            if grad_ops is None:
                grad_ops, gradients = self._backward(op, outputs_with_grads)
            else:
                gradients = [
                    name + "_grad" if position == input_to_check else None for position in range(len(op.input))
                ]
            loss(at)
            if inferred:
                _require_as_inferred(op, *inferred)
            gradient = self._gradient(op, input_to_check, at, outputs_with_grads, grad_ops, gradients)
            estimate = _central_differences(loss, at, self._stepsize)
        if gradient.shape != at.shape:
            raise NetError(f"the gradient of '{name}' has the shape {gradient.shape}, but '{name}' has {at.shape}")
        return bool(np.allclose(gradient, estimate, atol=self._threshold, rtol=self._threshold)), gradient, estimate

    def _backward(self, op: OperatorDef, outputs: Sequence[int]) -> tuple[list[OperatorDef], list[Any]]:
        """Also copies the inputs that the gradient needs and the operator is about to overwrite."""
        seeds = [name + "_grad" if position in outputs else None for position, name in enumerate(op.output)]
        g = gradient_of(op, seeds, GradientNames(()))
        for name, copy in g.copies.items():
            workspace.FeedBlob(copy, workspace.FetchBlob(name), self._device_option)
        return g.ops, g.of_inputs

    def _gradient(
        self,
        op: OperatorDef,
        input: int,
        at: Array,
        outputs: Sequence[int],
        grad_ops: Sequence[OperatorDef],
        gradients: Sequence[Any],
    ) -> Array:
        for name in (op.output[position] for position in outputs):
            workspace.FeedBlob(name + "_grad", workspace.FetchBlob(name), self._device_option)
        if gradients[input] is None:
            raise NetError(f"{op.type} gives no gradient to its input '{op.input[input]}'")
        workspace.RunOperatorsOnce(grad_ops)
        # A blob that is several inputs is changed in all of them at once.
        shares = [share for name, share in zip(op.input, gradients) if share and name == op.input[input]]
        return np.sum([as_dense(share, at, workspace.FetchBlob) for share in shares], axis=0)


def _require_as_inferred(op: OperatorDef, shapes: Mapping[str, Sequence[int]], types: Mapping[str, int]) -> None:
    for name in op.output:
        value = workspace.FetchBlob(name)
        inferred = (tuple(shapes[name]), dtype_of(types[name])) if name in shapes else None
        if isinstance(value, np.ndarray) and inferred != (value.shape, value.dtype):
            raise AssertionError(f"'{name}' is {value.dtype} {value.shape}, but inference gave {inferred}")


def _run(net: Net, values: Mapping[Any, Any]) -> Callable[[Any], Array]:
    """Runs the net on `values`, and on copies of the other blobs that it reads. Returns how to fetch results."""
    private = Workspace()
    for name in {*net.Proto().external_input, *(name for op in net.Proto().op for name in op.input)}:
        if name not in values and workspace.HasBlob(name):
            private.feed_blob(name, workspace.FetchBlob(name))
    for name, value in values.items():
        private.feed_blob(name, value)
    private.run_net_once(net)
    return private.fetch_blob


def _gradients(
    net: Net, losses: Iterable[BlobLike], values: Mapping[Any, Any], inputs: Iterable[BlobLike]
) -> tuple[Callable[[Any], Array], list[Array]]:
    trained = net.Clone(net.Name() + "_copy")
    gradients = trained.AddGradientOperators(list(losses), trained=inputs)
    fetch = _run(trained, values)
    for name in inputs:
        if name not in gradients:
            raise NetError(f"net '{net}' gives no gradient to '{name!s}'")
    return fetch, [as_dense(gradients[name], fetch(name), fetch) for name in inputs]


class NetGradientChecker:
    """Checks whole nets, leaving them and the workspace as they were. The loss is the sum of the outputs."""

    @staticmethod
    def Check(
        net: Net,
        outputs_with_grad: Sequence[BlobLike],
        input_values: Mapping[Any, Any],
        input_to_check: BlobLike,
        step_size: float = 0.0001,
        threshold: float = 0.05,
        print_net: bool = True,
    ) -> tuple[float, float]:
        """Raises AssertionError, or returns the mean and the largest difference."""

        def loss(x: Array) -> float:
            fetch = _run(net, {**input_values, input_to_check: x})
            return sum(float(fetch(name).sum(dtype=np.float64)) for name in outputs_with_grad)

        _, [gradient] = _gradients(net, outputs_with_grad, input_values, [input_to_check])
        estimate = _central_differences(loss, np.asarray(input_values[input_to_check]), step_size)
        message = f"the gradient of '{input_to_check!s}' is wrong" + (f" in\n{net.Proto()}" if print_net else "")
        np.testing.assert_allclose(gradient, estimate, atol=threshold, rtol=threshold, err_msg=message)
        differences = np.abs(gradient - estimate)
        return float(differences.mean()), float(differences.max())

    @staticmethod
    def CompareNets(
        nets: Sequence[Net],
        outputs: Sequence[Sequence[BlobLike]],
        outputs_with_grad_ids: Sequence[int],
        inputs_with_grads: Sequence[BlobLike],
        input_values: Mapping[Any, Any] | None = None,
        threshold: float = 1e-7,
        print_net_images: bool = False,
    ) -> None:
        """Raises AssertionError unless the nets agree on their `outputs` (a list for each) and on the gradients."""
        results = []
        for net, names in zip(nets, outputs, strict=True):
            losses = [names[position] for position in outputs_with_grad_ids]
            fetch, gradients = _gradients(net, losses, input_values or {}, inputs_with_grads)
            results.append([*map(fetch, names), *gradients])
        labels = [*(f"'{name!s}'" for name in outputs[0]), *(f"the gradient of '{x!s}'" for x in inputs_with_grads)]
        for net, values in zip(nets[1:], results[1:]):
            for label, value, first in zip(labels, values, results[0], strict=True):
                message = f"nets '{nets[0]}' and '{net}' differ in {label}"
                np.testing.assert_allclose(value, first, atol=threshold, rtol=threshold, err_msg=message)
