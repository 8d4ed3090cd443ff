"""The object that CreateDB puts in a blob: it goes round a database for ever, a batch at a time."""

import functools
import itertools
import os
import threading
import warnings
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from operators.core.checks import require
from operators.core.errors import BadInput, NetWarning
from operators.core.files.atomic import FileError
from operators.core.files.reading import unreadable
from operators.core.interruptions import freed_at_fork
from operators.core.stateful import State
from operators.storage.records import Record, open_records

Decoder = Callable[[list[Record]], Any]  # has no effects; equal decoders give equal results

_WORTH_A_THREAD = 1 << 14  # bytes in a batch


class Position(NamedTuple):
    passed: int = 0  # records of all shards
    after: bytes | None = None


class _Batch(NamedTuple):
    decoded: Any
    end: Position
    size: int


class _Prefetch(threading.Thread):
    """A guess at the next batch. It moves nothing, so a wrong guess or a new net loses no records."""

    def __init__(self, read: Callable[..., _Batch], request: tuple[Position, int, Decoder]) -> None:
        super().__init__(name="netbuilder-prefetch")
        self._read: Any = read
        self.request = request
        self.batch: _Batch | None = None

    def run(self) -> None:
        try:
            self.batch = self._read(*self.request)
        except Exception:  # whoever wants this batch reads it again, and gets the error
            return
        finally:
            self._read = None


class DBReader:
    """Several operators and threads may share one. Shard i of n has the records i, i + n, and so on."""

    def __init__(self, db_type: str, path: str, shard_id: int = 0, num_shards: int = 1) -> None:
        require(0 <= shard_id < num_shards, f"shard_id is {shard_id}, but there are {num_shards} shards")
        self.db_type, self.records = db_type, open_records(db_type, path)
        self.position = Position()
        self._shard = shard_id, num_shards
        self._lock = freed_at_fork(threading.Lock())
        self._ahead: _Prefetch | None = None

    def _onwards(self, position: Position) -> Iterator[tuple[Record, Position]]:
        shard, shards = self._shard
        while True:
            count = position.passed
            for count, record in enumerate(self.records.scan(position.after), position.passed + 1):
                if (count - 1) % shards == shard:
                    yield record, Position(count, record.place)
            if position.after is None and count <= shard:
                lacking = f"it has {count} records, too few for shard {shard}" if count else "it has no records"
                raise unreadable(self.records.path, lacking)
            position = Position()

    def _read(self, start: Position, count: int, decode: Decoder) -> _Batch:
        records, ends = zip(*itertools.islice(self._onwards(start), count))
        try:
            return _Batch(decode(list(records)), ends[-1], sum(len(record.value) for record in records))
        except FileError:
            raise
        except BadInput as problem:
            raise unreadable(self.records.path, problem) from None

    def batch(self, count: int, decode: Decoder) -> Any:
        """Decodes the next `count` records, and starts on those after them in the background."""
        with self._lock:
            request, ahead, batch = (self.position, count, decode), self._ahead, None
            if ahead is not None:
                ahead.join()
                batch, self._ahead = ahead.batch if ahead.request == request else None, None
            batch = batch or self._read(*request)
            self.position = batch.end
            if batch.size >= _WORTH_A_THREAD:
                ahead = _Prefetch(self._read, (batch.end, count, decode))
                ahead.start()
                self._ahead = ahead  # only now, since a thread that never started cannot be joined
            return batch.decoded

    def next_key(self) -> bytes:
        return next(self._onwards(self.position))[0].key

    def seek(self, key: bytes) -> None:
        """To the first record whose key is not less than this one, in a sorted database."""
        earlier = itertools.takewhile(lambda record: record.key < key, self.records.scan())
        self.position = Position()
        for count, record in enumerate(earlier, 1):
            self.position = Position(count, record.place)

    def state(self) -> State:
        return {"position": list(self.position), "database": self._fingerprint()}

    def loader(self, state: State) -> Callable[[], object]:
        if self._fingerprint() == state["database"]:
            return functools.partial(setattr, self, "position", Position(*state["position"]))
        message = f"a reader stays where it is: the checkpoint was made with other data than '{self.records.path}'"
        warnings.warn(message, NetWarning, stacklevel=5)
        return lambda: None

    def _fingerprint(self) -> list[int]:
        """Differs between two databases, as far as that is cheap to tell."""
        first = next(self.records.scan(), Record(b"", b"", b""))
        size = self.records.size if os.path.isfile(self.records.path) else 0  # a copy of an LMDB may be compacted
        return [size, zlib.crc32(first.key + first.value)]
