"""What optimizers know of an init net: where its parameters live, and the state that they have added to it."""

import contextlib
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from netbuilder.graph.analysis import InferBlobDevices
from netbuilder.graph.ledger import Facts
from netbuilder.graph.net import Net
from netbuilder.graph.operator_defs import DeviceOption as device_option
from netbuilder.graph.references import BlobLike, BlobReference, full_name
from operators.core.errors import NetError
from operators.core.tensor_protos import DATA_TYPES
from operators.proto import caffe2_pb2
from operators.proto.caffe2_pb2 import DeviceOption
from workspace.current import current
from workspace.graph.nodes import decode_operator
from workspace.graph.shapes import Inference
from workspace.scope import CurrentDeviceScope, DeviceScope, EmptyDeviceScope

OPTIMIZER_ITERATION_NAME = "optimizer_iteration"
ITERATION_MUTEX_NAME = "iteration_mutex"

StateShape = Sequence[int] | Literal["rows"] | None


def on_host() -> contextlib.AbstractContextManager[None]:
    return DeviceScope(device_option(caffe2_pb2.CPU))


def placed_on(device: DeviceOption | None) -> contextlib.AbstractContextManager[None]:
    """None keeps the current scope. An empty option leaves operators unplaced, for a later RunAllOnGPU to move."""
    if device is None:
        return contextlib.nullcontext()
    place = DeviceOption()
    place.CopyFrom(device)
    place.ClearField("random_seed")
    return DeviceScope(place) if place.ByteSize() else EmptyDeviceScope()


def current_device() -> DeviceOption:
    return CurrentDeviceScope() or DeviceOption()


def survey(init_net: Net) -> None:
    proto, inference = init_net.Proto(), Inference()
    for op in proto.op:
        with contextlib.suppress(NetError):  # running the net reports it
            inference.follow(decode_operator(op, proto))
    for name, device in InferBlobDevices(proto).items():
        value = inference.blobs.get(name)
        init_net.ledger.facts[name] = Facts(device) if value is None else Facts(device, value.shape, value.dtype)


def facts_of(init_net: Net, param: BlobLike) -> Facts:
    name = str(param)
    if name not in init_net.ledger.facts and init_net.BlobIsDefined(name) and not init_net.is_external_input(name):
        survey(init_net)
    return init_net.ledger.facts.get(name) or Facts(dtype=_dtype_fed(name))


def create_state(
    init_net: Net,
    name: str,
    param: BlobReference,
    value: float,
    shape: StateShape,
    dtype: DTypeLike | None,
    **fill: Any,
) -> BlobReference:
    """Adds a state blob unless the init net has it. See `Update.state`."""
    blob, facts = BlobReference(name, init_net), facts_of(init_net, param)
    if name not in init_net.ledger.state:
        if dtype is None and facts.dtype is not None:
            dtype = np.promote_types(facts.dtype, np.float32)
        if dtype is None:  # Caffe2 skips `dtype_of_input`, and makes float32
            like, extent = _extent_with_dtype(init_net, blob, param, shape)
            fill |= {"value": float(value), "dtype_of_input": 1, "dtype": caffe2_pb2.TensorProto.FLOAT}
        else:
            like, extent = _extent(init_net, blob, param, shape, facts)
            wanted = np.dtype(dtype)
            fill |= {
                "value": np.array(value, wanted).item(),
                "dtype": None if wanted == np.float32 else DATA_TYPES[wanted],
            }
        init_net.ConstantFill(like, blob, **extent, **fill)
        init_net.ledger.state[name] = None
    return blob


def _extent(
    init_net: Net, blob: BlobReference, param: BlobReference, shape: StateShape, facts: Facts
) -> tuple[list[Any], dict[str, Any]]:
    """The inputs and the arguments that give a fill its shape."""
    if shape is None:
        return [param], {}
    if shape != "rows":
        return [], {"shape": list(shape)}
    if facts.shape is not None:
        return [], {"shape": facts.shape[:1]}
    return [init_net.Shape(param, blob + "_rows", axes=[0])], {"input_as_shape": 1}


def _extent_with_dtype(
    init_net: Net, blob: BlobReference, param: BlobReference, shape: StateShape
) -> tuple[list[Any], dict[str, Any]]:
    """Likewise for a parameter that is fed later. A sum of it keeps its dtype, and drops the unwanted axes."""
    if shape is None:
        return [param], {}
    if shape == "rows":
        return [init_net.ReduceTailSum(param, blob)], {}
    return [init_net.SumElements(param, blob)], {"extra_shape": list(shape) or None}


def _dtype_fed(name: str) -> np.dtype[Any] | None:
    dtype = getattr(current().blob(name).value, "dtype", None) if current().has_blob(name) else None
    return dtype if dtype is not None and dtype.kind == "f" else None


def BuildUniqueMutexIter(
    init_net: Net, net: Net, iter: BlobLike | None = None, iter_mutex: BlobLike | None = None, iter_val: int = 0
) -> BlobReference:
    """The iteration counter that optimizers share. Only the first call adds operators."""
    counter = BlobReference(full_name(iter or OPTIMIZER_ITERATION_NAME), init_net)
    if not init_net.BlobIsDefined(counter):
        host = device_option(caffe2_pb2.CPU, extra_info=["device_type_override:cpu"])
        with DeviceScope(host):
            init_net.ConstantFill([], counter, shape=[1], value=iter_val, dtype=caffe2_pb2.TensorProto.INT64)
            mutex = init_net.CreateMutex([], iter_mutex or ITERATION_MUTEX_NAME)
            net.AtomicIter([mutex, counter], counter)
    return counter


def state_blobs(model: Any) -> list[BlobReference]:
    """What a checkpoint needs besides the parameters: every optimizer's accumulators, counter and float32 copies."""
    return [BlobReference(name, model.param_init_net) for name in model.param_init_net.ledger.state]
