"""Training runs whose results can be compared bit for bit, here or in a child process."""

import hashlib

import numpy as np

import workspace
from tests.support import compiled_models as models


def digest(space):
    total = hashlib.sha256()
    for name in space.blob_names():
        if space.blob(name).is_tensor():
            value = space.fetch_blob(name)
            assert np.isfinite(value).all(), name
            total.update(value.tobytes())
    return total.hexdigest()


class Run:
    """A model in a workspace of its own. Its batches are large enough to be shared between threads."""

    def __init__(self, model, make_batch, sizes):
        self.space = workspace.C.Workspace()
        self.space.run(model.param_init_net)
        self.net = self.space.create_net(model.net, input_blobs=model.net.external_inputs)
        rng = np.random.default_rng(0)
        self.batches = [make_batch(rng, size) for size in sizes]

    def step(self, batch):
        for name, value in batch.items():
            self.space.feed_blob(name, value)
        self.net.run()

    def train(self):
        for batch in self.batches:
            self.step(batch)
        return digest(self.space)


def dlrm_run(model):
    return Run(model, models.dlrm_batch, (700, 333, 2000, 701))


def convnet_run(model):
    return Run(model, models.image_batch, (40, 17, 64))
