"""Nets in files of their own, binary or text."""

import os
import re
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from netbuilder.files.proto_text import TryReadProtoWithClass
from operators.core.errors import BadInput
from operators.core.files.atomic import FileError, FilePath, atomic_write, unwritable
from operators.core.files.messages import MAX_MESSAGE, check_net, serialized
from operators.core.files.pairs import read_pair, write_pair
from operators.core.files.reading import read_whole, unreadable
from operators.proto.caffe2_pb2 import DeviceOption, NetDef
from workspace.graph.protos import as_proto
from workspace.graph.retargeting import retargeted
from workspace.predictor import look_swapped

_TEXT_SUFFIXES = (".pbtxt", ".prototxt", ".txt")
_OTHER_KINDS = {
    b"\x1f\x8b": "it is compressed with gzip: unpack it first",
    b"PK\x03\x04": "it is a zip archive, such as a PyTorch model",
    b"\x93NUMPY": "it is a numpy array",
    b"\x80": "it looks like a pickle, which is never opened",
    b"\x08": "it looks like an ONNX model: see docs/onnx.md",
}


def _read(path: FilePath) -> NetDef:
    data = read_whole(path, MAX_MESSAGE, "a net")
    if kind := next((kind for mark, kind in _OTHER_KINDS.items() if data.startswith(mark)), None):
        raise unreadable(path, f"it is not a NetDef; {kind}")
    try:
        return check_net(TryReadProtoWithClass(NetDef, data))
    except (DecodeError, BadInput) as problem:
        cause = str(problem).removeprefix("cannot read a NetDef: ")
        if re.search('NetDef" has no field named "(layers?|input)"', cause):
            cause = "it looks like a Caffe model, which is read together with its .caffemodel: see docs/files.md"
        raise unreadable(path, cause) from None


def load_net(path: FilePath, device_option: DeviceOption | None = None) -> NetDef:
    """A net from a binary or a text file. A `device_option` overrides every device that it names."""
    net = _read(path)
    if not net.op:
        raise unreadable(path, "it holds no operators: it is truncated, or is not a NetDef")
    return retargeted(net, device_option)


def load_model(
    init_path: FilePath, predict_path: FilePath, device_option: DeviceOption | None = None
) -> tuple[NetDef, NetDef]:
    """The init net and the predict net. The first may have no operators, for a model without parameters."""
    nets = read_pair(init_path, predict_path, lambda first, second: (_read(first), load_net(second)))
    init, predict = (retargeted(net, device_option) for net in nets)
    if look_swapped(init, predict):
        raise FileError(
            f"'{os.fspath(init_path)}' and '{os.fspath(predict_path)}' are swapped: the init net comes first"
        )
    return init, predict


def _encoded(net: Any, path: FilePath) -> bytes:
    proto: Any = as_proto(net, NetDef)
    proto = proto if proto.ListFields() else NetDef(name="")  # an empty file is taken for an accident
    try:
        check_net(proto)
        if not os.fspath(path).lower().endswith(_TEXT_SUFFIXES):
            return serialized(proto)
    except BadInput as problem:
        raise unwritable(path, problem) from None
    if len(text := text_format.MessageToString(proto).encode()) > MAX_MESSAGE:
        raise unwritable(path, f"as text it takes {len(text):,} bytes, but a net holds at most 2 GB")
    return text


def save_net(net: Any, path: FilePath) -> None:
    """Writes a net atomically: as text if the name ends in .pbtxt, .prototxt or .txt, and otherwise as binary."""
    data = _encoded(net, path)
    with atomic_write(path) as file:
        file.write(data)


def save_model(init_net: Any, predict_net: Any, init_path: FilePath, predict_path: FilePath) -> None:
    """As `save_net` twice, but a failure or a kill never leaves an old net beside a new one.

    If both files change, the old ones first move to `.<name>.netbuilder-previous`. If a kill then leaves one missing,
    `load_model` reads that previous pair, and the next save tidies up.
    """
    if os.path.realpath(init_path) == os.path.realpath(predict_path):
        raise unwritable(init_path, "the two nets need a file each")
    write_pair(init_path, _encoded(init_net, init_path), predict_path, _encoded(predict_net, predict_path))
