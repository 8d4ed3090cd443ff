"""ONNX's own node cases. `python -m tests.netbuilder.onnx.importing.node_cases` counts how many pass."""

import copy
import functools
import re
import warnings
from typing import NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

from netbuilder.onnx import backend
from netbuilder.onnx.importing.element_types import as_declared, carried, elem_type_of, feedable
from tests.support import exporting as running

KNOWN_FAILURES = {
    r"bernoulli.*|training_dropout(_default)?(_mask)?": "they expect the draws of numpy's generator",
    r"identity_(sequence|opt)": "sequences and optionals are not supported",
    r"roialign_mode_max": "the mode is not supported",
    r"logsoftmax_small_log_probability.*_expanded.*": "the graph's own ln Σ exp loses the digits that they expect",
    r"averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": "onnxruntime gives our result",
}
# These import, but once exported they differ in onnxruntime, or do not load. So do the cases themselves.
LOST_IN_ONNXRUNTIME = {
    r"(logsoftmax|sce)_small_.*_float(32|64).*|geglu_tanh.*": "it loses the digits of a result near 0",
    r"geglu_double.*|top_k_uint64": "it lacks Erf for float64, and TopK for uint64",
}


class Case(NamedTuple):
    name: str
    model: onnx.ModelProto
    inputs: list
    outputs: list
    rtol: float
    atol: float

    @property
    def op_type(self):
        return self.model.graph.node[-1].op_type

    @property
    def is_known_to_fail(self):
        return any(re.fullmatch(pattern, self.name) for pattern in KNOWN_FAILURES)

    @property
    def can_leave(self):
        return not any(re.fullmatch(pattern, self.name) for pattern in LOST_IN_ONNXRUNTIME)


def _arrays(values):
    return [numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value for value in values]


@functools.cache
def all_cases():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        from onnx.backend.test.loader import load_model_tests

        cases = load_model_tests(kind="node")
    return [
        Case(case.name.removeprefix("test_"), case.model, *map(_arrays, case.data_sets[0]), case.rtol, case.atol)
        for case in cases
    ]


@functools.cache
def claimed_cases():
    return [case for case in all_cases() if not backend.unsupported_operators(case.model)]


def plain_cases(most_per_operator=None):
    """Those of one node that should pass, thinned out evenly."""
    by_operator = {}
    for case in claimed_cases():
        if "_expanded" not in case.name and not case.is_known_to_fail:
            by_operator.setdefault(case.op_type, []).append(case)
    return [
        case for cases in by_operator.values() for case in cases[:: -(-len(cases) // (most_per_operator or len(cases)))]
    ]


def with_constants(case):
    """All inputs but the first as initializers, as real models have them. That picks other operators."""
    model = copy.deepcopy(case.model)
    for info, value in zip(model.graph.input[1:], case.inputs[1:]):
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), info.name))
    return case._replace(model=model, inputs=case.inputs[:1])


def compare(case, results):
    """With the tolerances of ONNX's runner."""
    assert len(results) == len(case.outputs)
    for found, expected in zip(results, map(np.asarray, case.outputs)):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind in "Obiu":
            np.testing.assert_array_equal(found, expected)
        else:
            rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
            np.testing.assert_allclose(found.astype("f8"), expected.astype("f8"), rtol=rtol, atol=case.atol)


def check(case, device="CPU"):
    compare(case, backend.run_model(case.model, case.inputs, device))


def check_export(case, init, predict):
    """Exports the nets that the case became, and runs the result in onnxruntime."""
    arrays = (np.asarray(value) for value in case.inputs)
    feeds = {name: feedable(carried(x, elem_type_of(x.dtype))) for name, x in zip(predict.external_input, arrays)}
    results = running.run(running.session(running.exported(predict, feeds, init)), feeds)
    compare(
        case, [as_declared(results[info.name], info.type.tensor_type.elem_type) for info in case.model.graph.output]
    )


def check_both_ways(case):
    prepared = backend.prepare(case.model)
    compare(case, prepared.run(case.inputs))
    if case.can_leave:
        check_export(case, prepared.init_net, prepared.predict_net)


def failures(cases, check=check_both_ways):
    found = {}
    for case in cases:
        try:
            check(case)
        except Exception as problem:
            found[case.name] = " ".join(f"{type(problem).__name__}: {problem}".split())[:240]
    return found


if __name__ == "__main__":
    failed, count = failures(claimed_cases()), len(claimed_cases())
    for name in failed:
        print(name, next((why for pattern, why in KNOWN_FAILURES.items() if re.fullmatch(pattern, name)), failed[name]))
    print(f"onnx {onnx.__version__}: {len(all_cases())} cases, {count} for the claimed operators")
    print(f"{count - len(failed)} pass ({1 - len(failed) / count:.1%})")
