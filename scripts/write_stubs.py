"""Writes the stubs by which editors and type checkers know each operator's method and each of brew's helpers."""

import inspect
import keyword
import re
import types
import typing
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import brew
from operators import Operator, catalogue
from workspace.graph.nodes import HINTS

ROOT = Path(__file__).parents[1]
NOTICE = "# `python scripts/write_stubs.py` writes this file.\n"

_PREAMBLE = """\
from collections.abc import Iterable
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias, TypedDict

import numpy as np
from typing_extensions import Unpack

from netbuilder.graph.references import BlobLike, BlobReference

_Blobs: TypeAlias = BlobLike | Iterable[BlobLike] | None
_Int: TypeAlias = SupportsIndex | np.bool_ | None
_Float: TypeAlias = SupportsFloat | None
_Str: TypeAlias = BlobLike | None
_Ints: TypeAlias = Iterable[SupportsIndex] | _Int
_Floats: TypeAlias = Iterable[SupportsFloat] | _Float
_Strs: TypeAlias = Iterable[BlobLike] | _Str
"""
_KINDS = {int: "_Int", bool: "_Int", float: "_Float", str: "_Str", bytes: "_Str"}
_OF_ANY_OPERATOR = {"arg", "control_input", "debug_info", "device_option", "engine", "name", "random_seed", *HINTS}


def _annotation(kind: Any) -> str:
    if typing.get_origin(kind) is tuple and typing.get_args(kind)[0] in _KINDS:
        return _KINDS[typing.get_args(kind)[0]] + "s"
    return _KINDS.get(kind, "Any")


def _is_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text) and text not in ("self", "inputs", "outputs")


def _summary(function: Callable[..., Any]) -> str:
    first_line = (inspect.getdoc(function) or "").partition("\n")[0]
    return repr(first_line) if first_line else "..."


def _method(operator: Operator) -> str:
    kinds = dict.fromkeys(sorted(operator.ignores), "object")
    kinds |= {name: _annotation(setting.kind) for name, setting in operator.schema.settings.items()}
    own = [f"{name}: {kind} = ..." for name, kind in kinds.items() if _is_name(name) and name not in _OF_ANY_OPERATOR]
    is_open = operator.more_arguments or not all(map(_is_name, kinds))
    parameters = ["self", "inputs: _Blobs = ...", "outputs: _Blobs | int = ..."]
    if own:
        parameters += ["*", *own]
    parameters.append("**more: Any" if is_open else "**more: Unpack[_Common]")
    result = "BlobReference" if operator.output_range == (1, 1) else "Any"
    return f"    def {operator.name}({', '.join(parameters)}) -> {result}:\n        {_summary(operator.kernel)}\n"


def operator_stub() -> str:
    common = "".join(f"    {name}: Any\n" for name in sorted(_OF_ANY_OPERATOR))
    methods = "".join(_method(operator) for _, operator in sorted(catalogue().items()) if operator.is_built_in)
    return f"{NOTICE}{_PREAMBLE}\nclass _Common(TypedDict, total=False):\n{common}\nclass OperatorMethods:\n{methods}"


def _spelt(annotation: Any) -> str:
    """With full names, and the same in every version of Python."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return " | ".join(map(_spelt, arguments))
    if isinstance(annotation, list):
        return f"[{', '.join(map(_spelt, annotation))}]"
    if origin is not None:
        return _spelt(origin) + _spelt(list(arguments))
    if annotation in (None, types.NoneType, ...):
        return "..." if annotation is ... else "None"
    if not hasattr(annotation, "__qualname__"):
        return repr(annotation)
    return f"{annotation.__module__}.{annotation.__qualname__}".removeprefix("builtins.")


def _helper(function: Callable[..., Any]) -> str:
    """Every argument but the model may be left out, because `arg_scope` may supply it."""
    hints, parameters = typing.get_type_hints(function), list[str]()
    for parameter in inspect.signature(function).parameters.values():
        stars = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}.get(parameter.kind.name, "")
        if parameter.kind is parameter.KEYWORD_ONLY and not any(each.startswith("*") for each in parameters):
            parameters.append("*")
        default = " = ..." if parameters and not stars else ""
        parameters.append(f"{stars}{parameter.name}: {_spelt(hints[parameter.name])}{default}")
    return f"def {function.__name__}({', '.join(parameters)}) -> {_spelt(hints['return'])}:\n    {_summary(function)}\n"


def _imports(signatures: Iterable[str]) -> str:
    modules = {module for text in signatures for module in re.findall(r"([a-z_][\w.]*)\.\w+", text.splitlines()[0])}
    return "".join(f"import {module}\n" for module in sorted(modules))


def brew_stub() -> str:
    names = vars(brew)["__all__"]  # which the stub hides from mypy
    helpers = [_helper(getattr(brew, name)) for name in names if brew.has_helper(name)]
    others = [name for name in names if not brew.has_helper(name)]
    passed_on = "".join(f"from {getattr(brew, name).__module__} import {name} as {name}\n" for name in others)
    return f"{NOTICE}{_imports(helpers)}{passed_on}\n{''.join(helpers)}"


def stubs() -> dict[Path, str]:
    return {ROOT / "netbuilder/graph/typed_operators.pyi": operator_stub(), ROOT / "brew/__init__.pyi": brew_stub()}


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text, encoding="utf-8")
