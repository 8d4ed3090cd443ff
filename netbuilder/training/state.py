"""What optimizers know of an init net: where its parameters live, and the state that they have added to it."""

import contextlib
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from netbuilder.graph.analysis import InferBlobDevices
from netbuilder.graph.net import Net
from netbuilder.graph.operator_defs import DeviceOption as device_option
from netbuilder.graph.references import BlobLike, BlobReference
from operators.core.errors import NetError
from operators.proto import caffe2_pb2
from operators.proto.caffe2_pb2 import DeviceOption
from operators.proto.tensors import DATA_TYPES
from workspace.current import current
from workspace.graph.nodes import decode_operator
from workspace.graph.shapes import Inference
from workspace.scope import CurrentDeviceScope, DeviceScope, EmptyDeviceScope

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


@dataclass(frozen=True)
class Facts:
    """What is known of a parameter while the nets are being built."""

    device: DeviceOption | None = None
    shape: tuple[int, ...] | None = None
    dtype: np.dtype[Any] | None = None


class Ledger:
    """One for each init net, shared by all the optimizers that add to it."""

    def __init__(self, init_net: Net) -> None:
        self._init_net = weakref.ref(init_net)
        self._facts: dict[str, Facts] = {}
        self.state: dict[str, None] = {}  # in the order of creation
        self.named_constants: dict[str, float] = {}

    @property
    def init_net(self) -> Net:
        net = self._init_net()
        assert net is not None
        return net

    def survey(self) -> None:
        proto, inference = self.init_net.Proto(), Inference()
        for op in proto.op:
            with contextlib.suppress(NetError):  # running the net reports it
                inference.follow(decode_operator(op, proto))
        for name, device in InferBlobDevices(proto).items():
            value = inference.blobs.get(name)
            self._facts[name] = Facts(device) if value is None else Facts(device, value.shape, value.dtype)

    def facts(self, param: BlobLike) -> Facts:
        name = str(param)
        if name not in self._facts and self.init_net.BlobIsDefined(name) and not self.init_net.is_external_input(name):
            self.survey()
        return self._facts.get(name) or Facts(dtype=_dtype_fed(name))

    def create(
        self, name: str, param: BlobReference, value: float, shape: StateShape, dtype: DTypeLike | None, **fill: Any
    ) -> BlobReference:
        """Adds a state blob unless the init net has it. See `Update.state`."""
        blob, facts = BlobReference(name, self.init_net), self.facts(param)
        if name not in self.state:
            if dtype is None and facts.dtype is not None:
                dtype = np.promote_types(facts.dtype, np.float32)
            if dtype is None:  # Caffe2 skips `dtype_of_input`, and makes float32
                like, extent = self._extent_with_dtype(blob, param, shape)
                fill |= {"value": float(value), "dtype_of_input": 1, "dtype": caffe2_pb2.TensorProto.FLOAT}
            else:
                like, extent = self._extent(blob, param, shape, facts)
                wanted = np.dtype(dtype)
                fill |= {
                    "value": np.array(value, wanted).item(),
                    "dtype": None if wanted == np.float32 else DATA_TYPES[wanted],
                }
            self.init_net.ConstantFill(like, blob, **extent, **fill)
            self.state[name] = None
        return blob

    def _extent(
        self, blob: BlobReference, param: BlobReference, shape: StateShape, facts: Facts
    ) -> tuple[list[Any], dict[str, Any]]:
        """The inputs and the arguments that give a fill its shape."""
        if shape is None:
            return [param], {}
        if shape != "rows":
            return [], {"shape": list(shape)}
        if facts.shape is not None:
            return [], {"shape": facts.shape[:1]}
        return [self.init_net.Shape(param, blob + "_rows", axes=[0])], {"input_as_shape": 1}

    def _extent_with_dtype(
        self, blob: BlobReference, param: BlobReference, shape: StateShape
    ) -> tuple[list[Any], dict[str, Any]]:
        """Likewise for a parameter that is fed later. A sum of it keeps its dtype, and drops the unwanted axes."""
        if shape is None:
            return [param], {}
        if shape == "rows":
            return [self.init_net.ReduceTailSum(param, blob)], {}
        return [self.init_net.SumElements(param, blob)], {"extra_shape": list(shape) or None}


def _dtype_fed(name: str) -> np.dtype[Any] | None:
    dtype = getattr(current().blob(name).value, "dtype", None) if current().has_blob(name) else None
    return dtype if dtype is not None and dtype.kind == "f" else None


_ledgers: weakref.WeakKeyDictionary[Net, Ledger] = weakref.WeakKeyDictionary()


def ledger_of(init_net: Net) -> Ledger:
    if init_net not in _ledgers:
        _ledgers[init_net] = Ledger(init_net)
    return _ledgers[init_net]


def state_blobs(model: Any) -> list[BlobReference]:
    """What a checkpoint needs besides the parameters: every optimizer's accumulators, counter and float32 copies."""
    return [BlobReference(name, model.param_init_net) for name in ledger_of(model.param_init_net).state]
