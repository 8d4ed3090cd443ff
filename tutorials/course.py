"""What the tutorials share: their flags, and how they end on bad input."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from netbuilder import caffe2_pb2, core, operators, workspace

OUTPUTS = Path(__file__).parent / "output"


class BadData(ValueError):
    """A file of examples cannot be used. The message names it."""


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def new_parser(script: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gpu", action="store_true", help="run on the first GPU")
    folder = OUTPUTS / Path(script).stem
    parser.add_argument("--output", type=Path, default=folder, metavar="FOLDER", help="default: %(default)s")
    return parser


def device(options: argparse.Namespace) -> caffe2_pb2.DeviceOption:
    return core.DeviceOption(workspace.GpuDeviceType if options.gpu else caffe2_pb2.CPU)


def run(
    lesson: Callable[[argparse.Namespace], None], parser: argparse.ArgumentParser, arguments: Sequence[str] | None
) -> None:
    """Blobs that are fed, and operators that are added, inside a device scope belong to that device."""
    options = parser.parse_args(arguments)
    try:
        options.output.mkdir(parents=True, exist_ok=True)
        with core.DeviceScope(device(options)):
            lesson(options)
    except (BadData, operators.NetError, OSError) as error:
        sys.exit(f"error: {error}")
