"""Printing. Names come from files, so nothing in them may act on the terminal."""

import argparse
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import TextIO

from operators.core.errors import NetError

_INTERRUPTED = 130


def _visible(text: str) -> str:
    return "".join(letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text)


def say(text: object = "", stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    print(_visible(str(text)).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def complain(kind: str, message: object) -> None:
    say(f"netbuilder: {kind}: {message}", sys.stderr)


def table(title: str, rows: Iterable[Sequence[object]]) -> None:
    """Prints nothing if there are no rows."""
    cells = [[_visible(str(cell)).replace("\n", "\\n") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    lines = ["  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in cells]
    if lines:
        say("\n".join([f"{title}:", *lines, ""]))


def reporting_errors(command: Callable[[argparse.Namespace], int], options: argparse.Namespace) -> int:
    """Runs a command, and gives its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain("warning", message)
            status = command(options)
        sys.stdout.flush()
        return status
    except (NetError, ImportError) as error:
        complain("error", error)
    except MemoryError:
        complain("error", "there is not enough memory")
    except BrokenPipeError:  # as after `| head`; Python flushes again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 1
