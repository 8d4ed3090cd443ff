"""Which blobs a model needs in order to carry on."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from netbuilder.training.state import state_blobs
from operators.core.nets import nets_within, read_from_outside, written_by
from workspace.definitions.protos import blob_name


class Contents(NamedTuple):
    fixed: list[str]  # parameters and optimizers' state: they must exist, and keep their shapes and types
    named: list[str]  # asked for by the user: they must exist
    implied: list[str]  # whatever else the net carries from one run to the next, or takes from the init net

    def all(self) -> list[str]:
        return list(dict.fromkeys([*self.fixed, *self.named, *self.implied]))


def contents_of(model: Any, extra_blobs: Iterable[Any]) -> Contents:
    net = model.net.Proto()
    inner_reads = [name for each in nets_within(net) if each is not net for name in read_from_outside(each.op)]
    initialized = set(written_by(model.param_init_net.Proto().op))
    # StopGradient is run in place on a batch, and Iter may count in its output alone.
    changed = set(written_by(op for op in net.op if op.type != "StopGradient"))
    implied = [
        *(name for name in read_from_outside(net.op) if name in changed or name in initialized),
        *(name for name in inner_reads if name in initialized),
        *written_by(op for op in net.op if op.type == "Iter"),
    ]
    fixed = [*model.GetAllParams(""), *state_blobs(model)]
    named = [extra_blobs] if isinstance(extra_blobs, str) or not isinstance(extra_blobs, Iterable) else extra_blobs
    return Contents(list(map(str, fixed)), list(map(blob_name, named)), implied)
