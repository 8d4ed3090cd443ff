"""The stand-in computes with numpy. Here the C that CuPy compiles for each ufunc that we call must agree with it."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest

from operators.core.gpu_kernels import C_TYPES, module_of
from tests import gpu_on_host
from tests.gpu_on_host import real
from tests.support import ROOT
from tests.support.gpus import stand_in_only

BEHIND_SIGNS = "add subtract multiply divide floor_divide remainder power negative absolute invert left_shift"
BEHIND_SIGNS += " right_shift bitwise_and bitwise_or bitwise_xor less less_equal greater greater_equal equal not_equal"
REALS = [0.0, -0.0, 0.1, 0.5, 1, -1, 1.5, -2.5, 3, 1e10, -1e10, 1e-10, np.inf, -np.inf, np.nan]
PRELUDE = """
#define NAN __builtin_nanf("")
#define M_PI 3.14159265358979323846
inline double frexp(double x, int* e) { return __builtin_frexp(x, e); }
inline double ldexp(double x, int e) { return __builtin_ldexp(x, e); }
"""


def called():
    text = "".join(path.read_text("utf-8") for path in (ROOT / "operators").rglob("*.py"))
    names = {*re.findall(r"\b[nx]p\.(\w+)", text), *BEHIND_SIGNS.split()}
    return sorted(name for name in names if isinstance(getattr(real.module(), name, None), real.module().ufunc))


def values_for(name, dtypes):
    """All pairs. C leaves overlong shifts and negating the least integer undefined, and numpy negative powers."""

    def of(dtype, position):
        if dtype.kind == "f":
            return REALS
        if dtype.kind == "b" or (position and name in ("left_shift", "right_shift", "power", "ldexp")):
            return [0, 1, 5]
        top = np.iinfo(dtype).max
        return [0, 1, 7, top, top // 2 + 2, *[-1, -7, -top] * (dtype.kind == "i")]

    columns = zip(*itertools.product(*(of(dtype, position) for position, dtype in enumerate(dtypes))))
    return [np.array(column, dtype) for column, dtype in zip(columns, dtypes)]


def loops():
    for name in called():
        for op in getattr(real.module(), name)._ops.ops:
            taken, made = ([np.dtype(kind) for kind in kinds] for kinds in (op.in_types, op.out_types))
            if op.routine and all(x.char in "?Bilqfd" for x in taken) and len(set(taken)) == 1 + (name == "ldexp"):
                yield name, taken, made, op.routine


def kernel(number, taken, made, routine):
    names = [*(f"in{i}" for i in range(len(taken))), *(f"out{i}" for i in range(len(made)))]
    types = [C_TYPES[dtype.name] for dtype in (*taken, *made)]
    parameters = ", ".join(f"{kind}* all_{name}" for kind, name in zip(types, names))
    own = "".join(f"typedef {kind} {x}_type; {kind}& {x} = all_{x}[threadIdx.x];" for kind, x in zip(types, names))
    return f'extern "C" __global__ void loop{number}({parameters}) {{ {own} {routine}; }}'


def helpers():
    """From the installed CuPy, as its formulas are."""
    header = (Path(real.module().__file__).parent / "_core/include/cupy/carray.cuh").read_text("utf-8")
    divisions = re.findall(r"__device__ [\w ]+ _floor_divide\([^)]*\) \{.*?\n\}", header, re.DOTALL)
    (power,) = re.findall(r"template[^;{]*integral_power\(.*?\n\}", real.module().power._preamble, re.DOTALL)
    return "\n".join([PRELUDE, *divisions, power])


@stand_in_only
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_cupy_s_formulas_give_the_stand_in_s_values():
    with gpu_on_host.installed() as cupy:
        found, different = list(loops()), set()
        module = module_of("\n".join([helpers(), *(kernel(i, *loop[1:]) for i, loop in enumerate(found))]))
        for number, (name, taken, made, _) in enumerate(found):
            inputs = list(map(cupy.asarray, values_for(name, taken)))
            outputs = [cupy.empty(inputs[0].shape, dtype) for dtype in made]
            module.get_function(f"loop{number}")((1,), (inputs[0].size,), (*inputs, *outputs))
            expected = getattr(cupy, name)(*inputs)
            for got, wanted in zip(outputs, expected if made[1:] else [expected]):
                a, b = got.get(), wanted.get()
                if not (np.allclose(a, b, 1e-6, 0, equal_nan=True) if a.dtype.kind == "f" else (a == b).all()):
                    different.add(f"{name} of {taken[0]}")
    assert len({name for name, *_ in found}) > 50 and different == set()
