"""RecurrentNetwork and its gradient as compiled loops on a GPU."""

import numpy as np
import pytest

import workspace
from netbuilder import core
from tests.support.twins import Twins
from tests.workspace.compiler.cuda.twins import GpuTwins, on_gpu
from tests.workspace.compiler.test_recurrence import LAYERS, are_native, batch, custom, model_of


def pytest_generate_tests(metafunc):
    if "layer" in metafunc.fixturenames:
        metafunc.parametrize("layer", LAYERS if metafunc.config.getoption("thorough") else ["gru"])


@pytest.mark.filterwarnings("ignore::operators.NetWarning")
def test_loops_give_the_cpu_s_results_at_changing_sizes(either_order, layer):
    model = model_of(LAYERS[layer], 5)
    twins = GpuTwins(model.net, batch(4, 3, 5), model.param_init_net)
    for steps, size in (4, 3), (6, 5), (7, 4):
        twins.feed(batch(steps, size, 5))
        twins.run()
    assert twins.fell_back == {"RecurrentNetwork", "RecurrentNetworkGradient"}, str(twins.net)
    twins.check({name: twins.compiled.fetch_blob(name) for name in ("loss", *map(str, model.params))})


def dropping(step):
    seeded = core.DeviceOption(workspace.GpuDeviceType, 0, random_seed=5)
    dropped, _ = step.Dropout("x_t", ["dropped", "mask"], ratio=0.5, is_test=False, device_option=seeded)
    return step.Tanh(step.Add([dropped, step.BatchMatMul(["before", "w"], broadcast=1)]), "after")


def test_a_step_net_draws_the_masks_of_the_loop_in_python(cupy):
    model = model_of(lambda m, n: custom(m, dropping, n), 5)
    twins = Twins(on_gpu(model.net), batch(4, 3, 5), model.param_init_net)
    twins.run()
    assert are_native(twins) == [True, True], str(twins.net)
    np.testing.assert_allclose(twins.compiled.fetch_blob("w"), twins.interpreted.fetch_blob("w"), rtol=1e-5)
