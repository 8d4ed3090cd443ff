"""Records, layers and what they give. Run this file under Caffe2 to record cases.json."""

import json
import zlib
from pathlib import Path

import numpy as np
from caffe2.python import core, crf, crf_predict, model_helper, normalizer, optimizer, regularizer, schema, workspace
from caffe2.python import layer_model_instantiator as instantiator
from caffe2.python.layer_model_helper import LayerModelHelper
from caffe2.python.layers.tags import Tags
from caffe2.python.modeling.parameter_sharing import ParameterSharing

RECORDING = Path(__file__).with_suffix(".json")

MODULES = {"normalizer": normalizer, "regularizer": regularizer}
RECORDS = """
    s
    s.m.values, s.m['values:keys'], s['m:lengths'], s.b.items, s[1], s['a', 'm:values:keys'], s[2, 0]
    'm:values' in s, 'm:keys' in s, 'a:b' in s, len(s), s.get('nothing', 7)
    [each.id() for each in s.all_scalars()], s.m.slice().start, s.m.slice().stop
    s['m:keys']
    s.b.values
    setattr(s, 'a', 1)
    MapWithEvicted(np.int64, np.float32), ListWithEvicted(np.int32).clone()
    Struct(('a:b', int), ('a:c', float), ('a', Struct(('d', str))))
    Struct(('a', int), ('a:b', int))
    Struct(('lengths', int))
    Struct(('a', 'name'))
    s + Struct(('e:x', int), ('z', float)), s - Struct(('b', List(int)), ('q', int))
    Struct(('a:x', int), ('a:y', int), ('b:x', int)) - Struct(('a:x', float), ('b:x', int))
    s + Struct(('a', int))
    s - Struct(('a', List(int)))
    Scalar((np.float32, 1)), Scalar(np.float32, 3), Scalar((np.float32, (2, 3)), []), Scalar(np.int32, [[1.5, 2, 3]])
    Scalar(str, ['ab', 'c']), Scalar(blob=np.zeros((1, 2))), Scalar(np.float32, np.array(3.0))
    Scalar((np.void, (2,)))
    Scalar(np.float32, metadata=Metadata(categorical_limit=3))
    Scalar(int).get()
    Scalar(int) == Scalar(int, [1]), Scalar(int) == Scalar(int, metadata=Metadata(1)), s == s.clone_schema()
    Tuple(int, float), RawTuple(2, 'q'), NamedTuple('n', str), from_dtype(('f4', (2, 3)))
    as_record({'b': int, 'a': [float, core.BlobReference('x')]})
    from_column_list(s.field_names(), s.field_types()), from_column_list(['a:x', 'b', 'a:y'])
    from_column_list(['a:lengths', 'a:keys', 'a:values'])
    from_blob_list(s.b, [[1], [[2, 3]]])
    from_blob_list(s.b, [[1]])
    is_schema_subset(s['a', 'b'], s), is_schema_subset(s, s[['a']]), equal_schemas(s[0, 1], s[1, 0])
    schema_check(Scalar(int), Scalar(float))
    [data_type_for_dtype(np.dtype(each)) for each in (str, bool, 'f2', 'f8', 'u1', 'i8', ('f4', (2,)))]
    [dtype_for_core_type(each).__name__ for each in (1, 2, 4, 5, 10)]
    NewRecord(net, s.b), NewRecord(net, s.b), NewRecord(net, s.a)
    InitEmptyRecord(net, s.b), run(net), FetchRecord(from_blob_list(s.b, net_blobs('lengths', 'values')))
    ConstRecord(net, List(Scalar(np.float32, [1.5]), [1])), run(net), workspace.FetchBlob('values')
    FeedRecord(r, [np.array([1.5]), np.array([2])]), FetchRecord(r)
    FeedRecord(r, [np.array([1.5]), np.array([2])]), FetchRecord(r, throw_on_type_mismatch=True)
    net.set_input_record(s.b).field_names(), [name[len(str(net)):] for name in net.Proto().external_input]
    net.set_input_record(r), net.set_input_record(s)
    net.set_output_record(r)
    give(net, r), net.AppendOutputRecordField('z', Scalar(blob=net.Relu('y', 'z'))), net.output_record()
    give(net, r), net.Clone('c', {'y': 'yy'}).output_record(), net.Clone('c', keep_schema=False).input_record()
    give(net, r), core.clone_and_bind_net(net, 'b', 'p/', inputs=NewRecord(net, r[1, 0]))[0].input_record()
    give(net, r), core.clone_and_bind_net(net, 'b', 'p/', inputs=r[[0]])
    net.AddExternalInput('p/b:lengths', 'p/b:values', 'q'), net.recover_input_record_by_prefix('p/'), net.input_record()
"""

LAYERS = """
    m.FC(x.a, 3, bias_optim=m.NoOptim)
    m.FC(x.a, 5, max_fc_size=8, transposed=True, clip_param=[-0.5, 0.5])
    m.FC(x.t, 2, axis=2, weight_reg=regularizer.L2Norm(0.3), weight_optim=optimizer.AdagradOptimizer(0.2))
    m.FCWithoutBias(x.a, 2)
    m.FC(m.Concat(x['a', 'logit']), 2)
    m.FC(m.Concat(Tuple(x.t, x.t), axis=2, add_axis=1), 2)
    m.FC(m.Split(x.t, axis=2, split=[1, 2])[1], 2)
    m.Dropout(m.FC(x.a, 2), ratio=0.0)
    m.BatchNormalization(x.a, momentum=0.5)
    m.BatchNormalization(x.image, order='NHWC')
    normalizer.LayerNormalizer(0.1)(m, m.FC(x.a, 3))
    m.LayerNormalization(x.a, use_layer_norm_op=False)
    m.Mul([m.Tanh(m.FC(x.a, 4), 1), x.a], 'product', name='gate')
    m.Mul(m.Functional(m.FC(x.a, 4), ['l', 'r'], lambda net, i, o: net.Split(i(), o.field_blobs(), axis=1)), 1)
    m.PairwiseSimilarity(Struct(('all_embeddings', m.FC(x.t, 3, axis=2))), 4)
    m.PairwiseSimilarity(Struct(('x_embeddings', m.FC(x.t, 3, axis=2)), ('y_embeddings', x.t)), 4)
    m.Concat(Tuple(*(m.SparseLookup(x.ids, 2, each) for each in ('Sum', 'Mean', 'Sqrt', 'WeightedSum'))))
    m.Concat(Tuple(*(m.SparseLookup(x.ids, 2, each) for each in ('Max', 'LogSumExp', 'LogMeanExp'))))
    m.Concat(Tuple(*(m.SparseLookup(x.scored, 2, each) for each in ('Sum', 'WeightedSum', 'PositionWeighted'))))
    m.SparseLookup(x.ids, [2], 'None')
    m.SparseLookup(m.SparseFeatureHash(x.scored, seed=3, modulo=5), 2, 'WeightedSum')
    m.SparseLookup(m.SparseFeatureHash(x.ids, 0, 3, False, True, 2), 2, 'Sum')
    m.BatchLRLoss(x['label', 'weight'] + Struct(('logit', m.FC(x.a, 1))), average_loss=False)
    m.BatchLRLoss(x[['label']] + Struct(('logit', m.FC(x.a, 1))), pos_label_target=0.9, neg_label_target=0.2)
    m.BatchLRLoss(x[['label']] + Struct(('logit', m.FC(x.a, 1))), unjoined_lr_loss=True)
    m.BatchMSELoss(x['label', 'weight'] + Struct(('prediction', m.FC(x.a, 1))))
    m.BatchHuberLoss(x['label', 'weight'] + Struct(('prediction', m.FC(x.a, 1))), delta=0.7)
    m.BatchSigmoidCrossEntropyLoss(Struct(('label', x.a), ('prediction', m.FC(x.a, 4))))
    m.BatchSoftmaxLoss(x['label', 'weight'] + Struct(('prediction', m.FC(x.a, 2))), scale=2.0).loss
    m.BatchSoftmaxLoss(x[['label']] + Struct(('prediction', m.FC(x.a, 2))), 'l', np.eye(2) * 0.8 + 0.1).loss
    shared(m, x.a)
"""


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def plain(value):
    """What JSON can hold."""
    if isinstance(value, schema.Field):
        blobs = [each.get() if each.has_blobs() else None for each in value.all_scalars()]
        types = [[each.base.kind, each.base.itemsize, each.shape] for each in value.field_types()]
        return plain([type(value).__name__, *zip(value.field_names(), types, blobs)])
    if isinstance(value, np.ndarray):
        return {"shape": list(value.shape), "values": value.ravel().tolist()}
    if isinstance(value, (list, tuple)):
        return [plain(each) for each in value]
    return str(value) if isinstance(value, core.BlobReference) else value


def give(net, record):
    net.set_output_record(schema.Struct(("y", net.Add(net.set_input_record(record).field_blobs(), "y"))))


def outcome_of_record(line):
    workspace.ResetWorkspace()
    net, List, Struct = core.Net("net"), schema.List, schema.Struct
    entries = schema.Map(np.int64, Struct(("x", str), ("y", schema.Scalar())))
    names = {
        "s": Struct(("a", np.int32), ("b", List(schema.Scalar((np.float32, (2,))))), ("m", entries), ("e", Struct())),
        "r": schema.NewRecord(net, Struct(("u", np.float32), ("v", np.int32))),
        "net_blobs": lambda *blobs: [core.BlobReference(blob) for blob in blobs],
    }
    try:
        return plain(eval(line, {**globals(), **vars(schema), **names, "net": net, "run": workspace.RunNetOnce}))
    except (AssertionError, AttributeError, KeyError, TypeError, ValueError) as error:
        return f"raises {type(error).__name__}"


def numbers(name, *shape):
    return np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape).astype(np.float32)


def fed_model():
    """A model whose features, for three examples, are in the workspace."""
    workspace.ResetWorkspace()
    ids = schema.Scalar(np.int64, [7, 0, 7, 9, 2, 4], schema.Metadata(categorical_limit=10))
    shapes = {"a": (4,), "t": (2, 3), "image": (2, 2, 3), "logit": (1,), "weight": ()}
    values = schema.Struct(
        *((name, schema.Scalar(np.float32, np.abs(numbers(name, 3, *shape)))) for name, shape in shapes.items()),
        ("label", schema.Scalar(np.float64, [1, 0, 1])),
        ("ids", schema.List(ids, [3, 1, 2])),
        ("scored", schema.Map(ids, schema.Scalar(np.float32, numbers("scores", 6)), lengths_blob=[1, 2, 3])),
    )
    features = schema.from_column_list(values.field_names(), values.field_types(), None, values.field_metadata())
    model = LayerModelHelper("m", features, schema.Struct())
    model.default_optimizer = optimizer.SgdOptimizer(0.5)
    schema.FeedRecord(model.input_feature_schema, values)
    return model


def shared(model, field):
    with ParameterSharing({"second": "first"}):
        for scope in "first", "second":
            with core.NameScope(scope):
                field = model.FC(field, 4)
    return field


def outcome_of_layer(line):
    """The output's type and value, the parameters after one step, and the output of the net for evaluation then."""
    m = fed_model()
    output = eval(line, {**globals(), **vars(schema), **MODULES, "m": m, "x": m.input_feature_schema})
    m.output_schema = schema.Struct(("output", output))
    with Tags(Tags.TRAIN_ONLY):
        m.add_loss(m.SumElements(m.Tanh(output, 1), 1))
    init_net, net = instantiator.generate_training_nets(m)
    workspace.RunNetOnce(init_net)
    for op in init_net.Proto().op:
        if op.type == "UniformFill":
            workspace.FeedBlob(op.output[0], numbers(op.output[0], *workspace.FetchBlob(op.output[0]).shape))
    workspace.RunNetOnce(net)
    found = {"trained": workspace.FetchBlob(output())}
    found.update((str(param), workspace.FetchBlob(param)) for param in m.get_parameter_blobs())
    workspace.RunNetOnce(instantiator.generate_eval_net(m))
    found["evaluated"] = workspace.FetchBlob(output())
    return {"output": plain(output), "blobs": {name: plain(value) for name, value in found.items()}}


def outcome_of_crf():
    workspace.ResetWorkspace()
    model = model_helper.ModelHelper("m")
    field = crf.CRFWithLoss(model, 3)
    scores, labels = core.BlobReference("scores"), core.BlobReference("labels")
    best = crf_predict.crf_update_predictions(model, field, scores)
    loss = field.crf_loss(scores, labels)
    gradients = model.AddGradientOperators([loss])
    workspace.RunNetOnce(model.param_init_net)
    workspace.FeedBlob(scores, numbers("scores", 6, 3))
    workspace.FeedBlob(labels, np.array([0, 2, 1, 1, 1, 0]))
    workspace.FeedBlob(field.transitions, 3 * numbers("transitions", 5, 5))
    workspace.RunNetOnce(model.net)
    blobs = {"best": best, "loss": loss, "by scores": gradients[scores], "by transitions": gradients[field.transitions]}
    return {name: plain(workspace.FetchBlob(blob)) for name, blob in blobs.items()}


if __name__ == "__main__":
    outcomes = {line: outcome_of_record(line) for line in lines(RECORDS)}
    outcomes.update({line: outcome_of_layer(line) for line in lines(LAYERS)}, crf=outcome_of_crf())
    rows = (f"{json.dumps(line)}: {json.dumps(outcome)}" for line, outcome in outcomes.items())
    RECORDING.write_text("{\n" + ",\n".join(rows) + "\n}\n")
