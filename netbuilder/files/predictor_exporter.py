"""A predictor in one database: its parameters, and a MetaNetDef that holds its nets.

The file is a Save of the parameters and of the string blob `!!META_NET_DEF`, whose parts `predictor_py_utils` reads.
"""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from netbuilder.files.constants import unlisted_constants, unlisted_statistics
from netbuilder.files.predictor_constants import predictor_constants as keys
from netbuilder.files.predictor_py_utils import AddBlobs, AddNet, GetBlobsByTypePrefix, GetNet, get_comp_name
from netbuilder.graph.net import Net
from operators.core.errors import BadInput, NetError
from operators.core.files.atomic import FileError, FilePath
from operators.core.files.messages import check_net, parse, serialized
from operators.core.files.reading import unreadable
from operators.core.nets import make_op, read_from_outside, written_by
from operators.proto import metanet_pb2
from operators.proto.caffe2_pb2 import DeviceOption, NetDef, OperatorDef
from operators.storage.reader import DBReader
from operators.storage.saving import read_blobs
from workspace.current import current
from workspace.graph.protos import as_proto, blob_name
from workspace.graph.retargeting import retargeted
from workspace.scope import CurrentDeviceScope
from workspace.store import Workspace

__all__ = [
    "PredictorExportMeta",
    "get_meta_net_def",
    "get_predictor_exporter_helper",
    "load_from_db",
    "prepare_prediction_net",
    "save_to_db",
    "set_model_info",
]


@dataclass
class PredictorExportMeta:
    """What to export. The shapes of inputs and outputs come from `shapes`, or else from the workspace."""

    predict_net: Any
    parameters: Sequence[Any]
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    shapes: Mapping[Any, Sequence[int]] | None = None
    name: str = ""
    extra_init_net: Any = None
    global_init_net: Any = None
    net_type: str | None = None
    num_workers: int | None = None
    trainer_prefix: str | None = None

    def __post_init__(self) -> None:
        self.predict_net = as_proto(self.predict_net, NetDef)
        self.parameters, self.inputs, self.outputs = map(_names, (self.parameters, self.inputs, self.outputs))
        self.shapes = {blob_name(name): shape for name, shape in (self.shapes or {}).items()}
        if twice := [name for name, count in Counter(self.inputs).items() if count > 1]:
            raise AssertionError(f"the input '{twice[0]}' is listed twice")
        if both := set(self.parameters) & {*self.inputs, *self.outputs}:
            raise AssertionError(f"'{min(both)}' is a parameter, so it cannot be an input or an output too")

    def inputs_name(self) -> str:
        return get_comp_name(keys.INPUTS_BLOB_TYPE, self.name)

    def outputs_name(self) -> str:
        return get_comp_name(keys.OUTPUTS_BLOB_TYPE, self.name)

    def parameters_name(self) -> str:
        return get_comp_name(keys.PARAMETERS_BLOB_TYPE, self.name)

    def global_init_name(self) -> str:
        return get_comp_name(keys.GLOBAL_INIT_NET_TYPE, self.name)

    def predict_init_name(self) -> str:
        return get_comp_name(keys.PREDICT_INIT_NET_TYPE, self.name)

    def predict_net_name(self) -> str:
        return get_comp_name(keys.PREDICT_NET_TYPE, self.name)

    def train_init_plan_name(self) -> str:
        return self._plan_name(keys.TRAIN_INIT_PLAN_TYPE)

    def train_plan_name(self) -> str:
        return self._plan_name(keys.TRAIN_PLAN_TYPE)

    def _plan_name(self, key: str) -> str:
        return (f"{self.trainer_prefix}_" if self.trainer_prefix else "") + get_comp_name(key, self.name)


def _names(blobs: Iterable[Any]) -> list[str]:
    return list(map(blob_name, blobs))


def _ops_of(net: Any) -> list[OperatorDef]:
    return [] if net is None else list(as_proto(net, NetDef).op)


def _parameters(meta: PredictorExportMeta, workspace: Workspace) -> list[str]:
    made = written_by(_ops_of(meta.extra_init_net) + _ops_of(meta.global_init_net))
    listed = list(dict.fromkeys(meta.parameters))
    known = {*listed, *meta.inputs, *meta.outputs, *made}
    unlisted = [*unlisted_statistics(meta.predict_net, known), *unlisted_constants(meta.predict_net, known, workspace)]
    return listed + list(dict.fromkeys(unlisted))


def _shape_of(name: str, meta: PredictorExportMeta, workspace: Workspace) -> Sequence[int]:
    shape = (meta.shapes or {}).get(name)
    if shape is None and workspace.has_blob(name):
        shape = getattr(workspace.read(name), "shape", None)
    if shape is None:
        raise NetError(f"the shape of '{name}' is not known: give it in `shapes`, or run the net first")
    return shape


def _net(name: str, ops: list[OperatorDef], outputs: Sequence[str] = ()) -> NetDef:
    return NetDef(name=name, op=ops, external_input=read_from_outside(ops), external_output=outputs)


def get_meta_net_def(
    predictor_export_meta: PredictorExportMeta, ws: Workspace | None = None, db_type: str | None = None
) -> Any:
    meta, described = predictor_export_meta, metanet_pb2.MetaNetDef()
    parameters, ends = _parameters(meta, ws or current()), list(dict.fromkeys([*meta.inputs, *meta.outputs]))
    fills = [
        make_op("ConstantFill", [], [name], shape=_shape_of(name, meta, ws or current()), value=0.0) for name in ends
    ]
    load = make_op("Load", [keys.PREDICTOR_DBREADER], parameters)
    predict = NetDef(name=meta.predict_net.name or "predict", type=meta.net_type, num_workers=meta.num_workers)
    predict.MergeFrom(NetDef(op=meta.predict_net.op, arg=meta.predict_net.arg, external_output=meta.outputs))
    predict.external_input.extend(dict.fromkeys([*meta.inputs, *parameters, *read_from_outside(predict.op)]))
    if meta.predict_net.HasField("device_option"):
        predict.device_option.CopyFrom(meta.predict_net.device_option)
    AddNet(described, meta.predict_init_name(), _net("predict-init", fills + _ops_of(meta.extra_init_net)))
    AddNet(described, meta.global_init_name(), _net("global-init", [load, *_ops_of(meta.global_init_net)], parameters))
    AddNet(described, meta.predict_net_name(), predict)
    AddBlobs(described, meta.parameters_name(), parameters)
    AddBlobs(described, meta.inputs_name(), meta.inputs)
    AddBlobs(described, meta.outputs_name(), meta.outputs)
    return described


def get_predictor_exporter_helper(submodelNetName: str) -> PredictorExportMeta:
    """An empty description, for the names of a model's parts."""
    return PredictorExportMeta(NetDef(name=submodelNetName), [], [], [], name=submodelNetName)


def set_model_info(meta_net_def: Any, project_str: str, model_class_str: str, version: str) -> None:
    info = meta_net_def.modelInfo
    info.project, info.modelClass, info.version = project_str, model_class_str, version


def save_to_db(
    db_type: str, db_destination: FilePath, predictor_export_meta: PredictorExportMeta, use_ideep: bool = False
) -> None:
    """Writes the predictor atomically, with the constants and batch-norm statistics that `parameters` leaves out."""
    if use_ideep:
        raise NetError("use_ideep is not supported")
    current().feed_blob(keys.META_NET_DEF, serialized(get_meta_net_def(predictor_export_meta)))
    blobs, path = [keys.META_NET_DEF, *_parameters(predictor_export_meta, current())], os.fspath(db_destination)
    current().run_operator(make_op("Save", blobs, [], db=path, db_type=db_type, absolute_path=1))


def _open(filename: FilePath, db_type: str, device_option: DeviceOption | None) -> tuple[DBReader, bytes, Any]:
    reader = DBReader(db_type, os.fspath(filename))
    saved = read_blobs(reader.records, [keys.META_NET_DEF])[0].get(keys.META_NET_DEF)
    if saved is None or not isinstance(content := saved.value(), bytes):
        raise unreadable(filename, f"it is truncated, or is not a predictor: it has no '{keys.META_NET_DEF}'")
    try:
        described = parse(metanet_pb2.MetaNetDef, content)
        for entry in described.nets:
            check_net(entry.value)
    except BadInput as problem:
        raise unreadable(filename, problem) from None
    if device_option is None:
        return reader, content, described
    for entry in described.nets:
        entry.value.CopyFrom(retargeted(entry.value, device_option))
        for op in entry.value.op:
            if not op.HasField("device_option"):  # as in Caffe2: scripts copy these operators into other nets
                op.device_option.CopyFrom(entry.value.device_option)
    return reader, content, described


def load_from_db(filename: FilePath, db_type: str, device_option: DeviceOption | None = None) -> Any:
    """The MetaNetDef. The database stays open in the workspace, for its global init net to load from."""
    reader, content, described = _open(filename, db_type, device_option or CurrentDeviceScope())
    current().store(keys.PREDICTOR_DBREADER, reader)
    current().store(keys.META_NET_DEF, content)
    return described


def _net_under(key: str, described: Any, filename: FilePath) -> NetDef:
    """A predictor that was exported with a `name` has it in each key."""
    named = [entry.value for entry in described.nets if isinstance(entry.key, str) and entry.key.startswith(key)]
    net = GetNet(described, key) or (named[0] if len(named) == 1 else None)
    if net is None:
        raise unreadable(filename, f"it has {len(named)} nets for {key}: pick from those that load_from_db gives")
    return net


def _nets_of(described: Any, filename: FilePath) -> list[NetDef]:
    in_order = keys.GLOBAL_INIT_NET_TYPE, keys.PREDICT_INIT_NET_TYPE, keys.PREDICT_NET_TYPE
    return [_net_under(key, described, filename) for key in in_order]


def as_two_nets(filename: FilePath, db_type: str) -> tuple[NetDef, NetDef]:
    """An init net that loads the parameters from the database, and the predict net."""
    described = _open(filename, db_type, None)[2]
    loading, filling, predict = _nets_of(described, filename)
    opening = make_op("CreateDB", [], [keys.PREDICTOR_DBREADER], db=os.fspath(filename), db_type=db_type)
    ends = {*predict.external_output, *GetBlobsByTypePrefix(described, keys.INPUTS_BLOB_TYPE)}
    extras = [op for op in filling.op if not ends.issuperset(op.output)]
    return NetDef(name="init", op=[opening, *loading.op, *extras]), predict


def _rehearse(init_nets: Sequence[NetDef], net: Net, given: Mapping[str, Any]) -> dict[str, Any]:
    """What the init nets make. They run in a workspace of their own, so that a failure changes no blob."""
    workspace, staged = current(), Workspace(root_folder=current().root_folder)
    outside = read_from_outside(op for each in (*init_nets, net.Proto()) for op in each.op)
    borrowed = {name: workspace.read(name) for name in outside if name not in given and workspace.has_blob(name)}
    for name, value in {**borrowed, **given}.items():
        staged.store(name, value)
    for each in init_nets:
        staged.run_net_once(each)
    staged.create_net(net)
    return {name: staged.read(name) for name in [*given, *written_by(op for each in init_nets for op in each.op)]}


def prepare_prediction_net(filename: FilePath, db_type: str, device_option: DeviceOption | None = None) -> Net:
    """Loads the parameters, and creates and returns the predict net. A device, given or in scope, overrides its own."""
    reader, content, described = _open(filename, db_type, device_option or CurrentDeviceScope())
    *init_nets, predict = _nets_of(described, filename)
    net = Net(predict)
    try:
        values = _rehearse(init_nets, net, {keys.PREDICTOR_DBREADER: reader, keys.META_NET_DEF: content})
    except NetError as problem:
        raise FileError(f"cannot load the predictor '{os.fspath(filename)}': {problem}") from None
    for name, value in values.items():
        current().create_blob(name).replace(value)
    current().create_net(net, overwrite=True)
    return net
