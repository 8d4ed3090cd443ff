"""InferShapesAndTypes."""

import tracemalloc

import numpy as np
import pytest

import brew
import workspace
from netbuilder import core, model_helper
from operators import NetWarning
from operators.core.tensor_protos import DATA_TYPES
from tests.support import compiled_models as models
from tests.support.running import feed

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("source", ["shapes", "shapes and types", "workspace"])
@pytest.mark.parametrize(
    ("build", "make_batch"), [(models.dlrm, models.dlrm_batch), (models.convnet, models.image_batch)]
)
def test_a_training_net_gets_the_shapes_that_a_run_gives(build, make_batch, source):
    model, batch = build(), make_batch(np.random.default_rng(0), 6)
    feed(**batch)
    shapes, types = workspace.InferShapesAndTypes(
        [model.param_init_net, model.net],
        {name: x.shape for name, x in batch.items()} if "shapes" in source else None,
        blob_types={name: DATA_TYPES[x.dtype] for name, x in batch.items()} if "types" in source else None,
    )
    assert workspace.Blobs() == sorted(batch)
    with workspace.engine("interpreter"):
        workspace.RunNetOnce(model.param_init_net), workspace.RunNetOnce(model.net)
    real = {name: x for name, x in workspace.blobs.items() if isinstance(x, np.ndarray)}
    assert shapes == {name: list(x.shape) for name, x in real.items()}
    typed = real.keys() - batch.keys() if source == "shapes" else real
    assert {name: types[name] for name in typed} == {name: DATA_TYPES[real[name].dtype] for name in typed}


def test_the_workspace_is_left_as_it_was():
    model = models.dlrm("adagrad")
    feed(**models.dlrm_batch(np.random.default_rng(0), 6))
    workspace.RunNetOnce(model.param_init_net)
    before = dict(workspace.blobs)
    workspace.InferShapesAndTypes([model.net])
    np.testing.assert_equal(dict(workspace.blobs), before)


def test_a_model_larger_than_memory_needs_none():
    model = model_helper.ModelHelper("vast")
    brew.fc(model, "x", "y", 10**6, 10**6)
    tracemalloc.start()
    shapes, _ = workspace.InferShapesAndTypes([model.param_init_net, model.net], {"x": [8, 10**6]})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert shapes["y"] == [8, 10**6] and peak < 10**7


def test_what_cannot_be_worked_out_is_named_with_the_reason():
    net = core.Net("n")
    net.Relu("x", "known")
    net.Relu(net.Relu("absent", "a"), "b")
    net.Unique("ids", "distinct")
    with pytest.warns(NetWarning, match=r"(?s)'a', 'b': the shape of 'absent'.*'distinct': Unique sizes it"):
        shapes, _ = workspace.InferShapesAndTypes([net.Proto()], {"x": [2], "ids": [3]}, nets_proto=True)
    assert shapes == {"x": [2], "ids": [3], "known": [2]}


@pytest.mark.parametrize("size", [-1, None, 2.5])
def test_a_size_must_be_a_count(size):
    with pytest.raises(RuntimeError, match="the shape given for 'x'"):
        workspace.InferShapesAndTypes([], {"x": [size, 3]})
