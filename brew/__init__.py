"""Layer helpers: `brew.fc(model, "x", "y", 4, 2)` adds an operator to a model, and creates its parameters."""

from collections.abc import Callable
from typing import Any

import _netbuilder_guard  # noqa: F401
from brew import control_flow, registry
from brew.helpers.activations import dropout, gelu, prelu, relu, softmax, tanh
from brew.helpers.attention import attention
from brew.helpers.convolution import conv, conv_nd, conv_transpose, group_conv, group_conv_deprecated
from brew.helpers.embeddings import embedding
from brew.helpers.inputs import db_input, image_input
from brew.helpers.linear import batch_mat_mul, elementwise_linear, fc, mat_mul
from brew.helpers.measures import auc, log_loss
from brew.helpers.normalization import (
    instance_norm,
    layer_norm,
    lrn,
    moments_with_running_stats,
    spatial_bn,
    spatial_gn,
)
from brew.helpers.pooling import average_pool, max_pool, max_pool_with_index
from brew.helpers.tensors import (
    arg_min,
    concat,
    depth_concat,
    fused_8bit_rowwise_quantized_to_float,
    reduce_sum,
    sparse_lengths_sum_4bit_rowwise_sparse,
    sub,
    sum,
    transpose,
)
from brew.helpers.training import accuracy, add_weight_decay, iter
from brew.registry import Register, arg_scope, has_helper

__all__ = [
    "Register",
    "accuracy",
    "add_weight_decay",
    "arg_min",
    "arg_scope",
    "attention",
    "auc",
    "average_pool",
    "batch_mat_mul",
    "concat",
    "cond",
    "conv",
    "conv_nd",
    "conv_transpose",
    "db_input",
    "depth_concat",
    "dropout",
    "elementwise_linear",
    "embedding",
    "fc",
    "fused_8bit_rowwise_quantized_to_float",
    "gelu",
    "group_conv",
    "group_conv_deprecated",
    "has_helper",
    "image_input",
    "instance_norm",
    "iter",
    "layer_norm",
    "log_loss",
    "loop",
    "lrn",
    "mat_mul",
    "max_pool",
    "max_pool_with_index",
    "moments_with_running_stats",
    "prelu",
    "reduce_sum",
    "relu",
    "softmax",
    "sparse_lengths_sum_4bit_rowwise_sparse",
    "spatial_bn",
    "spatial_gn",
    "sub",
    "sum",
    "tanh",
    "transpose",
]

cond = registry.helper(control_flow.cond)
loop = registry.helper(control_flow.loop)


def __getattr__(name: str) -> Callable[..., Any]:
    return registry.find_helper(name)  # those that scripts have registered
