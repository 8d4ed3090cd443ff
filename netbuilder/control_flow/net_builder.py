"""Writes nets and steps as Python blocks: `with NetBuilder() as builder:`, then `ops.Add(...)`, `with ops.If(...)`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from netbuilder.control_flow.blocks import add_if, add_while
from netbuilder.control_flow.builder import NetBuilder, constant_bool
from netbuilder.control_flow.steps import ExecutionStep, execution_step
from netbuilder.graph.net import Net
from netbuilder.graph.references import BlobLike, BlobReference
from operators.core.errors import NetError

__all__ = ["NetBuilder", "Operations", "ops"]

_NEED_TASKS = ("task_", "local_")


class _StepBlock(NetBuilder):
    """A block that becomes an execution step. Its constructor runs while the builder around it is current."""

    def __init__(self, name: str | None, endless: bool = False) -> None:
        super().__init__(name, _stop_blob_required=endless)
        if self._one_net:
            raise NetError("this block needs execution steps: inside a single net, use ops.IfNet and ops.WhileNet")


class _Once(_StepBlock):
    def as_step(self, name: str | None = None) -> ExecutionStep:
        return execution_step(name or self.name, self.get(), should_stop_blob=self._stop_blob, only_once=True)


class _Loop(_StepBlock):
    def __init__(self, iters: int | BlobLike | None, name: str | None) -> None:
        super().__init__(name, endless=iters is None)
        self._limit = ops.Const(iters, dtype=np.int64) if isinstance(iters, (int, np.integer)) else iters
        self._turn, self._one = ops.Const(0, dtype=np.int64), ops.Const(1, dtype=np.int64)

    def iter(self) -> BlobReference:
        """The number of the turn, from 0."""
        return self._turn

    def _begin(self) -> None:
        if self._limit is not None:
            self.stop_if(ops.GE([self._turn, ops.Cast(self._limit, to="int64")]))

    def _end(self) -> None:
        ops.Add([self._turn, self._one], self._turn)
        super()._end()


class _StopGuard(_Once):
    def __init__(self, stopped: BlobReference | None, name: str | None) -> None:
        super().__init__(name)
        self._stopped = constant_bool(ops.net(), True, stopped)

    def has_stopped(self) -> BlobReference:
        """After the block: whether it was left early."""
        return self._stopped

    def _end(self) -> None:
        constant_bool(ops.net(), False, self._stopped)


class _If(_Once):
    def __init__(self, condition: BlobLike | None, name: str | None, taken: BlobReference | None = None) -> None:
        super().__init__(name)
        self._is_else = condition is None
        self._taken = constant_bool(ops.net(), False) if taken is None else taken
        self._skip = self._taken if condition is None else ops.Or([ops.Not(condition), self._taken])

    def _begin(self) -> None:
        self.stop_if(self._skip)
        constant_bool(ops.net(), True, self._taken)

    def Elif(self, cond: BlobLike | None, name: str | None = None) -> "_If":
        if self._is_else:
            raise AssertionError("nothing can follow an Else")
        return NetBuilder.current().add(_If(cond, name, self._taken))

    def Else(self, name: str | None = None) -> "_If":
        return self.Elif(None, name)


class _NetBlock(NetBuilder):
    """A block that becomes a sub-net. To the builder around it, it is a net that holds the operator."""

    def __init__(self, name: str | None) -> None:
        super().__init__(name, _use_control_ops=True)
        self._result: list[Net] = []

    def body(self) -> Net:
        merged = Net(self.name or "body")
        for net in super().nets():
            merged.AppendNet(net)
        return merged

    def nets(self) -> list[Net]:
        return self._result if self._frozen else super().nets()

    def as_step(self, name: str | None = None) -> ExecutionStep:
        return execution_step(name or self.name, self._result)

    def _end(self) -> None:
        """Leaves the body as it is."""


class _IfNet(_NetBlock):
    def __init__(self, condition: BlobLike, name: str | None) -> None:
        super().__init__(name)
        self._condition = condition
        self.has_else = False

    def finish(self, otherwise: Net | None = None) -> None:
        self._result, self.has_else = [Net(self.name or "if")], otherwise is not None
        add_if(self._result[0], self._condition, map(BlobReference, self._outer), self.body(), otherwise)

    def _end(self) -> None:
        self.finish()


class _ElseNet(_NetBlock):
    def __init__(self, branch: _IfNet, name: str | None) -> None:
        super().__init__(name)
        self._branch = branch

    def _end(self) -> None:
        self._branch.finish(self.body())


class _WhileNet(_NetBlock):
    test: Net | None = None

    def _end(self) -> None:
        if self.test is None or not self.test.Proto().op:
            raise AssertionError("a WhileNet needs a `with ops.Condition():` block that computes a bool")
        self._result = [Net(self.name or "while")]
        condition = BlobReference(self.test.Proto().op[-1].output[-1])
        add_while(self._result[0], condition, map(BlobReference, self._outer), self.body(), self.test)


class _Condition(_NetBlock):
    def __init__(self, loop: _WhileNet, name: str | None) -> None:
        super().__init__(name)
        self._loop = loop

    def _end(self) -> None:
        self._loop.test = self.body()


class Operations:
    """`ops.<Operator>(...)` and `ops.Const(...)` add to the innermost open builder."""

    def __getattr__(self, op_type: str) -> Callable[..., Any]:
        if op_type.startswith(_NEED_TASKS):
            raise AttributeError(f"ops.{op_type} belongs to Caffe2's tasks, which are not supported")
        if op_type.startswith("_") or NetBuilder.current(required=False) is None:
            raise AttributeError(f"ops.{op_type} can be used only inside `with NetBuilder():`")
        return getattr(self.net(), op_type)

    def net(self, net: Net | None = None, name: str | None = None) -> Net:
        """The net that operators are going to. Given a net or a name, they go to that from now on."""
        builder = NetBuilder.current()
        return builder.current_net(name) if net is None else builder.add(net)

    def stop_if(self, blob: BlobLike) -> None:
        """Leaves the innermost block if a bool blob is true."""
        NetBuilder.current().stop_if(blob)

    def stop(self) -> None:
        self.stop_if(constant_bool(self.net(), True))

    def loop(self, iters: int | BlobLike | None = None, name: str | None = None) -> _Loop:
        """A step that repeats `iters` times, or until it is stopped."""
        return NetBuilder.current().add(_Loop(iters, name))

    def stop_guard(self, has_stopped_blob: BlobReference | None = None, name: str | None = None) -> _StopGuard:
        """A step that runs once, and that `stop_if` leaves without stopping the blocks around it."""
        return NetBuilder.current().add(_StopGuard(has_stopped_blob, name))

    def If(self, cond: BlobLike, name: str | None = None) -> _If:
        """A step that runs if a bool blob is true. Its `Elif` and `Else` continue it."""
        return NetBuilder.current().add(_If(cond, name))

    def IfNet(self, cond: BlobLike, name: str | None = None) -> _IfNet:
        """An If operator."""
        return NetBuilder.current().add(_IfNet(cond, name))

    def Else(self, name: str | None = None) -> NetBuilder:
        """The other branch of the If or IfNet just before it."""
        builder = NetBuilder.current()
        branch = builder.last_child()
        if isinstance(branch, _If):
            return branch.Else(name)
        if not isinstance(branch, _IfNet) or branch.has_else:
            raise AssertionError("ops.Else must come straight after an ops.If or ops.IfNet block")
        return _ElseNet(branch, name)

    def WhileNet(self, name: str | None = None) -> _WhileNet:
        """A While operator, whose block starts with a Condition."""
        return NetBuilder.current().add(_WhileNet(name))

    def Condition(self, name: str | None = None) -> _Condition:
        """The test of a WhileNet: the last blob that it makes."""
        loop = NetBuilder.current()
        if not isinstance(loop, _WhileNet) or loop.test is not None:
            raise AssertionError("ops.Condition must be directly inside an ops.WhileNet block, and only once")
        return _Condition(loop, name)


ops = Operations()
