"""A model's copies on the devices of one process, and what data_parallel_model remembers about them."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from netbuilder.graph.net import Net
from netbuilder.graph.operator_defs import DeviceOption
from netbuilder.modeling.model_helper import ModelHelper
from operators.core.errors import BadInput, NetError
from operators.core.nets import make_op
from operators.cuda.runtime import count_devices, cupy_for
from operators.mpi.job import current_job
from operators.proto import caffe2_pb2
from operators.proto.caffe2_pb2 import OperatorDef
from operators.sparse.row_blocks import block_of
from workspace.scope import DeviceScope, NameScope

WORLD = "common_world"


def without_device(name: Any) -> str:
    return re.sub(r"^[cg]pu_\d+/", "", str(name))


@dataclass
class Replicas:
    devices: list[int]
    on_cpu: bool
    ranks: int = 1
    rank: int = 0
    use_nccl: bool = False
    owners: dict[str, int] = field(default_factory=dict)  # the rank of each sharded table
    split_rows: dict[str, int] = field(default_factory=dict)  # the rows in all, of each blob that is split by rows
    held_alone: set[str] = field(default_factory=set)  # this rank's tables or blocks, and their optimizers' state
    init_nets: list[Net] = field(default_factory=list)  # run after the model's own
    block_net: Net | None = None  # BMUF's, run after each RunNet
    warmup: tuple[int, Net] | None = None
    losses: dict[int, list[Any]] = field(default_factory=dict)  # by device

    @property
    def kind(self) -> str:
        return "cpu" if self.on_cpu else "gpu"

    @property
    def device_type(self) -> int:
        return caffe2_pb2.CPU if self.on_cpu else caffe2_pb2.CUDA

    @property
    def count(self) -> int:
        """In the whole job."""
        return len(self.devices) * self.ranks

    @property
    def prefixes(self) -> list[str]:
        return [f"{self.kind}_{device}/" for device in self.devices]

    @property
    def options(self) -> list[caffe2_pb2.DeviceOption]:
        return [DeviceOption(self.device_type, device) for device in self.devices]

    @property
    def sharded(self) -> set[str]:
        """What not every rank has all of."""
        return {*self.owners, *self.split_rows} if self.ranks > 1 else set()

    def own_rows(self, name: str) -> range:
        return block_of(self.split_rows[name], self.ranks, self.rank)

    @contextlib.contextmanager
    def scope(self, device: int) -> Iterator[None]:
        with DeviceScope(DeviceOption(self.device_type, device)), NameScope(f"{self.kind}_{device}", reset=True):
            yield

    def option_of(self, name: Any) -> caffe2_pb2.DeviceOption | None:
        """The device whose scope a blob is in."""
        return next((o for prefix, o in zip(self.prefixes, self.options) if str(name).startswith(prefix)), None)

    def copies_of(self, name: Any) -> list[str]:
        """A blob's name on each device. One from outside the devices' scopes has no copies."""
        return [str(name)] if self.option_of(name) is None else [p + without_device(name) for p in self.prefixes]

    def groups(self, blobs: Sequence[Any]) -> list[list[str]]:
        """The blobs, with those that copy each other together."""
        names = dict.fromkeys(map(str, blobs))
        copies = dict.fromkeys(tuple(self.copies_of(name)) for name in names)
        return [[name for name in group if name in names] for group in copies]

    def spread(self, copies: Sequence[str], places: Mapping[str, Any] | None = None) -> list[OperatorDef]:
        """Operators that overwrite the other copies with the first."""
        return [make_op("Copy", copies[:1], [c], (places or {}).get(c) or self.option_of(c)) for c in copies[1:]]

    def sum_locally(self, copies: Sequence[str], everywhere: bool = True) -> list[OperatorDef]:
        """Operators that leave the sum of the copies in the first, or in all of them."""
        first, home = copies[0], self.option_of(copies[0]) or self.options[0]
        if len(copies) == 1:
            return []
        if self.on_cpu:
            ops = [make_op("Sum", copies, [first], home)]
        elif self.use_nccl:
            return [make_op("NCCLAllreduce", copies, copies, home)]
        else:
            arrived = [f"{first}_from_{number}" for number in range(1, len(copies))]
            ops = [make_op("Copy", [other], [here], home) for other, here in zip(copies[1:], arrived)]
            ops.append(make_op("Sum", [first, *arrived], [first], home))
        return ops + self.spread(copies) if everywhere else ops

    def sum_everywhere(self, copies: Sequence[str]) -> list[OperatorDef]:
        """Operators that leave in each copy the sum over all devices and ranks."""
        if self.ranks == 1:
            return self.sum_locally(copies)
        across = make_op("Allreduce", [WORLD, copies[0]], copies[:1], self.option_of(copies[0]))
        return [*self.sum_locally(copies, everywhere=False), across, *self.spread(copies)]


def _share_of_gpus(ranks: int) -> list[int]:
    gpus = list(range(count_devices()))
    if ranks == 1:
        return gpus
    job = current_job()
    each = max(1, len(gpus) // job.local_size)
    return [(job.local_rank * each + number) % len(gpus) for number in range(each)]


def choose_devices(devices: Sequence[int] | None, on_cpu: bool, ranks: int) -> list[int]:
    """By default one CPU replica, or this rank's share of its machine's GPUs."""
    chosen = None if devices is None else list(map(int, devices))
    if chosen is not None and (not chosen or len(set(chosen)) < len(chosen) or min(chosen) < 0):
        raise NetError(f"devices={chosen} must list at least one device's number, and none twice")
    if on_cpu:
        return chosen or [0]
    try:
        for gpu in chosen or ():
            cupy_for(gpu)
        return chosen or _share_of_gpus(ranks)
    except BadInput as problem:
        raise NetError(f"{problem}. To train without a GPU, use Parallelize_CPU or pass cpu_device=True") from None


def attach(model: ModelHelper, replicas: Replicas) -> None:
    if model._replicas is not None:
        raise NetError(f"model '{model.name}' has been parallelized already")
    model._replicas, model._devices, model._losses_by_gpu = replicas, replicas.devices, replicas.losses
    model._device_prefix, model._device_type = replicas.kind, replicas.device_type


def replicas_of(model: ModelHelper) -> Replicas:
    if (replicas := model._replicas) is None:
        raise NetError(f"model '{model.name}' has no replicas: build it with data_parallel_model.Parallelize")
    return replicas


def table_owners(model: ModelHelper) -> dict[str, int]:
    """The rank that holds each sharded table, by the table's name without its device."""
    return {without_device(table): owner for table, owner in replicas_of(model).owners.items()}


def table_rows(model: ModelHelper) -> dict[str, range]:
    """The rows that this rank holds of each table that is split by rows, by the table's name without its device."""
    replicas = replicas_of(model)
    return {without_device(p): replicas.own_rows(p) for p in map(str, model.params) if p in replicas.split_rows}
