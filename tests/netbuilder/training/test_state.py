import numpy as np
import pytest

import workspace
from netbuilder import core, optimizer, schedules
from netbuilder.modeling.initializers import ExternalInitializer, Initializer, PseudoFP16Initializer
from netbuilder.modeling.model_helper import ModelHelper
from tests.netbuilder.training import models
from tests.netbuilder.training.models import DENSE_ONLY, OPTIMIZERS, assert_same, make_model, one_parameter, run
from tests.support.gpus import gpu, need_two
from workspace.current import current


class SignSgd(optimizer.Optimizer):
    def __init__(self, rate=0.01, beta=0.9, **options):
        super().__init__(rate, **options)
        self.beta = beta

    def check(self, update):
        update.require_dense("SignSgd")

    def update(self, update):
        net, mean = update.net, update.state("mean")
        net.WeightedSum([mean, update.constant(self.beta), update.grad, update.constant(1 - self.beta)], mean)
        sign = net.Sign(mean, update.temporary("sign"))
        net.WeightedSum([update.param, update.constant(1), sign, update.rate], update.param)


def test_a_custom_optimizer_gets_state_and_schedules():
    model, loss = one_parameter([0, 0], [3, -5])
    SignSgd(0.5, beta=0.5, policy="exp", gamma=0.5).minimize(model, loss)
    assert run(model, 2).tolist() == [-0.375, 0.375]
    assert workspace.FetchBlob("w_mean").tolist() == [2.25, -3.75]
    assert optimizer.state_blobs(model) == ["optimizer_iteration", "w_mean"]


def test_an_optimizer_written_for_caffe2_works():
    class Legacy(optimizer.Optimizer):
        def __init__(self):
            super().__init__()
            self.alpha = 0.5

        def _run(self, net, param_init_net, param_info):
            lr, _ = self.build_lr(net, param_init_net, base_learning_rate=-self.alpha)
            one = param_init_net.ConstantFill([], "one", shape=[1], value=1.0)
            net.WeightedSum([param_info.blob, one, param_info.grad, lr], param_info.blob)

    model, loss = one_parameter([1], [4])
    model.AddGradientOperators([loss])
    optimizer._build(model, Legacy())
    assert run(model).tolist() == [-1]


def fetch_state(opt):
    return {str(blob): workspace.FetchBlob(blob) for blob in opt.get_auxiliary_parameters().local}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_state_is_float64_for_float64(name):
    model, loss = one_parameter([[1, 2]], [[3, 4]], "GivenTensorDoubleFill")
    opt = OPTIMIZERS[name]()
    opt.minimize(model, loss, max_gradient_norm=1)
    weights = run(model, 3)
    assert weights.dtype == np.float64
    assert np.isfinite(weights).all() and weights.tolist() != [[1, 2]]
    assert {state.dtype.name for state in fetch_state(opt).values()} == (set() if name == "sgd" else {"float64"})


def half_model(initializer, sparse=False):
    model = ModelHelper("half")
    w = model.create_param("w", [3, 2], initializer)
    ids = model.param_init_net.Const(np.int32([2, 0]), "ids")
    return model, model.net.HalfToFloat(model.net.Gather([w, ids], "rows") if sparse else w, "full").SumElements(
        [], "loss"
    )


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_state_is_float32_for_float16(name):
    model, loss = half_model(Initializer("Float16ConstantFill", value=0.0))
    opt = OPTIMIZERS[name]()
    opt.minimize(model, loss, max_gradient_norm=10)
    weights = run(model, 2)
    assert weights.dtype == np.float16
    assert (weights < 0).all()
    expected = {"sgd": set(), "fp16_sgd": {"float16"}}.get(name, {"float32"})
    assert {state.dtype.name for state in fetch_state(opt).values()} == expected


@pytest.mark.parametrize("sparse", [False, True])
def test_a_float32_copy_gathers_steps_that_float16_would_lose(sparse):
    model, loss = half_model(PseudoFP16Initializer("ConstantFill", value=1.0), sparse)
    model.AddGradientOperators([loss])
    optimizer.build_multi_precision_sgd(model, 2**-13)
    assert run(model, 16)[:, 0].tolist() == [1 - 2**-9, 1 if sparse else 1 - 2**-9, 1 - 2**-9]
    assert workspace.FetchBlob("w").dtype == np.float16
    assert "w_fp32" in optimizer.state_blobs(model)


def test_state_may_be_an_integer_count_for_each_row():
    model, loss = make_model()
    opt = optimizer.AdagradOptimizer(rowWise=True, counter_halflife=2)
    opt.minimize(model, loss, ["table"])
    models.train(model, 3)
    state = fetch_state(opt)
    assert {name: (x.dtype.name, x.shape) for name, x in state.items()} == {
        "table_avg_squared_sum": ("float32", (7,)),
        "table_update_counter": ("float64", (7,)),
        "table_prev_update_iter": ("int64", (7,)),
    }
    assert set(state["table_prev_update_iter"][workspace.FetchBlob("ids")]) == {3}


@pytest.mark.parametrize(("fed", "wanted"), [("f2", "f4"), ("f4", "f4"), ("f8", "f8")])
@pytest.mark.parametrize(
    ("make", "shapes"),
    [
        (lambda: optimizer.AdamOptimizer(rowWise=True), {"w_first_moment": (5, 2), "w_avg_second_moment": (5,)}),
        (optimizer.WngradOptimizer, {"w_moment": (1,)}),
    ],
)
def test_state_of_a_parameter_that_is_fed_later(make, shapes, fed, wanted):
    model = ModelHelper("fed")
    w = model.create_param("w", None, ExternalInitializer())
    opt = make()
    opt.minimize(model, model.net.Gather([w, "ids"], "rows").SumElements([], "loss"))
    workspace.FeedBlob("w", np.zeros((5, 2), fed))
    workspace.FeedBlob("ids", np.array([1]))
    assert (run(model)[1] < 0).all()
    found = {name: (value.shape, value.dtype) for name, value in fetch_state(opt).items()}
    assert found == {name: (shape, wanted) for name, shape in shapes.items()}


def test_state_is_created_once_for_several_nets():
    init, opt = core.Net("init"), optimizer.AdamOptimizer()
    w = init.ConstantFill([], "w", shape=[2])
    for net in (core.Net("trainer"), core.Net("trainer")):
        opt(net, init, w, "g")
    written = [name for op in init.Proto().op for name in op.output]
    assert len(written) == len(set(written))
    assert opt.get_auxiliary_parameters() == (["w_first_moment", "w_second_moment"], ["optimizer_iteration"])


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_the_listed_state_is_enough_to_resume(name):
    model, loss = make_model(name not in DENSE_ONLY)
    OPTIMIZERS[name](policy="exp", gamma=0.9).minimize(model, loss)
    models.train(model, 2)
    saved = {blob: workspace.FetchBlob(blob) for blob in [*model.params, *optimizer.state_blobs(model)]}
    expected = models.advance(model, [2, 3])
    workspace.ResetWorkspace()
    models.start(model)
    for blob, value in saved.items():
        workspace.FeedBlob(blob, value)
    assert_same(models.advance(model, [2, 3]), expected)


@pytest.mark.parametrize("placing", ["scope", "before", "after"])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_training_on_a_gpu_gives_the_same_weights(name, placing, cupy):
    def make():
        return OPTIMIZERS[name](policy=schedules.warmup(2, 0.5), sparse_dedup_aggregator="sum", lars=0.5)

    sparse, options = name not in DENSE_ONLY, {"max_gradient_norm": 0.5, "allow_lr_injection": True}
    expected = models.trained_by(make(), sparse, 3, **options)
    with core.DeviceScope(gpu()) if placing == "scope" else core.NameScope(""):
        model, loss = make_model(sparse)
    if placing == "before":
        model.RunAllOnGPU()
    make().minimize(model, loss, **options)
    if placing == "after":
        model.RunAllOnGPU()
    assert_same(models.train(model, 3, gpu()), expected, 1e-4)


def test_state_sits_on_its_parameters_device(cupy):
    need_two(cupy)
    model, losses = ModelHelper("spread"), []
    for name, device in (("w", core.DeviceOption(0)), ("first", gpu(0)), ("second", gpu(1))):
        with core.DeviceScope(device):
            losses.append(model.net.SumElements(model.create_param(name, [2], Initializer("ConstantFill"))))
    optimizer.AdagradOptimizer().minimize(model, losses, max_gradient_norm=1)
    assert (run(model) < 0).all()
    held = {name: current().blob(name + "_squared_sum").read() for name in ("w", "first", "second")}
    assert isinstance(held["w"], np.ndarray)
    assert [held[name].device.id for name in ("first", "second")] == [0, 1]
