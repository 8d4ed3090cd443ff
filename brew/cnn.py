"""CNNModelHelper, the older style in which layers are methods of the model."""

# The layers take the place of the operators of the same names.
# mypy: disable-error-code="assignment"

from typing import Any

import brew
from netbuilder.graph.operator_defs import DeviceOption
from netbuilder.modeling.initializers import Fill
from netbuilder.modeling.model_helper import ModelHelper
from operators.proto import caffe2_pb2

__all__ = ["CNNModelHelper"]


def _setting(name: str) -> Any:
    """An attribute that is kept in the model's `arg_scope`, where the helpers look for it."""
    return property(lambda model: model.arg_scope.get(name), lambda model, value: model.arg_scope.update({name: value}))


class CNNModelHelper(ModelHelper):
    """`model.Conv(...)` is `brew.conv(model, ...)`, and so on."""

    def __init__(
        self,
        order: str = "NCHW",
        name: str | None = None,
        use_cudnn: bool = True,
        cudnn_exhaustive_search: bool = False,
        ws_nbytes_limit: int | None = None,
        init_params: bool = True,
        skip_sparse_optim: bool = False,
        param_model: ModelHelper | None = None,
    ) -> None:
        if order not in ("NCHW", "NHWC"):
            raise ValueError(f"the order is 'NCHW' or 'NHWC', not {order!r}")
        super().__init__(name or "CNN", init_params, skip_sparse_optim=skip_sparse_optim, param_model=param_model)
        self.order, self.use_cudnn, self.cudnn_exhaustive_search = order, use_cudnn, cudnn_exhaustive_search
        if ws_nbytes_limit:
            self.ws_nbytes_limit = ws_nbytes_limit

    order = _setting("order")
    use_cudnn = _setting("use_cudnn")
    cudnn_exhaustive_search = _setting("cudnn_exhaustive_search")
    ws_nbytes_limit = _setting("ws_nbytes_limit")

    Accuracy = brew.accuracy
    AddWeightDecay = brew.add_weight_decay
    AveragePool = brew.average_pool
    Concat = brew.concat
    Conv = brew.conv
    ConvNd = brew.conv_nd
    ConvTranspose = brew.conv_transpose
    DepthConcat = brew.depth_concat
    Dropout = brew.dropout
    FC = brew.fc
    GroupConv = brew.group_conv
    GroupConv_Deprecated = brew.group_conv_deprecated
    ImageInput = brew.image_input
    InstanceNorm = brew.instance_norm
    Iter = brew.iter
    LRN = brew.lrn
    MaxPool = brew.max_pool
    MaxPoolWithIndex = brew.max_pool_with_index
    PRelu = brew.prelu
    Relu = brew.relu
    Softmax = brew.softmax
    SpatialBN = brew.spatial_bn
    SpatialGN = brew.spatial_gn
    Sum = brew.sum
    Transpose = brew.transpose

    @property
    def XavierInit(self) -> Fill:
        return "XavierFill", {}

    @property
    def MSRAInit(self) -> Fill:
        return "MSRAFill", {}

    @property
    def ZeroInit(self) -> Fill:
        return "ConstantFill", {}

    def ConstantInit(self, value: float) -> Fill:
        return "ConstantFill", {"value": float(value)}  # an int would make the parameter int64

    @property
    def CPU(self) -> caffe2_pb2.DeviceOption:
        return caffe2_pb2.DeviceOption(device_type=caffe2_pb2.CPU)

    @property
    def GPU(self) -> caffe2_pb2.DeviceOption:
        return DeviceOption(caffe2_pb2.CUDA)
