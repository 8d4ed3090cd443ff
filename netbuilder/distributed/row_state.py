"""What else is split with a table's rows: its first values, and the state of its optimizer.

Updates are built as for a whole table, and run on a block. That is right if they treat each row alone, which their
outputs' shapes show. A sum over the rows is completed by an Allreduce, and anything else is refused.
"""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from netbuilder.distributed.replicas import WORLD, Replicas, without_device
from netbuilder.graph.editing import ops_of, set_ops, with_branches_rewritten
from netbuilder.modeling.model_helper import ModelHelper
from operators.core.arrays import placeholder
from operators.core.errors import NetError
from operators.core.gradient import GradientSlice
from operators.core.nets import (
    argument,
    backward_slice,
    device_of,
    find_argument,
    flow_of,
    make_op,
    put_argument,
    read_from_outside,
    results_of,
    writes_of,
    written_by,
)
from operators.core.registry import find
from operators.proto.caffe2_pb2 import NetDef, OperatorDef
from workspace.graph.nodes import decode_operator
from workspace.graph.shapes import Inference

_ROWS = 101  # a prime, which stands for a block's rows, and for the ids of a gradient


def fills_behind(ops: Sequence[OperatorDef], blobs: Iterable[str]) -> list[OperatorDef]:
    """The operators without inputs that these blobs come from."""
    return [op for op in backward_slice(ops, blobs).ops if not op.input]


def fill_only_own_rows(model: ModelHelper, replicas: Replicas) -> None:
    """Has each fill behind a split blob make one block, if it would make all the rows."""
    ops = model.param_init_net.Proto().op
    for name, rows in replicas.split_rows.items():
        own = replicas.own_rows(name)
        for op in fills_behind(ops, [name]):
            if list(argument(op, "shape", ())[:1]) == [rows]:
                if not find(op.type).reads("row_range"):
                    raise NetError(f"'{without_device(name)}' is split by rows, but {op.type} can only fill all of it")
                put_argument(op, "row_range", [own.start, own.stop])


def _made_on_block(ops: Sequence[OperatorDef], last_write: Mapping[str, int], blobs: Iterable[str]) -> Iterator[str]:
    """The blobs, and those that they were made from since the last exchange, such as each look-up's own gradient."""
    for name in blobs:
        yield name
        if WORLD not in (op := ops[last_write[name]]).input:
            intact = (source for source in op.input if last_write.get(source, len(ops)) < last_write[name])
            yield from _made_on_block(ops, last_write, intact)


class _Survey:
    """Follows what comes from a block. `tables` gives, for each such blob, the table whose rows it has."""

    def __init__(self, model: ModelHelper, replicas: Replicas) -> None:
        self.tables = {table: table for table in replicas.split_rows}
        self._row_counts = {
            n for name, rows in replicas.split_rows.items() for n in (rows, len(replicas.own_rows(name)))
        }
        self._shapes, self._lasting = Inference(), set(written_by(model.param_init_net.Proto().op))

    def assume_rows(self, name: str, table: str, row: Sequence[int], dtype: np.dtype[np.generic]) -> None:
        self.tables[name] = table
        self._shapes.assume(name, placeholder((_ROWS, *row), dtype))

    def assume_gradient(
        self, table: str, gradient: object, ops: Sequence[OperatorDef], last_write: Mapping[str, int]
    ) -> None:
        blobs = map(str, gradient if isinstance(gradient, GradientSlice) else [gradient])
        self.tables |= dict.fromkeys(_made_on_block(ops, last_write, blobs), table)
        if isinstance(gradient, GradientSlice):
            self.assume_rows(str(gradient.indices), table, (), np.dtype(np.int64))
            gradient = gradient.values
        if (block := self._shapes.blobs.get(table)) is not None:
            self.assume_rows(str(gradient), table, block.shape[1:], block.dtype)

    def has_rows(self, name: str) -> bool | None:
        """None if its shape is unknown."""
        return None if (value := self._shapes.blobs.get(name)) is None else value.shape[:1] == (_ROWS,)

    def _mixes_rows(self, op: OperatorDef) -> bool:
        """Rows that have been flattened, or put after others, are still apart."""
        results = (self._shapes.blobs.get(name) for name in results_of(op))
        return any(not x.ndim or len(x) % _ROWS for x in results if x is not None)

    def _follow_shapes(self, op: OperatorDef) -> None:
        with contextlib.suppress(NetError):  # running the net reports it
            self._shapes.follow(decode_operator(op, NetDef()))
        for name in op.output:
            filled = self._shapes.blobs.get(name)
            if not op.input and filled is not None and filled.ndim and len(filled) in self._row_counts:
                self._shapes.assume(name, placeholder((_ROWS, *filled.shape[1:]), filled.dtype))

    def completed(self, ops: Sequence[OperatorDef]) -> Iterator[OperatorDef]:
        """The operators, with an Allreduce after each sum over a block."""
        for op in ops:
            flow, declared = flow_of([op]), find(op.type)
            table = next((self.tables[name] for name in flow.reads if name in self.tables), None)
            if table is not None and declared.only_chooses and op.input[0] not in self.tables:
                yield with_branches_rewritten(op, self.completed)
                continue
            yield op
            self._follow_shapes(op)
            for name in set(flow.replaces).difference(self._lasting):
                self.tables.pop(name, None)
            if table is None:
                continue
            if declared.additive and not argument(op, "average"):
                yield make_op("Allreduce", [WORLD, op.output[0]], op.output[:1], device_of(op))
                self.tables.pop(op.output[0], None)
                continue
            if not declared.from_shapes and self._mixes_rows(op):
                raise NetError(f"{op.type} needs all of '{without_device(table)}' at once, but it is split by rows")
            state = (name for name in flow.reads if name in self._lasting and self.has_rows(name))
            self.tables = dict.fromkeys([*state, *flow.writes], table) | self.tables


def split_state(model: ModelHelper, replicas: Replicas, first_update: int, gradients: Mapping[Any, Any]) -> None:
    """The operators before `first_update` make the `gradients`, and the rest use them."""
    if not replicas.split_rows or replicas.ranks == 1:
        return
    tables, survey = list(replicas.split_rows), _Survey(model, replicas)
    ops, init_ops = ops_of(model.net), ops_of(model.param_init_net)
    made = set(written_by(init_ops))
    for table in tables:
        if table not in made and (info := model.get_param_info(table)) is not None:
            survey.assume_rows(table, table, (info.shape or ())[1:], np.dtype(np.float32))
        survey.tables |= {
            op.output[0]: table for op in fills_behind(init_ops, [table]) if find_argument(op, "row_range")
        }
    set_ops(model.param_init_net, list(survey.completed(init_ops)))
    if unfilled := [table for table in tables if table in made and not survey.has_rows(table)]:
        raise NetError(f"'{without_device(unfilled[0])}' is split by rows, so the init net must make it from a fill")
    row_for_row = {name for name in made if survey.has_rows(name) is not False}
    last_write = {name: position for position, op in enumerate(ops[:first_update]) for name in writes_of(op)}
    for _ in range(2):  # the first step finds the state, which the next may read before it updates it
        for table in filter(gradients.__contains__, tables):
            survey.assume_gradient(table, gradients[table], ops, last_write)
        updates = list(survey.completed(ops[first_update:]))
    set_ops(model.net, [*ops[:first_update], *updates])
    used_whole = {*read_from_outside(ops[:first_update]), *map(str, model.GetAllParams(""))}.difference(tables)
    if needed := sorted(used_whole & survey.tables.keys() & made):
        table = without_device(survey.tables[needed[0]])
        raise NetError(f"'{without_device(needed[0])}' needs all of '{table}', but that is split by rows")
    state = [name for name, table in survey.tables.items() if name in row_for_row]
    replicas.split_rows |= {name: replicas.split_rows[survey.tables[name]] for name in state}
    replicas.held_alone = {*tables, *made.intersection(survey.tables)}
    fill_only_own_rows(model, replicas)
