"""Training gives the same bits in every run, at any number of threads, beside other threads and after a fork."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import workspace
from netbuilder import core
from tests.support import compiled_models as models
from tests.support.running import PATIENCE, feed, run_python
from tests.workspace import training


@pytest.fixture(autouse=True)
def compiled():
    with workspace.engine("compiler"):
        yield


@pytest.mark.parametrize("update", ["sgd", "adagrad", "row-wise"])
def test_any_number_of_threads(update, use_threads):
    model, digests = models.dlrm(update), set()
    for count in 1, 2, 3, 2:
        use_threads(count)
        digests.add(training.dlrm_run(model).train())
    assert len(digests) == 1
    assert "netbuilder" in [thread.name for thread in threading.enumerate()]  # the pool was really used


def test_any_number_of_threads_in_a_convnet(use_threads):
    model, digests = models.convnet(), set()
    for count in 1, 2, 3, 8:
        use_threads(count)
        with workspace.engine("compiler"):
            digests.add(training.convnet_run(model).train())
    assert len(digests) == 1


def test_other_processes_with_other_hash_seeds():
    """In the default engine, which changes to the compiled net at the same step in every run."""
    script = """
        from tests.support import compiled_models as models
        from tests.workspace import training
        run = training.Run(models.dlrm("adagrad"), models.dlrm_batch, [30, 7] * 4)
        for _ in range(20):
            print(run.train(), "native" in str(run.net))
    """
    first, second = (run_python(script, PYTHONHASHSEED=n, OMP_NUM_THREADS=1)[0] for n in (1, 2))
    assert first == second and set(first.split()[1::2]) == {"False", "True"}


def test_several_python_threads(engine, use_threads):
    use_threads(2)
    model = models.dlrm("adagrad")
    alone, *together = (training.dlrm_run(model) for _ in range(4))
    with ThreadPoolExecutor(3) as executor:
        assert set(executor.map(training.Run.train, together, timeout=PATIENCE)) == {alone.train()}


def test_threads_that_share_a_workspace_and_a_net(engine):
    shared = core.Net("shared")
    shared.Add(["total", "one"], "total")
    feed(total=np.zeros(1000, np.float32), one=np.ones(1000, np.float32))
    workspace.CreateNet(shared)

    def work(number):
        with core.NameScope(f"thread{number}"):
            own = core.Net("own")
            result = own.Scale("x", "y", scale=2.0)
        workspace.CreateNet(own, input_blobs=own.external_inputs)
        for size in range(1, 60):
            workspace.FeedBlob(f"thread{number}/x", np.full(size, number, np.float32))
            workspace.RunNet(own), workspace.RunNet(shared)
            assert workspace.FetchBlob(result).tolist() == [2 * number] * size

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(work, range(4), timeout=PATIENCE))
    assert (workspace.FetchBlob("total") == 4 * 59).all()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_goes_on_as_its_parent_does(use_threads):
    use_threads(2)
    run, context = training.dlrm_run(models.dlrm("adagrad")), multiprocessing.get_context("fork")
    run.train()
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send((run.train(), threading.active_count())), daemon=True)
    child.start()
    assert receiver.poll(PATIENCE) and receiver.recv() == (run.train(), 2)
    child.join(PATIENCE)
    assert child.exitcode == 0
