"""Caffe2's loader of compiled operator libraries. Here every operator is built in or declared in Python."""

import os

from operators.core.errors import NetError

__all__ = ["GetImportedOpsLibraries", "InitOpsLibrary"]


def InitOpsLibrary(name: str, trigger_lazy: bool = True) -> None:
    """Ignores a name that is no file, as Caffe2 does; scripts pass build targets. A real library is refused."""
    if os.path.isfile(name):
        raise NetError(
            f"cannot load '{name}': compiled operator libraries are not supported. "
            "Declare its operators in Python, with operators.operator or net.Python."
        )
    print(f"Ignoring {name}: there is no such file.")


def GetImportedOpsLibraries() -> set[str]:
    return set()
