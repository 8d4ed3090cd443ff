"""The `netbuilder` command: see docs/command-line.md."""

import importlib
import os
import sys
import warnings
from collections.abc import Sequence

from netbuilder.command_line.console import complain
from netbuilder.command_line.parser import build_parser
from operators.core.errors import NetError

__all__ = ["main"]

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0, 1 for a failure, or 2 for a mistake in the arguments."""
    options = build_parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain("warning", message)
            status = importlib.import_module(f"{__name__}.{options.command}").main(options)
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
