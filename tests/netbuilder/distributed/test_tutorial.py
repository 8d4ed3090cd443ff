import re
import subprocess
import sys

import numpy as np

from tests import gpu_on_host
from tests.netbuilder.distributed.launching import ROOT, launch

SCRIPT = ROOT / "tutorials" / "07_dlrm_on_ranks.py"


def losses(job):
    assert job.returncode == 0, job.stdout
    return [float(loss) for loss in re.findall(r"Epoch \d+: loss (\S+),", job.stdout)]


def test_one_run_goes_on_under_three_launches(tmp_path):
    def alone(*arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run([sys.executable, *arguments], cwd=ROOT, timeout=240, **pipes)

    gpu_on_host.require()
    saving = SCRIPT, "--small", "--checkpoint", tmp_path / "saved", "--epochs"
    sharded = launch(2, *saving, "1")
    served = launch(2, *saving, "2", "--scheme", "server")
    on_gpu = alone("-m", "tests.gpu_on_host", *saving, "3", "--gpu")
    assert "Tables on each rank: 13, 13." in sharded.stdout and "Tables on each rank: 0, 26." in served.stdout
    found = [*losses(sharded), *losses(served), *losses(on_gpu)]
    assert len(found) == 3 and np.all(np.array(found[1:]) < found[0])
