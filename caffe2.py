"""Caffe2's import names, bound to netbuilder's own module objects.

This is one file, not a folder, so that installing it overwrites nothing of an old torch.
"""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType

import _netbuilder_guard  # noqa: F401
from netbuilder._public_modules import CAFFE2_NAMES

__path__: list[str] = []

_PACKAGES = {name[:end] for name in CAFFE2_NAMES for end, letter in enumerate(name) if letter == "."}


class _Importer:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in CAFFE2_NAMES or (name in _PACKAGES and name != __name__):
            return ModuleSpec(name, self, is_package=name in _PACKAGES)  # type: ignore[arg-type]
        if name.startswith("caffe2."):
            # Given `name=`, `from caffe2.python import x` would swap this message for a bare "cannot import name".
            raise ModuleNotFoundError(f"netbuilder does not support the Caffe2 module '{name}'")
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def get_code(self, name: str) -> CodeType:
        """For `python -m`."""
        home = CAFFE2_NAMES[name]
        return importlib.util.find_spec(home).loader.get_code(home)  # type: ignore[union-attr]

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in CAFFE2_NAMES:
            sys.modules[module.__name__] = importlib.import_module(CAFFE2_NAMES[module.__name__])


# First, or the standard finder would load a second copy of a module under its Caffe2 name.
sys.meta_path.insert(0, _Importer())
