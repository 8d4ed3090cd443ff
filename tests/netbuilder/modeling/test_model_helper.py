import numpy as np
import pytest

import brew
import workspace
from netbuilder import core, model_helper
from netbuilder.modeling import initializers
from netbuilder.modeling.optimizer_context import UseOptimizer
from netbuilder.modeling.parameter_sharing import ParameterSharing
from tests.support.summary import wiring

XAVIER = initializers.Initializer("XavierFill")


@pytest.fixture
def model():
    return model_helper.ModelHelper("model")


def test_parameters_are_listed_by_name_scope(model):
    for scope in "a", "ab":
        with core.NameScope(scope):
            brew.spatial_bn(model, "x", "bn", 2, is_test=True)
            assert model.GetParams() == [f"{scope}/bn_s", f"{scope}/bn_b"]
    assert model.GetAllParams("a") == ["a/bn_s", "a/bn_b", "a/bn_rm", "a/bn_riv"]
    assert len(model.GetParams()) == 4


def test_a_name_used_twice_is_one_parameter_of_one_shape(model):
    assert model.create_param("p", [2, 3], XAVIER) is model.create_param("p", (2, 3), XAVIER)
    assert model.params == ["p"] and wiring(model.param_init_net) == ["XavierFill -> p"]
    with pytest.raises(AssertionError, match=r"'p' has the shape \[2, 3\].*\[3\]"):
        model.create_param("p", [3], XAVIER)


def test_a_test_model_never_fills_parameters():
    model = model_helper.ModelHelper(init_params=False)
    model.create_param("p", [2], XAVIER)
    brew.instance_norm(model, "x", "i", 2)
    brew.layer_norm(model_helper.ModelHelper(param_model=model), "x", "l", 2)
    assert model.params == ["p", "i_s", "i_b", "l_scale", "l_bias"] and wiring(model.param_init_net) == []


@pytest.mark.parametrize(
    ("shared", "owners"),
    [
        ({"b": "a"}, "g/a/w g/a/w g/a/c/w g/bb/w"),
        ({"b": ""}, "g/a/w g/w g/c/w g/bb/w"),
        ({"b/c": "a"}, "g/a/w g/b/w g/a/w g/bb/w"),
        ({"b": "a", "a": "z"}, "g/z/w g/z/w g/z/c/w g/bb/w"),
    ],
)
def test_parameter_sharing(model, shared, owners):
    def parameter_in(scope):
        with core.NameScope(scope):
            return model.create_param("w", [1], XAVIER)

    with core.NameScope("g"), ParameterSharing(shared):
        assert [parameter_in(scope) for scope in ("a", "b", "b/c", "bb")] == owners.split()
    assert parameter_in("g/b") == "g/b/w"


def test_circular_sharing_is_refused(model):
    with ParameterSharing({"a": "b", "b": "a"}), core.NameScope("a"), pytest.raises(ValueError, match="a/ -> b/ -> a/"):
        model.create_param("w", [1], XAVIER)


def test_half_precision_parameters_keep_a_full_copy(model):
    half = model.create_param("p", [2], initializers.pFP16Initializer("ConstantFill", value=0.1))
    workspace.RunNetOnce(model.param_init_net)
    assert workspace.FetchBlob(half).dtype == np.float16
    assert workspace.FetchBlob(model.get_param_info(half).blob_copy[core.DataType.FLOAT])[0] == np.float32(0.1)


def test_parameters_take_the_optimizer_of_their_block_or_tag(model):
    with UseOptimizer({"DEFAULT": "usual", "BIAS": "for biases"}):
        brew.fc(model, "x", "inside", 2, 2)
    brew.fc(model, "x", "outside", 2, 2)
    assert [model.get_param_info(p).optimizer for p in model.params] == ["usual", "for biases", None, None]


@pytest.mark.parametrize(("skip_sparse", "optimized"), [(False, ["table", "y_w", "y_b"]), (True, ["y_w", "y_b"])])
def test_only_parameters_with_gradients_are_optimized(skip_sparse, optimized):
    model = model_helper.ModelHelper(skip_sparse_optim=skip_sparse)
    model.params.append(model.param_init_net.XavierFill([], "table", shape=[4, 2]))
    brew.fc(model, model.Gather(["table", "ids"], "rows"), "y", 2, 2)
    brew.fc(model, "rows", "unused", 2, 2)
    with pytest.raises(RuntimeError, match="AddGradientOperators first"):
        model.GetOptimizationParamInfo()
    model.AddGradientOperators(["y"])
    assert [info.blob for info in model.GetOptimizationParamInfo()] == optimized
    assert [info.grad for info in model.GetOptimizationParamInfo(["y_b"])] == ["y_b_grad"]
    with pytest.raises(RuntimeError, match="already"):
        model.AddGradientOperators(["y"])


def test_a_parameter_listed_twice_is_refused(model):
    brew.fc(model, "x", "y", 2, 2)
    model.AddParameter(model.params[0])
    with pytest.raises(AssertionError, match="more than once: y_w"):
        model.AddGradientOperators(["y"])


def test_unknown_and_forbidden_operators():
    model = model_helper.ModelHelper(allow_not_known_ops=False)
    assert model.Sigmoid("x", "y") == "y"
    with pytest.raises(AttributeError, match="forbids"):
        model.FC(["x", "w", "b"], "y")
    with pytest.raises(AttributeError, match="Did you mean 'Sigmoid'"):
        model.Sigmod("x", "y")


def test_the_complete_net_parts_again(model):
    brew.fc(model, "x", "y", 2, 2)
    parts = wiring(model.param_init_net), wiring(model.net)
    model.Proto().type, model.Proto().num_workers = "dag", 3
    complete = model.GetCompleteNet()
    assert wiring(complete) == parts[0] + parts[1] and complete.external_inputs == ["x"]
    other = model_helper.ModelHelper()
    other.ConstructInitTrainNetfromNet(complete)
    assert (wiring(other.param_init_net), wiring(other.net)) == parts
    assert (other.Proto().type, other.Proto().num_workers) == ("dag", 3)
