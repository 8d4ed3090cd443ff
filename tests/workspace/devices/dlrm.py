"""A small DLRM on any number of GPUs: the tables are spread over them, and each has a replica of the MLPs."""

import numpy as np

import workspace
from netbuilder import core
from tests.support.gpus import gpu

ROWS, WIDTH, DENSE, BATCH = (3, 50, 400), 5, 4, 12
FEATURES = len(ROWS) + 1
PAIRS = np.ravel_multi_index(np.tril_indices(FEATURES, -1), (FEATURES, FEATURES))
LAYERS = {"bottom": (WIDTH, DENSE), "middle": (7, WIDTH + len(PAIRS)), "top": (1, 7)}


def batch(seed):
    random = np.random.default_rng(seed)
    made = {"dense": random.random((BATCH, DENSE), np.float32), "label": random.integers(0, 2, BATCH, np.int32)}
    for t, rows in enumerate(ROWS):
        made[f"lengths{t}"] = random.integers(0, 5, BATCH, np.int32)
        made[f"ids{t}"] = random.integers(0, rows, made[f"lengths{t}"].sum())
    return made


class Dlrm:
    """`devices` is a list of device options; blobs are named after their position in it."""

    def __init__(self, devices):
        workspace.ResetWorkspace()
        self.devices, self.net = devices, core.Net("dlrm")
        self.homes = [t % len(devices) for t in range(len(ROWS))]
        self.dense = [f"{layer}_{part}" for layer in LAYERS for part in "wb"]
        self._feed_weights()
        shares = list(zip(*map(self._look_up, range(len(ROWS)))))
        self.losses = [self._replica(d, list(shares[d])) for d in range(len(devices))]
        self._update(self.net.AddGradientOperators(self.losses))
        self.feed(batch(0))
        workspace.CreateNet(self.net)

    @classmethod
    def on_gpus(cls, count):
        return cls([gpu(d) for d in range(count)])

    def _feed_weights(self):
        random = np.random.default_rng(0)
        shared = {"one": np.float32([1]), "rate": np.float32([-0.5]), "pairs": PAIRS}
        for layer, shape in LAYERS.items():
            shared[layer + "_w"] = random.standard_normal(shape, np.float32) / 2
            shared[layer + "_b"] = np.full(shape[0], 0.1, np.float32)
        for d, device in enumerate(self.devices):
            for name, value in shared.items():
                workspace.FeedBlob(f"gpu_{d}/{name}", value, device)
        for t, d in enumerate(self.homes):
            workspace.FeedBlob(f"table{t}", random.standard_normal((ROWS[t], WIDTH), np.float32) / 3, self.devices[d])

    def _look_up(self, t):
        home = self.homes[t]
        parts = [f"gpu_{home}/pooled{t}_{d}" for d in range(len(self.devices))]
        with core.DeviceScope(self.devices[home]):
            self.net.Split(
                self.net.SparseLengthsSum([f"table{t}", f"ids{t}", f"lengths{t}"], f"pooled{t}"), parts, axis=0
            )
        for d, device in enumerate(self.devices):
            if d != home:
                parts[d] = self.net.Copy(parts[d], f"gpu_{d}/pooled{t}_{d}", device_option=device)
        return [core.BlobReference(part) for part in parts]

    def _replica(self, d, pooled):
        net = self.net
        with core.DeviceScope(self.devices[d]), core.NameScope(f"gpu_{d}"):
            net.Relu(net.FC(["dense", "bottom_w", "bottom_b"], "bottom_sums"), "bottom")
            net.Concat(["bottom", *pooled], ["stacked", "stacked_sizes"], axis=1, add_axis=1)
            net.Flatten(net.BatchMatMul(["stacked", "stacked"], "products", trans_b=1), "flat")
            net.Concat(["bottom", net.BatchGather(["flat", "pairs"], "lower")], ["joined", "joined_sizes"], axis=1)
            net.Relu(net.FC(["joined", "middle_w", "middle_b"], "middle"), "middle")
            net.FlattenToVec(net.Sigmoid(net.FC(["middle", "top_w", "top_b"], "top"), "click"), "clicks")
            net.LabelCrossEntropy([net.MakeTwoClass("clicks", "both"), "label"], "entropies")
            return net.AveragedLoss(net.Scale("entropies", "shares", scale=1 / len(self.devices)), "loss")

    def _update(self, gradients):
        for name in self.dense:
            replicas = [f"gpu_{d}/{name}" for d in range(len(self.devices))]
            if len(replicas) > 1:
                self.net.NCCLAllreduce(*[[gradients[w] for w in replicas]] * 2)
            for d, w in enumerate(replicas):
                inputs = [w, f"gpu_{d}/one", gradients[w], f"gpu_{d}/rate"]
                self.net.WeightedSum(inputs, w, device_option=self.devices[d])
        for t, d in enumerate(self.homes):
            inputs = [f"table{t}", f"gpu_{d}/one", *gradients[f"table{t}"], f"gpu_{d}/rate"]
            self.net.ScatterWeightedSum(inputs, f"table{t}", device_option=self.devices[d])

    def feed(self, values):
        for t, d in enumerate(self.homes):
            for name in (f"ids{t}", f"lengths{t}"):
                workspace.FeedBlob(name, values[name], self.devices[d])
        for name in ("dense", "label"):
            for d, share in enumerate(np.split(values[name], len(self.devices))):
                workspace.FeedBlob(f"gpu_{d}/{name}", share, self.devices[d])

    def step(self, values):
        self.feed(values)
        workspace.RunNet(self.net)

    def loss(self):
        return sum(map(workspace.FetchBlob, self.losses))

    def train(self, steps):
        return np.array([self.step(batch(seed)) or self.loss() for seed in range(steps)])

    def weights(self, replica=0):
        tables = {f"table{t}": workspace.FetchBlob(f"table{t}") for t in range(len(ROWS))}
        return tables | {name: workspace.FetchBlob(f"gpu_{replica}/{name}") for name in self.dense}
