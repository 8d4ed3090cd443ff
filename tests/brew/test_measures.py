import contextlib
import math

import numpy as np
import pytest
from scipy import special
from sklearn import metrics

import brew
import workspace
from netbuilder import checkpoint, core, measures, model_helper
from operators import NetError
from tests.support.gpus import gpu, gpus


def measured(name="model"):
    model = model_helper.ModelHelper(name)
    for add in brew.auc, brew.log_loss:
        add(model, ["logit", "label"])
    workspace.RunNetOnce(model.param_init_net)
    workspace.CreateNet(model.net, input_blobs=["logit", "label"])
    return model


def show(model, logits, labels, batches=1):
    for some, theirs in zip(np.array_split(np.float32(logits), batches), np.array_split(np.asarray(labels), batches)):
        workspace.FeedBlob("logit", some[:, None])
        workspace.FeedBlob("label", theirs)
        workspace.RunNet(model.net)


def clicks(count=5000):
    random = np.random.default_rng(0)
    logits = random.normal(-1, 1.5, count).astype("f")
    return logits, (random.logistic(size=count) < logits).astype("i4")


def by_sklearn(logits, labels):
    auc, loss = metrics.roc_auc_score(labels, logits), metrics.log_loss(labels, special.expit(logits.astype("d")))
    return {"auc": pytest.approx(auc, abs=1e-5), "log_loss": pytest.approx(loss, rel=1e-9)}


@pytest.mark.parametrize("place", ["interpreter", "compiler", "gpu"])
def test_they_agree_with_scikit_learn(place):
    logits, labels = clicks()
    with contextlib.ExitStack() as stack:
        for scope in [gpus(), core.DeviceScope(gpu())] if place == "gpu" else [workspace.engine(place)]:
            stack.enter_context(scope)
        stack.callback(workspace.ResetWorkspace)
        model = measured()
        for scores in logits, logits.round(), logits / 1000, logits / 10 - 7:
            show(model, scores, labels, batches=7)
            assert measures.collect(model, reset=False) == measures.collect(model) == by_sklearn(scores, labels)


def test_logits_whose_probabilities_round_to_0_and_1():
    show(model := measured(), [-900, -800, 800, 900], [False, True, False, True])
    assert measures.collect(model) == {"auc": 0.75, "log_loss": 400}
    show(model, [-np.inf, np.inf], [0, 1])
    assert measures.collect(model) == {"auc": 1, "log_loss": 0}


def test_what_cannot_be_measured_is_nan_or_an_error():
    model = measured()
    assert all(map(math.isnan, measures.collect(model).values()))
    show(model, [1, 2], [1, 1])
    assert math.isnan(measures.collect(model)["auc"])
    show(model, [1, 2, np.nan], [0, 1, 1])
    assert all(map(math.isnan, measures.collect(model).values()))
    show(model, [1, 2], [-1, 1])
    with pytest.raises(NetError, match="1 labels that are not between 0 and 1"):
        measures.collect(model)


def test_a_checkpoint_keeps_each_model_s_own_totals(tmp_path):
    logits, labels = clicks()
    model, other = measured("train"), measured("test")
    show(model, logits[:99], labels[:99])
    show(other, -logits, labels)
    checkpoint.save(model, tmp_path / "saved")
    workspace.ResetWorkspace()
    checkpoint.restore(model := measured("train"), tmp_path / "saved")
    show(model, logits[99:], labels[99:])
    assert measures.collect(model) == by_sklearn(logits, labels)


def test_a_model_with_measures_takes_a_checkpoint_without(tmp_path):
    brew.fc(model := model_helper.ModelHelper(), "x", "logit", 2, 1)
    workspace.RunNetOnce(model.param_init_net)
    checkpoint.save(model, tmp_path / "saved", metadata={"step": 1})
    brew.auc(model, ["logit", "label"])
    workspace.RunNetOnce(model.param_init_net)
    assert checkpoint.restore(model, tmp_path / "saved") == {"step": 1}
