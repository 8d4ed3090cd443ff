# Written by `python scripts/write_public_surface.py`.
# ruff: noqa: I001
from brew.rnn import attention as attention
import brew as brew
from operators.proto import caffe2_pb2 as caffe2_pb2
from netbuilder.files import checkpoint as checkpoint
from brew import cnn as cnn
from netbuilder import command_line as command_line
from netbuilder.modeling import context as context
from netbuilder.control_flow import control as control
from netbuilder import core as core
from brew.rnn import crf as crf
from netbuilder import data as data
from netbuilder.distributed import data_parallel_model as data_parallel_model
from netbuilder import distributed as distributed
from netbuilder.tools import dyndep as dyndep
from netbuilder.tools import experiment_util as experiment_util
from netbuilder import files as files
from netbuilder import functional as functional
from netbuilder.tools import gradient_checker as gradient_checker
from netbuilder.training import gradient_clipping as gradient_clipping
from brew.rnn import gru_cell as gru_cell
from netbuilder.tools import hypothesis_test_util as hypothesis_test_util
from netbuilder.modeling import initializers as initializers
from netbuilder.records.layers import layer_model_helper as layer_model_helper
from netbuilder.records.layers import layer_model_instantiator as layer_model_instantiator
from netbuilder.records.layers import layers as layers
from netbuilder.distributed import measures as measures
from netbuilder.tools.memory import memonger as memonger
from operators.proto import metanet_pb2 as metanet_pb2
from netbuilder.files import mobile_exporter as mobile_exporter
from netbuilder.modeling import model_helper as model_helper
from netbuilder.modeling import modifier_context as modifier_context
from netbuilder.distributed import muji as muji
from netbuilder.control_flow import net_builder as net_builder
from netbuilder.graph import net_drawer as net_drawer
from netbuilder.modeling import net_modifier as net_modifier
from netbuilder.tools.display import net_printer as net_printer
from netbuilder.records.layers import normalizer as normalizer
from netbuilder.records.layers import normalizer_context as normalizer_context
from netbuilder import onnx as onnx
import operators as operators
from netbuilder.training import optimizer as optimizer
from netbuilder.modeling import optimizer_context as optimizer_context
from netbuilder.modeling import parameter_info as parameter_info
from netbuilder.modeling import parameter_sharing as parameter_sharing
from netbuilder.files import predictor_constants as predictor_constants
from operators.proto import predictor_consts_pb2 as predictor_consts_pb2
from netbuilder.files import predictor_exporter as predictor_exporter
from netbuilder.files import predictor_py_utils as predictor_py_utils
from netbuilder.modeling import quantisation as quantisation
from netbuilder.control_flow import recurrent as recurrent
from netbuilder.training import regularizer as regularizer
from netbuilder.modeling import regularizer_context as regularizer_context
from brew.models import resnet as resnet
from brew.rnn import rnn_cell as rnn_cell
from netbuilder.records.layers import sampling_trainable_mixin as sampling_trainable_mixin
from netbuilder.training import schedules as schedules
from netbuilder.records import schema as schema
from workspace import scope as scope
from brew.models import shufflenet as shufflenet
from netbuilder.training import stages as stages
from netbuilder.records.layers import tags as tags
from netbuilder.tools.display import tensorboard as tensorboard
from netbuilder.tools import test_util as test_util
from netbuilder.tools import timeout_guard as timeout_guard
from netbuilder import trainable as trainable
from netbuilder.tools import utils as utils
from netbuilder.tools.display import visualize as visualize
import workspace as workspace

__version__: str
