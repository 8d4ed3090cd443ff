"""The nets of each trainer and each parameter server, from one ordinary training net."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from netbuilder.distributed.partition import Partition
from netbuilder.distributed.sparse_gradients import recipe_of, with_flat_parts
from netbuilder.distributed.tables import LOOK_UPS, place_by_size, size_in_bytes, table_read_by, tables_among
from netbuilder.graph import cloning
from netbuilder.graph.analysis import InferBlobDevices
from netbuilder.graph.editing import in_groups, ops_of, set_ops
from netbuilder.graph.net import Net
from netbuilder.modeling.model_helper import ModelHelper
from operators.core.errors import NetError
from operators.core.gradient import GradientSlice
from operators.core.nets import backward_slice, device_of, make_op, reads_of, writes_of, written_by
from operators.proto.caffe2_pb2 import DeviceOption, NetDef, OperatorDef
from workspace.graph.retargeting import retargeted

LINK = "parameter_server_world"


@dataclass
class _Share:
    """One server's part."""

    params: list[str] = field(default_factory=list)
    seeds: list[int] = field(default_factory=list)
    summed: dict[str, None] = field(default_factory=dict)
    joined: dict[str, None] = field(default_factory=dict)
    averaged: dict[str, None] = field(default_factory=dict)
    remade: set[int] = field(default_factory=set)  # the operators that make sparse gradients from what is joined


def _like(original: Net, suffix: str, ops: Sequence[OperatorDef], on_host: bool = False) -> Net:
    net = Net(cloning.clone(original.Proto(), f"{original}_{suffix}", op_id_mask=()), inplace=True)
    set_ops(net, ops)
    if on_host and any(op.device_option.device_type for op in (net.Proto(), *ops)):
        net.Proto().CopyFrom(retargeted(net.Proto(), DeviceOption()))
    return net


class Split:
    """The first `trainers` ranks train, and the next `servers` ranks hold the parameters, on their CPUs."""

    def __init__(self, model: ModelHelper, trainers: int, servers: int, synchronous: bool) -> None:
        self._model, self._trainers, self._synchronous = model, trainers, synchronous
        self._ops, self._init_ops = with_flat_parts(ops_of(model.net)), ops_of(model.param_init_net)
        self._parts = Partition(model, self._ops)
        self._shares = {trainers + number: _Share() for number in range(servers)}
        self._trainer_ops = [self._ops[position] for position in self._parts.trainer]
        self._read = {name for op in self._trainer_ops for name in reads_of(op)}
        self._place()
        self.homes = {param: rank for rank, share in self._shares.items() for param in share.params}
        self._tables = set(tables_among(self.homes, self._trainer_ops))
        self._join = make_op("CreateCommonWorld", [], [LINK], size=trainers + servers)

    def _place(self) -> None:
        groups, written = self._parts.groups(), set(written_by(self._trainer_ops))
        if len(groups) < len(self._shares):
            raise NetError(
                f"{len(self._shares)} servers are too many: the parameters can be shared among only {len(groups)}. "
                "Those whose updates depend on each other, as under max_gradient_norm, stay together"
            )
        frozen = [p for p in map(str, self._model.params) if p not in self._parts.gradients and p not in written]
        for members in [group.params for group in groups], [[param] for param in frozen]:
            sizes = {tuple(params): sum(size_in_bytes(self._model, p) or 1 for p in params) for params in members}
            for params, number in place_by_size(sizes, len(self._shares)).items():
                self._shares[self._trainers + number].params += params
        for share in self._shares.values():
            share.seeds = [seed for group in groups if group.params[0] in share.params for seed in group.seeds]
            for param in share.params:
                for piece in self._parts.pieces.get(param, ()):
                    self._route(piece, share)

    def _route(self, gradient: object, share: _Share) -> None:
        if isinstance(gradient, GradientSlice):
            recipe = recipe_of(self._trainer_ops, gradient)
            share.joined |= dict.fromkeys(recipe.sources)
            share.averaged |= dict.fromkeys(recipe.factors)
            share.remade.update(recipe.positions)
        else:
            share.summed[str(gradient)] = share.averaged[str(gradient)] = None
        if both := sorted(share.summed.keys() & share.joined.keys()):
            raise NetError(f"'{both[0]}' is both a dense gradient and part of a sparse one, which is not supported")

    # Servers

    def _update_net(self, share: _Share) -> NetDef:
        remade = [self._trainer_ops[position] for position in sorted(share.remade)]
        updates = self._parts.server_ops(share.seeds).ops
        return _like(self._model.net, "update", [*remade, *updates], on_host=True).Proto()

    def _init_ops_for(self, names: Iterable[str]) -> list[int]:
        wanted = set(names)
        return backward_slice(
            self._init_ops, kept=[i for i, op in enumerate(self._init_ops) if writes_of(op) & wanted]
        ).positions

    def _held(self, share: _Share, update: NetDef) -> list[str]:
        names = dict.fromkeys([*share.params, *update.external_input])
        return [name for name in names if name not in share.summed and name not in share.joined]

    def server(self, rank: int) -> ModelHelper:
        share = self._shares[rank]
        update = self._update_net(share)
        held, changed = self._held(share, update), {name for op in update.op for name in writes_of(op)}
        lists = {name: list(getattr(share, name)) or None for name in ("summed", "joined", "averaged")}
        settings: dict[str, Any] = {
            "update_net": update,
            "trainers": self._trainers,
            "synchronous": self._synchronous,
            **lists,
        }
        serve = make_op("ServeParameters", [LINK, *held], filter(changed.__contains__, held), **settings)
        fills = [self._init_ops[position] for position in self._init_ops_for(held)]
        return self._helper("server", fills, [serve], share.params, on_host=True)

    def server_of(self, blob: str) -> int | None:
        """The first server that holds or makes a blob."""
        for rank, share in self._shares.items():
            ops = self._parts.server_ops(share.seeds).ops
            if blob in share.params or any(blob in writes_of(op) for op in ops):
                return rank
        return None

    # Trainers

    def _pulls(self, params: Sequence[str], **arguments: Any) -> Iterator[OperatorDef]:
        """One operator for the parameters of each device."""
        places = InferBlobDevices(self._model.param_init_net)
        by_device: dict[bytes, list[str]] = {}
        for param in params:
            readers = (device_of(op) for op in self._trainer_ops if param in op.input)
            place = next(filter(None, readers), None) or places.get(param) or DeviceOption()
            option = DeviceOption(device_type=place.device_type, device_id=place.device_id)
            by_device.setdefault(option.SerializeToString() if place.device_type else b"", []).append(param)
        for key, names in by_device.items():
            device = DeviceOption.FromString(key) if key else None
            yield make_op(
                "PullParameters", [LINK], names, device, servers=[self.homes[name] for name in names], **arguments
            )

    def _whole(self, trained: bool) -> list[str]:
        """The parameters that a trainer needs all of."""
        needed = (param for param in self.homes if param in self._read and param not in self._tables)
        return [param for param in needed if (param in self._parts.gradients) == trained]

    def _with_rows_pulled(self, look_ups: Sequence[OperatorDef]) -> Iterator[OperatorDef]:
        ops, tables, ids, outputs = list(map(copy.deepcopy, look_ups)), [], [], list[str]()
        for op in ops:
            table_at, ids_at = LOOK_UPS[op.type]
            tables.append(op.input[table_at])
            ids.append(op.input[ids_at])
            op.input[table_at], op.input[ids_at] = f"{op.output[0]}_pulled_rows", f"{op.output[0]}_pulled_ids"
            outputs += op.input[table_at], op.input[ids_at]
        servers = [self.homes[table] for table in tables]
        yield from [make_op("PullRows", [LINK, *ids], outputs, device_of(ops[0]), tables=tables, servers=servers), *ops]

    def trainer(self) -> ModelHelper:
        pushed = [(name, rank) for rank, share in self._shares.items() for name in (*share.summed, *share.joined)]
        names, ranks = zip(*pushed)
        remade = {position for share in self._shares.values() for position in share.remade}
        kept = backward_slice(self._trainer_ops, names, kept=set(range(len(self._trainer_ops))) - remade).ops
        ops = [*self._pulls(self._whole(True))]
        ops += self._pulls(self._whole(False), once=True)
        for item in in_groups(kept, lambda op: table_read_by(op) in self._tables):
            ops += self._with_rows_pulled(item) if isinstance(item, list) else [item]
        ops.append(make_op("PushGradients", [LINK, *names], [], servers=ranks))
        on_servers = {name for share in self._shares.values() for name in self._held(share, self._update_net(share))}
        theirs = set(self._init_ops_for(on_servers))
        own = [i for i, op in enumerate(self._init_ops) if i not in theirs and not reads_of(op) & self._tables]
        fills = sorted(
            {*backward_slice(self._init_ops, kept=own).positions, *self._init_ops_for(self._read - self.homes.keys())}
        )
        computed = map(str, self._model.GetComputedParams(""))
        helper = self._helper("trainer", [self._init_ops[position] for position in fills], ops, list(computed))
        helper._bookmarks = self._model._bookmarks
        return helper

    def finishing_net(self) -> Net:
        """It leaves the last values of the whole parameters with the trainer, on the host."""
        params = self._whole(True)
        homes = [self.homes[param] for param in params] or None
        net = Net(f"{self._model.net}_finish")
        set_ops(net, [make_op("FinishTraining", [LINK], params, all_servers=list(self._shares), servers=homes)])
        return net

    def _helper(
        self, role: str, fills: list[OperatorDef], ops: list[OperatorDef], params: list[str], on_host: bool = False
    ) -> ModelHelper:
        """A model whose parameters and state are those that a checkpoint takes from this role."""
        helper = ModelHelper(f"{self._model.name}_{role}s")
        helper.param_init_net = _like(self._model.param_init_net, role, [self._join, *fills], on_host)
        helper.net = _like(self._model.net, role, ops, on_host)
        helper.params = [param for param in self._model.GetAllParams("") if str(param) in params]
        state = self._model.param_init_net.ledger.state
        helper.param_init_net.ledger.state.update({name: None for name in written_by(fills) if name in state})
        return helper
