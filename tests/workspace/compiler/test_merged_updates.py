"""Unique, UnsortedSegmentSum and a sparse Adagrad run as one kernel, and every blob gets the interpreter's value."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netbuilder import core
from operators.core import threads
from tests.support import compiled_models as models
from tests.support.twins import Twins, forbid_planning
from tests.workspace.compiler.test_equal_to_interpreter import dlrm_batches, train
from tests.workspace.compiler.test_properties import AWKWARD

UPDATES = ["SparseAdagrad", "RowWiseSparseAdagrad"]


def merging_net(update="SparseAdagrad", pooling="Sum", tables="a", sums="sums", **arguments):
    """Every table uses the same names for the blobs in between, as the DLRM reference script does."""
    net = core.Net("merging")
    for table in tables:
        inputs = [*["weights"] * (pooling == "WeightedSum"), "dy", "lengths", "ids"]
        gradient = getattr(net, f"SparseLengthsIndicesInGradient{pooling}Gradient")(inputs, f"{table}_grad")
        distinct, positions = net.Unique("ids", ["distinct", "positions"])
        net.UnsortedSegmentSum([gradient, positions], sums)
        state = [table, f"{table}_squares"]
        getattr(net, update)([*state, distinct, sums, "rate"], state, epsilon=0.1, **arguments)
    return net


def state_of(rng, rows, width, update="SparseAdagrad", tables="a"):
    blobs = {"rate": np.float32([-0.1])}
    for table in tables:
        blobs[table] = rng.standard_normal((rows, width))
        blobs[f"{table}_squares"] = rng.random((rows, width) if update == "SparseAdagrad" else rows)
    return blobs


def batch_of(rng, rows, width, bags, most, index_type=np.int64):
    lengths = rng.integers(0, most + 1, bags, np.int32)
    lengths[0] += 1
    ids = rng.integers(0, rows, lengths.sum(), index_type)
    return {"dy": rng.standard_normal((bags, width)), "lengths": lengths, "ids": ids, "weights": rng.random(len(ids))}


@pytest.mark.parametrize("pooling", ["Sum", "Mean", "WeightedSum"])
def test_dlrm_runs_natively(pooling):
    twins = train(models.dlrm("merged adagrad", pooling=pooling), dlrm_batches())
    assert not twins.fell_back


@settings(max_examples=20)
@given(
    seed=st.integers(0, 10**6),
    update=st.sampled_from(UPDATES),
    pooling=st.sampled_from(["Sum", "Mean", "WeightedSum"]),
    rows=st.sampled_from([1, 3, 40, 5000]),
    width=AWKWARD,
    most=st.sampled_from([1, 5, 200]),
    index_type=st.sampled_from([np.int32, np.int64]),
    decay=st.sampled_from([0.0, 0.01]),
)
def test_any_share_of_repeats(seed, update, pooling, rows, width, most, index_type, decay):
    rng, net = np.random.default_rng(seed), merging_net(update, pooling, "ab", weight_decay=decay)
    batches = [batch_of(rng, rows, width, bags, most, index_type) for bags in (20, 20, 20, 3, 50)]
    twins = Twins(net, state_of(rng, rows, width, update, "ab") | batches[0])
    for batch in batches:
        twins.step(batch)
    assert not twins.fell_back


def test_other_ids_need_no_new_plan():
    rng = np.random.default_rng(0)
    batches = [batch_of(rng, 30, 5, 40, 6) for _ in range(5)]
    twins = Twins(merging_net(), state_of(rng, 30, 5) | batches[0])
    for batch in batches:
        twins.step(batch)
    with forbid_planning():
        for batch in batches:
            twins.step(batch)


def test_the_blobs_between_keep_their_values_when_the_next_batch_is_fed_or_refused():
    rng = np.random.default_rng(0)
    first, second = (batch_of(rng, 30, 5, 40, 6) for _ in range(2))
    twins = Twins(merging_net(), state_of(rng, 30, 5) | first)
    twins.step()
    twins.feed(second)
    twins.compare()
    second["ids"][7] = 30
    twins.feed(second)
    assert "holds 30" in twins.attempt()
    twins.compare()


def test_a_later_operator_reads_the_sums():
    rng, net = np.random.default_rng(0), merging_net()
    net.Relu("sums", "positive")
    twins = Twins(net, state_of(rng, 30, 5) | batch_of(rng, 30, 5, 9, 6))
    for _ in range(3):
        twins.step(batch_of(rng, 30, 5, 9, 6))


def test_sums_that_overwrite_an_input():
    rng = np.random.default_rng(0)
    twins = Twins(merging_net(sums="dy"), state_of(rng, 30, 5) | batch_of(rng, 30, 5, 9, 6))
    for _ in range(3):
        twins.step(batch_of(rng, 30, 5, 9, 6))


@pytest.mark.parametrize("update", UPDATES)
def test_the_bits_do_not_depend_on_the_threads(update, monkeypatch):
    def trained(count):
        monkeypatch.setattr(threads, "_chosen", count)
        rng = np.random.default_rng(0)
        twins = Twins(merging_net(update), state_of(rng, 3000, 24, update) | batch_of(rng, 3000, 24, 500, 40))
        twins.step()
        return twins.compiled.fetch_blob("a").tobytes()

    assert trained(1) == trained(2) == trained(5)
