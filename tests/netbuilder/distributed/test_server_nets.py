"""What goes where when a net is split for parameter servers. `on_ranks/served.py` runs such nets."""

import pytest

import brew
from netbuilder import model_helper, optimizer
from netbuilder.distributed.server_nets import Split
from netbuilder.training import stages
from operators import NetError
from operators.core.nets import nested
from tests.netbuilder.distributed import dlrm, replicated


def kinds(net):
    return [each.type for op in net.Proto().op for each in nested(op)]


def test_the_optimizer_and_its_schedule_move_to_the_servers():
    split = Split(model := dlrm.plain_model("adagrad"), trainers=2, servers=2, synchronous=True)
    trainer, servers = split.trainer(), [split.server(2), split.server(3)]
    assert not {"If", "LearningRate", "AtomicIter", "Adagrad", "SparseAdagrad"} & set(kinds(trainer.net))
    assert kinds(trainer.param_init_net) == ["CreateCommonWorld"]
    for server in servers:
        assert kinds(server.net).count("AtomicIter") == 1 and kinds(server.net).count("If") == 3
    assert sorted(map(str, servers[0].params + servers[1].params)) == sorted(map(str, model.params))
    assert "summed_grad_values" not in trainer.net.Proto().op[-1].input  # its pooled form is pushed


def test_decay_and_clipping_go_to_the_server_even_among_the_backward_pass():
    model = model_helper.ModelHelper("early")
    loss = replicated.add_convnet(model)
    brew.accuracy(model, ["softmax", "labels"], "accuracy")
    around = [stages.clip_value(-1, 1), stages.weight_decay(0.1)]
    optimizer.AdamOptimizer(stages=around).minimize(model, loss, early_updates=True)
    split = Split(model, 1, 1, True)
    assert set(kinds(split.server(1).net)) == {
        "ServeParameters",
        "AtomicIter",
        "LearningRate",
        "Clip",
        "WeightedSum",
        "Adam",
    }
    assert {"Accuracy", "SpatialBN", "ConvGradient"} <= set(kinds((trainer := split.trainer()).net))
    assert list(map(str, trainer.params)) == ["low_rm", "low_riv", "high_rm", "high_riv"]


def test_what_cannot_be_split():
    with pytest.raises(NetError, match="2 servers are too many"):
        Split(dlrm.plain_model("clipped_momentum"), 1, 2, True)
    model = model_helper.ModelHelper("unfinished")
    model.AddGradientOperators(replicated.add_line(model, 1.0))
    with pytest.raises(NetError, match="add the optimizer before splitting"):
        Split(model, 1, 1, True)
    sgd = optimizer.SgdOptimizer(0.1)
    sgd.add_lr_multiplier("loss")
    sgd.minimize(model, "loss")
    with pytest.raises(NetError, match="depends on 'clicked', which only trainers are fed"):
        Split(model, 1, 1, True)
