"""Feeding, fetching and running, in the current workspace."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from typing import Any

from numpy.typing import NDArray

from operators.core import threads
from operators.core.arrays import describe, is_array
from operators.core.errors import NetError, NetWarning
from operators.core.int8 import Int8Tensor, QuantisedTensor, codes_and_grid
from operators.core.registry import catalogue
from operators.core.tensor_protos import DATA_TYPES
from operators.core.types import Array
from operators.proto.caffe2_pb2 import DeviceOption, NetDef
from workspace.current import current
from workspace.graph.nodes import decode_net
from workspace.graph.protos import as_proto, blob_name
from workspace.graph.shapes import Inference
from workspace.scheduling.plans import BackgroundPlan, run_plan
from workspace.scope import CurrentDeviceScope
from workspace.serializing import deserialized, serialized


def GlobalInit(args: Sequence[str] = ()) -> None:
    """Takes Caffe2's command-line flags. Only --caffe2_omp_num_threads has an effect."""
    for flag in args:
        name, _, value = str(flag).lstrip("-").partition("=")
        if name == "caffe2_omp_num_threads" and value.isdigit():
            threads.set_count(int(value) or None)


def RegisteredOperators() -> list[str]:
    return sorted(catalogue())


def Blobs() -> list[str]:
    return current().blob_names()


def Nets() -> list[str]:
    return sorted(current().nets)


def HasBlob(name: Any) -> bool:
    return current().has_blob(name)


def CreateBlob(name: Any) -> bool:
    current().create_blob(name)
    return True


def FeedBlob(name: Any, arr: Any, device_option: DeviceOption | None = None) -> bool:
    """Copies an array or a string into a blob; a torch tensor is shared. The name scope does not apply."""
    return current().feed_blob(name, arr, CurrentDeviceScope() if device_option is None else device_option)


def FetchBlob(name: Any) -> NDArray[Any] | Any:
    """A copy of a tensor, on the host. A string comes as bytes."""
    return current().fetch_blob(name)


def FetchInt8Blob(name: Any) -> Int8Tensor:
    if not isinstance(value := current().read(name), QuantisedTensor):
        raise NetError(f"'{name}' is {describe(value)}, not an Int8 tensor: use FetchBlob")
    return value.fetched()


def FetchInt8BlobRealVal(name: Any) -> Array:
    """The float32 values that an Int8 tensor stands for."""
    return QuantisedTensor.of(FetchInt8Blob(name)).values()


def FetchBlobs(names: Iterable[Any]) -> list[NDArray[Any] | Any]:
    return [FetchBlob(name) for name in names]


def CreateNet(net: Any, overwrite: bool = False, input_blobs: Iterable[Any] | None = None) -> bool:
    """Takes a snapshot of a net, for RunNet. Its inputs must exist; `input_blobs` are created empty."""
    current().create_net(net, overwrite, input_blobs)
    return True


def RunNet(name: Any, num_iter: int = 1, allow_fail: bool = False) -> bool:
    """With `allow_fail`, a failing operator gives a warning and False instead of an error."""
    net = current().net(name)
    if net.source is not None and len(net.source.op) > len(net.steps):
        added, net.source = len(net.source.op) - len(net.steps), None
        message = f"net '{net.name}' runs without the {added} operator(s) added since CreateNet"
        warnings.warn(f"{message}: call CreateNet(net, overwrite=True) to include them", NetWarning, stacklevel=2)
    try:
        net.run(num_iter)
    except NetError as error:
        if not allow_fail:
            raise
        warnings.warn(str(error), NetWarning, stacklevel=2)
        return False
    return True


def RunNetOnce(net: Any) -> bool:
    current().run_net_once(net)
    return True


def RunPlan(plan_or_step: Any) -> bool:
    """Creates a plan's nets, replacing any of the same names, and runs its steps."""
    run_plan(plan_or_step, current())
    return True


def RunPlanInBackground(plan_or_step: Any) -> BackgroundPlan:
    return BackgroundPlan(plan_or_step, current())


def RunOperatorOnce(operator: Any) -> bool:
    return RunOperatorMultiple(operator, 1)


def RunOperatorMultiple(operator: Any, num_runs: int) -> bool:
    current().run_operator(operator, num_runs)
    return True


def RunOperatorsOnce(operators: Iterable[Any]) -> bool:
    return all(map(RunOperatorOnce, operators))


def InferShapesAndTypes(
    nets: Iterable[Any],
    blob_dimensions: Mapping[Any, Sequence[int]] | None = None,
    nets_proto: bool = False,
    blob_types: Mapping[Any, int] | None = None,
) -> tuple[dict[str, list[int]], dict[str, int]]:
    """The shape and the data type of every blob, without running the nets.

    Inputs come from `blob_dimensions` (float32 unless `blob_types` says otherwise), or else from the workspace.
    Blobs that cannot be worked out are left out, and named in a warning.
    """
    inference = Inference()
    if blob_dimensions is None:
        inference.assume_workspace(current())
    else:
        inference.assume_shapes(blob_dimensions, blob_types or {})
    for net in nets:
        for node in decode_net(as_proto(net, NetDef)):
            inference.follow(node)
    if inference.unknown:
        by_reason: dict[str, list[str]] = {}
        for name, reason in inference.unknown.items():
            by_reason.setdefault(reason, []).append(repr(name))
        lines = (f"\n  {', '.join(names)}: {reason}" for reason, names in by_reason.items())
        message = "the shapes of these blobs could not be worked out:" + "".join(lines)
        warnings.warn(message, NetWarning, stacklevel=2)
    tensors = {name: value for name, value in inference.blobs.items() if value is not None}
    return (
        {name: list(value.shape) for name, value in tensors.items()},
        {name: DATA_TYPES[value.dtype] for name, value in tensors.items()},
    )


def GetBlobSizeBytes(name: Any) -> int:
    """What a tensor's elements take, or a string; 0 for any other object."""
    value, _ = codes_and_grid(current().read(name))
    if is_array(value):
        return sum(map(len, value.flat)) if value.dtype.hasobject else value.nbytes
    return len(value) if isinstance(value, bytes) else 0


def SerializeBlob(name: Any) -> bytes:
    return serialized(blob_name(name), current().read(name))


def DeserializeBlob(name: Any, data: bytes) -> None:
    """A tensor goes to the device of its first reader."""
    current().store(name, deserialized(blob_name(name), data))


class _BlobMapping(MutableMapping[Any, Any]):
    def __getitem__(self, name: Any) -> Any:
        return FetchBlob(name)

    def __setitem__(self, name: Any, value: Any) -> None:
        FeedBlob(name, value)

    def __delitem__(self, name: Any) -> None:
        if not current().remove_blob(name):
            raise KeyError(name)

    def __contains__(self, name: Any) -> bool:
        return HasBlob(name)

    def __iter__(self) -> Iterator[str]:
        return iter(Blobs())

    def __len__(self) -> int:
        return len(Blobs())

    def __repr__(self) -> str:
        return "\n".join([repr(current()), *(f"  {current().blob(name)!r}" for name in self)])


blobs = _BlobMapping()
