"""Do, which runs a net among blobs of its own, and the scopes in which it leaves their values for the gradient."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from operators import Array, BadInput, Context, Ints, Strings, catalogue, operator
from operators.core.checks import require
from operators.core.context import Runnable, Workspace
from operators.core.nets import Versions, blob_of, read_from_outside, written_by
from operators.core.nets.wirings import Bound
from operators.proto.caffe2_pb2 import NetDef
from operators.runtime.handles import ANSWERS_ON_HOST, ON_HOST, expect, kept
from operators.runtime.sub_nets import HOLDS_NETS, bind

Frame = dict[str, Any]


class Scope:
    """A stack with a frame for each run of a Do. Popped frames stay until the next push, for another backward pass."""

    def __init__(self) -> None:
        self._frames: list[Frame | None] = []  # None stands for frames that were replaced before their gradients ran
        self.depth = 0
        self.holders: dict[str, Workspace] = {}  # where each blob of the latest Do is, for one that reuses them

    def push(self, frame: Frame, replace: bool) -> None:
        del self._frames[self.depth :]
        if replace and self._frames:
            self._frames[-1:] = [] if self._frames[-2:-1] == [None] else [None]
        self._frames.append(frame)
        self.rewind()

    def rewind(self) -> None:
        self.depth = len(self._frames)

    def pop(self) -> Frame:
        require(self._frames, "holds nothing for the gradient: run the forward pass first", self)
        self.depth = (self.depth or len(self._frames)) - 1
        if (frame := self._frames[self.depth]) is None:
            raise BadInput("has lost what the gradient needs to a later Do with reuse_workspace", self)
        return frame


@operator("CreateScope", **ON_HOST)
def create_scope() -> Scope:
    """Makes an empty scope for Do."""
    return Scope()


@operator("HasScope", **ANSWERS_ON_HOST)
def has_scope(scope: object, *, rewind: bool = False) -> Array:
    """Whether a scope holds a run that no gradient has used. `rewind` first makes all its runs count as unused."""
    checked = expect(scope, Scope, "CreateScope")
    if rewind:
        checked.rewind()
    return np.array([checked.depth > 0])


@dataclass(frozen=True)
class Block:
    """The arguments of Do."""

    net: NetDef
    inner_blobs: Strings = ()
    outer_blobs_idx: Ints = ()
    saved_fwd_blobs: Strings | None = None  # marks a gradient, which pops a frame instead of pushing one
    reuse_workspace: bool = False  # it also sees the blobs of the previous Do on its scope, whose frame it replaces
    copy_external_blobs: bool = False  # its inputs change between runs, so the frames must hold them too
    constant_blobs: Strings = ()  # the exceptions to that

    def bindings(self, inputs: Sequence[str], outputs: Sequence[str]) -> dict[str, str]:
        """The outer name of each of `inner_blobs`."""
        outer, inner, indices = [*inputs[:-1], *outputs[:-1]], self.inner_blobs, self.outer_blobs_idx
        require(len(inner) == len(indices), f"there are {len(inner)} inner_blobs, but {len(indices)} outer_blobs_idx")
        require(len(set(inner)) == len(inner), "inner_blobs holds a name twice")
        for index in indices:
            require(0 <= index < len(outer), f"outer_blobs_idx holds {index}, but there are {len(outer)} outer blobs")
        return {name: outer[index] for name, index in zip(inner, indices)}

    def inherited(self) -> list[str]:
        """What it reads of the previous Do's blobs."""
        reads = read_from_outside(self.net.op) if self.reuse_workspace else ()
        return [name for name in reads if name not in self.inner_blobs]

    def saved(self, versions: Versions) -> set[str]:
        """What a frame holds: the versions that a gradient might read, apart from those that it can read in place."""
        if any(op.is_gradient_op for op in versions.ops):
            return set()
        steady = self.constant_blobs if self.copy_external_blobs else self.inner_blobs
        updating = {name for name, declared in catalogue().items() if declared.updates}  # these have no gradients
        used = {name for op in versions.ops if op.type not in updating for name in (*op.input, *op.output)}
        return {name for name in used if name not in steady or versions.writes[name]}


class _Forward:
    """Runs a body in pieces, and copies each value that is worth saving before it is overwritten."""

    def __init__(self, block: Block, context: Context) -> None:
        self._workspace = context.workspace.child(block.bindings(context.inputs, context.outputs))
        ops, versions = block.net.op, Versions(block.net.op)
        self._reuses, self._inherited = block.reuse_workspace, block.inherited()
        self._bound, self._writes = block.inner_blobs, written_by(ops)
        for name in self._inherited:
            self._workspace.store(name, None)
        saved = block.saved(versions)
        self._last = sorted(name for name in saved if blob_of(name) == name)
        cuts = {i: due for i, ended in enumerate(versions.overwritten) if (due := saved.intersection(ended))}
        cuts[0] = saved.intersection(read_from_outside(versions.ops)).difference(self._last)
        starts = sorted(cuts)
        self._pieces: list[tuple[dict[str, str], Runnable]] = [
            ({name: blob_of(name) for name in cuts[start]}, bind(block.net, self._workspace, context, ops[start:end]))
            for start, end in zip(starts, [*starts[1:], len(ops)])
        ]
        self._holders = dict.fromkeys(self._workspace.blob_names(), self._workspace)

    def run(self, scope: Scope) -> None:
        """The previous Do's blobs are copied in and out, so that no net has to be created again."""
        earlier = scope.holders if self._reuses else {}
        for name in self._inherited:
            require(name in earlier, f"it reads '{name}', which the previous Do on its scope did not have")
            self._workspace.store(name, earlier[name].read(name))
        scope.push(self._run_pieces(), self._reuses)
        shared = {name: holder for name, holder in earlier.items() if name not in self._bound}
        for name in shared.keys() & self._writes:
            shared[name].store(name, self._workspace.read(name))
        scope.holders = self._holders | shared

    def _run_pieces(self) -> Frame:
        frame: Frame = {}
        for due, piece in self._pieces:
            frame.update({version: kept(self._workspace.read(blob)) for version, blob in due.items()})
            piece.run()
        return frame | {name: kept(self._workspace.read(name)) for name in self._last}


def _run_backward(block: Block, frame: Frame, context: Context) -> None:
    state = context.state
    if not state:
        workspace = context.workspace.child(block.bindings(context.inputs, context.outputs))
        restored = [name for name in read_from_outside(block.net.op) if name in frame and name not in block.inner_blobs]
        for name in restored:
            workspace.store(name, None)
        state.update(net=bind(block.net, workspace, context), workspace=workspace, restored=restored)
    for name in state["restored"]:
        state["workspace"].store(name, frame[name])
    state["net"].run()


@operator("Do", outputs="results?... scope", results=-1, wiring=Bound(), **HOLDS_NETS)
def do(first: object, *rest: object, block: Block, context: Context) -> tuple[None, ...]:
    """Runs a net whose blobs are its own, apart from `inner_blobs`. The last input and output are a scope."""
    scope = expect((first, *rest)[-1], Scope, "CreateScope")
    require(context.inputs[-1] == context.outputs[-1], "its last input and its last output must be the same scope")
    if block.saved_fwd_blobs is not None:
        _run_backward(block, scope.pop(), context)
    else:
        if not context.state:
            context.state["body"] = _Forward(block, context)
        context.state["body"].run(scope)
    return (None,) * len(context.outputs)
