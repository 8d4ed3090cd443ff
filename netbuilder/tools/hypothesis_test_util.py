"""Strategies and checks for testing operators with `hypothesis`, which must be installed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies

import workspace
from netbuilder.graph.autodiff.gradient_registry import GradientRegistry
from netbuilder.tools import test_util
from netbuilder.tools.gradient_checker import GradientChecker, as_dense
from operators.core.types import Array
from operators.proto.caffe2_pb2 import CUDA, DeviceOption, OperatorDef
from workspace.current import made_current

__all__ = [
    "HypothesisTestCase",
    "arrays",
    "cpu_do",
    "device_options",
    "dims",
    "elements_of_type",
    "floats",
    "gcs",
    "gcs_cpu_only",
    "gcs_gpu_only",
    "gpu_do",
    "runOpOnInput",
    "temp_workspace",
    "tensor",
    "tensor1d",
    "tensors",
    "tensors1d",
]

Devices = Mapping[str, DeviceOption] | None
Strategy = st.SearchStrategy[Any]

cpu_do, gpu_do = DeviceOption(), DeviceOption(device_type=CUDA)
device_options = [cpu_do, gpu_do] if workspace.NumGpuDevices() else [cpu_do]

# For `@given(**gcs)`: `gc` is one device, and `dc` the list of those to compare.
gcs = {"gc": st.sampled_from(device_options), "dc": st.just(device_options)}
gcs_cpu_only = {"gc": st.just(cpu_do), "dc": st.just([cpu_do])}
gcs_gpu_only = {"gc": st.just(gpu_do), "dc": st.just([gpu_do])}


def floats(min_value: float | None = None, max_value: float | None = None, **kwargs: Any) -> Strategy:
    """Numbers that float32 holds exactly."""
    low, high = (None if bound is None else float(np.float32(bound)) for bound in (min_value, max_value))
    return st.floats(low, high, **{"width": 32, **kwargs})


def dims(min_value: int = 1, max_value: int = 5) -> Strategy:
    return st.integers(min_value, max_value)


def elements_of_type(dtype: Any = np.float32, filter_: Callable[[Any], bool] | None = None) -> Strategy:
    """Floats lie between -1 and 1, and integers are not negative."""
    limits: dict[str, Any] = {"f": {"min_value": -1, "max_value": 1}, "i": {"min_value": 0}}.get(
        np.dtype(dtype).kind, {}
    )
    return numpy_strategies.from_dtype(np.dtype(dtype), **limits).filter(filter_ or (lambda _: True))


def arrays(dims: Any, dtype: Any = np.float32, elements: Strategy | None = None, unique: bool = False) -> Strategy:
    elements = elements_of_type(dtype) if elements is None else elements
    return numpy_strategies.arrays(
        dtype, dims if isinstance(dims, int) else tuple(dims), elements=elements, unique=unique
    )


def tensor(
    min_dim: int = 1,
    max_dim: int = 4,
    dtype: Any = np.float32,
    elements: Strategy | None = None,
    unique: bool = False,
    **sizes: int,
) -> Strategy:
    """An array with that many axes, whose sizes run from `min_value` to `max_value`."""
    shapes = st.lists(dims(**sizes), min_size=min_dim, max_size=max_dim)
    return shapes.flatmap(lambda shape: arrays(shape, dtype, elements, unique))


def tensors(
    n: int, min_dim: int = 1, max_dim: int = 4, dtype: Any = np.float32, elements: Strategy | None = None, **sizes: int
) -> Strategy:
    """A list of `n` arrays of one shape."""
    shapes = st.lists(dims(**sizes), min_size=min_dim, max_size=max_dim)
    return shapes.flatmap(lambda shape: st.lists(arrays(shape, dtype, elements), min_size=n, max_size=n))


def tensor1d(
    min_len: int = 1, max_len: int = 64, dtype: Any = np.float32, elements: Strategy | None = None
) -> Strategy:
    return tensor(1, 1, dtype, elements, min_value=min_len, max_value=max_len)


def tensors1d(
    n: int, min_len: int = 1, max_len: int = 64, dtype: Any = np.float32, elements: Strategy | None = None
) -> Strategy:
    return tensors(n, 1, 1, dtype, elements, min_value=min_len, max_value=max_len)


@contextmanager
def temp_workspace(name: Any = None) -> Iterator[None]:
    with made_current(workspace.Workspace()):
        yield


def _run(device: DeviceOption, op: OperatorDef, inputs: Sequence[Any], devices: Devices) -> OperatorDef:
    placed = OperatorDef()
    placed.CopyFrom(op)
    placed.device_option.CopyFrom(device)
    for name, value in zip(op.input, inputs):
        workspace.FeedBlob(name, value, (devices or {}).get(name))
    workspace.RunOperatorOnce(placed)
    return placed


def runOpOnInput(
    device_option: DeviceOption, op: OperatorDef, inputs: Sequence[Any], input_device_options: Devices = None
) -> list[Array]:
    with temp_workspace():
        return workspace.FetchBlobs(_run(device_option, op, inputs, input_device_options).output)


def _assert_close(name: str, found: Array, wanted: Any, rtol: float, atol: float) -> None:
    if found.shape != np.shape(wanted):  # numpy would broadcast a single number
        raise AssertionError(f"in '{name}', the shape is {found.shape}, but should be {np.shape(wanted)}")
    if found.dtype.kind == "O":
        np.testing.assert_array_equal(found, wanted, err_msg=f"in '{name}'")
    else:
        np.testing.assert_allclose(found, wanted, rtol, atol, err_msg=f"in '{name}'")


class HypothesisTestCase(test_util.TestCase):
    def assertReferenceChecks(
        self,
        device_option: DeviceOption,
        op: OperatorDef,
        inputs: Sequence[Any],
        reference: Callable[..., Sequence[Any]],
        input_device_options: Devices = None,
        threshold: float = 1e-4,
        output_to_grad: str | None = None,
        grad_reference: Callable[..., Sequence[Any]] | None = None,
        atol: float | None = None,
        outputs_to_check: Sequence[int] | None = None,
    ) -> list[Array]:
        """Compares the outputs with `reference(*inputs)`, and returns them.

        `grad_reference(gradient, outputs, inputs)` gives the inputs' gradients, for that of `output_to_grad`.
        """
        with temp_workspace():
            placed = _run(device_option, op, inputs, input_device_options)
            names = [op.output[position] for position in outputs_to_check or range(len(op.output))]
            found, wanted = workspace.FetchBlobs(names), reference(*inputs)
            self.assertEqual(len(found), len(wanted), "the reference must give a list, with an array for each output")
            for name, *pair in zip(names, found, wanted):
                _assert_close(name, pair[0], pair[1], threshold, threshold if atol is None else atol)
            if grad_reference is not None:
                seed = workspace.FetchBlob(output_to_grad)
                workspace.FeedBlob(f"{output_to_grad}_grad", seed, device_option)
                seeds = [name + "_grad" if name == output_to_grad else None for name in op.output]
                backward, gradients = GradientRegistry.GetGradientForOp(placed, seeds)
                workspace.RunOperatorsOnce(backward)
                for name, value, gradient, right in zip(
                    op.input, inputs, gradients, grad_reference(seed, wanted, inputs)
                ):
                    self.assertEqual(gradient is None, right is None, f"only one of the two gives '{name}' a gradient")
                    if gradient is not None:
                        dense = as_dense(gradient, value, workspace.FetchBlob)
                        _assert_close(f"{name}_grad", dense, right, threshold, threshold)
            return found

    def assertGradientChecks(
        self,
        device_option: DeviceOption,
        op: OperatorDef,
        inputs: Sequence[Any],
        outputs_to_check: int,
        outputs_with_grads: Sequence[int],
        grad_ops: Sequence[OperatorDef] | None = None,
        threshold: float = 0.005,
        stepsize: float = 0.05,
        input_device_options: Devices = None,
        ensure_outputs_are_inferred: bool = False,
    ) -> None:
        """Compares the gradient of the input at `outputs_to_check` with finite differences."""
        _, gradient, estimate = GradientChecker(stepsize, threshold, device_option).CheckSimple(
            op,
            inputs,
            outputs_to_check,
            outputs_with_grads,
            grad_ops,
            input_device_options,
            ensure_outputs_are_inferred,
        )
        _assert_close(f"{op.input[outputs_to_check]}_grad", gradient, estimate, threshold, threshold)

    def assertDeviceChecks(
        self,
        device_options: Sequence[DeviceOption],
        op: OperatorDef,
        inputs: Sequence[Any],
        outputs_to_check: Sequence[int],
        input_device_options: Devices = None,
        threshold: float = 0.01,
    ) -> None:
        first, *others = (runOpOnInput(device, op, inputs, input_device_options) for device in device_options)
        for outputs in others:
            for position in outputs_to_check:
                _assert_close(op.output[position], outputs[position], first[position], threshold, threshold)

    def assertValidationChecks(
        self,
        device_option: DeviceOption,
        op: OperatorDef,
        inputs: Sequence[Any],
        validator: Callable[..., None],
        input_device_options: Devices = None,
        as_kwargs: bool = True,
    ) -> None:
        """Calls `validator` with the inputs and outputs by name, or with the lists `inputs` and `outputs`."""
        outputs = runOpOnInput(device_option, op, inputs, input_device_options)
        by_name = dict(zip([*op.input, *op.output], [*inputs, *outputs]))
        validator(**by_name if as_kwargs else {"inputs": inputs, "outputs": outputs})

    def assertRunOpRaises(
        self,
        device_option: DeviceOption,
        op: OperatorDef,
        inputs: Sequence[Any],
        input_device_options: Devices = None,
        exception: Any = (Exception,),
        regexp: str | None = None,
    ) -> None:
        with self.assertRaisesRegex(exception, regexp or "."):
            runOpOnInput(device_option, op, inputs, input_device_options)
