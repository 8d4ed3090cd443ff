"""Reads a message from a file's contents, whether binary or text."""

import re
from typing import Any

from google.protobuf.message import DecodeError

from operators.core.errors import BadInput
from operators.core.files.message_text import parse_text
from operators.core.files.messages import too_deep
from operators.core.files.text import CHUNK, as_bytes, decoded

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")


def _text_of(data: bytes) -> str:
    """Gives up at the first control character, so that binary weights are not decoded for nothing."""
    pieces = []
    for piece in decoded(data[start : start + CHUNK] for start in range(0, len(data), CHUNK)):
        if _CONTROL.search(piece):
            raise BadInput("it is truncated or damaged: neither text nor a whole binary message")
        pieces.append(piece)
    return "".join(pieces)


def TryReadProtoWithClass(cls: Any, s: str | bytes) -> Any:
    """A message of class `cls`. Text may have a BOM, any line ends, and the old field name `cuda_gpu_id`."""
    try:
        return parse_text(cls, "".join(decoded([as_bytes(s)])) if isinstance(s, str) else _text_of(s))
    except BadInput as error:
        problem = str(error)
    except RecursionError:
        problem = str(too_deep())
    if not isinstance(s, str):
        try:
            if (message := cls.FromString(s)).ListFields():  # text with a mistake can pass for unknown binary fields
                return message
        except DecodeError as error:
            problem = str(too_deep()) if "depth" in str(error).lower() else problem
    raise DecodeError(f"cannot read a {cls.__name__}: {problem}")
