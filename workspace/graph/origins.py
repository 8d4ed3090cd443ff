"""Remembers which line of the user's script added each operator.

The lines are kept beside the protobufs, not in them, so that saved nets hold no paths and compare equal.
"""

import os
import sys
import weakref
from collections.abc import Iterable
from types import FrameType

from operators.proto.caffe2_pb2 import OperatorDef

Key = tuple[str, tuple[str, ...], tuple[str, ...]]
Origin = tuple[str, int]

_HOME = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_OUR_FOLDERS = tuple(os.path.join(_HOME, name, "") for name in ("brew", "netbuilder", "workspace", "operators"))
_RECENT_LIMIT = 20_000


class Origins(dict[Key, list[Origin]]):
    """The lines of one net's operators. Several operators may look alike, above all those that work in place."""


_of_net: weakref.WeakValueDictionary[str, Origins] = weakref.WeakValueDictionary()
_recent: list[Origins] = [Origins(), Origins()]  # for operators that stand alone, or have moved to another net


def for_net(name: str) -> Origins:
    """A new table, which errors in the net of that name consult for as long as the caller keeps it."""
    table = _of_net[name] = Origins()
    return table


def key_of(op: OperatorDef) -> Key:
    return op.type, tuple(op.input), tuple(op.output)


def caller() -> Origin:
    frame: FrameType = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_OUR_FOLDERS):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def record(op: OperatorDef, origin: Origin, table: Origins | None = None) -> None:
    key = key_of(op)
    if table is not None:
        table.setdefault(key, []).append(origin)
    if len(_recent[0]) >= _RECENT_LIMIT:
        _recent[:] = Origins(), _recent[0]
    _recent[0][key] = [origin]


def lookup(key: Key, net_name: str = "", repeat: int = -1) -> Origin | None:
    tables: Iterable[Origins] = (_of_net.get(net_name) or Origins(), *_recent)
    lines = next((table[key] for table in tables if key in table), None)
    return None if lines is None else lines[min(repeat, len(lines) - 1)]
