import pytest

import workspace
from operators.core import threads


@pytest.fixture(params=["interpreter", "compiler"])
def engine(request):
    with workspace.engine(request.param):
        yield request.param


@pytest.fixture
def use_threads():
    before = threads.chosen()
    yield lambda count: workspace.GlobalInit(["caffe2", f"--caffe2_omp_num_threads={count}"])
    threads.set_count(before)
