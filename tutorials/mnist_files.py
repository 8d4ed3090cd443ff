"""Reads a folder in MNIST's format: images and labels, for training and for testing, each plain or gzipped.

A file is two zero bytes, 8 for "unsigned bytes", the number of axes, each axis as a big-endian int32, and the values.
"""

import gzip
import math
import re
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from course import BadData
from images import Examples
from numpy.typing import NDArray

MOST_VALUES = 1 << 30  # in a file; the largest of EMNIST's has half as many


def _find(folder: Path, part: str, kind: str) -> Path:
    """Unpackers and mirrors spell `-idx3-ubyte` in several ways, and some leave a folder of the file's name."""
    words = {"train": "train", "t10k": "t10k|test"}[part]
    name = re.compile(rf"([^.]*[-_])?({words})[-_.]{kind}([-_.]idx\d)?([-_.]ubyte)?(\.gz)?", re.IGNORECASE)
    entries = [entry for entry in folder.iterdir() if name.fullmatch(entry.name)]
    entries += [inner for entry in entries if entry.is_dir() for inner in entry.iterdir() if name.fullmatch(inner.name)]
    found = sorted(entry for entry in entries if entry.is_file())
    if not found:
        raise BadData(f"{folder} has no file named like {part}-{kind}-idx{3 if kind == 'images' else 1}-ubyte[.gz]")
    if len({name.sub(r"\1", path.name) for path in found}) > 1:  # prefixes, as in emnist-digits-train-images
        raise BadData(f"{folder} holds several data sets: {', '.join(path.name for path in found)}")
    return found[0]


def _array(path: Path, axes: int) -> NDArray[np.uint8]:
    """The first bytes decide, not the name: browsers unpack a download and still call it .gz."""
    try:
        with open(path, "rb") as file:
            return _parse(gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file, path, axes)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise BadData(f"{path}: the gzip data is damaged or cut short") from None


def _parse(stream: Any, path: Path, axes: int) -> NDArray[np.uint8]:
    """Unpacks no more than the header promises."""
    magic, start = bytes([0, 0, 8, axes]), 4 + 4 * axes
    content = stream.read(start)
    if not magic.startswith(content[:4]):
        raise BadData(
            f"{path} is not an MNIST file of {'images' if axes == 3 else 'labels'}: it starts {content[:12]!r}"
        )
    if len(content) < start:
        raise BadData(f"{path} is cut short: it has {len(content)} bytes, and the header alone needs {start}")
    shape = struct.unpack_from(f">{axes}I", content, 4)
    if (wanted := math.prod(shape)) > MOST_VALUES:
        raise BadData(f"{path} is too large: its header promises {wanted:,} values, but the limit is {MOST_VALUES:,}")
    values = stream.read(wanted + 1)
    if len(values) != wanted:
        fault, found = ("is cut short", f"{len(values):,}") if len(values) < wanted else ("is too long", "more")
        raise BadData(f"{path} {fault}: its header promises {wanted:,} values, but it holds {found}")
    if not wanted:
        raise BadData(f"{path} holds no examples")
    return np.frombuffer(values, np.uint8).reshape(shape)


def _examples(folder: Path, part: str) -> Examples:
    image_file, label_file = _find(folder, part, "images"), _find(folder, part, "labels")
    pixels, labels = _array(image_file, 3), _array(label_file, 1)
    if len(pixels) != len(labels):
        raise BadData(f"{image_file} has {len(pixels):,} images, but {label_file.name} has {len(labels):,} labels")
    return Examples(np.divide(pixels[:, None], 255, dtype=np.float32), labels.astype(np.int32))


def read(folder: Path) -> tuple[Examples, Examples]:
    """The training examples and the test examples."""
    if not folder.is_dir():
        raise BadData(f"{folder} is not a folder: give the one that holds the four files")
    training, test = _examples(folder, "train"), _examples(folder, "t10k")
    if training.data.shape[2:] != test.data.shape[2:]:
        raise BadData(f"{folder}: training images are {training.data.shape[2:]}, but test images {test.data.shape[2:]}")
    return training, test
