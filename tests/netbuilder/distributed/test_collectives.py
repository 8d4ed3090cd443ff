import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from operators.mpi.packing import Parcel, unpack
from tests.netbuilder.distributed.launching import assert_passes, checks_in, launch
from tests.netbuilder.distributed.on_ranks import collectives

CHECKS = checks_in("collectives")


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("ranks", [2, 3])
def test_on_ranks(ranks, check):
    assert_passes(check, CHECKS, ranks)


@pytest.mark.parametrize("check", [check for check in CHECKS if "mismatches" not in check])
def test_in_a_world_of_one(check, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    getattr(collectives, check.partition(".")[2])()


@given(
    st.lists(arrays.arrays(st.sampled_from(["?", "i1", "f2", "f4", "i8"]), arrays.array_shapes(min_dims=0, min_side=0)))
)
def test_a_parcel_gives_back_what_went_in(sent):
    found, note = unpack(Parcel([array.T for array in sent], ["é", 1]).packed())
    assert note == ["é", 1] and len(found) == len(sent)
    for array, original in zip(found, sent):
        np.testing.assert_array_equal(array, original.T, strict=True)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="it needs an affinity mask")
def test_each_rank_takes_its_share_of_the_cores():
    script = """if 1:
        import os, threadpoolctl
        from netbuilder import distributed
        from operators.core import threads
        distributed.size()
        blas = {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"}
        os.write(1, f"{distributed.local_rank()} {threads.count()} {max(blas, default=threads.count())}\\n".encode())
    """
    share = max(1, len(os.sched_getaffinity(0)) // 2)
    lines = launch(2, "-c", script, OMP_NUM_THREADS=None).stdout.splitlines()
    assert sorted(lines) == [f"0 {share} {share}", f"1 {share} {share}"]
