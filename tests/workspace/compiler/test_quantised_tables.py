"""Look-ups in quantised tables read each row once, and never write the rows out."""

import numpy as np
import pytest

from netbuilder import core
from operators.sparse.quantised import FUSED
from tests.support.twins import Twins


@pytest.mark.parametrize(("bits", "width"), [(8, 37), (4, 64), (4, 300), (2, 16), (2, 44)])
def test_one_loop_does_all(bits, width):
    rng, net = np.random.default_rng(width), core.Net("bags")
    getattr(net, f"SparseLengthsWeightedSumFused{bits}BitRowwise")(["table", "weights", "ids", "lengths"], "bags")

    def batch(bags):
        lengths = rng.integers(0, 30, bags, np.int32)
        return {
            "lengths": lengths,
            "ids": rng.integers(0, 9000, lengths.sum()),
            "weights": rng.random(lengths.sum(), "f"),
        }

    twins = Twins(net.Proto(), {"table": FUSED[bits].pack(rng.standard_normal((9000, width), "f")), **batch(20)})
    twins.step()
    twins.step(batch(23))
    assert not twins.fell_back
    assert "[reduce" in str(twins.net)
