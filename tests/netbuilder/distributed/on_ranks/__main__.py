import importlib
import sys
import time

import workspace
from netbuilder import distributed

for check in sys.argv[1:]:
    module, name = check.split(".")
    workspace.ResetWorkspace()
    began = time.perf_counter()
    getattr(importlib.import_module(f"{__package__}.{module}"), name)()
    distributed.gather(0)
    if distributed.rank() == 0:
        sys.stdout.write(f"{time.perf_counter() - began:5.1f} s, passed {check}\n")
        sys.stdout.flush()
