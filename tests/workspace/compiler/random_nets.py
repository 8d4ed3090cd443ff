"""Random nets whose batch, sequence length and number of ids can change. An operator is proposed, and is kept if the
interpreter accepts it at two sets of sizes."""

import contextlib
import itertools

import numpy as np

import workspace
from netbuilder import core

_TRIAL_SIZES = (5, 11), (7, 13)  # batch and length
_MOST_GROWTH = 6  # of a blob, over the largest input
_WIDTHS = 1, 2, 3, 4, 6, 8, 17, 33


class RandomNet:
    def __init__(self, seed, dtype):
        self.rng, self.dtype, self.net = np.random.default_rng(seed), dtype, core.Net("random")
        self._names, self.rows = (f"v{i}" for i in itertools.count()), self.pick(3, 50)
        self._tails = {
            "flat": (self.pick(*_WIDTHS, 70),),
            "sequence": (None, self.pick(*_WIDTHS)),
            "image": (self.pick(2, 4, 6), self.pick(None, 5, 8), self.pick(4, 7)),
            "volume": (self.pick(2, 4), 3, self.pick(None, 4), 4),
        }
        self.parameters, self._trials = {}, [workspace.C.Workspace() for _ in _TRIAL_SIZES]
        for space, sizes in zip(self._trials, _TRIAL_SIZES):
            for name, value in self.batch(*sizes, ids=3 * sizes[1] - 2).items():
                space.feed_blob(name, value)
        self._live = list(map(str, self.rng.choice(list(self._tails), self.pick(1, 2), replace=False)))
        kinds = [self.map, self.pair, self.view, self.reduction, self.join, self.product, self.window, self.look_up]
        count, self.may_overwrite = self.rng.integers(2, 14), self.pick(False, True)
        kinds += [self.update, self.update, self.rearranged_state] * self.may_overwrite
        self._side = self.pick(*_WIDTHS)
        self._tables = [self.parameter(self.rows, self._side) for _ in range(2)]
        while len(self.net.Proto().op) < count:
            self.pick(*kinds)(self.pick(self._live[-1], self._live[-1], self.pick(*self._live)))
        self.forward = self.net.Clone("forward")
        self._add_gradients()

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def batch(self, size, length, ids=None):
        rng = self.rng
        shapes = {name: (size, *(length if n is None else n for n in tail)) for name, tail in self._tails.items()}
        count = rng.integers(2 * size, 3 * size + 1) if ids is None else ids
        blobs = {name: rng.standard_normal(shape).astype(self.dtype) for name, shape in shapes.items()}
        return blobs | {
            "lengths": np.bincount(rng.integers(max(size, 1), size=count), minlength=size).astype(np.int32),
            "ids": rng.integers(self.rows, size=count),
            "weights": rng.random(count).astype(self.dtype),
            "tokens": rng.integers(self.rows, size=(size, length), dtype=np.int32),
        }

    def shape(self, x):
        """None stands for a size that changes."""
        return [a if a == b else None for a, b in zip(*(space.blob(x).value.shape for space in self._trials))]

    def parameter(self, *shape, value=None):
        if value is None:
            value = np.float32(self.rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(self.dtype)
        self.parameters[name := next(self._names)] = value
        for space in self._trials:
            space.feed_blob(name, value)
        return name

    def _accepts(self, op):
        for space in self._trials:
            before = {name: space.fetch_blob(name) for name in op.output if name in space.blobs}
            most = _MOST_GROWTH * max(space.blob(name).value.size for name in [*self._tails, *self._tables])
            try:
                with workspace.engine("interpreter"):
                    space.run(op)
                results = [space.blob(name).value for name in op.output]
                is_tame = all(0 < x.size <= most and np.abs(x).max() < 1e3 for x in results) and results[0].ndim
            except RuntimeError:
                is_tame = False
            for name, value in before.items():
                space.feed_blob(name, value)
            if not is_tame:
                return False
        return True

    def add(self, kind, inputs, outputs=1, results=1, **arguments):
        """The first `results` outputs can be read later. The first may overwrite any blob that the net has made."""
        names, made = [next(self._names) for _ in range(outputs)], [x for x in self._live if x not in self._tails]
        if self.may_overwrite and made and self.rng.random() < 0.4:
            names[0] = self.pick(made[-1], self.pick(*made))
        if self._accepts(op := core.CreateOperator(kind, inputs, names, **arguments)):
            self._keep(op)
            self._live = [x for x in self._live if x not in names] + names[:results]

    def _keep(self, op):
        self.net.add_operator(op.type, list(op.input), list(op.output), arg=op.arg)
        for space in self._trials:
            with workspace.engine("interpreter"):
                space.run(op)

    def axis(self, x):
        return int(self.rng.integers(len(self.shape(x))))

    def map(self, x):
        kind = self.pick("Relu", "Tanh", "Sigmoid", "Abs", "Negative", "Softsign", "Elu", "Gelu", "Copy", "Scale")
        self.add(kind, [x], **{"scale": -0.7} if kind == "Scale" else {})

    def pair(self, x):
        tail = [self.pick(1, n or 1) for n in self.shape(x)[self.axis(x) :]]
        other = self.pick(*self._live) if self.pick(0, 1, 1) else self.parameter(*tail)
        self.add(self.pick("Add", "Sub", "Mul", "Sum", "Max"), self.pick([x, other], [other, x]))

    def view(self, x):
        shape, axis, kind = self.shape(x), self.axis(x), self.rng.integers(7)
        if kind < 2:
            self.add("Transpose", [x], axes=self.rng.permutation(len(shape)).tolist())
        elif kind == 2:
            self.add("Reshape", [x], 2, shape=[0] * axis + self.pick([-1], [-1, 2], [2, -1], [-1, 3], [-1, 1]))
        elif kind == 3:
            starts, ends = [0] * len(shape), [-1] * len(shape)
            starts[axis], ends[axis] = self.pick((1, -1), (0, -2), (1, -2), (0, 1))
            self.add("Slice", [x], starts=starts, ends=ends)
        elif kind == 4:
            self.add("Tile", [x], tiles=self.pick(2, 3), axis=axis)
        elif kind == 5:
            self.add("Flatten", [x], axis=axis)
        else:
            self.add("BatchGather", [x, self.parameter(value=self.rng.integers(2, size=self.pick(1, 5)))])

    def reduction(self, x):
        axes, kind = sorted({self.axis(x), self.axis(x)}), self.rng.integers(4)
        if kind < 2:
            self.add("Reduce" + self.pick("Sum", "Mean", "Max", "Min"), [x], axes=axes, keepdims=self.pick(0, 1))
        elif kind == 2:
            self.add("Softmax", [x], axis=axes[0])
        else:
            self.add("LayerNorm", [x], 3, axis=axes[0], epsilon=0.1)

    def join(self, x):
        if self.pick(0, 1, 1):
            parts = [x, *(self.pick(x, *self._live) for _ in range(self.pick(1, 2)))]
            self.add("Concat", parts, 2, axis=self.axis(x), add_axis=self.pick(0, 0, 1))
        elif (size := self.shape(x)[axis := self.axis(x)]) and size > 1:
            cut = int(self.rng.integers(1, size))
            self.add("Split", [x], 2, 2, axis=axis, split=[cut, size - cut])

    def product(self, x):
        shape, axis, width = self.shape(x), self.axis(x), self.pick(*_WIDTHS, 70)
        if self.pick(0, 1) and None not in shape[axis:]:
            self.add("FC", [x, self.parameter(width, int(np.prod(shape[axis:]))), self.parameter(width)], axis=axis)
        else:
            other, flips = self.pick(x, *self._live), self.pick({}, {"trans_a": 1}, {"trans_b": 1})
            self.add("BatchMatMul", [x, other], broadcast=1, **flips)

    def window(self, x):
        shape, order = self.shape(x), self.pick("NCHW", "NCHW", "NHWC")
        if not 0 < (rank := len(shape) - 2) <= 3 or not (channels := shape[1 if order == "NCHW" else -1]):
            return
        kernels, strides, dilations = (self.rng.integers(1, most, rank).tolist() for most in (4, 4, 3))
        window = {"kernels": kernels, "strides": strides, "order": order}
        window["pads"] = self.rng.integers(0, kernels * 2).tolist()
        groups = self.pick(1, *(n for n in (2, channels) if channels % n == 0))
        kind, each = self.pick("Conv", "Conv", "ConvTranspose", "MaxPool", "AveragePool"), self.pick(1, 3, 5, 16)
        if "Pool" in kind:
            return self.add(kind, [x], **window)
        outer, inner = (groups * each, channels // groups) if kind == "Conv" else (channels, each)
        w = self.parameter(outer, *([inner, *kernels] if order == "NCHW" else [*kernels, inner]))
        window |= {"dilations": dilations} if kind == "Conv" else {}
        self.add(kind, [x, w, self.parameter(groups * each)][: self.pick(2, 3)], group=groups, **window)

    def look_up(self, _):
        table = self.pick(*self._tables, self.parameter(self.rows, self.pick(*_WIDTHS)))
        kind, *ids = self.pick(
            ("Gather", "tokens"),
            ("Gather", "ids"),
            ("SparseLengthsSum", "ids", "lengths"),
            ("SparseLengthsMean", "ids", "lengths"),
            ("SparseLengthsWeightedSum", "weights", "ids", "lengths"),
        )
        self.add(kind, [table, *ids])

    def _update(self, kind, inputs, outputs, **arguments):
        if self._accepts(op := core.CreateOperator(kind, inputs, outputs, **arguments)):
            self._keep(op)

    def update(self, x):
        """Of rows that the net may have read, or may read later, by values that may come from the same table."""
        table, other = self.pick(self._tables, self._tables[::-1])
        if self.shape(x) != [None, self._side] or self.pick(0, 1):
            self.add("Gather", [self.pick(table, other), "ids"])
            self.map(self._live[-1]) if self.pick(0, 1) else None
        rows, rate = self.pick(x, self._live[-1], self._live[-1]), self.parameter(value=np.float32([-0.1]))
        if (kind := self.rng.integers(4)) == 0:
            self._update("ScatterAssign", [table, "ids", rows], [table])
        elif kind == 1:
            one, weight = (self.parameter(value=np.array([value], self.dtype)) for value in (1, -0.125))
            self._update("ScatterWeightedSum", [table, one, "ids", rows, weight], [table])
        elif kind == 2:
            self._update(
                "SparseMomentumSGDUpdate", [rows, other, rate, table, "ids"], [rows, other, table], momentum=0.5
            )
        else:
            squares = self.parameter(value=np.ones(self.rows, self.dtype))
            self._update("RowWiseSparseAdagrad", [table, squares, "ids", rows, rate], [table, squares])

    def rearranged_state(self, _):
        (table, other), spare, kind = (
            self.pick(self._tables, self._tables[::-1]),
            next(self._names),
            self.pick(0, 1, 2, 3),
        )
        if kind == 0:
            for source, target in (table, spare), (other, table), (spare, other):
                self._update("Copy", [source], [target])
        elif kind == 1:
            self._update("Transpose", [table], [spare])
            self._update("Reshape", [spare], [self.pick(table, other), spare + "_old"], shape=[self.rows, self._side])
        elif kind == 2:
            self._update("ReduceMean", [table], [spare], axes=[self.pick(0, 1)], keepdims=1)
            self._update("Sub", [table, spare], [table])
        else:
            self.add(self.pick("Copy", "Flatten", "Tanh", "Transpose"), [table])

    def _add_gradients(self):
        """Unless a value that they need has been overwritten."""
        net, gradients, start = self.net.Clone("random"), {}, len(self.net.Proto().op)
        with contextlib.suppress(RuntimeError):
            gradients = net.AddGradientOperators({self._live[-1]: net.Tanh(self._live[-1], "slopes")})
        try:
            for space, op in itertools.product(self._trials, net.Proto().op[start:]):
                with workspace.engine("interpreter"):
                    space.run(op)
        except RuntimeError:  # some operators have no gradient in float16
            return
        self.net, rate = net, self.parameter(value=np.float32([-0.01]))
        for name in sorted(set(map(str, gradients)) & set(self.parameters)):
            self._add_update(name, gradients[name], rate)

    def _add_update(self, name, gradient, rate):
        is_sparse, shape = isinstance(gradient, core.GradientSlice), self.parameters[name].shape
        kind = self.pick("SparseAdagrad", "RowWiseSparseAdagrad") if is_sparse else "Adagrad"
        state = [name, self.parameter(value=np.ones(shape[0] if "Row" in kind else shape, self.dtype))]
        given = [gradient.indices, gradient.values] if is_sparse else [gradient]
        self.net.add_operator(kind, [*state, *given, rate], state)
