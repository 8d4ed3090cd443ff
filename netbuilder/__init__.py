"""The language for building nets: `from netbuilder import core, model_helper, optimizer`. See docs/api.md."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

import _netbuilder_guard  # noqa: F401
from netbuilder._short_names import MODULES as _MODULES

if TYPE_CHECKING:
    from netbuilder import command_line as command_line
    from netbuilder import core as core
    from netbuilder import distributed as distributed
    from netbuilder import files as files
    from netbuilder import functional as functional
    from netbuilder import onnx as onnx
    from netbuilder.control_flow import control as control
    from netbuilder.control_flow import net_builder as net_builder
    from netbuilder.control_flow import recurrent as recurrent
    from netbuilder.distributed import data_parallel_model as data_parallel_model
    from netbuilder.distributed import muji as muji
    from netbuilder.files import checkpoint as checkpoint
    from netbuilder.files import mobile_exporter as mobile_exporter
    from netbuilder.files import predictor_constants as predictor_constants
    from netbuilder.files import predictor_exporter as predictor_exporter
    from netbuilder.files import predictor_py_utils as predictor_py_utils
    from netbuilder.modeling import initializers as initializers
    from netbuilder.modeling import model_helper as model_helper
    from netbuilder.modeling import optimizer_context as optimizer_context
    from netbuilder.modeling import parameter_info as parameter_info
    from netbuilder.modeling import parameter_sharing as parameter_sharing
    from netbuilder.modeling import quantisation as quantisation
    from netbuilder.modeling import trainable as trainable
    from netbuilder.tools import dyndep as dyndep
    from netbuilder.tools import experiment_util as experiment_util
    from netbuilder.tools import gradient_checker as gradient_checker
    from netbuilder.tools import test_util as test_util
    from netbuilder.tools import timeout_guard as timeout_guard
    from netbuilder.tools import utils as utils
    from netbuilder.tools.display import net_drawer as net_drawer
    from netbuilder.tools.display import net_printer as net_printer
    from netbuilder.tools.display import tensorboard as tensorboard
    from netbuilder.tools.display import visualize as visualize
    from netbuilder.tools.memory import memonger as memonger
    from netbuilder.training import gradient_clipping as gradient_clipping
    from netbuilder.training import optimizer as optimizer
    from netbuilder.training import regularizer as regularizer
    from netbuilder.training import schedules as schedules
    from netbuilder.training import stages as stages
    from operators.proto import caffe2_pb2 as caffe2_pb2
    from operators.proto import metanet_pb2 as metanet_pb2
    from operators.proto import predictor_consts_pb2 as predictor_consts_pb2
    from workspace import scope as scope

__version__ = "0.1.0"

# `import *` would fail on tensorboard, which needs an optional package.
__all__ = ["__version__", *sorted(_MODULES.keys() - {"tensorboard", "_import_c_extension"})]


def __getattr__(name: str) -> ModuleType:
    if name not in _MODULES:
        raise AttributeError(f"module 'netbuilder' has no attribute '{name}'")
    return importlib.import_module(_MODULES[name])


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
