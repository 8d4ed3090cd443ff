"""Which of the operators that take and give only numbers compile.

These are all of the catalogue but those with effects, those that need a GPU, and those of which every case holds
text or an object. One counts as compiled if all of its cases on numbers are.
"""

import functools
from collections import defaultdict

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators import NetError, catalogue
from operators.proto.caffe2_pb2 import NetDef
from tests.conformance import check_operators, recorded
from tests.support.twins import Twins
from tests.workspace.compiler.unrecorded import SAMPLES
from workspace.compiler import draws  # noqa: F401  it declares its rule
from workspace.compiler.ir.declined import SIZED_BY_VALUES, Declined
from workspace.compiler.ir.sizes import Facts
from workspace.compiler.trace.steps import Trace

pytestmark = pytest.mark.filterwarnings("ignore::operators.NetWarning")

NEED_A_GPU = {"CopyCPUToGPU", "CopyGPUToCPU", *(name for name in catalogue() if name.startswith("NCCL"))}
TAKE_AN_OBJECT = {"AtomicIter"}  # a mutex. It compiles too, which test_counters.py shows
TAKE_AN_OBJECT |= {name for name in catalogue() if name.startswith("Int8")}  # see tests/operators/quantised

NEVER = {
    SIZED_BY_VALUES: """
        AccumulateHistogram BooleanMask BooleanMaskGradient BooleanUnmask BoxWithNMSLimit CTCBeamSearchDecoder
        CTCGreedyDecoder DenseVectorToIdList FlexibleTopK FlexibleTopKGradient GatherByKey GatherRanges
        KeySplit LengthsGather LengthsPartition LengthsTopKGradient ONNXCompress ONNXNonZero
        ONNXUnique PSRoIPoolGradient PadEmptySamples PairWiseLoss PairWiseLossGradient Partition SampleAs
        SparseToDenseMaskGradient
    """,
    "it sorts": """
        CollectAndDistributeFpnRpnProposals CollectRpnProposals DistributeFpnProposals Find GenerateProposals
        GenerateProposalsCPP LambdaRankNdcg LengthsTopK MergeIdLists ONNXNonMaxSuppression PartitionIds Quantile
    """,
    "it loops in Python": "DeformConv DeformConvGradient InferenceLSTM ViterbiPath",
    "it hands a tensor to a function that cannot be traced": """
        PSRoIPool PartitionBags RoIAlign RoIAlignGradient RoIAlignRotated RoIAlignRotatedGradient RoIPool RoIPoolF
    """,
    "it needs a value that it has computed": "PairWiseLoss PairWiseLossGradient SparseToDenseMask",
    "one of its blobs shares memory with another": "Alias AliasWithName rnn_internal_apply_link",
    "it keeps state": "APMeter GatherRangesToDense PackedInt8BGRANHWCToNCHWCStylizerPreprocess",
    "it uses numpy.frexp": "ONNXNarrowFloat ONNXPowerOfTwo",
    "it uses numpy.det": "ONNXDet",
    "it reads its output": "Accumulate",
    "it draws random numbers": "UniqueUniformFill",
}
ONLY_IN_SOME_CASES = {SIZED_BY_VALUES: "Histogram RemoveDataBlocks Unique UnpackSegments"}


def with_gradient(op, inputs):
    """The operator, and those of its gradient, each with what it reads."""
    yield op, inputs
    space = workspace.C.Workspace()
    for name, value in inputs.items():
        space.feed_blob(name, value)
    with workspace.engine("interpreter"):
        space.run(NetDef(op=[op]))
        outputs = [space.fetch_blob(name) for name in op.output][: catalogue()[op.type].results]
        seeds = {name: f"{name}_seed" for name, y in zip(op.output, outputs) if y.dtype.kind == "f"}
        for name, seed in seeds.items():
            space.feed_blob(seed, np.asarray(np.cos(space.fetch_blob(name))))
        (net := core.Net("gradient")).Proto().op.append(op)
        try:
            steps = net.AddGradientOperators(seeds) and net.Proto().op[1:] if seeds else ()
        except NetError:
            steps = ()
        for step in steps:
            yield step, {name: space.fetch_blob(name) for name in step.input}
            space.run(NetDef(op=[step]))


@functools.cache
def unrecorded_cases():
    cases = defaultdict(list)
    for op, inputs in (case for sample in SAMPLES for case in with_gradient(*sample)):
        if not (op.type in recorded.NAMES and recorded.valid_cases(op.type)):
            op.device_option.random_seed = 1
            cases[op.type].append((op, inputs))
    return cases


def is_of_numbers(blobs):
    return all(isinstance(x, np.ndarray) and x.dtype.kind in "biuf" for x in blobs.values())


def cases_on_numbers(name):
    cases = recorded.valid_cases(name) if name in recorded.NAMES else ()
    chosen = (case for case in cases if is_of_numbers(case["inputs"]) and is_of_numbers(case["outputs"]))
    return unrecorded_cases().get(name) or [(check_operators.make_operator(x["op"], None), x["inputs"]) for x in chosen]


def reason_to_decline(op, inputs):
    space = workspace.C.Workspace()
    for name, value in inputs.items():
        space.feed_blob(name, value)
    trace = Trace(Facts(), lambda blob, value: value.shape, has_halves=True, may_ask_host=True)
    try:
        with np.errstate(all="ignore"):
            trace.add(space.create_net(NetDef(name="case", op=[op])).steps[0])
    except Declined as declined:
        return str(declined)


def pure_operators():
    return {name for name, operator in catalogue().items() if operator.is_built_in and not operator.effects}


def test_every_operator_has_a_case():
    with_cases = {*unrecorded_cases(), *filter(recorded.valid_cases, recorded.NAMES)}
    assert pure_operators() - with_cases == NEED_A_GPU | TAKE_AN_OBJECT


def test_the_operators_that_do_not_compile():
    names = sorted(filter(cases_on_numbers, pure_operators()))
    never, sometimes = defaultdict(list), defaultdict(list)
    for name in names:
        reasons = {reason_to_decline(*case) for case in cases_on_numbers(name)}
        for reason in reasons - {None}:
            (sometimes if None in reasons else never)[reason].append(name)
    assert never == {reason: text.split() for reason, text in NEVER.items()}
    assert sometimes == {reason: text.split() for reason, text in ONLY_IN_SOME_CASES.items()}
    assert len(set().union(*never.values(), *sometimes.values())) < len(names) / 10


def test_unrecorded_operators_give_the_interpreter_s_results():
    for op, inputs in (case for cases in unrecorded_cases().values() for case in cases):
        if reason_to_decline(op, inputs) is None:
            twins = Twins(NetDef(name="case", op=[op]), inputs)
            twins.step()
            assert not twins.fell_back, str(twins.net)
