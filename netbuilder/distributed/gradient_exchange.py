"""Gives every replica the whole batch's gradients: dense ones summed in buckets, sparse ones as ids and rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from netbuilder.distributed.replicas import WORLD, Replicas, without_device
from netbuilder.distributed.sparse_gradients import Recipe, recipe_of, with_flat_parts
from netbuilder.distributed.tables import size_in_bytes
from netbuilder.graph.editing import ops_of, renamed, set_ops
from netbuilder.graph.references import BlobReference
from netbuilder.modeling.model_helper import ModelHelper
from operators.core.errors import NetError
from operators.core.gradient import GradientSlice
from operators.core.nets import backward_slice, make_op, reads_of, writes_of
from operators.proto.caffe2_pb2 import OperatorDef

Copies = tuple[str, ...]  # one blob's name on each device

BUCKET_BYTES = 1 << 21  # large enough to hide a network's latency, and small enough to start early


def exchange_gradients(model: ModelHelper, replicas: Replicas) -> None:
    """The net ends with its backward pass. Sharded tables have their whole gradient already."""
    sharded = replicas.sharded
    groups = [group for group in replicas.groups(list(model.param_to_grad)) if group[0] not in sharded]
    params = set(map(str, model.params))
    for group in groups:
        if len(group) != len(params.intersection(replicas.copies_of(group[0]))):
            raise NetError(f"'{without_device(group[0])}' has a gradient on some devices only: build each the same")
    model._mirrors.update(param for _, *others in groups for param in others)
    groups = [group for group in groups if len(group) * replicas.ranks > 1]
    sparse = [group for group in groups if isinstance(model.param_to_grad[group[0]], GradientSlice)]
    sizes = {
        tuple(str(model.param_to_grad[param]) for param in group): size_in_bytes(model, group[0]) or BUCKET_BYTES
        for group in groups
        if group not in sparse
    }
    set_ops(model.net, _with_sums(_with_rows_gathered(model, replicas, sparse), replicas, sizes))


def _everyones(name: str) -> str:
    return name + "_of_all"


def _gather_locally(replicas: Replicas, copies: Copies, target: str) -> Iterator[OperatorDef]:
    home, parts = replicas.option_of(copies[0]) or replicas.options[0], list(copies)
    for number, other in enumerate(() if replicas.on_cpu else copies[1:], 1):
        parts[number] = f"{target}_from_{number}"
        yield make_op("Copy", [other], [parts[number]], home)
    yield make_op("Concat", parts, [target, target + "_split"], home, axis=0)


def _gather_rows(replicas: Replicas, sources: dict[Copies, list[str]]) -> Iterator[OperatorDef]:
    """`sources` maps a blob's copies to the names that all replicas' rows get on each device."""
    sent = []
    for copies, (first, *_) in sources.items():
        sent.append(copies[0] if len(copies) == 1 else first + "_on_rank" if replicas.ranks > 1 else first)
        if len(copies) > 1:
            yield from _gather_locally(replicas, copies, sent[-1])
    if replicas.ranks > 1 and sources:
        yield make_op("MPIAllgather", [WORLD, *sent], [names[0] for names in sources.values()], replicas.options[0])
    for names in sources.values():
        yield from replicas.spread(names)


def _with_rows_gathered(model: ModelHelper, replicas: Replicas, groups: Sequence[list[str]]) -> list[OperatorDef]:
    ops = with_flat_parts(ops_of(model.net)) if groups else ops_of(model.net)
    replayed: dict[int, OperatorDef] = {}  # by the position of the original
    sources: dict[Copies, list[str]] = {}
    for group in groups:
        recipes: list[Recipe] = [recipe_of(ops, model.param_to_grad[param]) for param in group]
        prefixes = replicas.prefixes if len(group) > 1 else None
        for copies in zip(*(recipe.sources for recipe in recipes)):
            homes = copies if prefixes is None else [prefix + without_device(copies[0]) for prefix in prefixes]
            sources[copies] = list(map(_everyones, homes))
        for number, (param, recipe) in enumerate(zip(group, recipes)):
            gathered = (sources[copies][number] for copies in zip(*(each.sources for each in recipes)))
            names = {name: _everyones(name) for position in recipe.positions for name in ops[position].output}
            names |= dict(zip(recipe.sources, gathered))
            replayed |= {position: renamed(ops[position], names) for position in recipe.positions}
            _set_gradient(model, param, [names[str(blob)] for blob in model.param_to_grad[param]])
    kept = backward_slice(ops, kept=set(range(len(ops))).difference(replayed)).ops
    return [*kept, *_gather_rows(replicas, sources), *(replayed[position] for position in sorted(replayed))]


def _set_gradient(model: ModelHelper, param: str, names: Sequence[str]) -> None:
    gradient = GradientSlice(*(BlobReference(name, model.net) for name in names))
    model.param_to_grad[param] = model.grad_map[param] = gradient
    if info := model.get_param_info(param):
        info.grad = gradient


def _buckets(gradients: Sequence[Copies], sizes: dict[Copies, int]) -> Iterator[list[Copies]]:
    bucket, filled = [], 0
    for copies in gradients:
        bucket.append(copies)
        if (filled := filled + sizes[copies]) >= BUCKET_BYTES:
            yield bucket
            bucket, filled = [], 0
    if bucket:
        yield bucket


def _with_sums(ops: Sequence[OperatorDef], replicas: Replicas, sizes: dict[Copies, int]) -> list[OperatorDef]:
    """Each bucket starts as soon as the backward pass has done with it, and all are waited for at the end."""
    if replicas.ranks == 1:
        return [*ops, *(op for copies in sizes for op in replicas.sum_locally(copies))]
    last_use = {name: position for position, op in enumerate(ops) for name in reads_of(op) | writes_of(op)}
    ready = {copies: max(last_use[name] for name in copies) for copies in sizes}
    starts: dict[int, list[OperatorDef]] = defaultdict(list)  # by the position that they follow
    ends = []
    for number, bucket in enumerate(_buckets(sorted(ready, key=ready.__getitem__), sizes)):
        firsts, home = [copies[0] for copies in bucket], replicas.options[0]
        pending = f"{replicas.prefixes[0]}gradient_bucket_{number}"
        starts[ready[bucket[-1]]] += [
            *(op for copies in bucket for op in replicas.sum_locally(copies, everywhere=False)),
            make_op("StartAllreduce", [WORLD, *firsts], [pending], home),
        ]
        ends.append(make_op("FinishAllreduce", [pending, *firsts], firsts, home))
    spreads = [op for copies in sizes for op in replicas.spread(copies)]
    return [*(each for position, op in enumerate(ops) for each in (op, *starts[position])), *ends, *spreads]
