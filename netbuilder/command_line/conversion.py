"""Caffe2's two commands, `convert-onnx-to-caffe2` and `convert-caffe2-to-onnx`."""

import argparse
import json
from collections.abc import Sequence
from typing import Any

from netbuilder.command_line.console import reporting_errors
from netbuilder.command_line.models import open_onnx_model, open_to_run, refuse_to_overwrite, write_nets
from operators.core.files.atomic import atomic_write


def _to_nets(options: argparse.Namespace) -> int:
    write_nets(open_onnx_model(options.onnx_model), options.init_net_output, options.output)
    return 0


def onnx_to_caffe2(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="convert-onnx-to-caffe2", description="Writes an ONNX model as two nets.")
    parser.add_argument("onnx_model", metavar="ONNX_MODEL")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="for the predict net")
    parser.add_argument("--init-net-output", required=True, metavar="FILE", help="for the init net")
    return reporting_errors(_to_nets, parser.parse_args(argv))


def _value_info(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"it is not JSON ({error})") from None


def _to_onnx(options: argparse.Namespace) -> int:
    from netbuilder.onnx import frontend  # onnx is slow to import

    paths = list(filter(None, [options.caffe2_init_net, options.caffe2_net]))
    refuse_to_overwrite(options.output, paths)
    model = open_to_run(paths)
    model.predict.name = options.caffe2_net_name or model.predict.name
    exported = frontend.caffe2_net_to_onnx_model(model.predict, model.init, options.value_info)
    with atomic_write(options.output) as file:
        file.write(exported.SerializeToString())
    return 0


def caffe2_to_onnx(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="convert-caffe2-to-onnx", description="Writes a net as an ONNX model.")
    parser.add_argument("caffe2_net", metavar="CAFFE2_NET")
    parser.add_argument("-o", "--output", required=True, metavar="FILE")
    parser.add_argument("--caffe2-net-name", metavar="NAME", help="the graph's name, instead of the net's own")
    parser.add_argument("--caffe2-init-net", metavar="FILE")
    about = """each input's ONNX type and shape, as in '{"data": [1, [1, 3, 224, 224]]}'"""
    parser.add_argument("--value-info", type=_value_info, metavar="JSON", help=about)
    return reporting_errors(_to_onnx, parser.parse_args(argv))
