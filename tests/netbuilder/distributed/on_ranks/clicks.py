"""Readers, measures and accumulated gradients in a job."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import brew
import workspace
from netbuilder import data, data_parallel_model, distributed, measures, model_helper, optimizer
from netbuilder.distributed import rank, size
from operators import NetError
from tests.netbuilder.distributed import dlrm
from tests.netbuilder.distributed.replicated import BY_ROWS, assert_equal_to, parallelized, prefixes, train

LOGITS = np.random.default_rng(0).permutation(100) / 10 - 5
LABELS = np.random.default_rng(1).logistic(size=100) < LOGITS


def _add_measures(model, loss_scale=1.0):
    for add in brew.auc, brew.log_loss:
        add(model, ["logit", "clicked"])


def _reading(devices):
    workspace.ResetWorkspace()
    model = parallelized(_add_measures, devices)
    features = {"logit": data.Dense("logit"), "clicked": data.Label("clicked")}
    return model, data.Reader("clicks.csv", features, 6, seed=1, model=model)


def _measure(model, batches):
    for batch in batches:
        for number, prefix in enumerate(devices := prefixes(model)):
            data.Batch({name: array[number :: len(devices)] for name, array in batch.items()}).feed(prefix)
        data_parallel_model.RunNet(model, 1)


def check_each_row_is_measured_once_across_a_checkpoint():
    if rank() == 0:
        Path("clicks.csv").write_text("logit,clicked\n" + "".join(f"{x},{y}\n" for x, y in zip(LOGITS, LABELS)))
    distributed.gather(0)
    losses = np.logaddexp(0, np.where(LABELS, -LOGITS, LOGITS))
    expected = {"auc": (LOGITS[LABELS, None] > LOGITS[~LABELS]).mean(), "log_loss": losses.mean()}
    model, reader = _reading((0, 1))
    _measure(model, itertools.islice(reader, 2))
    distributed.save_checkpoint(model, "measured")
    _measure(model, reader)
    assert measures.collect(model) == pytest.approx(expected)
    for devices in (0,), (0, 1):
        model, reader = _reading(devices)
        distributed.restore_checkpoint(model, "measured")
        _measure(model, reader)
        assert measures.collect(model) == pytest.approx(expected)


def _accumulate(model):
    return optimizer.build_adagrad(model, 0.05, policy=dlrm.decay(), accumulate=2)


def _half(run, part, parts):
    return dlrm.batch(run // 2, run % 2 * parts + part, 2 * parts)


@workspace.engine("interpreter")
def check_accumulated_gradients_equal_a_large_batch_across_a_checkpoint():
    for options in {}, {"shard_embeddings": True}, BY_ROWS:
        workspace.ResetWorkspace()
        train(model := parallelized(dlrm.add_forward, optimizer_builder_fun=_accumulate, **options), range(7), _half)
        distributed.save_checkpoint(model, "accumulated")
        workspace.ResetWorkspace()
        model = parallelized(dlrm.add_forward, optimizer_builder_fun=_accumulate, **options)
        distributed.restore_checkpoint(model, "accumulated")
        train(model, range(7, 2 * dlrm.STEPS), _half)
        assert_equal_to(model, dlrm.trained_alone("adagrad"), distributed.table_owners(model))
    workspace.ResetWorkspace()
    with pytest.raises(NetError, match="between two updates"):
        distributed.restore_checkpoint(parallelized(dlrm.add_forward, optimizer_builder_fun=_accumulate), "accumulated")


@workspace.engine("interpreter")
def check_a_norm_of_accumulated_gradients_over_sharded_tables():
    def add_updates(model):
        return optimizer.build_sgd(model, 0.1, momentum=0.5, max_gradient_norm=0.3, accumulate=2)

    for options in {"shard_embeddings": True}, BY_ROWS:
        workspace.ResetWorkspace()
        model = parallelized(dlrm.add_forward, optimizer_builder_fun=add_updates, **options)
        train(model, range(2 * dlrm.STEPS), _half)
        assert_equal_to(model, dlrm.trained_alone("clipped_momentum"), distributed.table_owners(model))


def check_a_server_accumulates_and_reads_the_measures():
    expected, model = dlrm.trained_alone("adagrad"), model_helper.ModelHelper("dlrm")
    losses = dlrm.add_forward(model)
    _add_measures(model)
    model.AddGradientOperators(losses)
    _accumulate(model)
    role = distributed.split_for_servers(model)
    workspace.RunNetOnce(role.init_net)
    workspace.CreateNet(role.net, input_blobs=role.net.external_inputs)
    for run in range(1 if role.is_server else 2 * dlrm.STEPS):
        if not role.is_server:
            dlrm.feed(_half(run, rank(), size() - 1))
        workspace.RunNet(role.net)
    for name in () if role.is_server else ("top_w", "twice"):
        assert_allclose(role.fetch(name), expected[name], **dlrm.TOLERANCE)
    role.finish()
    distributed.save_checkpoint(role, "served_measures")
    aucs = distributed.gather(measures.collect(role)["auc"])
    assert 0.5 < min(aucs) == max(aucs)
