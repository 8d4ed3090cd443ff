"""Caffe2's store handlers. Ranks meet through MPI, so a handler touches its folder only for the Store operators."""

import os
import time
import urllib.parse
from pathlib import Path
from typing import Any

import numpy as np

from operators import Context, Strings, Text, operator
from operators.core.checks import require
from operators.core.files.atomic import atomic_write
from operators.mpi import launch
from operators.mpi.packing import Parcel, unpack
from operators.mpi.staging import outgoing, placed
from operators.runtime.handles import expect

_USES_STORE: dict[str, Any] = {"any_device": True, "effects": True}
_POLL = 0.01  # seconds


class Store:
    def __init__(self, folder: Path | None, prefix: str) -> None:
        self._folder, self._prefix = folder, prefix

    def path_of(self, key: str) -> Path:
        require(self._folder, "Redis is not supported as a store: use FileStoreHandlerCreate, or Broadcast")
        return Path(self._folder or "", "key-" + urllib.parse.quote(f"{self._prefix}/{key}", safe=""))

    def wait_for(self, key: str) -> Path:
        path, end = self.path_of(key), time.monotonic() + launch.timeout()
        while not path.exists():
            require(time.monotonic() < end, f"nobody has set '{key}' within {launch.timeout():g} s")
            time.sleep(_POLL)
        return path

    def get(self, key: str) -> Any:
        (value,), is_string = unpack(np.fromfile(self.wait_for(key), np.uint8))
        return value.tobytes() if is_string else value

    def set(self, key: str, value: Any) -> None:
        is_string, path = isinstance(value, bytes), self.path_of(key)
        parcel = Parcel([np.frombuffer(value, np.uint8) if is_string else outgoing(value)], is_string)
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(parcel.packed().data)


def _store(handler: object) -> Store:
    return expect(handler, Store, "FileStoreHandlerCreate")


@operator("FileStoreHandlerCreate", writes_files=True, **_USES_STORE)
def file_store_handler_create(*, path: str, prefix: str = "") -> Store:
    """A handler whose keys are files in the folder `path`."""
    return Store(Path(os.path.abspath(path)), prefix)


@operator("RedisStoreHandlerCreate", **_USES_STORE, ignores=("host", "port"))
def redis_store_handler_create(*, prefix: str = "") -> Store:
    """A handler that serves only CreateCommonWorld. It connects to nothing."""
    return Store(None, prefix)


@operator("StoreSet", **_USES_STORE, outputs=0)
def store_set(handler: object, value: object, *, blob_name: str = "", context: Context) -> tuple[()]:
    """Stores a tensor of numbers or a string, under `blob_name` or else its own name."""
    _store(handler).set(blob_name or context.inputs[1], value)
    return ()


@operator("StoreGet", **_USES_STORE)
def store_get(handler: object, *, blob_name: str = "", context: Context) -> Any:
    """Waits for the value under `blob_name`, or else under the output's name."""
    value = _store(handler).get(blob_name or context.outputs[0])
    return value if isinstance(value, bytes) else placed(value, context)


@operator("StoreWait", **_USES_STORE, outputs=0)
def store_wait(handler: object, names: Text | None = None, *, blob_names: Strings = ()) -> tuple[()]:
    """Waits until all these keys have been set."""
    for key in blob_names if names is None else [name.decode() for name in names.ravel()]:
        _store(handler).wait_for(key)
    return ()


@operator("StoreAdd", **_USES_STORE)
def store_add(handler: object, *, blob_name: str, add_value: int = 1) -> Any:
    """Adds to a counter that starts at 0, and gives its new value."""
    import fcntl  # Windows has none

    store = _store(handler)
    path = store.path_of(blob_name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path.with_name("lock"), "a") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        count = np.array([add_value], np.int64) + (store.get(blob_name) if path.exists() else 0)
        store.set(blob_name, count)
    return count
