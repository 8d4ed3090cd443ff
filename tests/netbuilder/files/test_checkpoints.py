"""What a checkpoint holds, and what restoring refuses."""

import signal
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import brew
import workspace
from netbuilder import checkpoint, core, model_helper, optimizer
from netbuilder.files import FileError, array_file
from operators import NetWarning
from operators.cuda.runtime import gpu_holding
from tests.netbuilder.files import models
from tests.support.files import record, write_db
from tests.support.gpus import gpu
from workspace.current import current

PATH = "model.safetensors"


def saved_model(**settings):
    model = models.start(**settings)
    models.train(model, range(2))
    checkpoint.save(model, PATH)
    return model


def counting_model():
    """Keep this as it is: version_1.safetensors was saved from it, after three runs."""
    model = model_helper.ModelHelper("counting")
    model.AddParameter(model.param_init_net.ConstantFill([], "total", shape=[2]))
    model.param_init_net.GivenTensorStringFill([], "words", shape=[1], values=["unset"])
    model.net.IndexGet([model.param_init_net.StringIndexCreate([], "index"), "words"], "numbers")
    model.net.Add(["total", model.net.UniformFill([], "drawn", shape=[2])], "total")
    brew.iter(model, "step")
    workspace.RunNetOnce(model.param_init_net)
    workspace.CreateNet(model.net)
    return model


def test_version_1_still_opens():
    model = counting_model()
    notes = checkpoint.restore(model, Path(__file__).with_name("version_1.safetensors"))
    workspace.RunNet(model.net)
    assert workspace.FetchBlob("total").tolist() == notes["total_after_the_next_run"]
    assert [workspace.FetchBlob(name).tolist() for name in ("step", "words", "numbers")] == [[4], [b"north"], [2]]


def hand_built(*names, size=2, trained=True):
    workspace.ResetWorkspace()
    model = model_helper.ModelHelper("hand_built")
    for name in names:
        model.net.Scale(model.param_init_net.ConstantFill([], name, shape=[size]), name if trained else name + "_used")
    workspace.RunNetOnce(model.param_init_net)
    return model


@pytest.mark.parametrize("trained", [True, False])
@pytest.mark.parametrize(
    "names, size, problem",
    [
        (["tower/w"], 2, "lacks 'tower/w'"),
        (["w", "u"], 2, "lacks 'u'"),
        (["w"], 3, r"'w' is float32\[2\]"),
        ([], 2, "none of"),
    ],
)
def test_another_models_file_is_refused_without_declared_parameters(names, size, problem, trained):
    checkpoint.save(hand_built("w", "v"), PATH)
    with pytest.raises(FileError, match=problem):
        checkpoint.restore(hand_built(*names, size=size, trained=trained), PATH)


def test_a_test_model_may_have_constants_of_its_own():
    checkpoint.save(hand_built("w"), PATH, metadata={"epoch": 2})
    model = hand_built("w", "mean", trained=False)
    model.AddParameter(core.BlobReference("w"))
    assert checkpoint.restore(model, PATH) == {"epoch": 2}


def test_state_in_branches_behind_aliases_and_of_changing_size_is_kept():
    model, branch = model_helper.ModelHelper("hidden"), core.Net("branch")
    branch.Add(["total", "x"], "total")
    branch.Copy("x", "best")
    model.net.If([model.net.Const([True])], [], then_net=branch.Proto())
    model.net.Add([model.net.Alias("viewed", "view"), "x"], "view")
    model.net.Concat([model.param_init_net.ConstantFill([], "history", shape=[0]), "x"], ["longer", "sizes"], axis=0)
    model.net.Copy("longer", "history")
    names = ["total", "best", "viewed", "history"]

    def start(value):
        workspace.ResetWorkspace()
        workspace.blobs.update({name: np.float32([value]) for name in ("x", *names)})
        workspace.RunNetOnce(model.param_init_net)

    start(2)
    workspace.RunNetOnce(model.net)
    checkpoint.save(model, PATH)
    start(0)
    checkpoint.restore(model, PATH)
    assert [workspace.FetchBlob(name).tolist() for name in ("x", *names)] == [[0], [4], [2], [4], [2]]


def test_the_safetensors_package_reads_it():
    saved_model()
    arrays = safetensors.numpy.load_file(PATH)
    assert {*models.PARAMETERS, "optimizer_iteration", "table_first_moment"} <= arrays.keys()
    assert not {"loss", "ids", "hidden_w_grad"} & arrays.keys()
    np.testing.assert_array_equal(arrays["norm_riv"], workspace.FetchBlob("norm_riv"))


def test_a_later_version_and_other_safetensors_are_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(array_file, "FORMAT_VERSION", 2)
        model = saved_model()
    with pytest.raises(FileError, match=r"model\.safetensors.*format version 2.*upgrade"):
        checkpoint.restore(model, PATH)
    safetensors.numpy.save_file({"w": np.ones(2)}, PATH)
    with pytest.raises(FileError, match="not a netbuilder checkpoint"):
        checkpoint.restore(model, PATH)


def test_another_shape_changes_nothing():
    saved_model()
    model = models.start(width=8)
    before = models.everything()
    with pytest.raises(FileError, match=r"'hidden_w' is float32\[48, 40\], but the model's is float32\[8, 40\]"):
        checkpoint.restore(model, PATH)
    assert models.everything() == before


def test_missing_blobs_are_listed_unless_they_are_allowed():
    saved_model()
    trained = workspace.FetchBlob("table")
    model = models.start()
    workspace.FeedBlob("head", np.ones(2))
    model.AddParameter(core.BlobReference("head"))
    with pytest.raises(FileError, match="it lacks 'head'"):
        checkpoint.restore(model, PATH)
    checkpoint.restore(model, PATH, allow_missing=True)
    np.testing.assert_array_equal(workspace.FetchBlob("table"), trained)


def test_a_test_model_takes_only_its_parameters():
    saved_model()
    weights = workspace.FetchBlob("score_w")
    workspace.ResetWorkspace()
    model = model_helper.ModelHelper("test", init_params=False)
    brew.fc(model, "x", "score", 48, 3)
    checkpoint.restore(model, PATH)
    assert workspace.Blobs() == ["score_b", "score_w"]
    np.testing.assert_array_equal(workspace.FetchBlob("score_w"), weights)


def test_fed_blobs_are_kept_if_the_net_updates_them_or_they_are_named():
    model = model_helper.ModelHelper("by_hand")
    model.net.Add(["w", model.net.StopGradient("batch", "batch")], "w")
    values = {"w": np.ones(2, "f2"), "batch": np.ones(2, "f2"), "title": b"\xff", "none": np.empty((0, 3), bool)}
    for name, value in values.items():
        workspace.FeedBlob(name, value)
    checkpoint.save(model, PATH, extra_blobs=["title", "none"])
    workspace.ResetWorkspace()
    checkpoint.restore(model, PATH, extra_blobs=["title", "none"])
    assert workspace.Blobs() == ["none", "title", "w"]
    for name in workspace.Blobs():
        np.testing.assert_array_equal(workspace.FetchBlob(name), values[name], strict=True)


def test_what_cannot_be_saved_is_named():
    with pytest.raises(FileError, match="'table' has no value"):
        checkpoint.save(models.build(), PATH)
    model = models.start()
    with pytest.raises(FileError, match="JSON cannot hold its metadata"):
        checkpoint.save(model, PATH, metadata={"model": model})
    assert list(Path().iterdir()) == []
    workspace.RunOperatorOnce(core.CreateOperator("CreateBlobsQueue", [], "queue"))
    with pytest.warns(NetWarning, match="cannot keep 'queue'"):
        checkpoint.save(model, PATH, extra_blobs="queue")


@pytest.mark.parametrize("db_type", ["minidb", "lmdb"])
def test_a_reader_resumes_at_its_place_despite_prefetching(db_type):
    def start():
        workspace.ResetWorkspace()
        model = model_helper.ModelHelper("reading")
        brew.db_input(model, ["x", "number"], 2, "data", db_type)
        workspace.RunNetOnce(model.param_init_net)
        workspace.CreateNet(model.net)
        return model

    write_db("data", [record(np.zeros(4096, "f4"), n) for n in range(7)], db_type)
    model = start()
    workspace.RunNet(model.net, 3)
    checkpoint.save(model, PATH)
    checkpoint.restore(model := start(), PATH)
    workspace.RunNet(model.net)
    assert workspace.FetchBlob("number").tolist() == [6, 0]
    write_db("data", [record(np.ones(3, "f4"), n) for n in range(3)], db_type)
    with pytest.warns(NetWarning, match="made with other data"):
        checkpoint.restore(model := start(), PATH)
    workspace.RunNet(model.net)
    assert workspace.FetchBlob("number").tolist() == [0, 1]


def test_tables_are_not_copied(monkeypatch):
    monkeypatch.setattr(array_file, "_PIECE", 1 << 16)
    model = model_helper.ModelHelper("large")
    model.AddParameter(model.param_init_net.ConstantFill([], "table", shape=[1 << 21], value=2.0))
    workspace.RunNetOnce(model.param_init_net)
    tracemalloc.start()
    try:
        checkpoint.save(model, PATH)
        current().read("table")[...] = 0
        checkpoint.restore(model, PATH)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < (1 << 23) / 4 and (workspace.FetchBlob("table") == 2).all()


def test_ctrl_c_waits_until_everything_is_restored(monkeypatch):
    model = saved_model()
    saved, read_into = models.train(model, []), array_file.ArrayFile.read_into
    models.train(model, [5])

    def interrupted(file, name, target):
        if name == "hidden_w":
            signal.raise_signal(signal.SIGINT)
        read_into(file, name, target)

    monkeypatch.setattr(array_file.ArrayFile, "read_into", interrupted)
    with pytest.raises(KeyboardInterrupt):
        checkpoint.restore(model, PATH)
    assert models.train(model, []) == saved


@pytest.mark.parametrize(("source", "target"), [(0, None), (None, 0), (0, 0)])
def test_across_devices(cupy, source, target):
    def start(number):
        workspace.ResetWorkspace()
        model = model_helper.ModelHelper("moving")
        with core.DeviceScope(core.DeviceOption(0) if number is None else gpu(number)):
            y = brew.fc(model, "x", "y", 3, 4)
            if source == target:  # each kind of device draws masks of its own
                y = brew.dropout(model, y, "thinned", is_test=False)
            model.AddGradientOperators([y.Sqr([], "squares").AveragedLoss([], "loss")])
            optimizer.build_adagrad(model, 0.1)
        workspace.RunNetOnce(model.param_init_net)
        workspace.FeedBlob("x", np.arange(6, dtype="f4").reshape(2, 3))
        workspace.CreateNet(model.net)
        return model

    model = start(source)
    workspace.RunNet(model.net, 2)
    checkpoint.save(model, PATH)
    workspace.RunNet(model.net, 2)
    unbroken = workspace.FetchBlob("y_w")
    checkpoint.restore(model := start(target), PATH)
    workspace.RunNet(model.net, 2)
    assert [gpu_holding(current().read(name)) for name in ("y_w", "optimizer_iteration")] == [target, None]
    np.testing.assert_allclose(workspace.FetchBlob("y_w"), unbroken, rtol=0 if source == target else 1e-5)
