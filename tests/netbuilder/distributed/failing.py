"""A job in which rank 1 fails in the way that the argument names."""

import os
import signal
import sys
import time
from unittest import mock

import numpy as np

import workspace
from netbuilder import core, distributed

FAILURES = {
    "raises": lambda: 1 / 0,
    "exits": sys.exit,
    "is_killed": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "stalls": lambda: time.sleep(1000),
    "is_stopped": lambda: os.kill(os.getpid(), signal.SIGSTOP),
    "has_another_shape": lambda: workspace.FeedBlob("x", np.zeros(4, "f4")),
}


def in_a_collective(fail):
    workspace.RunOperatorOnce(core.CreateOperator("CreateCommonWorld", [], "world"))
    workspace.FeedBlob("x", np.zeros(3, "f4"))
    for step in range(3):
        if step == 1:
            distributed.set_timeout(float(sys.argv[3]))
            fail()
        workspace.RunOperatorOnce(core.CreateOperator("Allreduce", ["world", "x"], "x"))


def before_mpi(fail):
    fail()
    distributed.size()


def with_a_server(fail):
    from tests.netbuilder.distributed import dlrm

    role = distributed.split_for_servers(dlrm.plain_model("sgd"))
    workspace.RunNetOnce(role.init_net)
    distributed.gather(0)
    distributed.set_timeout(float(sys.argv[3]))
    for step in range(1 if role.is_server else 3):
        dlrm.feed(dlrm.batch(step))
        workspace.RunNetOnce(role.net)
        role.finish() if sys.argv[2] == "finishes_early" and distributed.rank() == 1 else fail()
    role.finish()


def while_saving(fail):
    from tests.netbuilder.distributed.replicated import parallel_dlrm, train

    model = parallel_dlrm("adagrad", shard_embeddings=True)
    train(model, range(2))
    distributed.save_checkpoint(model, "saved", metadata={"step": 2})
    train(model, range(2, 4))
    rename = os.replace
    with mock.patch("os.replace", lambda *paths: (fail(), rename(*paths))):
        distributed.save_checkpoint(model, "saved", metadata={"step": 4})


if __name__ == "__main__":
    failure = FAILURES.get(sys.argv[2]) if os.environ["PMI_RANK"] == "1" else None
    globals()[sys.argv[1]](failure or (lambda: None))
