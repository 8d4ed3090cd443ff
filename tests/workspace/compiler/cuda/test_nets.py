"""Small nets against the CPU's interpreter, on every blob, at awkward sizes and in both orders of threads."""

import numpy as np
import pytest

import workspace
from netbuilder import core
from tests import gpu_on_host
from tests.support.device_comparison import assert_same_as_cpu, created, references
from tests.support.gpus import gpu, stand_in_only

RATE, ONE = np.float32([-0.1]), np.float32([1])
reals = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def normal(seed, *shape, dtype=np.float32):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def look_ups(seed, rows, segments, longest, index=np.int64):
    random = np.random.default_rng(seed)
    lengths = random.integers(0, longest + 1, segments).astype(index)
    return random.integers(0, rows, lengths.sum()).astype(index), lengths


def sgd(net, table, gradient):
    net.ScatterWeightedSum([table, "one", gradient.indices, gradient.values, "rate"], table)


def decaying_sgd(net, table, gradient):
    net.ScatterWeightedSum([table, "decay", gradient.indices, gradient.values, "rate"], table)


def adagrad(net, table, gradient):
    state = [table, table + "_squares"]
    net.SparseAdagrad([*state, gradient.indices, gradient.values, "rate"], state, weight_decay=0.01)


def row_wise_adagrad(net, table, gradient):
    state = [table, table + "_row_squares"]
    net.RowWiseSparseAdagrad([*state, gradient.indices, gradient.values, "rate"], state)


TABLES = [(3, 5, "Sum"), (1000, 1, "Sum"), (41, 33, "Sum"), (17, 4, "Mean"), (9, 3, "WeightedSum")]


def embedding_net(update):
    net = core.Net("embeddings")
    for t, (_, _, kind) in enumerate(TABLES):
        inputs = [f"table{t}", *[f"weights{t}"] * (kind == "WeightedSum"), f"ids{t}", f"lengths{t}"]
        getattr(net, "SparseLengths" + kind)(inputs, f"pooled{t}")
    gradients = net.AddGradientOperators({f"pooled{t}": f"dy{t}" for t in range(len(TABLES))})
    for t in range(len(TABLES)):
        update(net, f"table{t}", gradients[f"table{t}"])
    return net


def embedding_batches(dtype=np.float32, index=np.int64):
    batches = [{"rate": RATE, "one": ONE, "decay": np.float32([0.9])}, {}, {}, {}]
    for t, (rows, width, _) in enumerate(TABLES):
        batches[0][f"table{t}"] = normal(t, rows, width, dtype=dtype)
        batches[0][f"table{t}_squares"] = np.zeros((rows, width), dtype)
        batches[0][f"table{t}_row_squares"] = np.zeros(rows, dtype)
        for step, (segments, longest) in enumerate([(7, 3), (259, 2), (5, 0), (1, 40)]):
            ids, lengths = look_ups(step + t, rows, segments, longest, index)
            batches[step] |= {f"ids{t}": ids, f"lengths{t}": lengths, f"weights{t}": normal(t, len(ids), dtype=dtype)}
            batches[step][f"dy{t}"] = normal(step, segments, width, dtype=dtype)
    return batches


@pytest.mark.parametrize(
    ("update", "dtype", "index"), [(decaying_sgd, np.float32, np.int64), (row_wise_adagrad, np.float64, np.int32)]
)
def test_look_ups_and_sparse_updates(either_order, update, dtype, index):
    assert_same_as_cpu(embedding_net(update), embedding_batches(dtype, index))
    assert not references()


@pytest.mark.parametrize("update", [sgd, adagrad])
def test_repeated_ids_give_the_bits_of_the_cpu(either_order, update):
    assert_same_as_cpu(embedding_net(update), embedding_batches()[:2], exactly=True)


def test_a_deferred_gradient_outlives_its_sources(cupy):
    batch = embedding_batches()[0]
    created(embedding_net(sgd), batch, gpu()).run()
    for name in ("dy0", "lengths0", "ids0"):
        workspace.FeedBlob(name, np.zeros_like(batch[name]), gpu())
    (values,) = [name for name in workspace.Blobs() if name.startswith(("table0_grad", "pooled0_grad"))]
    np.testing.assert_array_equal(workspace.FetchBlob(values), np.repeat(batch["dy0"], batch["lengths0"], axis=0))


@pytest.mark.parametrize(("activation", "in_place", "dtype"), [("Relu", True, np.float32), ("Tanh", False, np.float64)])
def test_layers_and_softmax(either_order, activation, in_place, dtype):
    net = core.Net("layers")
    hidden = getattr(net, activation)(net.FC(["x", "w", "b"], "sums"), "sums" if in_place else "hidden")
    logits = net.Sum([net.FC([hidden, "v", "c"], "direct"), net.Scale("direct", "scaled", scale=0.3), "direct"], "z")
    net.AddGradientOperators([net.SoftmaxWithLoss([logits, "labels"], ["p", "loss"], scale=2.0)[1]])
    sizes = {"w": (37, 6), "b": (37,), "v": (3, 37), "c": (3,)}
    weights = {name: normal(1, *shape, dtype=dtype) / shape[-1] for name, shape in sizes.items()}
    batches = [{"x": normal(n, n, 2, 3, dtype=dtype), "labels": np.arange(n) % 3} for n in (1, 300, 300, 9)]
    assert_same_as_cpu(net, [weights | batches[0], *batches[1:]])
    assert not references()


@reals
def test_gathers_with_repeated_and_negative_ids(either_order, dtype):
    net = core.Net("gathers")
    net.Gather(["x", "from_the_end"], "rows")
    net.AddGradientOperators({net.BatchGather(["x", "ids"], "y"): "dy"})
    batch = {"x": normal(0, 5, 7, 3, dtype=dtype), "dy": normal(1, 5, 2, 3, 3, dtype=dtype)}
    assert_same_as_cpu(net, [batch | {"ids": np.int32([[6, 0, 6], [2, 6, 0]]), "from_the_end": np.int64([-5, 4, -1])}])
    assert not references()


def dense_net(kind, count):
    net, batch = core.Net("dense"), {"rate": RATE, "one": ONE}
    for i in range(count):
        w, m, v, g = (f"{name}{i}" for name in "wmvg")
        batch |= {w: normal(i, 1 + 7 * i), g: normal(i + 1, 1 + 7 * i), m: np.zeros(1 + 7 * i, np.float32)}
        batch[v] = batch[m]
        if kind == "WeightedSum":
            net.WeightedSum([w, "one", g, "rate"], w)
        elif kind == "Adagrad":
            net.Adagrad([w, m, g, "rate"], [w, m], decay=0.9, weight_decay=0.1)
        elif kind == "Adam":
            net.Adam([w, m, v, g, "rate", "counter"], [w, m, v])
        else:
            net.MomentumSGDUpdate([g, m, "rate", w], [g, m, w], momentum=0.9, nesterov=i % 2)
    return net, batch


@pytest.mark.parametrize("kind", ["WeightedSum", "Adagrad", "Adam", "MomentumSGDUpdate"])
def test_dense_updates(either_order, kind):
    net, batch = dense_net(kind, 70)  # more than one launch holds
    counters = [{"counter": np.int64([step])} for step in range(3)]
    assert_same_as_cpu(net, [batch | counters[0], *counters[1:]], on_host=["counter"])
    assert not references()


@stand_in_only
def test_many_tensors_share_their_launches(cupy):
    net = created(*dense_net("Adagrad", 15), gpu())
    with gpu_on_host.counting() as counted:
        net.run()
    assert counted.launches == 2  # the sums of squares, and then the weights


def test_batching_keeps_dependent_operators_in_order(cupy):
    net = core.Net("chain")
    net.Scale("x", "a", scale=2.0)
    net.Exp("y", "b")
    net.Scale("b", "c", scale=3.0)  # needs what was made after the first Scale
    net.Negative("x", "d")
    net.Scale("y", "x", scale=5.0)  # overwrites what Negative reads
    net.Scale("x", "a", scale=7.0)
    assert_same_as_cpu(net, [{"x": normal(0, 3), "y": normal(1, 3)}, {}, {"y": normal(2, 4)}])


@pytest.mark.parametrize("made_before", [False, True])
def test_blobs_that_share_memory(cupy, made_before):
    def run(device):
        workspace.ResetWorkspace()
        net, alias = core.Net("shared"), core.CreateOperator("Alias", "x", "same", device_option=device)
        if not made_before:
            net.Proto().op.append(alias)
        net.Scale("other", "first", scale=2.0)
        net.Relu("x", "x")
        net.Scale("same", "seen", scale=2.0)
        for name in ("x", "other"):
            workspace.FeedBlob(name, np.float32([-1, 2]), device)
        if made_before:
            workspace.RunOperatorOnce(alias)
        del net.Proto().external_input[:]
        created(net, {}, device).run()
        return workspace.FetchBlob("seen").tolist()

    assert run(gpu()) == run(None) == [0, 4]


def test_another_dtype_gets_another_plan(cupy):
    net = core.Net("halves")
    net.Relu("x", "y")
    assert_same_as_cpu(net, [{"x": normal(0, 5)}, {"x": normal(0, 5, dtype=np.float16)}])
    assert not references()


def test_the_interpreter_can_be_chosen(cupy):
    net = core.Net("plain")
    net.Relu("x", "y")
    with workspace.engine("interpreter"):
        plain = created(net, {"x": normal(0, 5)}, gpu())
    plain.run()
    assert references() == {"Relu"}
