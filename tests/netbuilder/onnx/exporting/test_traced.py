"""Operators whose ONNX form is their traced kernel."""

import numpy as np
import pytest

from netbuilder import core
from tests.netbuilder.onnx.exporting.running import assert_same_as_net, exported, session


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("seed", [0, 7, -3])
def test_index_hash_is_exact(dtype, seed):
    limits, net = np.iinfo(dtype), core.Net("hash")
    drawn = np.random.default_rng(0).integers(limits.min, limits.max, 500, dtype)
    ids = {"ids": np.concatenate([drawn, dtype([limits.min, limits.max, -129, -128, -1, 0, 127, 128, 255, 256])])}
    net.AddExternalOutput(*(net.IndexHash("ids", modulo=modulo, seed=seed) for modulo in (1, 1009, limits.max)))
    assert_same_as_net(session(exported(net.Proto(), ids)), net.Proto(), ids)
