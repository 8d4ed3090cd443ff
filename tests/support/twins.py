"""Runs a net in two workspaces, compiled and interpreted, and compares every element of every blob."""

import contextlib
from unittest import mock

import workspace
from tests.support.rounding import assert_same_but_for_rounding, is_float
from workspace.compiler.segment import Segment
from workspace.interpreter import Step


def forbid_planning():
    return mock.patch.object(Segment, "_plan", side_effect=AssertionError("the net was planned again"))


@contextlib.contextmanager
def reference_kernels():
    """Collects the types of the operators whose reference kernels run, whatever the printed plan says."""
    types, call = set(), Step._call

    def noted(step, *arguments, **keywords):
        types.add(step.node.operator.name)
        return call(step, *arguments, **keywords)

    with mock.patch.object(Step, "_call", noted):
        yield types


def _rounding_by(round):
    call = Step._call

    def rounded(step, *arguments, **keywords):
        return tuple(round(x) if round and is_float(x) else x for x in call(step, *arguments, **keywords))

    return mock.patch.object(Step, "_call", rounded)


def _error_of(run):
    try:
        run()
    except RuntimeError as error:
        return str(error)


class Twins:
    def __init__(self, net, blobs, init_net=None):
        self.compiled, self.interpreted = self.both = workspace.C.Workspace(), workspace.C.Workspace()
        for space in self.both if init_net is not None else ():
            with workspace.engine("interpreter"):
                space.run(init_net)
        self._history = []  # since the last comparison: blobs that were fed, and nets with whether they failed
        self.feed(self.tensors() | blobs)
        self._definition, self._nets = net, {}
        self.net, self.reference = self._created(net)
        self.fell_back = set()  # the operators that the last run of the compiled side left to reference kernels

    def _placed(self, net):
        return net

    def _created(self, net):
        if id(net) not in self._nets:
            with workspace.engine("compiler"):
                compiled = self.compiled.create_net(self._placed(net))
            with workspace.engine("interpreter"):
                self._nets[id(net)] = compiled, self.interpreted.create_net(net), net
        return self._nets[id(net)][:2]

    def tensors(self):
        return {name: blob.fetch() for name, blob in self.interpreted.blobs.items() if blob.is_tensor()}

    def feed(self, blobs):
        for space in self.both:
            for name, value in blobs.items():
                space.feed_blob(name, value)
        self.note_fed(blobs)

    def note_fed(self, blobs):
        self._history.append({name: self.interpreted.fetch_blob(name) for name in blobs})

    def attempt(self, net=None, run=lambda net: net.run()):
        """Runs the net, or another, on both sides. Both fail with the message that is returned, or neither does."""
        net = self._definition if net is None else net
        compiled, reference = self._created(net)
        with reference_kernels() as self.fell_back:
            error = _error_of(lambda: run(compiled))
        assert error == _error_of(reference.run)
        self._history.append((net, error is not None))
        return error

    def run(self, net=None):
        assert self.attempt(net) is None

    def interpret(self):
        """Only the interpreter runs, so that results from elsewhere can be checked."""
        self.reference.run()
        self._history.append((self._definition, False))

    def _replay(self, convert, round, names):
        space = workspace.C.Workspace()
        for name, blob in self.interpreted.blobs.items():
            space.create_blob(name).replace(None if blob.is_tensor() else blob.value)
        for event in self._history:
            if isinstance(event, dict):
                for name, value in event.items():
                    space.feed_blob(name, convert(value) if is_float(value) else value)
                continue
            net, failed = event
            with workspace.engine("interpreter"), _rounding_by(round), contextlib.suppress(*[RuntimeError] * failed):
                space.run(net)
        return {name: space.fetch_blob(name) for name in names}

    def check(self, got):
        """That these values, by their blobs' names, are the interpreter's."""
        assert_same_but_for_rounding(got, {name: self.interpreted.fetch_blob(name) for name in got}, self._replay)

    def compare(self):
        """Then the interpreter takes the compiled side's values, so that rounding does not add up."""
        assert self.compiled.blob_names() == self.interpreted.blob_names()
        self.check(got := {name: self.compiled.fetch_blob(name) for name in self.compiled.blob_names()})
        for name in filter(lambda name: is_float(got[name]), got):
            self.interpreted.blob(name).write(got[name])
        self._history = [self.tensors()]

    def step(self, blobs=None):
        self.feed(blobs or {})
        self.run()
        self.compare()
