"""Gradients, types, shapes and devices, for arguments and operators that have no recorded case."""

import numpy as np
import pytest

import workspace
from operators.vision import filtering, regions
from tests.conformance import check_operators, recorded
from tests.conformance.differences.vision import CAFFE2_BUGS
from tests.support.finite_differences import check_gradients
from tests.support.vision_samples import SAMPLES
from tests.support.vision_training import assert_same_blobs, each_sample, train


@each_sample
def test_gradient_is_the_derivative(sample):
    check_gradients([sample.operator()], sample.feeds(), ["y0"], sample.differentiable())


@each_sample
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_types_are_kept_and_inferred_with_the_shapes(sample, dtype):
    net, blobs = train(sample, sample.feeds(dtype))
    assert {value.dtype for value in blobs.values() if value.dtype.kind == "f"} == {np.dtype(dtype)}
    workspace.ResetWorkspace()
    for name, value in sample.feeds(dtype).items():
        workspace.FeedBlob(name, value)
    assert workspace.InferShapesAndTypes([net])[0] == {name: list(value.shape) for name, value in blobs.items()}


@each_sample
def test_an_empty_batch_gives_empty_outputs_and_zero_gradients(sample):
    feeds = sample.feeds()
    by_sample = ["x0", "x1"] if sample.kind.startswith(("Deform", "RoI")) else sample.batched
    _, full = train(sample, feeds)
    _, blobs = train(sample, feeds | {name: feeds[name][:0] for name in by_sample})
    nothing = np.zeros((0, *full["y0"].shape[1:]) if full["y0"].ndim else ())
    np.testing.assert_array_equal(blobs["y0"], nothing, strict=True)
    for name in sample.differentiable():
        np.testing.assert_array_equal(blobs[name + "_grad"], np.zeros_like(blobs[name]), strict=True)


@pytest.mark.parametrize("tile", [1, 200])
@pytest.mark.parametrize(
    "sample", [s for s in SAMPLES if s.kind.startswith(("Conv", "RoI", "PS"))], ids=lambda s: s.kind
)
def test_tiling_changes_nothing(sample, tile, monkeypatch):
    _, whole = train(sample, sample.feeds())
    for module in filtering, regions:
        monkeypatch.setattr(module, "TILE", tile)
    assert_same_blobs(train(sample, sample.feeds())[1], whole)


@pytest.mark.parametrize(("name", "number"), [key for key in CAFFE2_BUGS if not key[0].endswith("Gradient")])
def test_cases_with_a_wrong_recorded_gradient_keep_their_outputs(name, number):
    case = check_operators.load(recorded.HERE / "operators" / f"{name}.npz")["cases"][number]
    recorded_gradients = case.pop("gradient", {"inputs": {}})["inputs"]
    check_operators.check_case(case, None, some_case_passed=True)
    if of := [blob for blob, gradient in recorded_gradients.items() if gradient]:
        check_gradients([check_operators.make_operator(case["op"], None)], case["inputs"], ["y0"], of)
