"""Times `data.Reader` on a Criteo log beside Arrow's bare parse, and shows its memory on ten times the rows.

With --tutorial, it times tutorials/dlrm.py on those files beside generated clicks instead. Linux only.
"""

import argparse
import binascii
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from netbuilder import data

TUTORIAL = Path(__file__).parent.parent / "tutorials" / "dlrm.py"
COUNTS, CATEGORIES = [f"I{i}" for i in range(1, 14)], [f"C{i}" for i in range(1, 27)]
COLUMNS = ["label", *COUNTS, *CATEGORIES]
PART = 100_000  # rows, and a row group of the Parquet file
HELD_OUT = 50_000  # by the tutorial
BARE = pyarrow.csv.ReadOptions(column_names=COLUMNS), pyarrow.csv.ParseOptions(delimiter="\t")


def clicks(rows: int, random: np.random.Generator) -> pa.Table:
    """Like Criteo's: skewed values, from ten to ten million distinct ones in a column, and many gaps."""
    columns = [pa.array(random.random(rows) < 0.25).cast(pa.int32())]
    for _ in COUNTS:
        columns.append(pa.array(random.lognormal(2, 2, rows).astype(np.int64), mask=random.random(rows) < 0.2))
    for distinct in np.geomspace(10, 1e7, len(CATEGORIES)):
        ids = (distinct ** random.random(rows)).astype(np.uint32) * np.uint32(2654435761)
        digits = np.frombuffer(binascii.hexlify(ids.data), "S8")
        columns.append(pa.array(digits, mask=random.random(rows) < 0.1).cast(pa.string()))
    return pa.table(columns, COLUMNS)


def write_logs(folder: Path, rows: int) -> tuple[Path, Path]:
    text, parquet, random = folder / "log.tsv", folder / "log.parquet", np.random.default_rng(0)
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    with open(text, "wb") as file, pyarrow.parquet.ParquetWriter(parquet, clicks(1, random).schema) as writer:
        for left in range(rows, 0, -PART):
            pyarrow.csv.write_csv(part := clicks(min(left, PART), random), file, options)
            writer.write_table(part)
    return text, parquet


def tenfold(path: Path) -> Path:
    larger = path.with_stem("tenfold")
    if path.suffix == ".parquet":
        source = pyarrow.parquet.ParquetFile(path)
        with pyarrow.parquet.ParquetWriter(larger, source.schema_arrow) as writer:
            for group in [*range(source.num_row_groups)] * 10:
                writer.write_table(source.read_row_group(group))
    else:
        with open(larger, "wb") as file:
            for _ in range(10):
                with open(path, "rb") as source:
                    shutil.copyfileobj(source, file)
    return larger


def read(path: Path, kind: Any = "hex", seed: int | None = None) -> int:
    features = {"label": data.Label("label"), "counts": data.Dense(COUNTS)}
    features |= {name: data.Ids(name, kind, rows=1_000_000) for name in CATEGORIES}
    reader = data.Reader(path, features, 2048, names=COLUMNS, seed=seed, progress=False)
    return sum(len(batch["label"]) for batch in reader)


def streamed(path: Path) -> int:
    is_text = path.suffix == ".tsv"
    batches = pyarrow.csv.open_csv(path, *BARE) if is_text else pyarrow.parquet.ParquetFile(path).iter_batches()
    return sum(batch.num_rows for batch in batches)


def loaded(path: Path) -> int:
    return (pyarrow.csv.read_csv(path, *BARE) if path.suffix == ".tsv" else pyarrow.parquet.read_table(path)).num_rows


def best_seconds(actions: dict[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """They take turns, so that a busy spell hits them all."""
    best = dict.fromkeys(actions, np.inf)
    for name in [*actions] * repeats:
        start = time.perf_counter()
        actions[name]()
        best[name] = min(best[name], time.perf_counter() - start)
    return best


def peak_megabytes(path: Path) -> float:
    read(path, seed=1)
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def compare_speed(path: Path, rows: int, repeats: int) -> None:
    peers = {"Arrow, streaming": partial(streamed, path), "Arrow, the whole file": partial(loaded, path)}
    ours = {
        "hex": partial(read, path),
        "text": partial(read, path, "text"),
        "hex, shuffled": partial(read, path, seed=1),
    }
    seconds = best_seconds({**peers, **{f"Reader, {name}": action for name, action in ours.items()}}, repeats)
    print(f"{path.name}, {path.stat().st_size / 1e6:.0f} MB")
    for name, taken in seconds.items():
        print(f"  {name:24}{rows / taken:12,.0f} rows/s{min(map(seconds.get, peers)) / taken:7.2f}x the faster Arrow")


def compare_memory(path: Path) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as once:
        small = once.submit(peak_megabytes, path).result()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as once:
        large = once.submit(peak_megabytes, larger := tenfold(path)).result()
    larger.unlink()
    print(f"  peak memory, shuffled: {small:.0f} MB, and {large:.0f} MB on ten times the rows")


def compare_tutorial(paths: tuple[Path, Path], rows: int, repeats: int) -> None:
    def run(*arguments: object) -> None:
        command = [sys.executable, *map(str, (TUTORIAL, *arguments))]
        reports[arguments] = subprocess.run(command, check=True, capture_output=True, text=True).stdout

    reports: dict[object, str] = {}
    actions = {"generated": partial(run, "--examples", rows - min(rows // 10, HELD_OUT))}
    seconds = best_seconds({**actions, **{path.name: partial(run, "--data", path) for path in paths}}, repeats)
    for (name, taken), report in zip(seconds.items(), reports.values()):
        print(f"{name:12}{taken:6.1f} s{taken / seconds['generated']:6.2f}x  {' '.join(report.split())}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tutorial", action="store_true")
    parser.add_argument("--no-memory", action="store_true", help="write no files of ten times the size")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = write_logs(Path(folder), options.rows)
        if options.tutorial:
            return compare_tutorial(paths, options.rows, options.repeats)
        for path in paths:
            compare_speed(path, options.rows, options.repeats)
            if not options.no_memory:
                compare_memory(path)


if __name__ == "__main__":
    main()
