"""Save, Load and Checkpoint."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from operators import Array, BadInput, Context, Strings, operator
from operators.core.arrays import is_array, to_host
from operators.core.checks import require
from operators.core.errors import nearest
from operators.core.files.atomic import FileError
from operators.core.files.messages import parse
from operators.core.files.reading import unreadable
from operators.core.gradient import no_gradient
from operators.core.registry import anywhere
from operators.cuda.runtime import brought_to, cupy_for, current_gpu
from operators.optim.counters import count_in
from operators.proto.caffe2_pb2 import BlobProto
from operators.runtime.handles import ANSWERS_ON_HOST, expect
from operators.storage.blob_records import CHUNK_MARK, DEFAULT_CHUNK, SavedBlob, records_of
from operators.storage.reader import DBReader
from operators.storage.records import Records, back_end, open_records, shown

_ANYWHERE: dict[str, Any] = {"any_device": True, "effects": True}
_COUNTER_FORMAT = re.compile(r"%%|%([-+ 0]*\d{0,2})l{0,2}[diu]")


def _located(db: str, absolute_path: bool, context: Context) -> str:
    root = context.workspace.root_folder
    return db if absolute_path or root == "." else os.path.join(root, db)


def _stripped(name: str, prefix: str) -> str:
    """As in Caffe2, whatever stands before the prefix goes too."""
    return name.partition(prefix)[2] if prefix and prefix in name else name


@dataclass(frozen=True)
class Destination:
    db: str
    db_type: str
    absolute_path: bool = False
    strip_prefix: str = ""
    blob_name_overrides: Strings = ()
    chunk_size: int = -1

    def names(self, inputs: Sequence[str]) -> list[str]:
        overrides = list(self.blob_name_overrides)
        require(len(overrides) in (0, len(inputs)), f"there are {len(overrides)} overrides for {len(inputs)} blobs")
        require(not (overrides and self.strip_prefix), "give strip_prefix or blob_name_overrides, but not both")
        return overrides or [_stripped(name, self.strip_prefix) for name in inputs]

    def write(self, values: Sequence[Any], context: Context) -> None:
        names = self.names(context.inputs)
        for name, count in Counter(name for name, _ in {*zip(names, context.inputs)}).items():
            require(count == 1, f"{count} blobs would be saved under the name '{name}'")
        chunk_size = DEFAULT_CHUNK if self.chunk_size < 0 else self.chunk_size
        with back_end(self.db_type).writing(_located(self.db, self.absolute_path, context), False) as writer:
            for name, value in dict(zip(names, values)).items():
                for key, data in records_of(name, value, chunk_size):
                    writer.put(key, data)


@operator("Save", outputs=0, writes_files=True, **_ANYWHERE)
def save(first: object, *rest: object, destination: Destination, context: Context) -> None:
    """Writes blobs to a database, atomically.

    A relative path starts at `workspace.RootFolder()`. Tensors, strings, counters, indexes, mutexes and readers can be
    saved, but not random streams.
    """
    destination.write((first, *rest), context)


def _checkpoint(counter: Any, *rest: object, destination: Destination, every: int = 1, context: Context) -> None:
    """A Save that happens when its first input is a multiple of `every`. A `%d` in `db` stands for that count."""
    require(every > 0, f"every is {every}, but must be positive")
    count = count_in(to_host(counter))
    if count % every == 0:
        db = _COUNTER_FORMAT.sub(lambda m: "%" if m[1] is None else f"%{m[1]}d" % count, destination.db)
        replace(destination, db=db).write((counter, *rest), context)


operator("Checkpoint", outputs=0, writes_files=True, **_ANYWHERE)(_checkpoint)
operator("Snapshot", outputs=0, writes_files=True, **_ANYWHERE)(_checkpoint)  # its earlier name


def _name_in(key: bytes) -> str:
    name, _, number = key.rpartition(CHUNK_MARK)
    try:
        return (name if name and number.isdigit() else key).decode()
    except UnicodeDecodeError:
        raise BadInput("has a key that is not text") from None


def read_blobs(
    records: Records, wanted: Collection[str] | None, rename: Callable[[str], str] = str
) -> tuple[dict[str, SavedBlob], set[str]]:
    """The wanted blobs, each checked to be whole, and the names of all."""
    blobs: dict[str, SavedBlob] = {}
    names, subject = set(), ""
    try:
        with records.snapshot() as scan:
            room = records.size
            for key, data, _ in scan:
                subject = f"the record {shown(key)}"
                names.add(name := rename(_name_in(key)))
                if wanted is not None and name not in wanted:
                    continue
                proto = _blob_proto(data)
                if name in blobs:
                    blobs[name].add(proto)
                else:
                    blobs[name] = SavedBlob(proto, room)
                    room -= blobs[name].size
        for name, blob in blobs.items():
            subject = f"'{name}'"
            blob.value()
    except FileError:
        raise
    except BadInput as problem:
        raise unreadable(records.path, f"{subject} {problem}") from None
    return blobs, names


def _blob_proto(data: bytes) -> BlobProto:
    try:
        return parse(BlobProto, data)
    except BadInput:
        raise BadInput("is damaged, or is not a saved blob") from None


def placed(blob: SavedBlob, gpu: int | None) -> Any:
    value = blob.value()
    if gpu is None or not is_array(value):
        return value
    cupy_for(gpu)
    return brought_to(value, gpu)


@dataclass(frozen=True)
class Source:
    db: str = ""
    dbs: Strings = ()
    db_type: str = ""
    absolute_path: bool = False
    add_prefix: str = ""
    strip_prefix: str = ""

    def open(self, readers: Sequence[object], context: Context) -> list[Records]:
        if readers:
            return [expect(reader, DBReader, "CreateDB").records for reader in readers]
        require(self.db or self.dbs, "give it a reader, or the argument 'db' or 'dbs'")
        return [open_records(self.db_type, _located(db, self.absolute_path, context)) for db in self.dbs or [self.db]]

    def rename(self, name: str) -> str:
        return self.add_prefix + _stripped(name, self.strip_prefix)

    def read(self, sources: Sequence[Records], wanted: Collection[str] | None) -> tuple[dict[str, SavedBlob], set[str]]:
        blobs: dict[str, SavedBlob] = {}
        names: set[str] = set()
        for records in sources:
            more, more_names = read_blobs(records, wanted, self.rename)
            if twice := blobs.keys() & more.keys():
                raise unreadable(records.path, f"'{min(twice)}' is in an earlier database too")
            blobs |= more
            names |= more_names
        return blobs, names


@operator("Load", gradient_maker=no_gradient, outputs="results?...", in_place=anywhere, **_ANYWHERE)
def load(
    *readers: object,
    source: Source,
    load_all: bool = False,
    keep_device: bool = False,
    allow_incomplete: bool = False,
    source_blob_names: Strings = (),
    context: Context,
) -> tuple[Any, ...]:
    """Reads its outputs, or with `load_all` every blob, from databases. If any of them fails, no blob changes."""
    wanted, outputs = list(source_blob_names or context.outputs), len(context.outputs)
    require(len(wanted) == outputs, f"there are {len(wanted)} source_blob_names for {outputs} outputs")
    require(not (source_blob_names and load_all), "give source_blob_names or load_all, but not both")
    sources = source.open(readers, context)
    blobs, names = source.read(sources, None if load_all else set(wanted))
    if (missing := [name for name in wanted if name not in blobs]) and not allow_incomplete:
        more = f", nor {len(missing) - 1} more of the outputs" if missing[1:] else ""
        paths = "', '".join(records.path for records in sources)
        raise unreadable(paths, f"there is no blob '{missing[0]}' in it{more}.{nearest(missing[0], names)}")
    gpu = current_gpu(context.xp)
    values = {name: placed(blob, blob.gpu if keep_device else gpu) for name, blob in blobs.items()}
    blobs.clear()
    for name in sorted(values.keys() - set(wanted)):
        context.workspace.store(name, values.pop(name))  # which copies, so let go of each in turn
    return tuple(map(values.get, wanted))


@operator("DBExists", **ANSWERS_ON_HOST)
def db_exists(*, db_name: str, db_type: str, absolute_path: bool = False, context: Context) -> Array:
    """Whether there is a database of that name."""
    return np.array(back_end(db_type).exists(_located(db_name, absolute_path, context)))
