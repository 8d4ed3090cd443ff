import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from netbuilder import functional
from operators.core import threads
from tests.netbuilder.functional.cases import CASES, DTYPES, RESULTS, flat, inputs
from tests.support.gpus import need_two
from workspace.compiler.cpu import pool

TOLERANCE = {"float32": 1e-5, "float64": 1e-12}


def state_for(function, params, place=np.asarray):
    def zeros():
        return [place(np.zeros(param.shape, param.dtype)) for param in params]

    steps = [np.zeros((), np.int64) for _ in params]
    if function.startswith("adam"):
        return [zeros(), zeros(), zeros(), steps]
    return {"sgd": [[None] * len(params)], "adagrad": [zeros(), steps], "rmsprop": [zeros(), zeros(), zeros()]}[
        function
    ]


def trained(case, dtype, place=np.asarray):
    function, settings, sparse = CASES[case]
    start, steps = inputs(dtype, sparse)
    params, state = list(map(place, start)), state_for(function, start, place)
    for grads in steps:
        placed = [tuple(map(place, grad)) if sparse else place(grad) for grad in grads]
        getattr(functional, function)(params, placed, *state, **settings)
    return params


def assert_as_torch(params, case, dtype):
    with np.load(RESULTS) as results:
        expected = results[f"{case}_{dtype}"]
    np.testing.assert_allclose(flat(params), expected, TOLERANCE[dtype], TOLERANCE[dtype], strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", CASES)
def test_twenty_steps_give_what_torch_gave(case, dtype):
    assert_as_torch(trained(case, dtype), case, dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", CASES)
def test_on_a_gpu(cupy, case, dtype):
    assert_as_torch([param.get() for param in trained(case, dtype, cupy.asarray)], case, dtype)


@pytest.mark.parametrize("case", ["sgd_dampened", "adam", "adagrad_sparse"])
def test_strided_views_are_updated_in_place(case):
    def strided(value):
        return np.stack([value, value], -1)[..., 0]

    assert_as_torch(trained(case, "float64", strided), case, "float64")


def test_one_list_may_span_devices(cupy):
    need_two(cupy)
    with cupy.cuda.Device(1):
        far, far_grad = cupy.ones((2, 1)), (cupy.asarray([1, 1]), cupy.ones((2, 1)))
    params, buffers = [np.ones(2), cupy.ones(2), far], [None] * 3
    functional.sgd(params, [np.ones(2), cupy.ones(2), far_grad], buffers, lr=0.5, momentum=0.9)
    with cupy.cuda.Device(1):
        assert (far.tolist(), buffers[2].tolist()) == ([[1], [0]], [[0], [2]])
    assert params[0].tolist() == params[1].tolist() == [0.5, 0.5]
    with pytest.raises(RuntimeError, match=r"grads\[0\] is on the CPU, but its parameter is on GPU 0"):
        functional.sgd(params[1:2], [np.ones(2)])


def test_a_number_is_the_step_itself_and_an_array_is_advanced():
    params, sums, counter = [np.zeros(1), np.zeros(1)], [np.zeros(1), np.zeros(1)], np.float32([2])
    functional.adagrad(params, [np.ones(1)] * 2, sums, [3, counter], 1.0, 0.0, 0.5, 0.0)
    assert (flat(params).tolist(), counter.tolist()) == ([-0.5, -0.5], [3])


def test_float16_is_updated_in_float32_with_state_of_either():
    params, sums = [np.ones(3, np.float16) for _ in range(2)], [np.zeros(3, np.float16), np.zeros(3, np.float32)]
    functional.adagrad(params, [np.full(3, 2**-13, np.float16)] * 2, sums, [1, 1], lr=0.5)
    assert (flat(params).tolist(), sums[1].tolist()) == ([0.5] * 6, [2**-26] * 3)


def test_nothing_to_do_is_no_error():
    table = np.ones((2, 3))
    functional.sgd([], [])
    functional.sgd([table, np.ones(0)], [(np.zeros(0, int), np.zeros((0, 3))), np.ones(0)])
    assert (table == 1).all()


@pytest.mark.parametrize("count", [1, 3])
def test_a_long_mixed_list_takes_one_native_call(count, monkeypatch):
    rng, calls, run = np.random.default_rng(0), [], pool.run
    grads = [rng.standard_normal(size).astype(DTYPES[size % 2]) for size in [*range(300), 100_003, 50_000]]
    grads[7].flags.writeable = count == 1  # so that the checks made in Python are taken too
    params = [np.zeros_like(grad) for grad in grads]
    monkeypatch.setattr(pool, "run", lambda *table: calls.append(run(*table)))
    monkeypatch.setattr(threads, "count", lambda: count)
    functional.adagrad(params, grads, *state_for("adagrad", params), lr=2.0, eps=1.0)
    assert len(calls) == 1
    np.testing.assert_allclose(flat(params), -2 * flat(grads) / (abs(flat(grads)) + 1), rtol=1e-6)


def test_a_kept_table_takes_the_arrays_and_the_numbers_of_each_call():
    for lr, weight_decay in [(0.5, 0.25), (0.25, 0.5), (0.25, 0), (1, 1), (0, 0)]:
        params = [np.full(size, 2.0) for size in (1, 70)]
        functional.sgd(params, [np.ones(1), np.ones(70)], lr=lr, weight_decay=weight_decay)
        assert flat(params).tolist() == [2 - lr * (1 + 2 * weight_decay)] * 71


def test_threads_may_update_lists_of_one_form_at_once():
    def train(lr):
        params, grads = [np.zeros(20_000) for _ in range(3)], [np.ones(20_000)] * 3
        for _ in range(100):
            functional.sgd(params, grads, lr=lr)
        return set(flat(params).tolist())

    with ThreadPoolExecutor(3) as executor:
        assert list(executor.map(train, [2, 3, 4])) == [{-200}, {-300}, {-400}]


PAIR = np.array([0, 0]), np.ones((2, 2))


@pytest.mark.parametrize("function", functional.__all__)
def test_weight_decay_with_a_sparse_gradient_raises_before_anything_changes(function):
    params = [np.ones(2), np.ones((3, 2))]
    state = state_for(function, params)
    before = copy.deepcopy([params, state])
    with pytest.raises(RuntimeError, match=r"grads\[1\] is sparse, so weight_decay must be off"):
        getattr(functional, function)(params, [np.ones(2), PAIR], *state, weight_decay=0.1)
    np.testing.assert_equal([params, state], before)


@pytest.mark.parametrize(
    ("column", "bad", "message"),
    [
        (0, [1.0], r"params\[1\] is a list, but must be a numpy or CuPy array of floats"),
        (0, np.ones((3, 2), int), "array of floats"),
        (0, np.broadcast_to(1.0, (3, 2)), r"params\[1\] is read-only"),
        (1, np.ones((2, 3)), r"grads\[1\] is float64\[2, 3\], but must be float64\[3, 2\]"),
        (1, np.ones((3, 2), "f4"), "is float32"),
        (1, None, r"grads\[1\] is empty"),
        (1, (np.array([0, 3]), PAIR[1]), "names row 3, but its parameter has 3 rows"),
        (1, (np.array([-1, 0]), PAIR[1]), "names row -1"),
        (1, (np.zeros(2), PAIR[1]), "indices must be integers"),
        (1, (PAIR[0], np.ones((3, 2))), r"must be float64\[2, 2\]"),
        (2, np.ones(6), r"state_sums\[1\] is float64\[6\]"),
        (3, 0, "gives step 0, but the first is 1"),
        (3, np.zeros(2), "must be a number, or a numpy array that holds one"),
    ],
)
def test_bad_items_are_named_and_change_nothing(column, bad, message):
    params = [np.ones(2), np.ones((3, 2))]
    lists = [params, copy.deepcopy(params), *state_for("adagrad", params)]
    lists[column][1] = bad
    before = copy.deepcopy(lists)
    with pytest.raises(RuntimeError, match=message):
        functional.adagrad(*lists)
    np.testing.assert_equal(lists, before)


def test_bad_lists_and_settings_are_named():
    x, y = np.ones(2), np.ones(2)
    with pytest.raises(RuntimeError, match=r"params is float64\[2\], but must be a list"):
        functional.sgd(x, y)
    with pytest.raises(RuntimeError, match="momentum_buffer_list has 0 items, but params has 1"):
        functional.sgd([x], [y], momentum=0.9)
    with pytest.raises(RuntimeError, match="given twice"):
        functional.rmsprop([x, y], [x, y], [np.zeros(2)] * 2)
    with pytest.raises(ValueError, match=r"lr is -0\.1"):
        functional.sgd([x], [y], lr=-0.1)
    with pytest.raises(ValueError, match=r"beta2 is 1.* below 1"):
        functional.adam([], [], [], [], [], [], beta2=1)
