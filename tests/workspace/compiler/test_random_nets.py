"""Seeded random nets, at sizes that change in every step. `--thorough` tries many more."""

import numpy as np
import pytest

import workspace
from netbuilder import core
from tests.support.twins import Twins
from tests.workspace.compiler.bits import assert_same_bits
from tests.workspace.compiler.random_nets import RandomNet
from tests.workspace.compiler.scaling import accepts

pytestmark = pytest.mark.filterwarnings("ignore::operators.NetWarning")


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(1000 if metafunc.config.getoption("thorough") else 12))


def test_every_blob_is_the_interpreter_s(seed):
    """In float64, where rounding flips no Relu. A blob is fetched after the next batch was fed, or was refused."""
    made = RandomNet(seed, np.float64)
    twins = Twins(made.net, made.parameters | made.batch(5, 11))
    twins.step()
    assert twins.fell_back <= {"ScatterAssign"}, str(twins.net)
    reader = core.Net("reader")
    for name in {made.pick(*made.net.Proto().op).output[0] for _ in range(3)}:
        reader.Copy(name, name + "_copy")
    for sizes in (9, 8), (6, 14), made.pick((1, 9), (0, 9), (4, 1), (4, 0), (3, 7, 0), (3, 7, 1)), (37, 12), (5, 11):
        twins.feed(made.batch(*sizes))
        twins.attempt()
        twins.feed(batch := made.batch(*made.pick(sizes, (4, 9))))
        if (sequel := made.pick("nothing", "bad batch", "reader")) == "bad batch":
            twins.feed({name: batch[name] + made.rows * (name != "lengths") for name in ("ids", "tokens")})
            twins.attempt()
        elif sequel == "reader":
            twins.attempt(reader)
        twins.compare()


def test_the_bits_depend_neither_on_earlier_sizes_nor_on_threads(seed):
    made = RandomNet(seed, np.float32)
    last = made.pick((2, 7), (8, 8), (16, 16), (9, 33), (64, 15), (151, 15), (600, 7), (4, 300))
    sizes = [(5, 11), (made.pick(20, 77), made.pick(13, 40)), last]
    batches = [made.parameters | made.batch(*each) for each in sizes]
    assert_same_bits(made.net, [batch for batch in batches if accepts(made.net, batch)], seed)


def test_a_predictor_gives_any_blobs_that_it_is_asked_for(seed):
    made, init = RandomNet(seed, np.float64), core.Net("init")
    for name, value in made.parameters.items():
        init.Const(value, name, dtype=value.dtype)
    outputs = sorted({made.pick(*made.forward.Proto().op).output[0] for _ in range(2)})
    made.forward.AddExternalOutput(*outputs)
    with workspace.engine("compiler"):
        predictor = workspace.Predictor(init, made.forward)
    twins = Twins(made.forward, made.parameters | made.batch(5, 11))  # one for all runs: the net may change its tables
    for sizes in (5, 11), (5, 11), (7, 13), (1, 11), (90, 11):
        if accepts(made.forward, made.parameters | (batch := made.batch(*sizes))):
            twins.feed(batch)
            twins.interpret()
            read = {name: value for name, value in batch.items() if name in made.forward.Proto().external_input}
            twins.check(dict(zip(outputs, predictor.run(read), strict=True)))
