import numpy as np

import brew
import workspace
from netbuilder import model_helper, optimizer

EXPECTED = """\
Output  Operator         Shape                 Parameters
---------------------------------------------------------
conv    Conv             float32[8, 16, 6, 6]         448
norm    SpatialBN        float32[8, 16, 6, 6]          64
score   FC               float32[8, 10]             5,770
belief  SoftmaxWithLoss  float32[8, 10]
---------------------------------------------------------
6,250 trained parameters, and 32 computed"""


def convnet(**options):
    model = model_helper.ModelHelper("m", **options)
    brew.conv(model, "image", "conv", 3, 16, 3)
    brew.spatial_bn(model, "conv", "norm", 16, is_test=False)
    brew.fc(model, "norm", "score", 16 * 6 * 6, 10)
    model.SoftmaxWithLoss(["score", "label"], ["belief", "loss"])
    return model


def test_only_the_forward_pass_is_listed_and_nothing_runs():
    model = convnet()
    optimizer.AdamOptimizer().minimize(model, "loss")
    summary = model.summary({"image": [8, 3, 8, 8], "label": [8]})
    assert summary == repr(summary) == EXPECTED and workspace.Blobs() == []


def test_shapes_come_from_the_workspace_and_a_test_model_needs_no_init_net():
    workspace.blobs.update(image=np.zeros((8, 3, 8, 8), np.float32), label=np.zeros(8, np.int32), conv_w=np.zeros(1))
    assert convnet(init_params=False).summary() == EXPECTED


def test_without_shapes_it_still_counts_and_says_what_is_missing():
    lines = convnet().summary().splitlines()
    assert lines[2].split() == ["conv", "Conv", "?", "448"]
    assert lines[-2:] == ["6,250 trained parameters, and 32 computed", "?: the shape of 'image' was not given"]


def test_a_shared_parameter_counts_once():
    model = model_helper.ModelHelper("m")
    brew.fc(model, "left", "tied", 4, 2), brew.fc(model, "right", "tied", 4, 2)
    lines = model.summary({"left": [1, 4], "right": [3, 4]}).splitlines()
    assert [line.split()[-1] for line in lines[2:4]] == ["10", "shared"] and lines[-1] == "10 trained parameters"


def test_example_arrays_give_shapes_and_types():
    examples = {"image": np.zeros((8, 3, 8, 8), np.float32), "label": np.zeros(8, np.int32)}
    assert convnet().summary(examples) == EXPECTED
    model = model_helper.ModelHelper("m")
    model.Copy("ids", "same")
    assert "int64[2, 3]" in model.summary({"ids": np.zeros((2, 3), np.int64)})
