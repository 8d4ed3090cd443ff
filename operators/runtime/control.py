"""Branches and loops."""

from typing import Any

import numpy as np

from operators import MANY, Context, operator
from operators.core.arrays import describe, is_array, to_host
from operators.core.checks import require
from operators.core.context import Runnable
from operators.core.nets import argument, read_from_outside
from operators.core.nets.editing import as_net
from operators.core.nets.wirings import Branch, Enclosed, Loop
from operators.proto.caffe2_pb2 import NetDef, OperatorDef
from operators.runtime.cancellation import stop_if_cancelled
from operators.runtime.handles import is_true, kept
from operators.runtime.sub_nets import HOLDS_NETS, bind


def _bound(context: Context, *nets: NetDef | None) -> list[Runnable]:
    if not context.state:
        context.state["nets"] = [bind(NetDef() if net is None else net, context.workspace, context) for net in nets]
    return context.state["nets"]


@operator("If", outputs="results?...", wiring=Branch(), only_chooses=True, **HOLDS_NETS)
def if_(
    condition: object, *used: object, then_net: NetDef, else_net: NetDef | None = None, context: Context
) -> tuple[None, ...]:
    """Runs `then_net` if the first input is true, and otherwise `else_net`, in the operator's own workspace."""
    then, otherwise = _bound(context, then_net, else_net)
    (then if is_true(condition, context.inputs[0]) else otherwise).run()
    return (None,) * len(context.outputs)


@operator("While", outputs="results?...", wiring=Loop(), **HOLDS_NETS)
def while_(
    condition: object, *used: object, loop_net: NetDef, cond_net: NetDef | None = None, context: Context
) -> tuple[None, ...]:
    """Runs `loop_net` for as long as the first input is true. `cond_net` runs before each test."""
    test, body = _bound(context, cond_net, loop_net)
    name = context.inputs[0]
    test.run()
    while is_true(context.workspace.read(name), name):
        stop_if_cancelled()
        body.run()
        test.run()
    return (None,) * len(context.outputs)


def _trip_count(value: Any) -> int:
    fits = is_array(value) and value.dtype.kind in "iu" and value.size == 1
    require(fits, f"is {describe(value)}, but must be one integer", value)
    return int(to_host(value).item())


def _joined(values: list[Any], context: Context) -> Any:
    """As in Caffe2 and unlike in ONNX, no axis is added. Without a turn, nothing tells the type."""
    return np.concatenate([np.atleast_1d(value) for value in values]) if values else context.xp.empty(0, np.int32)


def _given_to_body(op: OperatorDef) -> list[str]:
    count = argument(op, "num_loop_carried_deps", -1)
    return as_net(argument(op, "body", NetDef())).external_input[: len(op.input) if count < 0 else 2 + count]


@operator(
    "ONNXWhile",
    outputs=(0, MANY),
    wiring=Enclosed("body", _given_to_body),
    ignores=("save_scopes", "disable_scopes"),
    **HOLDS_NETS,
)
def onnx_while(
    trip_count: object,
    condition: object,
    *initial: object,
    body: NetDef,
    has_trip_count: bool = False,
    has_cond: bool = False,
    num_loop_carried_deps: int = -1,
    context: Context,
) -> tuple[Any, ...]:
    """ONNX's Loop: `body` maps (turn, condition, carried values) to (condition, carried values, rows to collect)."""
    count = len(initial) if num_loop_carried_deps < 0 else num_loop_carried_deps
    takes, gives = body.external_input[: 2 + count], body.external_output
    require(len(takes) == 2 + count, f"the body lists {len(takes)} inputs, but must list {2 + count}")
    require(len(gives) > count, f"the body lists {len(gives)} outputs, but must list at least {1 + count}")
    require(has_trip_count or has_cond, "it would never end: set has_trip_count or has_cond")
    if not context.state:
        inner = context.workspace.child({name: name for name in read_from_outside(body.op) if name not in takes})
        for name in takes:
            inner.store(name, None)
        context.state.update(net=bind(body, inner, context), workspace=inner)
    workspace, turn = context.state["workspace"], 0
    limit = _trip_count(trip_count) if has_trip_count else MANY
    going, carried = not has_cond or is_true(condition, context.inputs[1]), list(initial[:count])
    stacks: list[list[Any]] = [[] for _ in gives[1 + count :]]
    while going and turn < limit:
        stop_if_cancelled()
        for name, value in zip(takes, [context.xp.asarray(turn, np.int64), context.xp.asarray(True), *carried]):
            workspace.store(name, value)
        context.state["net"].run()
        again, *results = [kept(workspace.read(name)) for name in gives]
        going, carried, turn = not has_cond or is_true(again, gives[0]), results[:count], turn + 1
        for stack, value in zip(stacks, results[count:]):
            stack.append(value)
    return *carried, *(_joined(stack, context) for stack in stacks)
