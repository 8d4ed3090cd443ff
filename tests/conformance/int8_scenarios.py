"""Int8 operators on seeded inputs, at several scales, zero points and shapes.

Run this file with the original Caffe2 to record its results again.
"""

import zlib
from pathlib import Path

import numpy as np
from caffe2.python import core, workspace

RESULTS = Path(__file__).with_suffix(".npz")
SEEDS = range(4)
DNNLOWP = {"engine": "DNNLOWP"}


class Case:
    """An init net of weights, and a net that quantises what is fed and computes `y`."""

    def __init__(self, name, seed):
        self.rng = np.random.RandomState([zlib.crc32(name.encode()), seed])
        self.init, self.net, self.feeds, self.grids = core.Net("init"), core.Net("net"), {}, {}

    def pick(self, *choices):
        return choices[self.rng.randint(len(choices))]

    def grid(self, scale, zero=None):
        zero = self.pick(0, 37, 101, 140) if zero is None else zero
        return {"Y_scale": float(np.float32(scale * self.rng.uniform(0.7, 1.4))), "Y_zero_point": zero}

    def named(self, grid):
        self.grids[f"t{len(self.grids)}"] = grid
        return list(self.grids)[-1]

    def floats(self, values):
        name = self.named(None)
        self.feeds[name] = np.float32(values)
        return name

    def input(self, *shape, grid=None):
        grid = grid or self.grid(self.pick(0.004, 0.05, 1.5))
        values = (self.rng.randint(0, 256, shape) - grid["Y_zero_point"]) * grid["Y_scale"]
        return self.op("Quantize", [self.floats(values)], **grid)

    def image(self, channels=None):
        return self.input(self.pick(1, 2), self.pick(5, 8), self.pick(6, 7), channels or self.pick(3, 8, 19))

    def weights(self, x, shape, outputs, terms, spread=128):
        """W and the bias, and a grid on which most results do not saturate."""
        grid, codes = self.grid(0.01, self.pick(101, 128, 140)), self.rng.randint(128 - spread, 128 + spread, shape)
        step = grid["Y_scale"] * self.grids[x]["Y_scale"]
        w, b = self.named(grid), self.named(None)
        self.init.Int8GivenTensorFill([], w, shape=shape, values=codes.astype(np.uint8).tobytes(), **grid)
        values = self.rng.randint(-9000, 9000, outputs).tolist()
        self.init.Int8GivenIntTensorFill([], b, shape=[outputs], values=values, Y_scale=step, Y_zero_point=0)
        return w, b, self.grid(step * (2 * spread * terms**0.5 + 20 * terms), self.pick(90, 128))

    def op(self, kind, inputs, more_outputs=(), **arguments):
        y = self.named({name: value for name, value in arguments.items() if name.startswith("Y_")})
        getattr(self.net, "Int8" + kind)(inputs, [y, *more_outputs], **arguments)
        return y

    def near(self, x):
        return self.grid(self.grids[x]["Y_scale"], self.grids[x]["Y_zero_point"] + 9)

    def run(self, y):
        for name, values in self.feeds.items():
            workspace.FeedBlob(name, values)
        workspace.RunNetOnce(self.init)
        workspace.CreateNet(self.net)
        workspace.RunNet(self.net)
        try:
            return workspace.FetchInt8Blob(y)
        except (AssertionError, RuntimeError):
            return workspace.FetchBlob(y), 0, 0


def conv(c, kind="Conv", x=None, channels=None, group=1, filters=None, spread=128, **more):
    channels, filters = channels or group * c.pick(3, 8, 13), filters or group * c.pick(5, 24)
    x, kernel = x or c.image(channels), more.pop("kernel", None) or c.pick(1, 3)
    shape = [filters, kernel, kernel, channels // group]
    w, b, grid = c.weights(x, shape, filters, kernel**2 * channels // group, spread)
    window = {"kernel": kernel, "stride": c.pick(1, 2), "pad": c.pick(0, kernel // 2), "group": group, "order": "NHWC"}
    return c.op(kind, [x, w, b], **{**window, **grid, **more})


def conv_transpose(c):
    channels, filters, kernel, stride = c.pick(3, 8), c.pick(2, 9), c.pick(2, 3), c.pick(1, 2)
    x = c.image(channels)
    w, b, grid = c.weights(x, [channels, kernel, kernel, filters], filters, kernel * channels)
    window = {"kernel": kernel, "stride": stride, "pad": c.pick(0, 1), "adj": c.pick(0, stride - 1)}
    return c.op("ConvTranspose", [x, w, b], order="NHWC", **window, **grid)


def fully_connected(c, x=None, features=None, packs=False, float_bias=False, spread=128, **more):
    features, outputs = features or c.pick(3, 30, 300), c.pick(2, 17, 70)
    x = x or c.input(*c.pick((1, features), (7, features), (2, 1, 1, features)))
    w, b, grid = c.weights(x, [outputs, features], outputs, features, spread)
    if packs:
        w = c.init.Int8FCPackWeight(w, w + "_packed", **DNNLOWP)
    if float_bias:
        b = c.floats(c.rng.randn(outputs) * 20 * grid["Y_scale"])
    return c.op("FC", [x, w, b], **grid, **more)


def pool(c, kind, **more):
    x, kernel = c.image(), c.pick(2, 3)
    window = (
        more if "global_pooling" in more else {"kernel": kernel, "stride": c.pick(1, 2), "pad": c.pick(0, 1), **more}
    )
    return c.op(kind, [x], order="NHWC", **window, **(c.grids[x] if "Max" in kind else c.near(x)))


def total(c, kind, count=2, **more):
    shape, scale = c.pick((37,), (2, 3, 4, 5)), c.pick(0.01, 2)
    return c.op(kind, [c.input(*shape, grid=c.grid(scale)) for _ in range(count)], **c.grid(2 * scale, 120), **more)


def moved(c, kind, channels=None, **more):
    x = c.image(channels)
    return c.op(kind, [x], **c.grids[x], **more)


def joined(c, **more):
    x = c.input(2, 3, 4, 5)
    return c.op("Concat", [x, c.input(2, 3, 4, 5, grid=c.grids[x])], **c.grids[x], **more)


def probabilities(c, kind):
    x = c.input(*c.pick((3, 10), (2, 81), (2, 3, 1, 4)), grid=c.grid(c.pick(0.02, 0.1), 128))
    return c.op(kind, [x], Y_scale=1 / 256, Y_zero_point=0)


def leaky_relu(c):
    x = c.image()
    return c.op("LeakyRelu", [x], alpha=c.pick(0.01, 0.3), **c.near(x))


def roi_align(c):
    x, corners = c.input(1, 9, 11, c.pick(3, 8)), c.rng.uniform(0, 8, (3, 2))
    rois = c.floats(np.hstack([np.zeros((3, 1)), corners, corners + c.rng.uniform(3, 8, (3, 2))]))
    bins = {"pooled_h": 2, "pooled_w": 3, "spatial_scale": 0.5, "sampling_ratio": c.pick(0, 2)}
    return c.op("RoIAlign", [x, rois], order="NHWC", **bins, **c.near(x))


def quantised(c, **more):
    return c.op("Quantize", [c.floats(c.rng.randn(*c.pick((67,), (2, 3, 5))) * 3 + c.pick(0, 4))], **more)


def mobile_block(c):
    """As in the zoo's MobileNet: widen, filter each channel, narrow, and add the input."""
    x, same = c.image(8), {"stride": 1, "pad": 0, "kernel": 1}
    wide = conv(c, "ConvRelu", x, 8, filters=24, **same)
    filtered = conv(c, "ConvRelu", wide, 24, group=24, filters=24, kernel=3, stride=1, pad=1)
    narrow = conv(c, "Conv", filtered, 24, filters=8, **same)
    y = c.op("Sum", [x, narrow], **c.grid(c.grids[x]["Y_scale"] + c.grids[narrow]["Y_scale"], 128))
    return fully_connected(c, c.op("AveragePool", [y], global_pooling=1, order="NHWC", **c.near(y)), 8)


# Without VNNI, DNNLOWP saturates on large weights, so its cases have small ones.
SMALL = {"spread": 20, **DNNLOWP}
SCENARIOS = {
    "quantize": lambda c: quantised(c, **c.grid(0.05)),
    "quantize_by_range": lambda c: quantised(c, **DNNLOWP),
    "dequantize": lambda c: c.op("Dequantize", [c.image()]),
    "conv": conv,
    "conv_relu": lambda c: conv(c, "ConvRelu"),
    "conv_groups": lambda c: conv(c, group=c.pick(2, 3)),
    "conv_depthwise": lambda c: conv(c, channels=20, group=20, filters=20, kernel=c.pick(3, 5)),
    "conv_dilated": lambda c: conv(c, kernel=3, dilation=2, pad=2),
    "conv_dnnlowp": lambda c: conv(c, c.pick("Conv", "ConvRelu"), **SMALL),
    "conv_before_relu": lambda c: conv(c, followed_by="Relu", **SMALL),
    "conv_transpose": conv_transpose,
    "fc": fully_connected,
    "fc_packed": lambda c: fully_connected(c, packs=True, **SMALL),
    "fc_float_bias": lambda c: fully_connected(c, float_bias=True, **SMALL),
    "fc_to_floats": lambda c: fully_connected(c, float_bias=True, dequantize_output=1, **SMALL),
    "fc_axis": lambda c: fully_connected(c, c.input(2, 3, 12), 12, axis=2, **SMALL),
    "add": lambda c: total(c, "Add"),
    "add_relu": lambda c: total(c, "AddRelu"),
    "sum": lambda c: total(c, "Sum"),
    "sum_relu": lambda c: total(c, "SumRelu"),
    "sum_of_three": lambda c: total(c, c.pick("Sum", "SumRelu"), 3, **DNNLOWP),
    "relu": lambda c: moved(c, "Relu"),
    "leaky_relu": leaky_relu,
    "sigmoid": lambda c: probabilities(c, "Sigmoid"),
    "softmax": lambda c: probabilities(c, "Softmax"),
    "max_pool": lambda c: pool(c, "MaxPool"),
    "max_pool_relu": lambda c: pool(c, "MaxPoolRelu"),
    "average_pool": lambda c: pool(c, "AveragePool"),
    "average_pool_relu": lambda c: pool(c, "AveragePoolRelu"),
    "average_pool_global": lambda c: pool(c, "AveragePool", global_pooling=1),
    "average_pool_dnnlowp": lambda c: pool(c, "AveragePool", **DNNLOWP),
    "channel_shuffle": lambda c: moved(c, "ChannelShuffle", 12, group=c.pick(2, 3), kernel=1, order="NHWC"),
    "concat": lambda c: joined(c, **c.pick({"axis": 1}, {"axis": 3}, {"order": "NHWC"})),
    "concat_by_default": joined,
    "flatten": lambda c: moved(c, "Flatten", axis=c.pick(1, 2, 3)),
    "reshape": lambda c: moved(c, "Reshape", more_outputs=["old"], shape=c.pick([0, -1], [-1], [0, 0, -1, 1])),
    "slice": lambda c: moved(c, "Slice", starts=[0, c.pick(1, 2), 0, 0], ends=[-1, c.pick(4, -2), -1, -1]),
    "slice_one_axis": lambda c: moved(c, "Slice", dim=c.pick(1, 3), start_idx=1, end_idx=3),
    "transpose": lambda c: moved(c, "Transpose", axes=c.pick([0, 3, 1, 2], [2, 0, 3, 1])),
    "resize": lambda c: moved(c, "ResizeNearest", height_scale=c.pick(2.0, 1.5), width_scale=c.pick(2.0, 0.7)),
    "resize_to_size": lambda c: c.op("ResizeNearest", [x := c.input(1, 3, 4, 5)], output_size=[6, 12], **c.grids[x]),
    "roi_align": roi_align,
    "mobile_block": mobile_block,
}


def built(name, seed):
    workspace.ResetWorkspace()
    case = Case(name, seed)
    return case, SCENARIOS[name](case)


def check_as_recorded(name, seed, data, *grid):
    with np.load(RESULTS) as recorded:
        wanted, wanted_grid = recorded[f"{name} {seed}"], recorded[f"{name} {seed} grid"]
    assert (data.dtype, data.shape) == (wanted.dtype, wanted.shape)
    np.testing.assert_allclose(grid or wanted_grid, wanted_grid, rtol=1e-6)
    if wanted.dtype == np.uint8:
        assert np.abs(data.astype(int) - wanted).max() <= 1
    else:
        np.testing.assert_allclose(data, wanted, rtol=1e-6)


if __name__ == "__main__":
    results = {}
    for name in SCENARIOS:
        for seed in SEEDS:
            case, y = built(name, seed)
            results[f"{name} {seed}"], *grid = case.run(y)
            results[f"{name} {seed} grid"] = np.array(grid)
    np.savez_compressed(RESULTS, **results)
