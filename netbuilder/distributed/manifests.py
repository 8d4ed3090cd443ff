"""The file that says which of a folder's files make up a job's checkpoint.

Each rank writes `rank-<n>.<generation>.safetensors`, an ordinary checkpoint without what a lower rank has too. Rank 0
then replaces `manifest.json`, which has a `format_version` and `parts`: each rank's `file`, device `prefix` and
`blobs`. Version 2, written only for split tables, adds `rows`: a block's first row, its end, and the table's length.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from operators.core.files.atomic import FileError, atomic_write, unwritable
from operators.core.files.generations import Claim, Family
from operators.core.files.reading import read_whole, unreadable

FORMAT_VERSION = 2  # adds `rows`; a checkpoint that has none is written as version 1
NAME = "manifest.json"

_LARGEST = 1 << 28  # bytes


class Part(NamedTuple):
    """One rank's file."""

    file: str
    prefix: str  # of the blobs on its first device
    blobs: list[str]
    rows: dict[str, list[int]]  # of each blob that is split: its first row here, the end, and the rows in all


def _may_be_manifest(path: Path) -> bool:
    """Under any name, of any version, and even if it is damaged."""
    if path.suffix in (".safetensors", ".partial"):
        return False
    try:
        with open(path, "rb") as file:
            return path.name == NAME or b'"format_version"' in file.read(256)
    except (FileNotFoundError, PermissionError):
        if path.suffix == ".json":
            raise
        return False


PARTS = Family("safetensors", _may_be_manifest)


def check_replaceable(folder: Path) -> None:
    """The name is a common one, so the file may be another program's."""
    try:
        if (folder / NAME).exists():
            read(folder)
    except FileError as problem:
        raise unwritable(folder, f"move its {NAME} away, or choose another folder; {problem}") from None


def commit(folder: Path, parts: Sequence[Part], claim: Claim) -> None:
    """Makes these files the checkpoint, and claims those that they replace."""
    for rank, part in enumerate(parts):
        if not (folder / part.file).exists():
            raise unwritable(folder, f"all ranks must see one folder, but rank {rank} wrote elsewhere")
    if (folder / NAME).exists() and not (folder / NAME).is_symlink():  # a linked one is another checkpoint's
        claim(part.file for part in read(folder))
    described = [{key: value for key, value in part._asdict().items() if key != "rows" or value} for part in parts]
    listed = {"format_version": FORMAT_VERSION if any(part.rows for part in parts) else 1, "parts": described}
    with atomic_write(folder / NAME, through_link=False) as file:  # it names the files beside it
        if file.write(json.dumps(listed, indent=1).encode() + b"\n") > _LARGEST:
            raise unwritable(folder, f"its manifest would take more than {_LARGEST:,} bytes")


def _is_block(rows: Any) -> bool:
    whole_numbers = isinstance(rows, list) and list(map(type, rows)) == [int] * 3
    return whole_numbers and 0 <= rows[0] < rows[1] <= rows[2]


def _is_sound(part: Part) -> bool:
    texts = isinstance(part.blobs, list) and all(isinstance(text, str) for text in (*part[:2], *part.blobs))
    blocks = isinstance(part.rows, dict) and all(map(_is_block, part.rows.values()))
    return texts and blocks and PARTS.generation_of(part.file) is not None


def read(folder: Path) -> list[Part]:
    if folder.is_file():
        raise unreadable(folder, "it is a file, but a job's checkpoint is a folder: use checkpoint.restore")
    path = folder / NAME
    text = read_whole(path, _LARGEST, "a manifest")
    try:
        listed: Any = json.loads(text)
        if not 1 <= (version := int(listed["format_version"])) <= FORMAT_VERSION:
            problem = f"it has format version {version}, but this netbuilder reads 1 to {FORMAT_VERSION}: upgrade it"
            raise unreadable(path, problem)
        parts = [Part(**{"rows": {}, **part}) for part in listed["parts"]]
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        parts = []
    if not parts or not all(map(_is_sound, parts)):
        raise unreadable(path, "it is damaged, or is not a checkpoint's manifest")
    return parts
