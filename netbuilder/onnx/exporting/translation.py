"""Follows a net's operators through their rules, and collects everything that cannot be exported."""

import dataclasses
import fnmatch
import math
from collections.abc import Sequence, Set

import numpy as np

from netbuilder.onnx.exporting.blocks import BLOCKS, Blobs, choose
from netbuilder.onnx.exporting.kernels import Refused, is_traceable, traced_form
from netbuilder.onnx.exporting.loops import Unlike
from netbuilder.onnx.exporting.rules import all_rules
from netbuilder.onnx.exporting.rules.by_kernel import UNTRACEABLE
from netbuilder.onnx.exporting.tracing import NeedsOpset, Unsupported, Value, check_text, held
from operators.core.arrays import is_array, placeholder
from operators.core.errors import BadInput, NetError, OperatorError
from operators.core.int8 import on_grid
from operators.core.nets import backward_slice, inner_ops, written_by
from operators.core.nets.slices import Step
from operators.core.registry import catalogue, unknown_operator
from operators.proto.caffe2_pb2 import OperatorDef
from workspace import interpreter
from workspace.graph.nodes import Node, decode_operator
from workspace.graph.shapes import Inference
from workspace.store import Workspace

_WORTH_STORING = 1024  # elements of a constant that could also be computed in the graph
_MOST_FORKS = 4  # each doubles what follows it
_FAILED = Value(bool, [])  # a blob that an operator with a problem should have made


def has_form(kind: str) -> bool:
    is_untraceable = any(fnmatch.fnmatchcase(kind, pattern) for pattern in UNTRACEABLE.split())
    return kind in all_rules() or (_may_have_form(kind) and not is_untraceable)


def _may_have_form(kind: str) -> bool:
    return kind in all_rules() or kind in BLOCKS or (kind in catalogue() and is_traceable(catalogue()[kind]))


class Translation:
    """`rehearsal` follows the shapes of the example inputs, so that an operator's own checks apply."""

    def __init__(self, rehearsal: Inference) -> None:
        self.problems: dict[str, dict[str, None]] = {}  # for each problem, the operators that have it
        self._rehearsal = rehearsal
        self.least_opset = 0  # that some operator has asked for
        self._depth = self._forks = 0

    def report(self, subject: str, problem: str) -> None:
        self.problems.setdefault(problem, {})[subject] = None

    def fail(self, blobs: Blobs, name: str) -> None:
        """Goes on with a stand-in, if its shape can be told, so that later problems are found too."""
        example = None if self._depth else self._rehearsal.blobs.get(name)
        blobs[name] = _FAILED if example is None else Value(example.dtype, example.shape)

    def run(self, steps: Sequence[Step], blobs: Blobs, results: Set[str]) -> None:
        for position, (op, wanted) in enumerate(steps):
            try:
                try:
                    if self._translate(op, wanted, blobs):
                        continue
                except Unlike:
                    if op.type != "If" or self._forks == _MOST_FORKS:
                        raise
                    return self._fork(op, [step.op for step in steps[position + 1 :]], blobs, results)
            except _Reported:
                pass
            except NetError as problem:
                if isinstance(problem, NeedsOpset):
                    self.least_opset = max(self.least_opset, problem.least)
                text = str(problem).splitlines()[0]
                self.report(_title(op), text.partition(": ")[2] if isinstance(problem, OperatorError) else text)
            self._report_missing_rules(inner_ops(op))
            for name in written_by([op]):
                self.fail(blobs, name)

    def _fork(self, op: OperatorDef, later: Sequence[OperatorDef], blobs: Blobs, results: Set[str]) -> None:
        """The branches leave a blob in two ranks, as PyTorch's squeeze does, so each gets the rest of the net."""
        is_outermost, self._forks = self._depth == self._forks, self._forks + 1
        try:
            choose(op, later, results, blobs, self.run_body, are_outputs=is_outermost)
        finally:
            self._forks -= 1

    def run_body(self, ops: Sequence[OperatorDef], blobs: Blobs, wanted: Set[str]) -> None:
        self._depth += 1
        try:
            self.run(backward_slice(ops, wanted, into_sub_nets=True).steps, blobs, wanted)
        finally:
            self._depth -= 1
        if any(blobs.get(name) is _FAILED for name in wanted):
            raise _Reported

    def _report_missing_rules(self, ops: Sequence[OperatorDef]) -> None:
        for op in ops:
            is_reported = any(_title(op) in subjects for subjects in self.problems.values())
            if not (has_form(op.type) or is_reported) and op.type != "CreateScope" and op.output:
                self.report(_title(op), _no_rule(op.type))
            self._report_missing_rules(inner_ops(op))

    def _translate(self, op: OperatorDef, wanted: Set[str], blobs: Blobs) -> bool:
        """False if an earlier problem leaves nothing to go on."""
        node, refusal = self._rehearsed(op)
        if refusal and op.type in all_rules():
            raise OperatorError(refusal)
        if op.type in BLOCKS:
            if any(blobs.get(name) is _FAILED for name in op.input):
                return False
            BLOCKS[op.type](op, node, wanted, blobs, self.run_body)
            return True
        inputs = [blobs.read(name) for name in op.input]
        for value in inputs:
            check_text(None if value is None else value.known)
        results = _folded(node, inputs)
        if results is None:
            if not _may_have_form(op.type):
                raise Unsupported(_no_rule(op.type))
            if any(value is _FAILED for value in inputs):
                return False
            try:
                results = _form(node, inputs, wanted)
            except Refused as problem:  # the rehearsal's zeros may be at fault alone, but it names the blobs
                raise OperatorError(refusal) if refusal else problem from None
        for position, name in enumerate(op.output):
            result = results[position] if position < len(results) else None
            if result is None and name in wanted:
                raise Unsupported(f"ONNX cannot give its output {position}")
            example = None if self._depth else self._rehearsal.blobs.get(name)
            if result is not None and example is not None and example.ndim != result.ndim and name in wanted:
                raise Unsupported("the number of axes of its result depends on the run")
            blobs[name] = result
        return True

    def _rehearsed(self, op: OperatorDef) -> tuple[Node, str]:
        """With the reason for which it refuses the examples, if it does."""
        rehearsal, outermost, refusal = self._rehearsal, not self._depth, ""
        try:
            node = decode_operator(op)
            if outermost and op.type not in BLOCKS:
                rehearsal.follow(node)
        except NetError:
            _forget(rehearsal, op)
            raise
        if outermost and op.type in BLOCKS:
            _forget(rehearsal, op)
        elif outermost and (reason := rehearsal.unknown.get(op.output[0], "")).startswith(str(node)):
            _forget(rehearsal, op)
            refusal = reason
        return dataclasses.replace(node, gpu=None), refusal


class _Reported(Exception):
    """An operator within a block has a problem, which has been listed."""


def _forget(rehearsal: Inference, op: OperatorDef) -> None:
    for name in written_by([op]):
        rehearsal.blobs.pop(name, None)
        rehearsal.unknown.pop(name, None)
        rehearsal.exact.discard(name)


def _title(op: OperatorDef) -> str:
    return f"{op.type} -> '{op.output[0]}'" if op.output else op.type


def _no_rule(kind: str) -> str:
    if (operator := catalogue().get(kind)) is None:
        return unknown_operator(kind)
    advice = "" if operator.is_built_in or operator.traced else ", because it is declared without traced=True"
    return f"{kind} has no ONNX form{advice}"


def _form(node: Node, inputs: Sequence[Value | None], wanted: Set[str]) -> list[Value | None]:
    operator = node.operator
    for name, value in zip(node.inputs, inputs):
        if value is None and (operator.name, name) != ("AtomicIter", node.inputs[0]):
            raise Unsupported(f"'{name}' is not a tensor")
    examples = [None if x is None else placeholder((), x.dtype) for x in inputs]
    try:
        operator.schema.check_inputs(examples)
    except BadInput as problem:
        raise node.error(problem, examples) from None
    rule = all_rules().get(operator.name)
    results = [] if rule is None else rule(inputs, node.keywords, len(node.outputs))
    if not wanted.isdisjoint(node.outputs[len(results) :]):
        results += traced_form(node, inputs)[len(results) :]
    return list(results)


def _folded(node: Node, inputs: Sequence[Value | None]) -> list[Value | None] | None:
    """The results as constants, if the inputs are constants and that does not swell the file."""
    operator = node.operator
    arrays = [x.known for x in inputs if x is not None and x.known is not None]
    pure = not (operator.effects or operator.schema.takes_context)
    if not pure or len(arrays) < len(inputs):
        return None
    if operator.name in all_rules() and sum(array.size for array in arrays) > _WORTH_STORING:
        return None
    scratch = Workspace()
    for name, array, x in zip(node.inputs, arrays, inputs):
        scratch.store(name, on_grid(array, getattr(x, "grid", None)))
    with np.errstate(all="ignore"):
        interpreter.Step(node, scratch).run()
    results = [scratch.read(name) for name in node.outputs]
    if operator.name in all_rules() and any(is_array(x) and math.prod(x.shape) > _WORTH_STORING for x in results):
        return None
    return list(map(held, results))
