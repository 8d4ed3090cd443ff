"""The command's arguments."""

import argparse
import re
from typing import NamedTuple

_SHAPE = re.compile(r"(?P<name>.+?):(?P<shape>(?:\d{1,12}(?:[x,]\d{1,12})*)?)(?::(?P<dtype>[a-z]+\d*))?")
_MODEL_HELP = "INIT PREDICT, PROTOTXT CAFFEMODEL, an ONNX file, a predict net, or a database from predictor_exporter"


class Input(NamedTuple):
    """Either a file, or a shape with an element type."""

    name: str | None
    path: str | None = None
    shape: tuple[int, ...] = ()
    dtype: str | None = None


def _file_input(text: str) -> Input:
    name, _, path = text.partition("=")
    return Input(name, path) if name and path else Input(None, text)


def _any_input(text: str) -> Input:
    if match := _SHAPE.fullmatch(text):
        shape = tuple(map(int, re.findall(r"\d+", match["shape"])))
        return Input(match["name"], None, shape, match["dtype"])
    if "=" in text or text.lower().endswith(".npy"):
        return _file_input(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME:1x3x224x224, NAME:8:int64 or NAME=FILE.npy")


def _gpu_or_none(text: str) -> int | None:
    match = re.fullmatch(r"cpu|(?:cuda|gpu)(?::(\d{1,4}))?", text.lower())
    if match is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not cpu, cuda or cuda:N")
    return None if match[0] == "cpu" else int(match[1] or 0)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="netbuilder", description="Converts, runs and examines models.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, takes_model: bool = True) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        if takes_model:
            added.add_argument("model", nargs="+", metavar="FILE", help=_MODEL_HELP)
        return added

    def shapes_and_files(added: argparse.ArgumentParser) -> None:
        about = "NAME:1x3x224x224, NAME:8:int64 or NAME=FILE.npy; once for each input"
        added.add_argument("-i", "--input", type=_any_input, action="append", default=[], metavar="INPUT", help=about)

    def blobs(added: argparse.ArgumentParser) -> None:
        about = "a blob to give instead of the net's own outputs; may be repeated"
        added.add_argument("-b", "--blob", action="append", default=[], metavar="NAME", help=about)

    convert = command("convert", "write a model as ONNX and check it in onnxruntime, or write it as two nets")
    convert.add_argument("-o", "--output", required=True, metavar="OUT.onnx")
    convert.add_argument("--init-net-output", metavar="INIT.pb", help="write nets: this one, and the predict net to -o")
    shapes_and_files(convert)
    blobs(convert)
    convert.add_argument("--opset", type=int, help="default: the oldest from 17 that serves the model")
    convert.add_argument("--fixed-batch", action="store_true", help="keep the first axis of each input as given")
    convert.add_argument("--no-check", action="store_true", help="do not compare the results in onnxruntime")

    run = command("run", "run a model on .npy inputs")
    about = "NAME=FILE.npy, or FILE.npy for the net's next input; once for each input"
    run.add_argument("-i", "--input", type=_file_input, action="append", default=[], metavar="INPUT", help=about)
    run.add_argument("-o", "--output", metavar="OUT.npz", help="a .npz for all outputs, or a .npy for a single one")
    blobs(run)
    about = "cpu, cuda or cuda:N; overrides the devices that the model names"
    run.add_argument("--device", type=_gpu_or_none, default=argparse.SUPPRESS, help=about)

    inspect = command("inspect", "list a model's inputs, parameters, operators and shapes, and what is unsupported")
    shapes_and_files(inspect)

    draw = command("draw", "draw a net with Graphviz")
    draw.add_argument("-o", "--output", required=True, metavar="OUT.svg", help="a .svg, .png, .pdf or .dot file")
    draw.add_argument("--minimal", action="store_true", help="operators only, without blobs")
    draw.add_argument("--rankdir", choices=["TB", "LR", "BT", "RL"], default="TB", help="default: %(default)s")

    command("doctor", "report versions, threads, GPUs and MPI, and anything that hides netbuilder", takes_model=False)
    return parser
