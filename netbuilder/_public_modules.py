"""Every public module: the name that users import, and where it lives.

To add one, add its line here and its name to docs/api.md, then run `python scripts/write_public_surface.py`.
"""

HOMES = {
    "caffe2.proto.caffe2_pb2": "operators.proto.caffe2_pb2",
    "caffe2.proto.metanet_pb2": "operators.proto.metanet_pb2",
    "caffe2.proto.predictor_consts_pb2": "operators.proto.predictor_consts_pb2",
    "caffe2.python._import_c_extension": "workspace.C",
    "caffe2.python.attention": "brew.rnn.attention",
    "caffe2.python.brew": "brew",
    "caffe2.python.caffe_translator": "netbuilder.files.caffe.translator",
    "caffe2.python.cnn": "brew.cnn",
    "caffe2.python.context": "netbuilder.modeling.context",
    "caffe2.python.control": "netbuilder.control_flow.control",
    "caffe2.python.core": "netbuilder.core",
    "caffe2.python.crf": "brew.rnn.crf",
    "caffe2.python.data_parallel_model": "netbuilder.distributed.data_parallel_model",
    "caffe2.python.dyndep": "netbuilder.tools.dyndep",
    "caffe2.python.experiment_util": "netbuilder.tools.experiment_util",
    "caffe2.python.gradient_checker": "netbuilder.tools.gradient_checker",
    "caffe2.python.gru_cell": "brew.rnn.gru_cell",
    "caffe2.python.hypothesis_test_util": "netbuilder.tools.hypothesis_test_util",
    "caffe2.python.layer_model_helper": "netbuilder.records.layers.layer_model_helper",
    "caffe2.python.layer_model_instantiator": "netbuilder.records.layers.layer_model_instantiator",
    "caffe2.python.layers.layers": "netbuilder.records.layers.layers",
    "caffe2.python.layers.sampling_trainable_mixin": "netbuilder.records.layers.sampling_trainable_mixin",
    "caffe2.python.layers.tags": "netbuilder.records.layers.tags",
    "caffe2.python.memonger": "netbuilder.tools.memory.memonger",
    "caffe2.python.model_helper": "netbuilder.modeling.model_helper",
    "caffe2.python.modeling.gradient_clipping": "netbuilder.training.gradient_clipping",
    "caffe2.python.modeling.initializers": "netbuilder.modeling.initializers",
    "caffe2.python.modeling.net_modifier": "netbuilder.modeling.net_modifier",
    "caffe2.python.modeling.parameter_info": "netbuilder.modeling.parameter_info",
    "caffe2.python.modeling.parameter_sharing": "netbuilder.modeling.parameter_sharing",
    "caffe2.python.models.resnet": "brew.models.resnet",
    "caffe2.python.models.shufflenet": "brew.models.shufflenet",
    "caffe2.python.modifier_context": "netbuilder.modeling.modifier_context",
    "caffe2.python.muji": "netbuilder.distributed.muji",
    "caffe2.python.net_builder": "netbuilder.control_flow.net_builder",
    "caffe2.python.net_drawer": "netbuilder.graph.net_drawer",
    "caffe2.python.net_printer": "netbuilder.tools.display.net_printer",
    "caffe2.python.normalizer": "netbuilder.records.layers.normalizer",
    "caffe2.python.normalizer_context": "netbuilder.records.layers.normalizer_context",
    "caffe2.python.onnx.backend": "netbuilder.onnx.backend",
    "caffe2.python.onnx.backend_rep": "netbuilder.onnx.backend_rep",
    "caffe2.python.onnx.error": "netbuilder.onnx.error",
    "caffe2.python.onnx.frontend": "netbuilder.onnx.frontend",
    "caffe2.python.onnx.helper": "netbuilder.onnx.helper",
    "caffe2.python.onnx.workspace": "netbuilder.onnx.workspace",
    "caffe2.python.optimizer": "netbuilder.training.optimizer",
    "caffe2.python.optimizer_context": "netbuilder.modeling.optimizer_context",
    "caffe2.python.predictor.mobile_exporter": "netbuilder.files.mobile_exporter",
    "caffe2.python.predictor.predictor_exporter": "netbuilder.files.predictor_exporter",
    "caffe2.python.predictor.predictor_py_utils": "netbuilder.files.predictor_py_utils",
    "caffe2.python.predictor_constants": "netbuilder.files.predictor_constants",
    "caffe2.python.recurrent": "netbuilder.control_flow.recurrent",
    "caffe2.python.regularizer": "netbuilder.training.regularizer",
    "caffe2.python.regularizer_context": "netbuilder.modeling.regularizer_context",
    "caffe2.python.rnn_cell": "brew.rnn.rnn_cell",
    "caffe2.python.schema": "netbuilder.records.schema",
    "caffe2.python.scope": "workspace.scope",
    "caffe2.python.test_util": "netbuilder.tools.test_util",
    "caffe2.python.timeout_guard": "netbuilder.tools.timeout_guard",
    "caffe2.python.utils": "netbuilder.tools.utils",
    "caffe2.python.visualize": "netbuilder.tools.display.visualize",
    "caffe2.python.workspace": "workspace",
    "netbuilder.checkpoint": "netbuilder.files.checkpoint",
    "netbuilder.command_line": "netbuilder.command_line",
    "netbuilder.data": "netbuilder.data",
    "netbuilder.distributed": "netbuilder.distributed",
    "netbuilder.files": "netbuilder.files",
    "netbuilder.functional": "netbuilder.functional",
    "netbuilder.measures": "netbuilder.distributed.measures",
    "netbuilder.onnx": "netbuilder.onnx",
    "netbuilder.operators": "operators",
    "netbuilder.quantisation": "netbuilder.modeling.quantisation",
    "netbuilder.schedules": "netbuilder.training.schedules",
    "netbuilder.stages": "netbuilder.training.stages",
    "netbuilder.tensorboard": "netbuilder.tools.display.tensorboard",
    "netbuilder.trainable": "netbuilder.trainable",
}

# The last words of these names, such as `onnx.workspace`, would mislead on their own.
_ONLY_IN_FULL = ("caffe2.python.onnx.",)

# Caffe2 spreads some modules of ours over many: each of these is one more name for the whole.
_PARTS = {
    "caffe2.python.{}": ("crf_predict", "brew.rnn.crf"),
    "caffe2.python.helpers.{}": (
        """algebra arg_scope array_helpers control_ops conv db_input dropout elementwise_linear fc nonlinearity
        normalization pooling quantization tools train""",
        "brew",
    ),
    "caffe2.python.layers.{}": (
        """batch_huber_loss batch_lr_loss batch_mse_loss batch_normalization batch_sigmoid_cross_entropy_loss
        batch_softmax_loss concat dropout fc fc_without_bias functional layer_normalization pairwise_similarity
        sparse_feature_hash sparse_lookup split""",
        "netbuilder.records.layers.layers",
    ),
}

CAFFE2_NAMES = {name: home for name, home in HOMES.items() if name.startswith("caffe2.")}
CAFFE2_NAMES |= {path.format(part): home for path, (parts, home) in _PARTS.items() for part in parts.split()}
# What `from netbuilder import ...` takes.
SHORT_NAMES = {name.rpartition(".")[2]: home for name, home in HOMES.items() if not name.startswith(_ONLY_IN_FULL)}
