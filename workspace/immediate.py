"""Immediate mode: each operator also runs as soon as it is made, in a workspace kept for that."""

import tempfile
from typing import Any

from operators.core.errors import NetError
from operators.proto.caffe2_pb2 import DeviceOption
from workspace.scope import CurrentDeviceScope
from workspace.store import Workspace

_session: tuple[Workspace, tempfile.TemporaryDirectory[str]] | None = None


def IsImmediate() -> bool:
    return _session is not None


def StartImmediate(i_know: bool = False) -> None:
    """Starts with no blobs. Files that operators save at relative paths last until StopImmediate."""
    global _session
    StopImmediate()
    folder = tempfile.TemporaryDirectory()
    _session = Workspace(root_folder=folder.name), folder


def StopImmediate() -> None:
    global _session
    if _session is not None:
        _session[1].cleanup()
    _session = None


def _workspace() -> Workspace:
    if _session is None:
        raise NetError("immediate mode is off: call StartImmediate first")
    return _session[0]


def ImmediateBlobs() -> list[str]:
    return _workspace().blob_names() if IsImmediate() else []


def RunOperatorImmediate(op: Any) -> None:
    _workspace().run_operator(op)


def FeedImmediate(name: Any, arr: Any, device_option: DeviceOption | None = None) -> bool:
    return _workspace().feed_blob(name, arr, CurrentDeviceScope() if device_option is None else device_option)


def FetchImmediate(name: Any) -> Any:
    return _workspace().fetch_blob(name)
