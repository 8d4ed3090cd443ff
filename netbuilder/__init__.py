"""The language for building nets: `from netbuilder import core, model_helper, optimizer`. See docs/api.md."""

import importlib
from types import ModuleType

import _netbuilder_guard  # noqa: F401
from netbuilder._public_modules import SHORT_NAMES as _MODULES

__version__ = "0.1.0"

# `import *` would fail on the modules that need an optional package.
__all__ = ["__version__", *sorted(_MODULES.keys() - {"hypothesis_test_util", "tensorboard", "_import_c_extension"})]


def __getattr__(name: str) -> ModuleType:
    if name not in _MODULES:
        raise AttributeError(f"module 'netbuilder' has no attribute '{name}'")
    return importlib.import_module(_MODULES[name])


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
