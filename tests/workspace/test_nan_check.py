import numpy as np
import pytest

import workspace
from brew.rnn import rnn_cell
from netbuilder import core, model_helper
from tests.support import compiled_models as models
from tests.support import gpus as machine
from tests.support.running import feed, here, run_python
from tests.support.twins import Twins


def stopped(action, *arguments, **options):
    with workspace.stop_at_nan(**options), pytest.raises(RuntimeError) as caught:
        action(*arguments)
    return str(caught.value)


@pytest.mark.parametrize("engine", ["interpreter", "compiler"])
def test_it_stops_a_net_that_exists_already_at_the_operator_and_line(engine):
    net = core.Net("n")
    net.Div(["x", "x"], "ratio")
    line = here(-1)
    net.Relu("ratio", "later")
    feed(x=np.ones((2, 3), np.float32))
    with workspace.engine(engine):
        workspace.CreateNet(net)
    workspace.RunNet(net)
    feed(x=np.float32([[1, 1, 1], [1, 0, 0]]))
    assert stopped(workspace.RunNet, net).splitlines() == [
        "Div(x, x) -> ratio: it made 'ratio' hold nan at [1, 1] (2 of its 6 values are like that)",
        "  inputs: x float32[2, 3], x float32[2, 3]",
        f"  added at {line}",
    ]
    assert (workspace.FetchBlob("later") == 1).all()
    assert workspace.RunNet(net) and np.isnan(workspace.FetchBlob("later")).any()


def test_a_fed_nan_is_blamed_on_the_input_before_anything_is_written():
    feed(w=np.ones(2), step=np.array([1, np.nan]))
    message = stopped(workspace.RunOperatorOnce, core.CreateOperator("Add", ["w", "step"], "w"))
    assert "its input 'step' already holds nan at [1]" in message and (workspace.FetchBlob("w") == 1).all()


def test_a_gradient_is_traced_to_its_forward_line():
    net = core.Net("n")
    net.AddGradientOperators([net.Sqrt("x", "root")])
    feed(x=np.float32([0]))
    message = stopped(workspace.RunNetOnce, net)
    assert "inf at [0]" in message and message.endswith(here(-3))


def test_infinity_can_be_allowed():
    net = core.Net("n")
    net.Exp("x", "huge")
    net.Sub(["huge", "huge"], "lost")
    feed(x=np.array(1000, np.float16))
    assert "'huge' hold inf (1 of" in stopped(workspace.RunNetOnce, net)
    assert "'lost' hold nan" in stopped(workspace.RunNetOnce, net, allow_infinity=True)


def test_it_reaches_into_branches_and_threads():
    body, net = core.Net("body"), core.Net("n")
    body.Sqrt("x", "x")
    net.If(["go", "x"], "x", then_net=body.Proto())
    feed(go=np.array(True), x=np.float32([-1]))
    step = core.execution_step("both", [net, core.Net("idle")], concurrent_substeps=True)
    message = stopped(workspace.RunPlan, step)
    assert message.startswith("Sqrt(x) -> x") and message.endswith(here(-5))


def test_it_works_on_a_gpu():
    with machine.gpus(), core.DeviceScope(machine.gpu()):
        net = core.Net("n")
        net.Relu("x", "y").Exp([], "z")
        feed(x=np.float32([1, 100]))
        assert "'z' hold inf at [1]" in stopped(workspace.RunNetOnce, net)
        workspace.ResetWorkspace()


def test_healthy_training_is_the_same_as_it_goes_on_and_off():
    model, make_batch, rng = models.dlrm(), models.dlrm_batch, np.random.default_rng(0)
    twins = Twins(model.net, make_batch(rng, 4), model.param_init_net)
    for size in 4, 6:
        twins.step(make_batch(rng, size))
        with workspace.stop_at_nan():
            twins.step(make_batch(rng, size))
    twins.step()


def test_a_recurrent_net_raises_no_false_alarm():
    model = model_helper.ModelHelper("m")
    model.AddGradientOperators([rnn_cell.LSTM(model, "x", "lengths", None, 3, 4, scope="lstm")[0]])
    feed(x=np.ones((5, 2, 3), np.float32), lengths=np.int32([5, 2]))
    with workspace.stop_at_nan():
        assert workspace.RunNetOnce(model.param_init_net) and workspace.RunNetOnce(model.net)


def test_the_environment_switches_it_on_for_a_whole_script():
    script = """
        from caffe2.python import core, workspace
        try:
            workspace.RunOperatorOnce(core.CreateOperator("ConstantFill", [], "x", value=float("nan")))
        except RuntimeError as error:
            print(error)
    """
    assert "it made 'x' hold nan" in run_python(script, NETBUILDER_STOP_AT_NAN=1)[0]
