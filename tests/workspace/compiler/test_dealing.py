"""Which thread is given which part of a stage."""

from hypothesis import given
from hypothesis import strategies as st

from workspace.compiler.cpu.dealing import Load, deal

LOADS = st.lists(st.tuples(st.integers(1, 9), st.integers(0, 10**6)), min_size=1, max_size=12)


@given(threads=st.integers(1, 5), stage=LOADS)
def test_every_part_is_dealt_once(threads, stage):
    loads = [Load(chain, *fields) for chain, fields in enumerate(stage)]
    dealt = sorted(task for hand in deal(loads, threads) for task in hand)
    assert dealt == [(load.chain, part) for load in loads for part in range(load.parts)]


def test_a_thread_gets_the_same_rows_of_every_large_chain():
    hands = deal([Load(0, 4, 10**6), Load(1, 2, 10**5)], 2)
    assert hands == [[(0, 0), (0, 1), (1, 0)], [(0, 2), (0, 3), (1, 1)]]


def test_a_brief_stage_stays_on_one_thread():
    assert deal([Load(0, 2, 100)], 2) == [[(0, 0), (0, 1)], []]
