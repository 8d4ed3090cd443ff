"""A compiled net leaves the interpreter's value in every blob, step after step, as sizes and types change."""

import numpy as np
import pytest

from netbuilder import core
from tests.support import compiled_models as models
from tests.support.twins import Twins, forbid_planning

SIZES = (5, 5, 33, 1, 130, 6)


def train(model, batches):
    twins = Twins(model.net, batches[0], model.param_init_net)
    for batch in batches:
        twins.step(batch)
    return twins


def in_float64(blobs):
    return {name: x.astype(np.float64) if x.dtype == np.float32 else x for name, x in blobs.items()}


def train_in_float64(model, batches):
    twins = Twins(model.net, batches[0], model.param_init_net)
    twins.feed(in_float64(twins.tensors()))
    for batch in batches:
        twins.step(in_float64(batch))
    return twins


def dlrm_batches(sizes=SIZES, **options):
    rng = np.random.default_rng(0)
    return [models.dlrm_batch(rng, size, **options) for size in sizes]


@pytest.mark.parametrize("pooling", ["Sum", "Mean", "WeightedSum"])
@pytest.mark.parametrize("update", ["sgd", "adagrad", "row-wise"])
def test_dlrm_runs_natively_with_its_updates_fused(update, pooling):
    twins = train(models.dlrm(update, pooling=pooling), dlrm_batches())
    assert not twins.fell_back


@pytest.mark.parametrize("update", ["adam", "momentum"])
def test_other_sparse_updates_run_natively_too(update):
    assert not train(models.dlrm(update), dlrm_batches()).fell_back


@pytest.mark.parametrize("width", [1, 16, 125])
def test_long_bags_and_narrow_ids(width):
    """In float64, where thousands of updates to one row leave no rounding to hide a mistake in."""
    twins = train_in_float64(models.dlrm("adagrad", width), dlrm_batches((300, 40), most=60, index_type=np.int32))
    assert not twins.fell_back


@pytest.mark.parametrize("order", ["NCHW", "NHWC"])
def test_convnet(order):
    rng = np.random.default_rng(0)
    twins = train(models.convnet(order), [models.image_batch(rng, size, order) for size in (4, 4, 11, 2)])
    assert not twins.fell_back


def test_batches_without_ids():
    batches = dlrm_batches((4, 4, 4))
    batches[1] = models.dlrm_batch(np.random.default_rng(1), 4, most=0)
    assert train(models.dlrm(), batches).fell_back == set()


def layer():
    net = core.Net("layer")
    net.FC(["x", "w", "b"], "y").Relu([], "z")
    return net


def layer_inputs(rows, dtype):
    rng = np.random.default_rng(rows)
    return {
        name: rng.standard_normal(shape).astype(dtype) for name, shape in [("x", (rows, 3)), ("w", (2, 3)), ("b", 2)]
    }


@pytest.mark.parametrize(("rows", "dtype"), [(0, "float32"), (4, "float16"), (4, "float64")])
def test_other_inputs_plan_again_and_still_run_natively(rows, dtype):
    twins = Twins(layer(), layer_inputs(3, "float32"))
    for inputs in [layer_inputs(3, "float32")] + [layer_inputs(rows, dtype)] * 2 + [layer_inputs(5, "float32")] * 2:
        twins.step(inputs)
    assert not twins.fell_back


def test_a_deferred_gradient_keeps_its_value_when_its_sources_change():
    batches = dlrm_batches((9, 20))
    twins = train(models.dlrm(), batches[:1])
    twins.feed(batches[1] | {"pooled0_grad": np.zeros((9, 19), np.float32)})
    twins.compare()


def test_two_nets_share_blobs_at_different_sizes():
    twins = Twins(layer(), layer_inputs(3, "float32"))
    other = layer()
    other.Scale("z", "y", scale=2.0)
    for rows in (3, 50, 3, 70):
        twins.step(layer_inputs(rows, "float32"))
        twins.feed(layer_inputs(rows + 1, "float32"))
        twins.run(other)
        twins.compare()


def test_sizes_that_come_from_a_blob_are_followed():
    net = core.Net("cut")
    net.Split(["x", "sizes"], ["left", "right"], axis=1)
    net.Reshape(["left", "shape"], ["flat", "old"])
    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    twins = Twins(net, {"x": x, "sizes": np.array([1, 5], np.int32), "shape": np.array([-1, 2])})
    for sizes, shape in ([1, 5], [-1, 2]), ([4, 2], [-1, 2]), ([4, 2], [2, -1]):
        twins.step({"sizes": np.array(sizes, np.int32), "shape": np.array(shape)})
    assert not twins.fell_back


def test_ids_made_inside_the_net_are_checked_after_they_exist():
    net = core.Net("made")
    net.Gather(["table", net.Concat(["first", "second"], ["ids", "sizes"], axis=0)[0]], "rows")
    twins = Twins(net, {"table": np.eye(4, dtype=np.float32), "first": np.array([1]), "second": np.array([3, 0])})
    twins.step()
    twins.feed({"second": np.array([3, 9])})
    with pytest.raises(RuntimeError, match="holds 9 at position 2"):
        twins.net.run()


def test_an_alias_sees_later_writes():
    net = core.Net("aliased")
    net.Relu("x", "y").Alias([], "same")
    net.Scale("y", "y", scale=3.0)
    net.Tanh("same", "z")
    twins = Twins(net, {"x": np.linspace(-1, 1, 7, dtype=np.float32)})
    for _ in range(3):
        twins.step()


def test_nan_and_infinity_come_through():
    net = core.Net("odd")
    for name in ("Relu", "Sigmoid", "Tanh"):
        getattr(net, name)("x", name)
    net.Clip("x", "clipped", min=-2.0, max=3.0)
    Twins(net, {"x": np.array([np.nan, np.inf, -np.inf, 0, 1e-9, -200, 200], np.float32)}).step()


@pytest.mark.parametrize("update", ["sgd", "adagrad", "merged adagrad", "adam"])
@pytest.mark.parametrize("pooling", ["Sum", "Mean", "WeightedSum"])
def test_only_the_number_of_ids_changes(update, pooling):
    twins = train_in_float64(models.dlrm(update, pooling=pooling), dlrm_batches([12] * 6))
    twins.feed(batch := in_float64(dlrm_batches([12] * 7)[-1]))
    assert twins.attempt(run=lambda net: net.run_apart(lambda label, steps, action: action())) is None
    twins.compare()
    twins.feed({"ids0": batch["ids0"][:-1]})
    with pytest.raises(RuntimeError, match="lengths0"):
        twins.net.run()


def test_sizes_that_have_changed_once_need_no_new_plan():
    twins = train(models.dlrm("adam"), dlrm_batches((40, 45)))
    with forbid_planning():
        for batch in dlrm_batches((41, 37, 59, 40, 33)):
            twins.step(batch)
            assert not twins.fell_back


def test_a_long_chain_of_views_and_casts():
    net = core.Net("deep")
    for _ in range(400):
        net.Reshape(net.Transpose("x", "x_t"), ["x", "old"], shape=[3, 4])
    y = "y"
    for to in [core.DataType.DOUBLE, core.DataType.FLOAT] * 400:
        y = net.Cast(y, to=to)
    twins = Twins(net, {"x": np.arange(12.0).reshape(3, 4), "y": np.float32([1, 2])})
    twins.run()
    twins.check({name: twins.compiled.fetch_blob(name) for name in ("x", "x_t", str(y))})


def test_one_odd_value_does_not_end_native_runs():
    net, ones = core.Net("backward"), np.ones((2, 2, 3, 3), np.float32)
    net.ConvTranspose(["x", "w"], "y", kernel=3)
    twins = Twins(net, {"x": np.ones((1, 2, 12, 12), np.float32), "w": ones})
    twins.step({"w": np.where(np.eye(3), np.nan, ones)})
    twins.step({"w": ones})
    assert not twins.fell_back


def test_the_gradient_of_one_picked_column_as_the_batch_changes():
    net = core.Net("picked")
    net.BatchGatherGradient(["x", "ids", net.BatchGather(["x", "ids"], "column")], "x_grad")
    twins = Twins(net, {"x": np.ones((5, 8)), "ids": np.array([1])})
    for rows in 5, 9, 40:
        twins.step({"x": np.arange(8.0 * rows).reshape(rows, 8)})
