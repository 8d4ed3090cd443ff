"""The file that says which of a folder's files make up a job's checkpoint."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from operators.core.files.atomic import FileError, atomic_write, unwritable
from operators.core.files.reading import read_whole, unreadable

FORMAT_VERSION = 1
NAME = "manifest.json"
PART = r"rank-\d+\.[0-9a-f]{12}\.safetensors"

_LARGEST = 1 << 28  # bytes


class Part(NamedTuple):
    """One rank's file."""

    file: str
    prefix: str  # of the blobs on its first device
    blobs: list[str]


def part_name(rank: int, generation: str) -> str:
    return f"rank-{rank}.{generation}.safetensors"


def generation_of(file: str) -> str:
    return file.lstrip(".").split(".")[1]


def check_replaceable(folder: Path) -> None:
    """The name is a common one, so the file may be another program's."""
    try:
        if (folder / NAME).exists():
            read(folder)
    except FileError as problem:
        raise unwritable(folder, f"move its {NAME} away, or choose another folder; {problem}") from None


def commit(folder: Path, parts: Sequence[Part]) -> None:
    """Makes these files the checkpoint."""
    for rank, part in enumerate(parts):
        if not (folder / part.file).exists():
            raise unwritable(folder, f"all ranks must see one folder, but rank {rank} wrote elsewhere")
    listed = {"format_version": FORMAT_VERSION, "parts": [part._asdict() for part in parts]}
    with atomic_write(folder / NAME, through_link=False) as file:  # it names the files beside it
        if file.write(json.dumps(listed, indent=1).encode() + b"\n") > _LARGEST:
            raise unwritable(folder, f"its manifest would take more than {_LARGEST:,} bytes")


def files_named_in(path: Path) -> list[str]:
    """If it is a manifest, under any name, of any version, and even if it is damaged."""
    if not path.is_file() or path.suffix in (".safetensors", ".partial"):
        return []
    try:
        with open(path, "rb") as file:
            start = file.read(256)
            is_manifest = path.name == NAME or b'"format_version"' in start
            text = start + file.read(_LARGEST) if is_manifest else b""
    except (FileNotFoundError, PermissionError):
        if path.suffix == ".json":
            raise
        return []
    return [name.decode() for name in re.findall(PART.encode(), text)]


def _is_sound(part: Part) -> bool:
    texts = isinstance(part.blobs, list) and all(isinstance(text, str) for text in (*part[:2], *part.blobs))
    return texts and re.fullmatch(PART, part.file) is not None


def read(folder: Path) -> list[Part]:
    if folder.is_file():
        raise unreadable(folder, "it is a file, but a job's checkpoint is a folder: use checkpoint.restore")
    path = folder / NAME
    text = read_whole(path, _LARGEST, "a manifest")
    try:
        listed: Any = json.loads(text)
        if (version := int(listed["format_version"])) != FORMAT_VERSION:
            problem = f"it has format version {version}, but this netbuilder reads version {FORMAT_VERSION}: upgrade it"
            raise unreadable(path, problem)
        parts = [Part(**part) for part in listed["parts"]]
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        parts = []
    if not parts or not all(map(_is_sound, parts)):
        raise unreadable(path, "it is damaged, or is not a checkpoint's manifest")
    return parts
