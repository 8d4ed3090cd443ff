"""Ranks on hosts of their own, which reach each other and the launcher only over veth pairs."""

import contextlib
import re

from netbuilder import distributed
from tests.netbuilder.distributed import dlrm
from tests.netbuilder.distributed.hosts import Cluster
from tests.netbuilder.distributed.replicated import assert_equal_to, parallel_dlrm
from tests.netbuilder.distributed.test_failures import KILLED, NEVER

STRETCH = "-m", "tests.netbuilder.distributed.across_hosts"


def test_a_run_outlives_a_link_and_a_rank(tmp_path):
    with contextlib.ExitStack() as stack:
        cluster = Cluster(stack, tmp_path, 3)

        cut = cluster.launch(2, *STRETCH, 6, 1, *cluster.cutting(1))
        told = r"rank 0 has waited 1 s in \w+\(.*\s+No answer from rank 1: .*cut off from the network"
        assert cut.returncode != 0 and re.search(told, cut.stdout), cut.stdout
        cluster.mend(1)

        killed = cluster.launch(3, *STRETCH, 13, NEVER, "sh", "-c", "kill -9 $PPID")
        assert killed.returncode != 0 and re.search(KILLED, killed.stdout) and "10.77.0.3" in killed.stdout, (
            killed.stdout
        )

        last = cluster.launch(2, *STRETCH, dlrm.STEPS, NEVER)
        assert last.returncode == 0, last.stdout
        assert [host.guests() for host in cluster.hosts.values()] == [[]] * 3

    model = parallel_dlrm("adagrad")
    assert distributed.restore_checkpoint(model, tmp_path / "run") == {"step": dlrm.STEPS}
    assert_equal_to(model, dlrm.trained_alone("adagrad"))
