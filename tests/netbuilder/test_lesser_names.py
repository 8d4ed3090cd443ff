"""Names that users' projects reach for, though no tutorial does. The expected values are Caffe2's."""

import unittest

import numpy as np
import pytest
from caffe2.proto import caffe2_pb2
from caffe2.python import core, model_helper, scope, test_util, utils, workspace
from caffe2.python.modeling import initializers


def test_modules_are_reached_through_one_another():
    assert workspace.caffe2_pb2 is core.caffe2_pb2 is caffe2_pb2
    assert core.workspace is workspace and core.scope is scope and workspace.Workspace is workspace.C.Workspace


def test_names_become_text():
    assert workspace.StringifyBlobName(core.BlobReference("a")) == "a"
    assert workspace.StringifyNetName(caffe2_pb2.NetDef(name="n")) == "n"


def test_versions_are_zero_without_a_gpu(monkeypatch):
    monkeypatch.setattr(workspace.devices.gpus, "count_devices", lambda: 0)
    assert workspace.GetCUDAVersion() == workspace.GetCuDNNVersion() == workspace.C.num_cuda_devices() == 0
    assert workspace.C.has_gpu_support is False


@pytest.mark.parametrize(
    ("name", "inputs", "outputs", "calculated"),
    [
        ("FC", (3, 3), (1, 1), 1),
        ("Concat", (1, 2**31 - 1), (2, 2), 2),
        ("Dropout", (1, 1), (1, 2), -1),
        ("Split", (1, 2), (1, 2**31 - 1), -1),
    ],
)
def test_a_schema_tells_the_arity(name, inputs, outputs, calculated):
    schema = workspace.C.OpSchema.get(name)
    assert (schema.min_input, schema.max_input) == inputs and (schema.min_output, schema.max_output) == outputs
    assert schema.CalculateOutput(inputs[0]) == calculated
    assert schema.num_inputs_allowed(inputs[0]) and not schema.num_outputs_allowed(0)


def test_a_schema_names_the_arguments_and_an_unknown_operator_has_none():
    assert "axis" in [argument.name for argument in workspace.C.OpSchema.get("FC").args]
    assert workspace.C.OpSchema.get("NoSuchOperator") is None


def test_a_test_case_starts_and_ends_with_an_empty_workspace():
    seen = []

    class Case(test_util.TestCase):
        def runTest(self):
            np.random.seed(0)
            test_util.randBlobsFloat32(["a", "b"], 2, offset=1)
            seen.extend([workspace.Blobs(), self.ws.has_blob("a"), workspace.FetchBlob("b")])

    workspace.FeedBlob("old", np.zeros(1))
    assert Case().run(unittest.TestResult()).wasSuccessful()
    assert seen[:2] == [["a", "b"], False] and seen[2].dtype == np.float32 and workspace.Blobs() == []
    np.testing.assert_allclose(seen[2], [1.6027634, 1.5448833], rtol=1e-6)


def test_random_arrays_are_centred():
    np.random.seed(0)
    np.testing.assert_array_equal(test_util.rand_array(2), np.float32([0.048813503, 0.21518937]))


@pytest.mark.parametrize("shape", [6, utils.MakeArgument("shape", [2, 3]), utils.MakeArgument("shape", [2, 3]).ints])
def test_a_loaded_parameters_shape_may_take_other_forms(shape):
    model = model_helper.ModelHelper(init_params=False)
    weights = model.create_param("w", shape, initializers.ExternalInitializer())
    model.AddGradientOperators([model.SumElements(weights)])
    (info,) = model.GetOptimizationParamInfo()
    assert info.shape is shape and info.size == 6
