"""The library for reading nets, against what running them does."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workspace
from operators.core.nets import backward_slice, flow_of, hazards, make_op, memory_owners, rename, results_of, written_by
from operators.proto.caffe2_pb2 import NetDef

BLOBS = list("abcde")
blobs = st.sampled_from(BLOBS)


def in_do(ops, order):
    """The operators among blobs of their own, of which only three are shared, under other names."""
    inner = [make_op("Copy", [BLOBS[0]], [name]) for name in BLOBS[3:]] + ops
    settings = {"net": NetDef(op=inner), "inner_blobs": BLOBS[:3], "outer_blobs_idx": range(3)}
    return make_op("Do", [*order[:3], "scope"], ["scope"], **settings)


def branch(condition, then, otherwise):
    return make_op("If", [condition], [], then_net=NetDef(op=then), else_net=NetDef(op=otherwise))


def twice(ops):
    test = [make_op("LT", ["turns", "limit"], ["more"]), make_op("Add", ["turns", "one"], ["turns"])]
    return make_op("While", ["more"], [], cond_net=NetDef(op=test), loop_net=NetDef(op=ops))


sums = st.builds(lambda x, y, z: [make_op("Sum", [x, y, y], ["t"]), make_op("Copy", ["t"], [z])], blobs, blobs, blobs)
plain = st.lists(sums, max_size=3).map(lambda parts: list(itertools.chain(*parts)))
branches = st.builds(branch, st.sampled_from(["yes", "no"]), plain, plain)
holders = (
    branches | st.builds(in_do, plain, st.permutations(BLOBS)) | st.builds(twice, plain | branches.map(lambda op: [op]))
)
programs = st.lists(plain | holders.map(lambda op: [op]), max_size=5).map(lambda parts: list(itertools.chain(*parts)))

START = {name: np.float64([1.3**number]) for number, name in enumerate([*BLOBS, "t"])}
START |= {"yes": np.array([True]), "no": np.array([False]), "more": np.array([True])}
START |= {"turns": np.int32([0]), "limit": np.int32([2]), "one": np.int32([1])}


def run(ops, values):
    place = workspace.C.Workspace()
    for name, value in values.items():
        place.feed_blob(name, value)
    place.run_net_once(NetDef(op=[make_op("CreateScope", [], ["scope"]), *ops]))
    return {name: place.fetch_blob(name).item() for name in values}


@given(programs, blobs)
def test_a_slice_computes_its_blob_from_what_it_says_it_needs(ops, wanted):
    part, whole = backward_slice(ops, [wanted]), run(ops, START)
    spoiled = {
        name: value if name in part.needs else value[...] ^ True if value.dtype == bool else value * 7
        for name, value in START.items()
    }
    assert run(part.ops, spoiled)[wanted] == whole[wanted]
    assert {name for name in START if whole[name] != START[name].item()} <= set(written_by(ops))


@given(programs)
def test_renaming_reaches_into_sub_nets(ops):
    names, net = {name: "other/" + name for name in START}, NetDef(op=ops)
    rename(net, names)
    found = run(net.op, {names[name]: value for name, value in START.items()})
    assert list(found.values()) == list(run(ops, START).values())


def test_what_only_one_branch_writes_may_keep_its_earlier_value():
    choice = branch(
        "yes", [make_op("Copy", ["a"], ["b"]), make_op("Copy", ["a"], ["c"])], [make_op("Copy", ["d"], ["c"])]
    )
    flow = flow_of([choice, make_op("Sum", ["b", "c"], ["e"])])
    assert flow == (["yes", "a", "d"], ["yes", "a", "d", "b"], ["b", "c", "e"], ["c", "e"])
    assert backward_slice([choice], ["b"], into_sub_nets=True).needs == {"yes", "a", "b"}


def test_a_slice_keeps_a_write_through_an_alias():
    ops = [make_op("Alias", ["a"], ["view"]), make_op("Relu", ["view"], ["view"]), make_op("Copy", ["a"], ["b"])]
    assert backward_slice(ops, ["b"]).positions == [0, 1, 2]
    assert backward_slice([ops[0], ops[2]], ["b"]).positions == [1]


@pytest.mark.parametrize("given, positions", [((), [0, 1, 2]), ({"b"}, [2]), ({(0, "b")}, [1, 2])])
def test_a_slice_stops_at_what_is_given(given, positions):
    ops = [make_op("Exp", ["a"], ["b"]), make_op("Relu", ["b"], ["b"]), make_op("Copy", ["b"], ["c"])]
    assert backward_slice(ops, ["c"], given=given).positions == positions


def test_by_products_are_not_results():
    assert results_of(branch("yes", [make_op("Dropout", ["a"], ["b", "mask"])], [])) == ["b"]


@given(st.lists(st.tuples(st.sets(blobs, max_size=2), st.sets(blobs, max_size=2)), max_size=10))
def test_hazards_order_exactly_the_steps_that_conflict(steps):
    def conflict(first, second):
        return first[1] & (second[0] | second[1]) or first[0] & second[1]

    ancestors = []
    for step, waits in zip(steps, hazards(steps), strict=True):
        conflicts = {earlier for earlier in range(len(ancestors)) if conflict(steps[earlier], step)}
        ancestors.append(waits.union(*(ancestors[earlier] for earlier in waits)))
        assert waits <= conflicts <= ancestors[-1]


def test_views_of_views_have_one_owner():
    owners = memory_owners([("a", "b"), ("c", "d"), ("d", "b"), ("e", "f")])
    assert len({owners[name] for name in "abcd"}) == 1 and owners["e"] == owners["f"] != owners["a"]
