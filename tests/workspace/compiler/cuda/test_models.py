"""The benchmark's models, at small sizes, against the CPU's interpreter. `--thorough` trains them all."""

import dataclasses
import functools

import numpy as np
import pytest

import workspace
from netbuilder import core
from tests import gpu_on_host
from tests.conformance.check_operators import compare
from tests.gpu_on_host import machine
from tests.support import ROOT
from tests.support.gpus import ON_CARD, gpu, stand_in_only
from tests.support.twins import forbid_planning, reference_kernels
from tests.workspace.compiler.cuda.twins import check_nvrtc_compiles

ROWS, BATCH = 50, 4
SAMPLE = "word2vec", "dlrm-adagrad", "video"
COUNTERS = {"AtomicIter", "Iter"}  # on the host
NOISE = {"k0_b", "k1_b"}  # a softmax ignores the keys' bias, so Adam moves it by rounding errors alone

# Launches of our kernels, and calls of cuBLAS.
CALLS = {
    "dlrm-kaggle": (23, 21),
    "dlrm-pooled": (18, 15),
    "dlrm-adagrad": (19, 15),
    "dlrm-paper": (23, 18),
    "mlp-small": (14, 12),
    "lenet": (21, 11),
    "resnet20": (231, 65),
    "lstm": (63, 23),
    "deepfm": (12, 6),
    "dcn": (19, 21),
    "din": (24, 9),
    "two-towers": (17, 15),
    "experts": (16, 18),
    "word2vec": (8, 0),
    "transformer": (93, 51),
    "text-cnn": (14, 9),
    "mobilenet": (184, 35),
    "unet": (70, 14),
    "video": (42, 11),
    "vae": (13, 15),
}


def pytest_generate_tests(metafunc):
    if "trained" in metafunc.fixturenames:
        metafunc.parametrize("trained", CALLS if ON_CARD or metafunc.config.getoption("thorough") else SAMPLE)


def shrunk(spec):
    if hasattr(spec, "rows"):
        return dataclasses.replace(spec, rows=tuple(min(rows, ROWS) for rows in spec.rows), batch=2 * BATCH)
    if hasattr(spec, "sample"):
        sample = {"resnet": (3, 8, 8), "lstm": (3, 8)}.get(spec.kind, spec.sample)
        return dataclasses.replace(spec, sample=sample, batch=BATCH)
    batch = min((form[0][0] if isinstance(form[0], tuple) else form[0]) for form in spec.inputs.values())

    def smaller(name, form):
        if isinstance(form[0], tuple):
            return (form[0][0] // batch * BATCH,), min(form[1], ROWS if name.startswith("ids") else BATCH)
        if spec.model.__name__ == "unet":  # its head is for one size of image
            return 1, *form[1:]
        return BATCH, form[1], *(size // 4 for size in form[2:])

    model = functools.partial(spec.model, batch=BATCH) if spec.model.__name__ == "two_towers" else spec.model
    return dataclasses.replace(spec, model=model, inputs={name: smaller(name, x) for name, x in spec.inputs.items()})


class Model:
    def __init__(self, name):
        import caffe2_engine
        import workloads

        self._spec, self._trainer = shrunk(workloads.WORKLOADS[name]), caffe2_engine.trainer
        self.batches = self._spec.batches(np.random.default_rng(0))
        self.weights = self._spec.weights(np.random.default_rng(1))

    def start(self, variant):
        workspace.ResetWorkspace()
        with workspace.engine("auto" if variant else "interpreter"):
            self.step, _ = self._trainer(self._spec, self.weights, self.batches[0], 0, variant)

    def trained(self, variant):
        self.start(variant)
        losses = np.float32([self.step(batch) for batch in self.batches[:2]])
        return {"losses": losses} | {name: workspace.FetchBlob(name) for name in self.weights}

    def queue(self, batch):
        with core.DeviceScope(gpu()):
            for name, value in batch.items():
                workspace.FeedBlob(name, value)
        workspace.RunNet(*workspace.Nets())


@pytest.fixture(autouse=True)
def small_tables(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from layers import Layers

    embed = Layers.embed
    monkeypatch.setattr(Layers, "embed", lambda self, number, rows, shape: embed(self, number, ROWS, shape))


def test_every_training_model_is_listed():
    import workloads

    assert CALLS.keys() == {*workloads.STANDARD, *workloads.EVERYDAY}


def test_training_gives_the_cpu_s_results(trained, cupy, thorough):
    model = Model(trained)
    expected = model.trained("")
    for reverse in (False,) if ON_CARD else (False, True):
        with gpu_on_host.configured(reverse=reverse), gpu_on_host.counting() as counted:
            for blob, value in model.trained("cuda").items():
                if blob not in NOISE:
                    compare(blob, expected[blob], value)
    if thorough or trained == SAMPLE[0]:
        check_nvrtc_compiles(counted)


@stand_in_only
@pytest.mark.parametrize("name", CALLS)
def test_a_steady_step(name, cupy, monkeypatch):
    """The host hears nothing from the kernels, so they need not be built."""
    monkeypatch.setattr(cupy.RawKernel, "compile", lambda self: None)
    monkeypatch.setattr(cupy.RawKernel, "__call__", lambda self, *_: machine.count_launch(self.name, "", ()))
    model = Model(name)
    model.start("cuda")
    for batch in model.batches[: 5 if name.startswith("dlrm") else 1]:  # the buffers of ids reach their sizes
        model.queue(batch)
    with gpu_on_host.counting() as counted, reference_kernels() as references, forbid_planning():
        model.queue(model.batches[3])
    assert (counted.launches, counted.products) == CALLS[name]
    assert counted.sync_causes == []
    if name == "lstm":  # the two operators around the compiled loops make and clear their states through CuPy
        assert references - COUNTERS == {"RecurrentNetwork", "RecurrentNetworkGradient"}
    else:
        assert (counted.allocations, counted.array_calls, references - COUNTERS) == (0, 0, set())
