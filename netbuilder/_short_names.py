"""The public modules, by the names that `from netbuilder import ...` takes: see docs/api.md."""

from netbuilder._caffe2_names import MODULES as _CAFFE2_MODULES

MODULES = {
    **{name.rpartition(".")[2]: home for name, home in _CAFFE2_MODULES.items() if ".onnx." not in name},
    "checkpoint": "netbuilder.files.checkpoint",
    "command_line": "netbuilder.command_line",
    "distributed": "netbuilder.distributed",
    "files": "netbuilder.files",
    "functional": "netbuilder.functional",
    "onnx": "netbuilder.onnx",  # holds `backend` and `frontend`
    "quantisation": "netbuilder.modeling.quantisation",
    "schedules": "netbuilder.training.schedules",
    "stages": "netbuilder.training.stages",
    "tensorboard": "netbuilder.tools.display.tensorboard",
    "trainable": "netbuilder.modeling.trainable",
}
