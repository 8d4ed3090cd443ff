"""Caffe2's loader of compiled operator libraries. Here every operator is built in or declared in Python.

Detectron looks for its library in `lib/` under each entry of `sys.path`, after it has imported this module. So the
import appends a folder that holds a stand-in for that file, and nothing else.
"""

import os
import re
import sys

from operators.core.errors import NetError

__all__ = ["GetImportedOpsLibraries", "InitOpsLibrary"]

_BUILT_IN = re.compile(r"(lib)?caffe2_detectron_ops(_gpu)?\.(so|dylib|dll)")
_imported: set[str] = set()

sys.path.append(os.path.join(os.path.dirname(__file__), "placeholders"))


def InitOpsLibrary(name: str, trigger_lazy: bool = True) -> None:
    """Accepts Detectron's library, whose operators are built in, and refuses any other.

    It ignores a name that is no file, as Caffe2 does; scripts pass build targets.
    """
    if not os.path.isfile(name):
        print(f"Ignoring {name}: there is no such file.")
    elif _BUILT_IN.fullmatch(os.path.basename(name)):
        _imported.add(name)
    else:
        raise NetError(
            f"cannot load '{name}': compiled operator libraries are not supported. "
            "Declare its operators in Python, with operators.operator or net.Python."
        )


def GetImportedOpsLibraries() -> set[str]:
    return _imported
