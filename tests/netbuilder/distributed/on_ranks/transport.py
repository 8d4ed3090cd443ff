from pathlib import Path

import numpy as np

from netbuilder import distributed


def _bytes_over_loopback():
    lines = Path("/proc/net/dev").read_text().splitlines()
    return next(int(line.partition(":")[2].split()[0]) for line in lines if line.strip().startswith("lo:"))


def check_the_data_crosses_loopback():
    if not Path("/proc/net/dev").exists():
        return
    before = max(distributed.gather(_bytes_over_loopback()))
    distributed.gather(payload := np.ones(1 << 20))
    assert _bytes_over_loopback() - before >= payload.nbytes
