"""quantise_tables: the copy's results, its files, and what it refuses."""

import numpy as np
import pytest

import brew
import workspace
from netbuilder import core, mobile_exporter, model_helper, onnx, optimizer
from netbuilder.modeling.quantisation import quantise_tables
from operators import NetError
from tests.support.exporting import feed, normal, run, session

ROWS, WIDTH = 2000, 32
BATCH = {"ids": np.int64([3, 14, 1999, 3, 0]), "lengths": np.int32([2, 0, 3]), "weights": normal(5)}


def table(model, name, width=WIDTH):
    model.AddParameter(blob := model.param_init_net.UniformFill([], name, shape=[ROWS, width], min=-1.0, max=1.0))
    return blob


def trained():
    model = model_helper.ModelHelper("clicks")
    bags = [
        model.net.SparseLengthsSum([table(model, "summed"), "ids", "lengths"], "sums"),
        model.net.SparseLengthsMean(["summed", "ids", "lengths"], "means"),
        model.net.SparseLengthsWeightedSum([table(model, "weighted"), "weights", "ids", "lengths"], "weighted_sums"),
        model.net.SparseLengthsMax([table(model, "largest"), "ids", "lengths"], "maxima"),
        model.net.LengthsSum([model.net.Gather([table(model, "gathered"), "ids"], "rows"), "lengths"], "row_sums"),
        model.net.SparseLengthsSum([table(model, "narrow", 1), "ids", "lengths"], "wide_part"),
    ]
    score = brew.fc(model, brew.concat(model, bags, "features", axis=1), "score", 5 * WIDTH + 1, 1)
    model.AddGradientOperators([model.net.AveragedLoss(model.net.Sqr(score, "error"), "loss")])
    optimizer.build_sgd(model, 1e-6)
    feed(BATCH)
    workspace.RunNetOnce(model.param_init_net)
    workspace.RunNetOnce(model.net)
    return model


@pytest.mark.parametrize("bits", [8, 4, 2])
def test_the_copy_is_within_half_a_step_a_row_and_exports_small(bits, tmp_path):
    model = trained()
    wanted, original = workspace.FetchBlob("features"), model.net.Proto().SerializeToString()
    small = quantise_tables(model, bits, outputs=["features", "score"])
    assert model.net.Proto().SerializeToString() == original
    names = {f"{name}_{bits}bit" for name in ("summed", "weighted", "largest", "gathered")}
    assert set(map(str, small.params)) == names | {"narrow", "score_w", "score_b"}

    workspace.RunNetOnce(small.net)
    error = np.abs(workspace.FetchBlob("features") - wanted).max()
    assert 0 < error < 1.01 * max(3, np.abs(BATCH["weights"]).sum()) / (2**bits - 1)

    onnx.export(small, tmp_path / "small.onnx")
    row = WIDTH * bits // 8 + (8 if bits == 8 else 4)
    assert (tmp_path / "small.onnx").stat().st_size < ROWS * (4 * row + 4) + 40_000
    other = {"ids": np.int64([7, 7, 8]), "lengths": np.int32([0, 1, 1, 1]), "weights": normal(3)}
    feed(other)
    workspace.RunNetOnce(small.net)
    for name, found in run(session(tmp_path / "small.onnx"), other).items():
        np.testing.assert_allclose(found, workspace.FetchBlob(name), atol=1e-5)


def test_the_copy_is_served_from_an_init_net():
    small = quantise_tables(trained(), 4, outputs="score")
    workspace.RunNetOnce(small.net)
    predictor = workspace.Predictor(*mobile_exporter.Export(workspace, small.net, small.params))
    np.testing.assert_allclose(predictor.run(BATCH)[0], workspace.FetchBlob("score"), atol=1e-6)


def test_a_look_up_in_a_branch_keeps_its_shape_and_type():
    feed({"table": normal(50, 16).astype(np.float16), "ids": np.int32([[1, -1], [2, 3]]), "yes": np.array(True)})
    net, branch = core.Net("outer"), core.Net("branch")
    branch.Gather(["table", "ids"], "rows")
    net.If(["yes", "table"], ["rows"], then_net=branch.Proto())
    small, wanted = quantise_tables(net, tables="table"), workspace.FetchBlob("table")[[[1, -1], [2, 3]]]
    workspace.FeedBlob("table", np.float32([]))
    workspace.RunNetOnce(small)
    assert workspace.FetchBlob("rows").dtype == np.float16
    np.testing.assert_allclose(workspace.FetchBlob("rows"), wanted, atol=0.02)


def test_an_earlier_copy_keeps_its_table():
    feed({"table": normal(50, 16), **BATCH})
    net = core.Net("bags")
    net.SparseLengthsSum(["table", "ids", "lengths"], "bags")
    first, second = quantise_tables(net, 2), quantise_tables(net, 2, greedy=True)
    plain, searched = (workspace.FetchBlob(each.Proto().op[0].input[0]) for each in (first, second))
    assert not np.array_equal(plain, searched)


def test_a_batch_that_is_gathered_from_is_not_frozen():
    feed({"batch": normal(50, 16)})
    net = core.Net("picks")
    net.Gather(["batch", "ids"], "rows")
    with pytest.raises(NetError, match="found no table"):
        quantise_tables(net)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bits": 3}, "must be 8, 4 or 2"),
        ({"outputs": None}, "updates the table 'summed'"),
        ({"outputs": "scores"}, "writes 'scores'"),
        ({"tables": "sumed"}, "reads no table 'sumed'"),
        ({"tables": "score_w"}, "FC reads it"),
        ({"tables": "ids"}, "not a matrix"),
        ({"tables": ["summed", "narrow"], "bits": 4}, "fill no whole bytes"),
        ({"tables": ["summed", "largest"], "bits": 4}, "its values run from 70000"),
        ({"tables": "weighted"}, "its values run from nan"),
    ],
)
def test_a_refusal_changes_nothing(options, message):
    model = trained()
    feed({"largest": np.full((9, WIDTH), 7e4, np.float32), "weighted": np.full((9, WIDTH), np.nan, np.float32)})
    before = workspace.Blobs()
    with pytest.raises(NetError, match=message):
        quantise_tables(model, **{"outputs": "score", **options})
    assert workspace.Blobs() == before
