"""How far two right results may lie apart, element by element.

Most elements must agree to a few units in their own last place. One whose terms cancel cannot, so its allowance is
measured. The interpreter is run on inputs close by, in two ways that differ only in rounding, and the gap between the
two is that element's own error. No element is excused by a larger one beside it.
"""

import functools

import numpy as np

# Units in the last place, and multiples of the measured rounding: another order of summation may round more.
_ULPS = {"float16": 2, "float32": 16, "float64": 16}
_MARGIN = {"float16": 4, "float32": 64, "float64": 1024}  # reference kernels sum float32 in float64
_DISTANCES = [2.0**-11, 2.0**-16, 2.0**-6, 2.0**-21, 2.0**-40] * 5


def is_float(x):
    return isinstance(x, np.ndarray) and x.dtype.kind == "f"


def _with_last_bits(bits, x):
    """It rounds another way. Doing so twice changes nothing, so a maximum still equals the value that it came from."""
    whole = f"u{x.itemsize}"
    return np.where(np.isfinite(x) & (x != 0), (x.view(whole) >> 2 << 2 | bits).view(x.dtype), x)


def _gaps(replay, names, seed, distance):
    """Between float32 and float64; or in turn, between plain results and those whose last bits are changed."""

    def run(convert, round=None):
        rng = np.random.default_rng(seed)
        return replay(lambda x: convert(x * (1 + distance * rng.uniform(-1, 1, x.shape)), x.dtype), round, names)

    try:
        if seed % 2:
            round = functools.partial(_with_last_bits, seed // 2 % 4)
            rough, fine = run(lambda x, dtype: round(np.asarray(x, dtype)), round), run(np.asarray)
        else:
            rough = run(lambda x, dtype: np.asarray(x, min(dtype, np.dtype(np.float32))))
            fine = run(lambda x, _: np.asarray(x, np.float64))
    except RuntimeError:  # an operator takes one type only
        return {}
    pairs = {name: (rough[name], fine[name]) for name in names if rough[name].shape == fine[name].shape}
    return {name: (np.abs(a.astype(np.float64) - b), np.finfo(a.dtype).eps) for name, (a, b) in pairs.items()}


def _beyond_last_places(got, expected):
    limits, finite = np.finfo(expected.dtype), np.isfinite(expected)
    flushed = 0 if expected.dtype == np.float16 else limits.tiny  # compiled code turns denormal results into zero
    allowed = _ULPS[expected.dtype.name] * np.spacing(np.abs(expected)).astype(np.float64) + flushed
    gap = np.abs(got.astype(np.float64) - expected)
    is_same = (got == expected) | (np.isnan(got) & np.isnan(expected))
    return np.where(is_same | (finite & (gap <= allowed)), 0, np.where(np.isfinite(gap), gap, np.inf))


@np.errstate(all="ignore")
def assert_same_but_for_rounding(got, expected, replay):
    """Both map names to values. `replay(convert, round, names)` makes `expected` again. It passes the floats that were
    fed through `convert`, and those that each operator gives through `round`, if there is one."""
    left = {}
    for name, wanted in expected.items():
        if not isinstance(wanted, np.ndarray):
            assert got[name] == wanted, name
            continue
        assert (got[name].dtype, got[name].shape) == (wanted.dtype, wanted.shape), name
        if not is_float(wanted):
            np.testing.assert_array_equal(got[name], wanted, err_msg=name)
        elif (gap := _beyond_last_places(got[name], wanted)).any():
            left[name] = gap
    for seed, distance in enumerate(_DISTANCES):
        for name, (rounding, unit) in _gaps(replay, list(left), seed, distance).items() if left else ():
            dtype = expected[name].dtype
            allowed = _MARGIN[dtype.name] * rounding * (float(np.finfo(dtype).eps) / float(unit))
            if rounding.shape == left[name].shape:
                left[name] = np.where(np.isfinite(allowed) & (left[name] <= allowed), 0, left[name])
        left = {name: gap for name, gap in left.items() if gap.any()}
    assert not left, "; ".join(_described(name, gap, got[name], expected[name]) for name, gap in left.items())


def _described(name, gap, got, expected):
    at = np.unravel_index(gap.argmax(), gap.shape)
    count = f"{np.count_nonzero(gap)} of {gap.size}"
    return f"{count} in '{name}' differ: {got[at]!r} at {list(map(int, at))}, not {expected[at]!r}"
