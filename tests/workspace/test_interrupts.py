"""Ctrl-C stops a run that would never end, and the workspace stays usable."""

import _thread
import threading
import time

import numpy as np
import pytest

import workspace
from netbuilder import core
from tests.support import compiled_models as models
from tests.support.running import feed, run_python
from tests.support.twins import Twins

FOR_EVER = 10**12


def interrupt(action, when):
    def press():
        while not when():
            time.sleep(0.001)
        _thread.interrupt_main()

    with pytest.raises(KeyboardInterrupt):
        threading.Thread(target=press, daemon=True).start()
        action()


@pytest.mark.parametrize("net_type", ["simple", "dag"])
def test_a_training_net_goes_on_correctly_afterwards(engine, net_type):
    model, rng = models.dlrm("adagrad"), np.random.default_rng(0)
    model.Proto().type = net_type
    twins = Twins(model.net, models.dlrm_batch(rng, 4), model.param_init_net)
    net = twins.compiled.create_net(model.net, overwrite=True)
    counter = twins.compiled.blob("optimizer_iteration")
    for size in (30, 7, 50):
        twins.feed(models.dlrm_batch(rng, size))
        due = counter.value[0] + 3
        interrupt(lambda: net.run(FOR_EVER), lambda due=due: counter.value[0] > due)
    twins.feed(twins.tensors() | models.dlrm_batch(rng, 5))
    assert twins.attempt(run=lambda _: net.run()) is None
    twins.compare()


def test_an_endless_while(engine):
    body, net = core.Net("body"), core.Net("endless")
    body.Iter("turns", "turns")
    net.While(["go", "turns"], ["turns"], loop_net=body.Proto())
    feed(go=np.array(True), turns=np.array([0]))
    workspace.CreateNet(net)
    interrupt(lambda: workspace.RunNet(net), lambda: workspace.FetchBlob("turns")[0] > 3)
    feed(go=np.array(False))
    assert workspace.RunNet(net)


def test_a_dag_leaves_no_thread_waiting():
    net, started = core.Net("starved"), threading.Event()
    net.Proto().type, net.Proto().num_workers = "dag", 3
    for name in "ab":
        workspace.RunOperatorOnce(core.CreateOperator("CreateBlobsQueue", [], name, capacity=1, num_blobs=1))
        net.DequeueBlobs(name, name + "_item")
    net.Python(lambda inputs, outputs: started.set())([], "nothing")
    workspace.CreateNet(net)
    interrupt(lambda: workspace.RunNet(net), started.is_set)
    for name in "ab":
        feed(item=np.array([ord(name)]))
        workspace.RunOperatorOnce(core.CreateOperator("EnqueueBlobs", [name, "item"], "item"))
    workspace.RunNet(net)  # a thread left over would have taken an item
    assert [workspace.FetchBlob(name + "_item")[0] for name in "ab"] == [ord("a"), ord("b")]


PRESSED_WHILE_LOADING = """
    import signal, sys
    import numpy as np, workspace
    from netbuilder import core

    signal.signal(signal.SIGINT, signal.default_int_handler)
    presses = 0

    def press(event, arguments):
        global presses
        is_import = event == "import" and arguments[0].startswith(("operators.", "llvmlite.", "workspace.compiler."))
        if is_import or (event == "open" and str(arguments[0]).startswith({cache!r})):
            presses += 1
            if presses % 3 == 0 and presses < 1000:
                signal.raise_signal(signal.SIGINT)

    def run():
        net = core.Net("n")
        net.Scale("x", "y", scale=2.0).Erf([], "z")
        workspace.FeedBlob("x", np.float32([0, 4]))
        workspace.RunNetOnce(net)
        return workspace.FetchBlob("y").tolist() + workspace.FetchBlob("z").tolist()

    sys.addaudithook(press)
    for attempt in range(1000):
        try:
            print(run(), attempt > 0)
            break
        except KeyboardInterrupt:
            pass
"""


def test_while_operators_and_the_compiler_load_and_kernels_are_compiled(tmp_path):
    script = PRESSED_WHILE_LOADING.format(cache=str(tmp_path))
    out, _ = run_python(script, NETBUILDER_ENGINE="compiler", NETBUILDER_CACHE_DIR=tmp_path)
    assert out == "[0.0, 8.0, 0.0, 1.0] True\n"
