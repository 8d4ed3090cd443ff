"""Where an operator is excused from a generic test, and why. A module here may define either mapping.

NOT_DERIVATIVES: operator -> why its gradient is, by design, not the derivative of its output.
CAFFE2_BUGS: (operator, case number) -> what is wrong with that recorded case.
"""

import importlib
import pkgutil

_MODULES = [importlib.import_module(module.name) for module in pkgutil.iter_modules(__path__, __name__ + ".")]

NOT_DERIVATIVES = {key: why for module in _MODULES for key, why in getattr(module, "NOT_DERIVATIVES", {}).items()}
CAFFE2_BUGS = {key: why for module in _MODULES for key, why in getattr(module, "CAFFE2_BUGS", {}).items()}
