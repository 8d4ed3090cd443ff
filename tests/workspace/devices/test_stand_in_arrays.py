"""The stand-in computes what numpy does, and refuses what CuPy refuses or does differently."""

import math
import pickle

import numpy as np
import pytest

from tests import gpu_on_host
from tests.gpu_on_host import GpuFault, memory, modules, real

X = np.random.default_rng(0).standard_normal((3, 4)).astype("f4")
IDS = np.array([2, 0, 2])


@pytest.fixture
def cupy():
    with gpu_on_host.installed() as module:
        yield module


def run(code, xp):
    """Evaluate `code`; what stands before a semicolon is executed first."""
    names = {"xp": xp, "np": np, "x": xp.array(X), "ids": xp.array(IDS), "X": X}
    *statements, expression = code.split("; ")
    exec("\n".join(statements), names)
    return eval(expression, names)


PORTABLE = """
-x + 2 * abs(x) ** 2 / (1 - x) // 0.5 % 3
np.float32(2) * x - np.float64(1)
(np.float32(0) < x) & ~(x >= 1) | (x != x)
(ids << 2) ^ 1
x @ x.T
divmod(ids, 2)[1]
np.exp(x)
np.sum(x, axis=0)
np.linalg.norm(x, axis=1)
x.sum()
x[1, 2]
x[ids[0]]
x[ids, 1:]
x[[0, 1], None, ::-1]
x[:0].reshape(0, 2, 2).sum(1)
x.max(axis=1, keepdims=True)
x.argmax(1)
x.mean((0, 1)) + x.var() + x.std(ddof=1)
x.astype("i4").view("u1")
x.clip(0, None).cumsum(1).transpose(1, 0).ravel()
x.take(ids, axis=1).repeat(2, 0)
xp.where(x > 0, x, 0)
xp.einsum("ij,kj->ik", x, x, optimize=True)
xp.tensordot(x, x, axes=([0], [0]))
xp.linalg.inv(x @ x.T)
xp.pad(x, [(1, 0), (0, 2)], constant_values=7)
xp.concatenate(xp.split(xp.stack([x, x]), [1], axis=2)[::-1], axis=2)
xp.take_along_axis(x, xp.argsort(x, axis=1, kind="stable"), 1)
xp.searchsorted(xp.sort(x[0]), x[1], side="right")
xp.lib.stride_tricks.sliding_window_view(x, 2, axis=1)
xp.lib.stride_tricks.as_strided(x, (2, 2), (4, 4))
xp.broadcast_to(x[0], (2, 4)) + xp.zeros_like(x[:2]) + xp.full((2, 1), x[0, 0])
xp.meshgrid(ids, xp.arange(2), indexing="ij")[0]
xp.array([x[0], x[1]], dtype="f8")
xp.tril(xp.eye(3, dtype="f4") + xp.linspace(0, 1, 3))
xp.add.reduce(x, 1) + xp.multiply.outer(ids, ids)
xp.sqrt(2.0)
xp.ascontiguousarray(x.sum())
xp.count_nonzero(ids)
xp.isin(ids, ids[:1])
xp.diff(ids, prepend=0)
x[:, xp.newaxis][..., 0]
xp.add.at(x, ids, 1); x
xp.maximum.at(x, (ids, ids), x[:, 0].copy()); x
xp.multiply(x, 2, out=x); x[1] += 1; x[:, 0] = ids; x
x[ids] = 5; x
x[ids[:2], 1] = X[0, :2]; x
x.T[1].fill(3); x.sort(axis=1); x
xp.copyto(x, 0, where=x < 0); x
xp.put_along_axis(x, ids[:, None], 9, 1); x
x.put(ids[:2], x[2, :2]); x
""".strip().splitlines()


@pytest.mark.parametrize("code", PORTABLE)
def test_portable_code_gives_numpys_result_without_waiting(cupy, code):
    with gpu_on_host.counting() as counted:
        result = run(code, cupy)
    assert isinstance(result, cupy.ndarray)
    assert counted.sync_causes == []
    np.testing.assert_array_equal(result.get(), np.asarray(run(code, np)), strict=True)


@pytest.mark.parametrize(
    "code",
    [
        "float(x[0, 0])",
        "bool(x.any())",
        "x.tolist()",
        "xp.asnumpy(x)",
        "x[x > 0]",
        "x[x > 0] = 0; x",
        "xp.where(ids)",
        "ids.nonzero()",
        "xp.unique(ids, return_inverse=True)",
        "xp.bincount(ids)",
        "xp.repeat(ids, ids)",
    ],
)
def test_hidden_synchronisations_are_counted(cupy, code):
    with gpu_on_host.counting() as counted:
        run(code, cupy)
    assert counted.syncs == 1


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("x + X", TypeError, "numpy.ndarray"),
        ("X * x", TypeError, "numpy.ndarray"),
        ("x + [1, 2, 3, 4]", TypeError, "list"),
        ("xp.concatenate([x, X])", TypeError, "numpy.ndarray"),
        ("xp.sum([1, 2])", TypeError, "list"),
        ("np.asarray(x)", TypeError, "Implicit conversion"),
        ("x[0] = X[0]; x", ValueError, "non-scalar"),
        ("x[: ids[0]]", TypeError, "slice indices"),
        ("x.reshape(ids[0], -1)", TypeError, "needed on the host"),
        ("x[3]", IndexError, "out of bounds"),
        ("x[ids + 1]", GpuFault, "wrap"),
        ("x.take(ids + 10)", GpuFault, "wrap"),
        ("xp.add.at(x, ids + 1, 1)", GpuFault, "wrap"),
        ("x[ids] = x + 1; x", GpuFault, "repeated index"),
        ("x.put(ids, x[0, :3])", GpuFault, "repeated index"),
        ("x[1:] = x[:-1]; x", GpuFault, "overlapping"),
        ("xp.add.reduceat(x, ids)", GpuFault, "cumulative sums"),
        ("xp.lib.stride_tricks.as_strided(x, (13,), (4,))", GpuFault, "allocation of 48"),
        ("xp.maximum.accumulate(x)", NotImplementedError, "maximum.accumulate"),
        ("xp.multiply.at(x, ids, 2)", NotImplementedError, "multiply.at"),
        ("xp.subtract.at(x, ids, 2)", TypeError, "only supports"),
        ("xp.add(x, 1, where=x > 0)", TypeError, "where"),
        ("x.max(initial=0)", TypeError, "initial"),
        ("xp.take(x, ids, mode='clip')", TypeError, "mode"),
        ("xp.einsum('ij->ij', x, out=x)", TypeError, "out"),
        ("xp.sort(x, kind='quicksort')", ValueError, "stable"),
        ("xp.repeat(ids, np.array([1, 2, 3]))", TypeError, "host array"),
        ("xp.searchsorted(x[0], np.float32(1))", NotImplementedError, "Python scalar"),
        ("xp.array(['a'])", ValueError, "Unsupported dtype"),
        ("xp.errstate", AttributeError, "CuPy has no"),
        ("x.ctypes", AttributeError, "CuPy has no"),
        ("x.flags.writeable", AttributeError, "writeable"),
        ("xp.random.default_rng(0).normal", AttributeError, "CuPy has no"),
        ("xp.ElementwiseKernel", AttributeError, "does not model"),
    ],
)
def test_refusals(cupy, code, error, message):
    with pytest.raises(error, match=message):
        run(code, cupy)


def test_gpu_arithmetic_where_it_differs(cupy):
    assert cupy.ones((5000, 2), "f2").sum(0).tolist() == [5000, 5000]
    assert cupy.array([np.inf, -1e30, 2.5], "f4").astype("i4").tolist() == [2**31 - 1, -(2**31), 2]
    assert np.isnan(cupy.empty_like(cupy.ones(3)).get()).all()


def test_an_element_is_a_view(cupy):
    x = cupy.zeros(2)
    first = x[0]
    x += 1
    assert (first.shape, first.item()) == ((), 1)
    assert first.base is x
    assert cupy.asarray(x) is x


def test_a_swallowed_fault_is_still_counted(cupy):
    with gpu_on_host.counting() as counted, pytest.raises(GpuFault):
        run("x[ids + 1]", cupy)
    assert len(counted.faults) == 1


def test_random_numbers_repeat_but_are_not_numpys(cupy):
    first, second = (cupy.random.default_rng(1).uniform(2, 3, 50, dtype="f4").get() for _ in range(2))
    np.testing.assert_array_equal(first, second, strict=True)
    assert first.dtype == "f4" and 2 <= first.min() < first.max() <= 3
    assert not np.allclose(first, np.random.default_rng(1).uniform(2, 3, 50))


def test_exchange_protocols(cupy):
    x = cupy.zeros((2, 3), "f4")
    cupy.from_dlpack(x.T)[2, 1] = 7
    assert x[1, 2].item() == 7
    assert pickle.loads(pickle.dumps(x)).tolist() == x.tolist()
    assert (cupy.get_array_module(1, x), cupy.get_array_module(X)) == (cupy, np)
    with pytest.raises((BufferError, RuntimeError), match="device"):
        np.from_dlpack(x)
    with pytest.raises(TypeError, match="CPU arrays"):
        cupy.from_dlpack(X)


def test_special_functions(cupy):
    from cupyx.scipy import special

    assert special.erf(cupy.array([0.5])).item() == math.erf(0.5)
    assert special.erfinv(special.erf(cupy.array([0.5], "f4"))).item() == pytest.approx(0.5)


def test_every_public_name_exists_in_cupy(cupy):
    for module_name, module in modules.build().items():
        if module_name.endswith(("nccl", "cublas")):  # The real ones import only beside their libraries.
            continue
        for name, ours in vars(module).items():
            if name.startswith("_") or name in ("nccl", "cublas"):
                continue
            theirs = getattr(real.module(module_name), name)
            if isinstance(ours, type) and not issubclass(ours, bytearray):
                assert {member for member in vars(ours) if member[0] != "_"} <= set(dir(theirs)), name


def test_more_arrays_than_can_be_guarded(cupy, monkeypatch):
    monkeypatch.setattr(memory, "MAX_GUARDED", 0)
    with open("/proc/self/maps") as before:
        mappings = len(before.readlines())
    arrays = [cupy.full(2, index) for index in range(2000)]
    with open("/proc/self/maps") as after:
        assert len(after.readlines()) < mappings + 500
    assert arrays[-1].tolist() == [1999, 1999]
