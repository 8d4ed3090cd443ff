"""`netbuilder draw`."""

import argparse
import os
import shutil
import subprocess

from netbuilder.command_line.console import say
from netbuilder.command_line.models import open_model, refuse_to_overwrite
from netbuilder.graph import net_drawer
from operators.core.errors import NetError
from operators.core.files.atomic import atomic_write

_FORMATS = ("svg", "png", "pdf", "dot")


def _rendered(source: bytes, kind: str) -> bytes:
    program = shutil.which("dot")
    if program is None:
        raise NetError(f"a .{kind} file needs Graphviz's `dot` program on the PATH; a .dot file does not")
    done = subprocess.run([program, f"-T{kind}"], input=source, capture_output=True)
    if done.returncode:
        raise NetError(f"Graphviz failed: {done.stderr.decode(errors='replace').strip()[:300]}")
    return done.stdout


def main(options: argparse.Namespace) -> int:
    kind = os.path.splitext(options.output)[1][1:].lower()
    if kind not in _FORMATS:
        raise NetError(f"the output is '{options.output}', but must end in one of .{', .'.join(_FORMATS)}")
    refuse_to_overwrite(options.output, options.model)
    net = open_model(options.model).predict
    if options.minimal:
        graph = net_drawer.GetPydotGraphMinimal(net, rankdir=options.rankdir, minimal_dependency=True)
    else:
        graph = net_drawer.GetPydotGraph(net, rankdir=options.rankdir)
    source = graph.to_string().encode()
    picture = source if kind == "dot" else _rendered(source, kind)
    with atomic_write(options.output) as file:
        file.write(picture)
    say(f"wrote {options.output}")
    return 0
