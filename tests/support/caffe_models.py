"""Small Caffe models, with what Caffe's definition of each layer gives."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from google.protobuf import text_format
from scipy import signal, special

from netbuilder import caffe_translator

NetParameter = caffe_translator.caffe_pb2.NetParameter
_rng = np.random.default_rng(0)


def floats(*shape):
    return _rng.standard_normal(shape).astype(np.float32)


def layer(kind, settings="", bottoms="x", tops="y", name="a"):
    wires = [f'bottom: "{each}"' for each in bottoms.split()] + [f'top: "{each}"' for each in tops.split()]
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(wires)} {settings} }}\n'


def weights_of(blobs, old=False):
    """`blobs` lists the arrays of each layer. Old files give every shape four axes."""
    net = NetParameter()
    for name, arrays in blobs.items():
        added = (net.layers if old else net.layer).add(name=name)
        for array in map(np.asarray, arrays):
            sizes = dict(zip(("width", "height", "channels", "num"), (*array.shape[::-1], 1, 1, 1, 1)))
            added.blobs.add(data=array.ravel().tolist(), **(sizes if old else {"shape": {"dim": array.shape}}))
    return net


X = floats(2, 4, 7, 6)
HEAD = 'input: "x" input_shape { dim: [2, 4, 7, 6] }\n'


class Model(NamedTuple):
    layers: str
    expected: Callable[[], np.ndarray]
    blobs: dict = {}  # noqa: RUF012

    def messages(self, old=False):
        return text_format.Parse(HEAD + self.layers, NetParameter()), weights_of(self.blobs or {"none": []}, old)

    def save(self, folder):
        paths = folder / "deploy.prototxt", folder / "weights.caffemodel"
        paths[0].write_text(HEAD + self.layers)
        paths[1].write_bytes(weights_of(self.blobs or {"none": []}).SerializeToString())
        return list(map(str, paths))


def pooled(x, method, kernel, stride, pad, rounding=math.ceil):
    def windows(size):
        starts = [i * stride - pad for i in range(rounding((size + 2 * pad - kernel) / stride) + 1)]
        return [(start, min(start + kernel, size + pad)) for start in starts if start < size]

    def value(top, bottom, left, right):
        cell = x[..., max(top, 0) : bottom, max(left, 0) : right]
        return cell.max((2, 3)) if method == "MAX" else cell.sum((2, 3)) / ((bottom - top) * (right - left))

    cells = [[value(*rows, *columns) for columns in windows(x.shape[3])] for rows in windows(x.shape[2])]
    return np.transpose(cells, (2, 3, 0, 1))


def pooling(method, kernel, stride, pad, rounding=math.ceil):
    mode = "round_mode: FLOOR" * (rounding is math.floor)
    settings = f"pooling_param {{ pool: {method} kernel_size: {kernel} stride: {stride} pad: {pad} {mode} }}"
    return Model(layer("Pooling", settings), lambda: pooled(X, method, kernel, stride, pad, rounding))


def grouped_convolution():
    padded, spread = np.pad(X, [(0, 0), (0, 0), (2, 2), (0, 0)]), np.kron(_FILTERS, [[1, 0], [0, 0]])[..., :-1, :-1]
    planes = [signal.correlate(padded[:, i // 3 * 2 :][:, :2], spread[i : i + 1], "valid") for i in range(6)]
    return np.concatenate(planes, 1)[:, :, ::2] + _SIX[:, None, None]


def across_channels():
    sums = signal.convolve(X * X, np.ones((1, 3, 1, 1)), "same")
    return X * (2 + 0.5 / 3 * sums) ** -0.75


def normalised():
    mean, variance, scale, bias = (array[:, None, None] for array in (_FOUR / 2, _FOUR**2 / 2, _FOUR + 1, -_FOUR))
    return np.maximum((X - mean) / np.sqrt(variance + 0.01) * scale + bias, 0)


_FILTERS, _TAPS, _MATRIX, _SIX, _FOUR = (
    floats(6, 2, 3, 2),
    floats(4, 3, 2, 2),
    floats(6, X[0].size),
    floats(6),
    floats(4),
)
_CHANNELS, _FLAT = _FOUR[:, None, None], X.reshape(2, -1)
_PRODUCT = layer("InnerProduct", "inner_product_param { num_output: 6 }", tops="f")
_OTHER = layer("TanH", tops="t", name="t")

CLASSIFIER = Model(
    _PRODUCT + layer("Dropout", "", "f", "f", "drop") + layer("Softmax", "", "f", name="b"),
    lambda: special.softmax(_FLAT @ _MATRIX.T + _SIX, 1),
    {"a": [_MATRIX, _SIX]},
)
MODELS = {
    "classifier": CLASSIFIER,
    "transposed product": Model(
        layer("InnerProduct", "inner_product_param { num_output: 6 transpose: true bias_term: false }"),
        lambda: _FLAT @ _MATRIX.T,
        {"a": [_MATRIX.T]},
    ),
    "convolution": Model(
        layer(
            "Convolution",
            "convolution_param { num_output: 6 group: 2 kernel_h: 3 kernel_w: 2 pad_h: 2 stride: [2, 1] dilation: 2 }",
        ),
        grouped_convolution,
        {"a": [_FILTERS, _SIX]},
    ),
    "deconvolution": Model(
        layer("Deconvolution", "convolution_param { num_output: 3 kernel_size: 2 stride: 2 bias_term: false }"),
        lambda: np.einsum("nchw,coij->nohiwj", X, _TAPS).reshape(2, 3, 14, 12),
        {"a": [_TAPS]},
    ),
    **{
        f"{method} {window}": pooling(method, *window)
        for method in ("MAX", "AVE")
        for window in ((3, 2, 0), (3, 1, 1), (3, 2, 1), (2, 2, 1), (3, 3, 2))
    },
    "pooling that rounds down": pooling("AVE", 3, 2, 1, math.floor),
    "global pooling": Model(
        layer("Pooling", "pooling_param { pool: AVE global_pooling: true }", tops="p")
        + layer("Softmax", "", "p", name="b"),
        lambda: special.softmax(X.mean((2, 3), keepdims=True), 1),
    ),
    "softmax of images": Model(layer("Softmax"), lambda: special.softmax(X, 1)),
    "softmax of rows": Model(layer("Softmax", "softmax_param { axis: 2 }"), lambda: special.softmax(X, 2)),
    "response across channels": Model(layer("LRN", "lrn_param { local_size: 3 alpha: 0.5 k: 2 }"), across_channels),
    "response within channels": Model(
        layer("LRN", "lrn_param { local_size: 3 alpha: 0.5 norm_region: WITHIN_CHANNEL }"),
        lambda: X * (1 + 0.5 * pooled(X * X, "AVE", 3, 1, 1)) ** -0.75,
    ),
    "batch norm in place": Model(
        layer("BatchNorm", "batch_norm_param { eps: 0.01 use_global_stats: true }")
        + layer("Scale", "scale_param { bias_term: true }", "y", name="b")
        + layer("ReLU", "", "y", name="c"),
        normalised,
        {"a": [_FOUR, _FOUR**2, [2]], "b": [_FOUR + 1, -_FOUR]},
    ),
    "two scales in place": Model(
        layer("Scale") + layer("Scale", "", "y", name="b") + layer("Bias", "", "y", name="c"),
        lambda: X * _CHANNELS * (_CHANNELS + 1) + _CHANNELS,
        {"a": [_FOUR], "b": [_FOUR + 1], "c": [_FOUR]},
    ),
    "scale by a bottom": Model(
        layer("Pooling", "pooling_param { global_pooling: true }", tops="p", name="p")
        + layer("Flatten", "", "p", "f", "f")
        + layer("Scale", "scale_param { axis: 0 }", "x f"),
        lambda: X * X.max((2, 3), keepdims=True),
    ),
    "input changed in place": Model(
        layer("Power", "power_param { power: 2 scale: 3 shift: 1 }", tops="x") + layer("Split", name="b"),
        lambda: (3 * X + 1) ** 2,
    ),
    "sum": Model(_OTHER + layer("Eltwise", "eltwise_param { coeff: [1, -2] }", "x t"), lambda: X - 2 * np.tanh(X)),
    "product": Model(
        _OTHER + layer("Eltwise", "eltwise_param { operation: PROD }", "x t t"), lambda: X * np.tanh(X) ** 2
    ),
    "maximum": Model(
        _OTHER + layer("Eltwise", "eltwise_param { operation: MAX }", "x t"), lambda: np.maximum(X, np.tanh(X))
    ),
    "slices": Model(
        layer("Slice", "slice_param { slice_point: [1, 3] }", tops="p q r")
        + layer("Silence", "", "q", "", "quiet")
        + layer("Concat", "concat_param { axis: -1 }", "r p", name="b"),
        lambda: np.concatenate([X[:, 3:], X[:, :1]], -1),
    ),
    "halves": Model(layer("Slice", tops="p q") + layer("Concat", "", "q p", name="b"), lambda: X[:, [2, 3, 0, 1]]),
    "crop": Model(
        layer("Slice", tops="p q", name="s")
        + layer("Silence", "", "q", "", "quiet")
        + layer("Pooling", "pooling_param { kernel_size: 4 }", "p", "small", "p")
        + layer("Crop", "crop_param { offset: [1, 2] }", "x small"),
        lambda: X[:, :, 1:5, 2:5],
    ),
    "reshape": Model(
        layer("Reshape", "reshape_param { axis: 1 shape { dim: [0, -1, 2] } }"), lambda: X.reshape(2, 4, -1, 2)
    ),
    "flatten": Model(layer("Flatten", "flatten_param { axis: 2 }"), lambda: X.reshape(2, 4, -1)),
    "leak": Model(layer("ReLU", "relu_param { negative_slope: 0.25 }"), lambda: np.maximum(X, X / 4)),
    "learnt leak": Model(layer("PReLU"), lambda: np.where(X > 0, X, X * _CHANNELS), {"a": [_FOUR]}),
    "elu": Model(layer("ELU", "elu_param { alpha: 2 }"), lambda: np.where(X > 0, X, 2 * np.expm1(X))),
    "clip": Model(layer("Clip", "clip_param { min: 0 max: 1 }"), lambda: X.clip(0, 1)),
    "sigmoid": Model(layer("AbsVal") + layer("Sigmoid", "", "y", name="b"), lambda: special.expit(abs(X))),
}
