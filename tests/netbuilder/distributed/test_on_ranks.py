"""Training under real mpiexec. The checks themselves are in `on_ranks`."""

import pytest

from tests import gpu_on_host
from tests.netbuilder.distributed.launching import assert_passes, checks_in

TRAINING = checks_in("data_parallel", "sharded", "rows", "served", "clicks")
ONLY_ON_TWO = [
    "adam",
    "damaged",
    "user",
    "hands_out",
    "refused",
    "norm_of",
    "ever_holds",
    "accumulated",
    "float16",
    "every_scheme",
]
ON_THREE = [check for check in TRAINING if not any(word in check for word in ONLY_ON_TWO)]
OVER_TCP = ["transport.check_the_data_crosses_loopback", *(check for check in TRAINING if ".check_sgd" in check)]
ON_GPUS = checks_in("gpus")


@pytest.mark.parametrize("check", TRAINING)
def test_two_ranks(check):
    assert_passes(check, TRAINING, 2)


@pytest.mark.parametrize("check", ON_THREE)
def test_three_ranks(check):
    assert_passes(check, ON_THREE, 3)


@pytest.mark.parametrize("check", OVER_TCP)
def test_over_tcp(check):
    assert_passes(check, OVER_TCP, 2, over_tcp=True)


@pytest.mark.parametrize("check", ON_GPUS)
def test_a_gpu_for_each_rank(check):
    gpu_on_host.require()
    assert_passes(check, ON_GPUS, 2)
