"""A child that is forked while other threads run or compile nets can run them too."""

import os

import pytest

from tests.support.running import run_python

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

FORKING = """
    import os, signal, sys, threading, time
    import numpy as np, workspace
    from netbuilder import core
    import logging  # which has a fork handler of its own

    def fork_beside(run, forks, started=lambda: True):
        stop = threading.Event()
        thread = threading.Thread(target=lambda: [run() for _ in iter(stop.is_set, True)])
        thread.start()
        while not started():
            time.sleep(0.001)
        for _ in range(forks):
            time.sleep(0.005)
            if not (child := os.fork()):
                signal.alarm(60)
                run()
                os._exit(0)
            print(os.waitpid(child, 0)[1], end=" ")
        stop.set()
        thread.join()
"""

LAYER = """
    init, net, x = core.Net("init"), core.Net("n"), np.ones((300, 300), np.float32)
    net.FC(["x", init.Const(x, "w"), init.Const(x[0], "b")], "y")
    predictor = workspace.Predictor(init, net)

    def serve():
        assert (predictor.run({"x": x})[0] == 301).all()
"""

RANDOM_AND_COUNTED = """
    init.CreateMutex([], "mutex"), init.ConstantFill([], "steps", shape=[1], dtype=core.DataType.INT64)
    net.AtomicIter(["mutex", "steps"], "steps"), net.GaussianFill([], "noise", shape=[100_000])
    workspace.FeedBlob("x", x), workspace.RunNetOnce(init), workspace.CreateNet(net)
    serve(), workspace.RunNet(net)
    fork_beside(serve, 8)
    fork_beside(lambda: workspace.RunNet(net), 8)
"""


@pytest.mark.parametrize("engine", ["interpreter", "compiler"])
def test_beside_a_predictor_and_a_net(engine):
    script = FORKING + LAYER + RANDOM_AND_COUNTED
    assert run_python(script, NETBUILDER_ENGINE=engine, OMP_NUM_THREADS=2, OPENBLAS_NUM_THREADS=2)[0] == "0 " * 16


def test_while_the_compiler_loads():
    script = FORKING + LAYER + "\n    fork_beside(serve, 3, lambda: 'llvmlite' in sys.modules)"
    assert run_python(script, NETBUILDER_ENGINE="compiler")[0] == "0 " * 3


def test_from_inside_a_running_net():
    script = """
        import os, workspace
        from netbuilder import core
        net, children = core.Net("n"), []
        net.Python(lambda inputs, outputs: children.append(os.fork()))([], "nothing")
        workspace.RunNetOnce(net)
        if not children[0]:
            os._exit(7)
        print(os.waitstatus_to_exitcode(os.waitpid(children[0], 0)[1]))
    """
    assert run_python(script)[0] == "7\n"
