"""Opens the model that the arguments name."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from netbuilder.files.caffe import translator
from netbuilder.files.net_files import load_model, load_net, save_model
from netbuilder.files.predictor_exporter import as_two_nets
from operators.core.errors import NetError, nearest
from operators.core.files.reading import open_to_read
from operators.core.nets import argument, find_argument, nets_within, outputs_of, written_by
from operators.core.nets.declarations import declare_input
from operators.core.nets.fills import PLACEHOLDER, inputs_of
from operators.core.registry import catalogue
from operators.proto.caffe2_pb2 import DeviceOption, NetDef, OperatorDef
from workspace.graph.retargeting import retargeted, unfolded

_DATABASE_SUFFIXES = (".minidb", ".db", ".mdl")


class Model(NamedTuple):
    init: NetDef
    predict: NetDef
    paths: Sequence[str]

    def operators(self) -> Iterator[OperatorDef]:
        return (op for net in (self.init, self.predict) for each in nets_within(net) for op in each.op)

    def device_options(self) -> Iterator[DeviceOption]:
        for net in (self.init, self.predict):
            yield from (op.device_option if op.HasField("device_option") else net.device_option for op in net.op)

    def inputs(self) -> list[str]:
        return inputs_of(self.init, self.predict)

    def on(self, device: DeviceOption | None) -> "Model":
        return self._replace(init=retargeted(self.init, device), predict=retargeted(self.predict, device))

    def giving(self, blobs: Sequence[str]) -> "Model":
        """With these outputs, or else its own, listed in the predict net."""
        known = [*written_by(self.predict.op), *self.predict.external_input]
        for name in blobs:
            if name not in known:
                raise NetError(f"the predict net has no blob '{name}'.{nearest(name, known)}")
        predict = unfolded(self.predict)
        predict.external_output[:] = dict.fromkeys(blobs or outputs_of(predict))
        return self._replace(predict=predict)


def refusal(op: OperatorDef) -> str | None:
    """Why the command line would not run this operator."""
    operator, to_file = catalogue().get(op.type), find_argument(op, "to_file")
    if operator is None:  # it cannot run at all
        return None
    if operator.writes_files or (to_file is not None and (to_file.i or to_file.f)):
        return "writes files"
    return "calls Python" if operator.runs_user_code and operator.wiring is None else None


def database_type(paths: Sequence[str]) -> str | None:
    if len(paths) == 1 and os.path.isfile(os.path.join(paths[0], "data.mdb")):
        return "lmdb"
    return "minidb" if len(paths) == 1 and paths[0].lower().endswith(_DATABASE_SUFFIXES) else None


def _is_caffe_weights(path: str) -> bool:
    return path.lower().endswith(".caffemodel")


def _open_caffe_model(paths: Sequence[str]) -> Model:
    if sorted(map(_is_caffe_weights, paths)) != [False, True]:
        raise NetError("a Caffe model is two files: its .prototxt and its .caffemodel")
    init, predict = translator.load_model(*sorted(paths, key=_is_caffe_weights))
    while init.op and init.op[-1].name == PLACEHOLDER:  # without them, a forgotten input is an error
        fill = init.op.pop()
        declare_input(predict, fill.output[0], np.dtype(np.float32), list(map(int, argument(fill, "shape"))))
    return Model(init, predict, paths)


def is_onnx(paths: Sequence[str]) -> bool:
    """An ONNX model begins with its IR version, whatever its name is."""
    if len(paths) != 1 or database_type(paths):
        return False
    with open_to_read(paths[0]) as file:
        return paths[0].lower().endswith(".onnx") or file.read(1) == b"\x08"


def open_onnx_model(path: str) -> Model:
    from netbuilder.onnx import backend  # onnx is slow to import

    return Model(*backend.onnx_graph_to_caffe2_net(path), [path])


def open_model(paths: Sequence[str]) -> Model:
    """Runs nothing."""
    if len(paths) > 2:
        raise NetError(f"there are {len(paths)} model files, but a model has two at most; inputs follow --input")
    if any(map(_is_caffe_weights, paths)):
        return _open_caffe_model(paths)
    if is_onnx(paths):
        return open_onnx_model(paths[0])
    if len(paths) == 2:
        init, predict = load_model(paths[0], paths[1])
    elif db_type := database_type(paths):
        init, predict = as_two_nets(paths[0], db_type)
    else:
        init, predict = NetDef(), load_net(paths[0])
    return Model(unfolded(init), unfolded(predict), paths)


def open_to_run(paths: Sequence[str]) -> Model:
    model = open_model(paths)
    if refused := sorted({f"{op.type}, which {why}" for op in model.operators() if (why := refusal(op))}):
        raise NetError(f"the command line refuses this model, because it holds {'; '.join(refused)}")
    return model


def refuse_to_overwrite(output: str, sources: Sequence[str | None]) -> None:
    for source in filter(None, sources):
        if os.path.exists(output) and os.path.exists(source) and os.path.samefile(output, source):
            raise NetError(f"the output would overwrite '{source}': give it another name")


def write_nets(model: Model, init_path: str, predict_path: str) -> None:
    for path in init_path, predict_path:
        refuse_to_overwrite(path, model.paths)
    save_model(model.init, model.predict, init_path, predict_path)
