"""Bytes as text, for every reader: UTF-8, unless a byte order mark says UTF-16."""

import io
from collections.abc import Iterable, Iterator

from operators.core.errors import BadInput

CHUNK = 1 << 16  # bytes: a good size to read at once
LONGEST_LINE = 1 << 26  # characters


def decoded(chunks: Iterable[bytes]) -> Iterator[str]:
    """In pieces, with "\\n" for every kind of line end. Bytes that are not UTF-8 come back out of `as_bytes`."""
    import webencodings

    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        yield from map(line_ends.decode, webencodings.iter_decode(chunks, "utf-8", errors="surrogateescape")[0])
    except UnicodeDecodeError:
        raise BadInput("its UTF-16 text is damaged or cut short") from None
    yield line_ends.decode("", final=True)


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def text_lines(chunks: Iterable[bytes]) -> Iterator[str]:
    """The lines in a stream of bytes, without their ends. Only one is in memory at a time."""
    begun: list[str] = []
    length = number = 0
    for piece in decoded(chunks):
        first, *others = piece.split("\n")
        begun.append(first)
        length += len(first)
        if length > LONGEST_LINE:
            raise BadInput(f"line {number + 1} has more than {LONGEST_LINE:,} characters")
        if others:
            yield "".join(begun)
            yield from others[:-1]
            begun, length, number = others[-1:], len(others[-1]), number + len(others)
    if length:
        yield "".join(begun)
