"""Name and device scopes. Each thread has its own, and starts with none."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from operators.proto.caffe2_pb2 import DeviceOption

__all__ = [
    "CurrentDeviceScope",
    "CurrentNameScope",
    "DeviceScope",
    "EmptyDeviceScope",
    "EmptyNameScope",
    "NameScope",
]

_NAMESCOPE_SEPARATOR = "/"  # Caffe2's own examples read this name


class _Current(threading.local):
    name = ""
    device: DeviceOption | None = None


_current = _Current()


@contextmanager
def _setting(field: str, value: object) -> Iterator[None]:
    before = getattr(_current, field)
    setattr(_current, field, value)
    try:
        yield
    finally:
        setattr(_current, field, before)


def CurrentNameScope() -> str:
    return _current.name


def CurrentDeviceScope() -> DeviceOption | None:
    return _current.device


@contextmanager
def NameScope(prefix: str, reset: bool = False) -> Iterator[None]:
    """Puts `prefix/` before the blob names that are given as text. With `reset`, outer scopes are dropped."""
    if not isinstance(prefix, str):
        raise TypeError(f"a name scope is a str, not {type(prefix).__name__}")
    with _setting("name", ("" if reset else _current.name) + (prefix and prefix + _NAMESCOPE_SEPARATOR)):
        yield


@contextmanager
def DeviceScope(scope: DeviceOption | None, node_name: str | None = None) -> Iterator[None]:
    """Places new operators and fed blobs. The outer scope's node name and extra info carry over.

    Beside a `node_name`, None or 0 stands for an empty option.
    """
    option, outer = DeviceOption(), _current.device
    if isinstance(scope, DeviceOption):
        option.CopyFrom(scope)
    elif scope or not node_name:
        raise TypeError(f"a device scope is a DeviceOption, not {type(scope).__name__}")
    if node_name:
        option.node_name = node_name
    if outer is not None:
        if outer.HasField("node_name") and not option.HasField("node_name"):
            option.node_name = outer.node_name
        option.extra_info[:] = sorted([*option.extra_info, *outer.extra_info])
    with _setting("device", option):
        yield


def EmptyNameScope() -> AbstractContextManager[None]:
    return _setting("name", "")


def EmptyDeviceScope() -> AbstractContextManager[None]:
    return _setting("device", None)
