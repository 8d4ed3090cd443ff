"""What Jupyter shows for a net: a picture, or else the reason why there is none."""

import shutil

from netbuilder.graph import net_drawer
from operators.proto.caffe2_pb2 import NetDef

_MOST_DRAWN = 300  # operators; Graphviz takes minutes over thousands, and nobody could read the result


def display_data(net: NetDef, text: str) -> dict[str, str]:
    """Representations by MIME type."""
    try:
        return {"text/plain": text, "image/svg+xml": _picture(net)}
    except (ImportError, ValueError) as reason:
        return {"text/plain": f"{text}\n(no picture: {reason})"}


def _picture(net: NetDef) -> str:
    if len(net.op) > _MOST_DRAWN:
        raise ValueError(f"it has over {_MOST_DRAWN} operators; net_drawer can draw a part")
    graph = net_drawer.GetPydotGraph(net, rankdir="TB")
    if not shutil.which("dot"):
        raise ValueError("Graphviz's dot program is not installed")
    return graph.create_svg(encoding="utf-8").decode()
