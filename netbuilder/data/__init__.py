"""Streams CSV, TSV and Parquet files into batches: see docs/data.md."""

from netbuilder.data.batches import Batch
from netbuilder.data.columns import Dense, Ids, Label
from netbuilder.data.reader import Reader, batch_of

__all__ = ["Batch", "Dense", "Ids", "Label", "Reader", "batch_of"]
