"""The `netbuilder` command: see docs/command-line.md."""

import argparse
import importlib
from collections.abc import Sequence

from netbuilder.command_line.console import reporting_errors
from netbuilder.command_line.parser import build_parser

__all__ = ["main"]


def _run_command(options: argparse.Namespace) -> int:
    return importlib.import_module(f"{__name__}.{options.command}").main(options)


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0, 1 for a failure, or 2 for a mistake in the arguments."""
    return reporting_errors(_run_command, build_parser().parse_args(argv))
