"""A batch, and cutting converted rows into batches."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from netbuilder.data.columns import LENGTHS
from operators.core.types import Array
from workspace.current import current
from workspace.scope import CurrentDeviceScope

if TYPE_CHECKING:
    import pyarrow as pa


class Batch(dict[str, Array]):
    """Arrays by the names of their blobs."""

    def feed(self, prefix: str = "") -> None:
        """Feeds each array to the blob `prefix + name`, as `workspace.FeedBlob` does."""
        feed, device = current().feed_blob, CurrentDeviceScope()
        for name, array in self.items():
            feed(prefix + name, array, device)


class Rows:
    """Converted rows as numpy's arrays, of which a batch is only slices. It starts and ends at one of the `edges`."""

    def __init__(self, table: "pa.Table", edges: Sequence[int]) -> None:
        import pyarrow as pa

        self._edges = edges
        self._even: dict[str, Array] = {}  # with an entry for each row
        self._ragged: dict[str, tuple[Array, list[int]]] = {}  # ids, and their own edges
        ones = np.ones(table.num_rows, np.int32)
        for name, chunks in zip(table.column_names, table.columns):
            values = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
            if pa.types.is_fixed_size_list(values.type):
                self._even[name] = values.flatten().to_numpy().reshape(-1, values.type.list_size)
            elif pa.types.is_large_list(values.type):
                self._add_ragged(name, values.flatten().to_numpy(), np.diff(values.offsets.to_numpy()))
            elif values.null_count:
                self._add_ragged(name, values.drop_null().to_numpy(), present_in(values))
            else:
                self._even |= {name: values.to_numpy(), name + LENGTHS: ones}
        for array in self._even.values():
            array.flags.writeable = False  # as Arrow's own are

    def _add_ragged(self, name: str, ids: Array, lengths: Array) -> None:
        lengths = self._even[name + LENGTHS] = lengths.astype(np.int32)
        counts = np.add.reduceat(lengths, self._edges[:-1], dtype=np.int32).tolist() if len(lengths) else [0]
        self._ragged[name] = ids, list(itertools.accumulate(counts, initial=0))

    def batch(self, number: int) -> Batch:
        rows = slice(self._edges[number], self._edges[number + 1])
        batch = Batch({name: array[rows] for name, array in self._even.items()})
        for name, (ids, edges) in self._ragged.items():
            batch[name] = ids[edges[number] : edges[number + 1]]
        return batch


def present_in(values: "pa.Array") -> Array:
    """`is_valid` as numpy's bools, which Arrow's own conversion makes one by one."""
    valid = values.is_valid()
    bits = np.unpackbits(np.frombuffer(valid.buffers()[1] or b"", np.uint8), bitorder="little")
    return bits[valid.offset : valid.offset + len(valid)].view(bool)
