"""One stretch of a run: it resumes, trains up to a step and saves. Then the last rank may run a harmful command."""

import os
import subprocess
import sys
from pathlib import Path

from netbuilder import distributed
from netbuilder.distributed import rank, size
from tests.netbuilder.distributed.replicated import BY_ROWS, parallel_dlrm, train


def bytes_received():
    lines = Path("/proc/self/net/dev").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.strip().startswith("eth0:"))


end, deadline, *harm = sys.argv[1:]
model = parallel_dlrm("adagrad", **BY_ROWS)
first = distributed.restore_checkpoint(model, "run")["step"] if os.path.exists("run") else 0
before = bytes_received()
train(model, range(first, int(end)))
assert bytes_received() - before > 1000 * (int(end) - first) and distributed.local_rank() == 0
distributed.save_checkpoint(model, "run", metadata={"step": int(end)})
if harm:
    train(model, [0])  # a step that must be lost
    distributed.gather(0)
    distributed.set_timeout(float(deadline))
    if rank() == size() - 1:
        subprocess.run(harm, check=True)
    train(model, range(1000))
