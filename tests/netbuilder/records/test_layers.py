"""Whole layer models, refusals, and the results that differ from Caffe2's."""

import numpy as np
import pytest
from caffe2.python import core, layer_model_instantiator, optimizer, regularizer, schema, workspace
from caffe2.python.layer_model_helper import LayerModelHelper
from caffe2.python.layers import layers
from caffe2.python.layers.sampling_trainable_mixin import SamplingTrainableMixin
from caffe2.python.layers.tags import Tags
from caffe2.python.modeling.gradient_clipping import GradientClipping
from caffe2.python.modeling.parameter_sharing import ParameterSharing

from tests.netbuilder.records.cases import fed_model
from tests.support.summary import wiring


def value(field):
    return workspace.FetchBlob(field())


def run(model, loss=None):
    model.output_schema = schema.Struct()
    if loss is not None:
        model.add_loss(loss)
    for net in layer_model_instantiator.generate_training_nets(model):
        workspace.RunNetOnce(net)


@pytest.fixture
def m():
    return fed_model()


def test_a_ranking_model_learns_and_predicts_without_labels():
    ids = schema.List(schema.Scalar(np.int64, metadata=schema.Metadata(categorical_limit=20)))
    features = schema.Struct(("dense", schema.Scalar((np.float32, (3,)))), ("ids", ids))
    m = LayerModelHelper("ranking", features, schema.Struct(("label", np.int32)))
    m.default_optimizer, x = optimizer.AdagradOptimizer(0.3), m.input_feature_schema
    joined = m.Concat(schema.Tuple(m.Relu(m.FC(x.dense, 4), 1), m.SparseLookup(x.ids, 4, "Sum")))
    logit = m.FC(m.Dropout(joined, ratio=0.1), 1)
    loss = m.BatchLRLoss(m.trainer_extra_schema + schema.Struct(("logit", logit)))
    m.add_loss(loss)
    m.output_schema = schema.Struct(("score", m.Sigmoid(logit, 1)), ("loss", loss))
    init_net, net = layer_model_instantiator.generate_training_nets(m)
    init_net.set_rand_seed(0), net.set_rand_seed(0)
    keys, dense = np.arange(40) % 20, np.random.default_rng(0).random((40, 3), np.float32)
    schema.FeedRecord(net.input_record(), [dense, np.ones(40, np.int32), keys, (keys % 2).astype(np.int32)])
    workspace.RunNetOnce(init_net)
    workspace.CreateNet(net)
    workspace.RunNet(net, 30)
    del workspace.blobs["label"]
    predict_net = layer_model_instantiator.generate_predict_net(m)
    workspace.RunNetOnce(predict_net)
    record = schema.FetchRecord(predict_net.output_record())
    assert record.field_names() == ["score"] and np.array_equal(record.score().ravel() > 0.5, keys % 2)


def test_tags_choose_the_nets(m):
    x = m.input_feature_schema.a
    for tags, op in (Tags.TRAIN_ONLY, m.Relu), (Tags.EVAL_ONLY, m.Tanh), ([*Tags.PREDICTION_ONLY, "mine"], m.Exp):
        with Tags(tags):
            op(x, "y")
    m.Abs(x, "y")
    m.output_schema = schema.Struct()
    nets = [
        layer_model_instantiator.generate_training_nets_forward_only(m)[1],
        layer_model_instantiator.generate_eval_net(m),
        layer_model_instantiator.generate_predict_net(m),
        layer_model_instantiator.generate_predict_net(m, include_tags=["mine"]),
    ]
    kinds = [[op.type for op in net.Proto().op] for net in nets]
    assert kinds == [["Relu", "Abs"], ["Tanh", "Abs"], ["Exp", "Abs"], ["Exp"]]


def test_generating_again_adds_no_second_penalty(m):
    run(m, m.SumElements(m.FC(m.input_feature_schema.a, 1, weight_reg=regularizer.L1Norm(0.1)), 1))
    layer_model_instantiator.generate_training_nets(m)
    assert len(m.loss.field_blobs()) == 2


def test_a_modifier_sees_the_gradients_before_the_updates(m):
    m.add_post_grad_net_modifiers(GradientClipping("by_value", clip_min=-0.25, clip_max=0.25))
    run(m, m.SumElements(m.FC(m.input_feature_schema.a, 1, bias_init=("ConstantFill", {})), 1))
    assert workspace.FetchBlob("fc/b").tolist() == [-0.125]


def test_a_layer_of_ones_own(m, monkeypatch):
    class Gain(SamplingTrainableMixin, layers.ModelLayer):
        def __init__(self, model, record):
            super().__init__(model, "gain", record)
            self.gain = self.create_param("g", [4], ("ConstantFill", {"value": 2.0}), None)
            self.output_schema = schema.Scalar(record.dtype, self.get_next_blob_reference("output"))

        param_blobs = property(lambda self: [self.gain])

        def _add_ops(self, net, params):
            net.Mul([self.input_record(), *params], self.output_schema())

    monkeypatch.setattr(layers, "_layers", dict(layers._layers))
    layers.register_layer("Gain", Gain)
    x = m.input_feature_schema.a
    run(m, m.SumElements(m.Gain(x), 1))
    np.testing.assert_allclose(workspace.FetchBlob("gain/g"), 2 - 0.5 * value(x).sum(0), rtol=1e-6)
    assert m.layers[0].params[0].shape == [4]


def test_a_reader_is_a_layer_whose_type_is_open(m):
    rows = m.TensorProtosDBInput([core.BlobReference("reader")], "rows", batch_size=2)
    assert wiring(m.net) == ["TensorProtosDBInput reader -> TensorProtosDBInput/rows"]
    with pytest.raises(
        ValueError, match="type and shape of 'TensorProtosDBInput/rows': give its layer `output_dtypes`"
    ):
        m.FC(rows, 2)


def test_shapes_are_followed_through_a_constant(m):
    assert m.Add([m.input_feature_schema.t, m.global_constants["ONE"]], 1).dtype == np.dtype((np.float32, (2, 3)))


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("m.Conv(x.image, 2, 1, 1)", "does not support the Caffe2 layer Conv"),
        ("m.PackRecords", "record operators, which are not supported"),
        ("m.Sigmiod", "Did you mean 'Sigmoid'"),
        ("m.SparseLokup", "Did you mean 'SparseLookup'"),
        ("m.SparseLookup(x.ids, 2, 'PositionWeighted')", "the reducer of an IdList is one of"),
        ("m.SparseLookup(x.a, 2, 'Sum')", "wanted an IdList or an IdScoreList"),
        ("m.Concat(x['a', 't'])", "cannot be joined along axis 1"),
        ("m.Split(x.a, 3)", "4 cannot be split into 3"),
        ("m.BatchLRLoss(x['label', 'logit'], focal_gamma=2)", "does not support .* focal_gamma"),
        ("m.BatchMSELoss(x['label', 'logit'])", "takes the fields label and prediction"),
        ("m.maybe_add_global_constant('ONE', 2.0)", "has another value already"),
    ],
)
def test_refusals_add_no_layer(m, line, problem):
    with pytest.raises((AttributeError, NotImplementedError, ValueError), match=problem):
        eval(line, {"m": m, "x": m.input_feature_schema})
    assert m.layers == m.params == wiring(m.net) == []


@pytest.mark.parametrize(
    ("outputs", "rate", "problem"), [(3, 0.5, r"has the shape \[2, 4\]"), (2, 0.1, "the same optimizer")]
)
def test_layers_that_share_must_agree(m, outputs, rate, problem):
    with ParameterSharing({"fc_auto_0": "fc", "fc_auto_1": "fc"}):
        m.FC(m.input_feature_schema.a, 2)
        m.FC(m.input_feature_schema.a, 2, weight_optim=optimizer.SgdOptimizer(0.5))
        with pytest.raises(ValueError, match=problem):
            m.FC(m.input_feature_schema.a, outputs, weight_optim=optimizer.SgdOptimizer(rate))


def test_a_parameter_without_an_optimizer_is_named(m):
    m.default_optimizer = None
    with pytest.raises(RuntimeError, match="nothing trains 'fc/w'"):
        run(m, m.SumElements(m.FC(m.input_feature_schema.a, 1), 1))


def test_a_split_layer_keeps_its_bias_optimizer(m):
    y = m.FC(m.input_feature_schema.a, 2, bias_init=("ConstantFill", {}), bias_optim=m.NoOptim, max_fc_size=4)
    run(m, m.SumElements(y, 1))
    assert workspace.FetchBlob("fc/b_sub_1").tolist() == [0]


def test_cosines_are_of_whole_embeddings(m):
    x = m.input_feature_schema.t
    pairs = m.PairwiseSimilarity(schema.Struct(("all_embeddings", x)), 4, "cosine_similarity")
    run(m)
    units = value(x) / np.linalg.norm(value(x), axis=2, keepdims=True)
    np.testing.assert_allclose(value(pairs), (units @ units.mT).reshape(3, 4), rtol=1e-5)


def test_each_example_has_its_own_weight_and_variance(m):
    x = m.input_feature_schema
    loss = m.BatchLRLoss(x["label", "logit"] + schema.Struct(("weight", x.logit), ("log_variance", x.weight)))
    run(m)
    logit, label, v = value(x.logit).ravel(), value(x.label), value(x.weight)
    each = (np.exp(-v) * (np.logaddexp(0, logit) - label * logit) + v) / 2
    np.testing.assert_allclose(value(loss), (each * logit).mean(), rtol=1e-5)


@pytest.mark.parametrize("reducer", ["Max", "LogSumExp", "LogMeanExp"])
def test_an_empty_list_gives_zeros(m, reducer):
    ids = m.input_feature_schema.ids
    schema.FeedRecord(ids, [np.int32([0, 1, 0]), np.int64([7])])
    pooled = m.SparseLookup(ids, 2, reducer, weight_init=("ConstantFill", {"value": -3.0}))
    run(m, m.SumElements(pooled, 1))
    assert value(pooled).tolist() == [[0, 0], [-3, -3], [0, 0]]
    assert workspace.FetchBlob("sparse_lookup/w")[:, 0].tolist() == [-3] * 7 + [-3.5, -3, -3]


def test_evicted_ids_are_hashed_like_the_others_and_their_rows_reset():
    m = LayerModelHelper("m", schema.Struct(("ids", layers.IdListWithEvicted)), schema.Struct())
    hashed = m.SparseFeatureHash(m.input_feature_schema.ids, modulo=50)
    rows = m.SparseLookup(hashed, 2, "None")
    schema.FeedRecord(m.input_feature_schema, [np.int32([2]), np.int64([1234, 99]), np.int64([1234])])
    run(m)
    assert (value(rows) == workspace.FetchBlob("sparse_lookup/reinit_vec")).all(1).tolist() == [True, False]
