"""Inputs that lie elsewhere at each step, as torch tensors do, need no new plan."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netbuilder import core
from tests.support import compiled_models as models
from tests.support.twins import Twins, forbid_planning
from tests.workspace.compiler.test_equal_to_interpreter import in_float64
from tests.workspace.compiler.test_properties import AWKWARD, add_random_operator, normal
from workspace.blob import Sharing


def lend(twins, blobs):
    """As feeding torch tensors does. The memory that was lent before is spoilt, so that nothing may still read it."""
    for space in twins.both:
        for name, value in blobs.items():
            blob = space.blob(name)
            if blob.sharing:
                blob.value[...] = -1
            blob.replace(value.copy(), Sharing.BORROWED)
    twins.note_fed(blobs)


@pytest.mark.parametrize("update", ["sgd", "adagrad"])
def test_dlrm_s_batches(update):
    """In float64, since the last bias's gradient is a sum that nearly cancels."""
    rng, model = np.random.default_rng(0), models.dlrm(update)
    batches = [in_float64(models.dlrm_batch(rng, 40)) for _ in range(6)]
    twins = Twins(model.net, batches[0], model.param_init_net)
    twins.feed(in_float64(twins.tensors()))
    for number, batch in enumerate(batches):
        lend(twins, batch)
        with forbid_planning() if number > 2 else contextlib.nullcontext():
            twins.step()


def test_parts_of_a_join_and_a_large_result_of_a_reference_kernel():
    net, rng = core.Net("join"), np.random.default_rng(0)
    net.Python(lambda ins, outs: outs[0].feed(-ins[0].data))("y", "minus")
    net.Concat(["x", "minus", "x"], ["whole", "sizes"], axis=1)
    twins = Twins(net, {"x": normal(rng, 3000, 3), "y": normal(rng, 3000, 5)})
    twins.step()
    for _ in range(3):
        lend(twins, {"x": normal(rng, 3000, 3), "y": normal(rng, 3000, 5)})
        with forbid_planning():
            twins.step()


def test_one_tensor_fed_twice_and_then_two():
    net, both = core.Net("difference"), np.arange(8.0)
    net.Sub(["x", "y"], "z")
    twins = Twins(net, {"x": both, "y": both})
    for space in twins.both:
        for name in "xy":
            space.blob(name).replace(both[:], Sharing.BORROWED)
    twins.step()
    lend(twins, {"x": both + 5, "y": both * 3})
    twins.step()


def test_sizes_that_are_lent():
    net = core.Net("reshape")
    net.Reshape(["x", "sizes"], ["y", "old"])
    twins = Twins(net, {"x": np.arange(12.0), "sizes": np.array([3, 4])})
    for sizes in [3, 4], [2, 6], [4, 3]:
        for space in twins.both:
            space.blob("sizes").replace(np.array(sizes), Sharing.BORROWED)
        twins.step()


def test_ids_are_followed_into_new_memory():
    net, rng = core.Net("lookup"), np.random.default_rng(0)
    net.SparseLengthsSum(["table", "ids", "lengths"], "pooled")
    batches = [{"ids": rng.integers(0, 9, n), "lengths": np.int32([n - 2, 2])} for n in (40, 30, 35, 60, 31, 79, 50)]
    twins = Twins(net, batches[0] | {"table": rng.random((9, 4))})
    for number, batch in enumerate(batches * 2):
        lend(twins, batch) if number % 5 == 4 else twins.feed(batch)
        twins.step()


@settings(max_examples=20)
@given(
    seed=st.integers(0, 10**6), width=AWKWARD, sizes=st.lists(st.sampled_from([9, 9, 9, 20]), min_size=5, max_size=5)
)
def test_random_graphs(seed, width, sizes):
    rng, net, blobs = np.random.default_rng(seed), core.Net("random"), ["x", "y"]
    for _ in range(rng.integers(1, 8)):
        add_random_operator(net, rng, blobs, width)
    twins = None
    for size in sizes:
        batch = {"x": normal(rng, size, width), "y": normal(rng, size, width), "half": rng.random(1)}
        batch |= {"w": normal(rng, width, width) / width, "b": normal(rng, width)}
        twins = twins or Twins(net, batch)
        lend(twins, batch) if rng.random() < 0.8 else twins.feed(batch)
        twins.step()
