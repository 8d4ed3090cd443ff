"""Messages in protobuf's text format."""

import re
from typing import Any

from google.protobuf import text_format

from operators.core.errors import BadInput

# Strings and comments are matched too, so that a name inside one is left alone. A string matches even if it is never
# closed, or the search would start again at each of its quotes.
_FORMER_FIELDS = re.compile(r""""(?:[^"\\\n]+|\\.)*"?|'(?:[^'\\\n]+|\\.)*'?|#.*|\b(cuda_gpu_id|hip_gpu_id)\b""")
_UNDECODED = re.compile("[\udc80-\udcff]")
_SHOWN = 100  # characters at each end of protobuf's complaint, which quotes a whole line


def _explained(error: text_format.ParseError) -> str:
    problem = str(error)
    if _UNDECODED.search(problem):
        return f"line {error.GetLine()} is not UTF-8: save the file in that encoding"
    return problem if len(problem) <= 2 * _SHOWN else f"{problem[:_SHOWN]} ... {problem[-_SHOWN:]}"


def parse_text(kind: Any, text: str) -> Any:
    """It may use the former names of `device_id`. Deep nesting raises RecursionError."""
    text = text.replace("\\\\", "\\134")  # the same backslash, but protobuf takes quadratic time over a run of them
    if "_gpu_id" in text:
        text = _FORMER_FIELDS.sub(lambda token: "device_id" if token[1] else token[0], text)
    try:
        return text_format.Parse(text, kind())
    except text_format.ParseError as error:
        raise BadInput(_explained(error)) from None
