"""Makes OperatorDefs and their device options."""

import copy
from collections.abc import Iterable
from typing import Any

from netbuilder.graph.references import full_names
from operators.core.registry import catalogue
from operators.proto import caffe2_pb2
from operators.proto.arguments import set_argument
from operators.runtime import python
from workspace.graph import origins
from workspace.immediate import IsImmediate, RunOperatorImmediate
from workspace.scope import CurrentDeviceScope


class DataType:
    """The numbers of `TensorProto.DataType`."""

    UNDEFINED, FLOAT, INT32, BYTE, STRING, BOOL, UINT8, INT8, UINT16, INT16, INT64 = range(11)
    FLOAT16, DOUBLE, ZERO_COLLISION_HASH = range(12, 15)


def IsOperator(op_type: str) -> bool:
    return op_type in catalogue()


def IsOperatorWithEngine(op_type: str, engine: str) -> bool:
    """Every engine name is accepted."""
    return IsOperator(op_type)


def IsGPUDeviceType(device_type: int) -> bool:
    return device_type in (caffe2_pb2.CUDA, caffe2_pb2.HIP)


def DeviceOption(
    device_type: int,
    device_id: int = 0,
    random_seed: int | None = None,
    node_name: str | None = None,
    numa_node_id: int | None = None,
    extra_info: Iterable[str] | None = None,
) -> caffe2_pb2.DeviceOption:
    return caffe2_pb2.DeviceOption(
        device_type=device_type,
        device_id=device_id,
        random_seed=random_seed,
        node_name=node_name,
        numa_node_id=numa_node_id,
        extra_info=extra_info,
    )


def device_equal(src: caffe2_pb2.DeviceOption, dst: caffe2_pb2.DeviceOption) -> bool:
    return (src.device_type, src.device_id) == (dst.device_type, dst.device_id)


def device_option_equal(
    opt1: caffe2_pb2.DeviceOption,
    opt2: caffe2_pb2.DeviceOption,
    ignore_node_name: bool = True,
    ignore_random_seed: bool = True,
) -> bool:
    """Unlike `device_equal`, it takes all the CPUs for one."""
    return (
        (opt1.device_type == opt2.device_type == caffe2_pb2.CPU or device_equal(opt1, opt2))
        and (ignore_node_name or opt1.node_name == opt2.node_name)
        and (ignore_random_seed or opt1.random_seed == opt2.random_seed)
    )


def CreateOperator(
    operator_type: str,
    inputs: Any,
    outputs: Any,
    name: str = "",
    control_input: Any = None,
    device_option: caffe2_pb2.DeviceOption | None = None,
    arg: Iterable[caffe2_pb2.Argument] | None = None,
    engine: str | None = None,
    debug_info: str | None = None,
    **kwargs: Any,
) -> caffe2_pb2.OperatorDef:
    """An operator in the current name and device scopes. Other keywords become its arguments, unless they are None."""
    op = caffe2_pb2.OperatorDef(
        type=operator_type,
        name=name,
        input=full_names(inputs),
        output=full_names(outputs),
        control_input=full_names(control_input),
        device_option=CurrentDeviceScope() if device_option is None else device_option,
        arg=arg,
        engine=engine,
        debug_info=debug_info,
    )
    for key, value in kwargs.items():
        if value is None:
            continue
        if key == "random_seed":
            op.device_option.random_seed = value
        else:
            set_argument(op.arg.add(name=key), value)
    origins.record(op, origins.caller())
    if IsImmediate():
        RunOperatorImmediate(op)
    return op


def _function_or_builder(given: Any) -> python.Callback | python.Builder:
    if isinstance(given, tuple) and len(given) == 3 and callable(given[0]):
        return python.Builder(given[0], *copy.deepcopy(given[1:]))  # as they are now, whatever the script does next
    if not callable(given):
        raise TypeError(f"a Python operator needs a function or (builder, args, kwargs), not {type(given).__name__}")
    return given


def python_arguments(f: Any, grad_f: Any, python_func_type: Any, pass_workspace: bool) -> dict[str, Any]:
    """The arguments of a Python operator. `f` and `grad_f` may each be (builder, args, kwargs)."""
    if python_func_type is not None:
        if isinstance(f, tuple):
            raise TypeError("python_func_type takes a function, not (builder, args, kwargs)")
        instance = python_func_type(f)
        f, grad_f = instance.forward, instance.backward
    f, grad_f = _function_or_builder(f), None if grad_f is None else _function_or_builder(grad_f)
    return {"token": python.register(f, grad_f, pass_workspace)}


def CreatePythonOperator(
    f: Any,
    inputs: Any,
    outputs: Any,
    grad_f: Any = None,
    pass_workspace: bool = False,
    python_func_type: Any = None,
    *args: Any,
    **kwargs: Any,
) -> caffe2_pb2.OperatorDef:
    kwargs |= python_arguments(f, grad_f, python_func_type, pass_workspace)
    return CreateOperator("Python", inputs, outputs, *args, **kwargs)
