"""Which blobs a model needs in order to carry on."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from netbuilder.training.state import state_blobs
from operators.core.arrays import is_array
from operators.core.nets import argument, changes_nothing, flow_of, memory_owners, views_among, writes_of, written_by
from operators.core.nets.fills import CONSTANT
from operators.proto.caffe2_pb2 import OperatorDef
from workspace.current import current
from workspace.graph.protos import blob_name


class Contents(NamedTuple):
    fixed: list[str]  # parameters and optimizers' state: they must exist, and keep their shapes and types
    named: list[str]  # asked for by the user: they must exist
    implied: list[str]  # whatever else the net carries from one run to the next, or takes from the init net
    expected: list[str]  # those of the implied that the model's own checkpoint is sure to hold
    as_filled: list[str]  # those of the implied that have the shape that the init net gives them

    def all(self) -> list[str]:
        return list(dict.fromkeys([*self.fixed, *self.named, *self.implied]))

    def required(self) -> list[str]:
        return list(dict.fromkeys([*self.fixed, *self.named, *self.expected]))


def _changed(ops: Sequence[OperatorDef], init_ops: Sequence[OperatorDef]) -> set[str]:
    """What the net writes, itself or through an Alias."""
    owners = memory_owners(views_among([*init_ops, *ops]))
    written = written_by(op for op in ops if not changes_nothing(op) and not any(views_among([op])))
    groups = {owners[name] for name in written if name in owners}
    return {*written, *(name for name, owner in owners.items() if owner in groups)}


def constants_of(model: Any) -> set[str]:
    """The blobs whose values the script spells out in the init net, and which the net never changes."""
    init_ops = model.param_init_net.Proto().op
    fills = (op for op in init_ops if op.type.startswith(("Constant", "GivenTensor")))
    return set(written_by(fills)) - _changed(model.net.Proto().op, init_ops)


def _bookmarks_of(model: Any) -> list[str]:
    """They get their blobs only now, since the workspace may have been reset, or may serve another model too."""
    bookmarks = {f"!!reader_{number}": mark for number, mark in enumerate(getattr(model, "_bookmarks", ()))}
    for name, bookmark in bookmarks.items():
        current().store(name, bookmark)
    return list(bookmarks)


def contents_of(model: Any, extra_blobs: Iterable[Any]) -> Contents:
    ops, init_ops, workspace = model.net.Proto().op, model.param_init_net.Proto().op, current()
    fills = {name: op for op in init_ops for name in writes_of(op)}
    flow, changed = flow_of(ops), _changed(ops, init_ops)
    replaced = set(flow.replaces)
    # The model's own file spells these out, and an importer numbers them anew whenever it translates in another way.
    imported = {name for name, op in fills.items() if op.name == CONSTANT}.difference(changed, map(str, model.params))
    fills = {name: op for name, op in fills.items() if name not in imported}
    implied = [
        *(name for name in flow.reads if name in changed or name in fills),
        *(name for name in flow.writes if name not in replaced),  # a branch may leave it as an earlier run did
        *_bookmarks_of(model),
    ]
    values = {name: workspace.read(name) for name in flow.requires if name in fills and workspace.has_blob(name)}
    tensors = {name: value for name, value in values.items() if is_array(value)}
    fixed = [name for name in (*model.GetAllParams(""), *state_blobs(model)) if name not in imported]
    # A test model may have constants of its own. But where no parameter is declared, any of them may be one.
    optional = constants_of(model) if model.GetAllParams("") else set()
    optional |= model.param_init_net.ledger.optional_state
    named = [extra_blobs] if isinstance(extra_blobs, str) or not isinstance(extra_blobs, Iterable) else extra_blobs
    return Contents(
        list(map(str, fixed)),
        list(map(blob_name, named)),
        implied,
        [name for name in tensors if name not in optional],
        [name for name, value in tensors.items() if value.shape == tuple(argument(fills[name], "shape", ()))],
    )
