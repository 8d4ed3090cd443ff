"""Keeps net names unique in the process, and knows which blob names a net has used."""

import threading

from operators.core.interruptions import freed_at_fork
from operators.proto.caffe2_pb2 import NetDef

_net_names: dict[str, int] = {}  # each name in use, and the last suffix that was tried on it
_net_names_lock = freed_at_fork(threading.Lock())


def unique_net_name(wanted: str) -> str:
    with _net_names_lock:
        name = wanted
        while name in _net_names:
            _net_names[wanted] += 1
            name = f"{wanted}_{_net_names[wanted]}"
        _net_names[name] = 0
        return name


class DefinedBlobs:
    """The external inputs and the operators' outputs of a NetDef, which its user may edit at any time.

    Reading the whole net after each `Proto()` would make building quadratic, so appended operators are picked up
    as they come, and the rest is read again only if a name is not found or operators have gone.
    """

    def __init__(self, proto: NetDef) -> None:
        self._proto = proto
        self._names: set[str] = set()
        self._ops_seen = self._inputs_seen = 0
        self.maybe_edited = False

    def __contains__(self, name: str) -> bool:
        ops, inputs = self._proto.op, self._proto.external_input
        if len(ops) < self._ops_seen or len(inputs) < self._inputs_seen:
            self.forget()
        for position in range(self._ops_seen, len(ops)):
            self._names.update(ops[position].output)
        if len(inputs) > self._inputs_seen:
            self._names.update(inputs[self._inputs_seen :])
        self._ops_seen, self._inputs_seen = len(ops), len(inputs)
        return name in self._names

    def forget(self) -> None:
        self._names, self._ops_seen, self._inputs_seen, self.maybe_edited = set(), 0, 0, False

    def surely_contains(self, name: str) -> bool:
        if name not in self and self.maybe_edited:
            self.forget()
        return name in self
