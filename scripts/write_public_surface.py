"""Writes tests/public_surface.txt, with every public name, signature, flag and operator: see docs/api.md.

It also writes netbuilder/__init__.pyi, from which type checkers learn the modules that netbuilder loads on demand.
"""

import argparse
import ast
import enum
import functools
import importlib
import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf.message import Message

from netbuilder._public_modules import CAFFE2_NAMES, SHORT_NAMES
from netbuilder.command_line.parser import build_parser
from operators import catalogue
from operators.core.schema import REQUIRED

PACKAGES = ("brew", "netbuilder", "operators", "workspace")

# Members that other modules of ours need, and so have no underscore, but that are no promise.
FOR_OUR_OWN_USE = {
    "Blob": "buffer fits landing move_if_unplaced read replace reserve sharing store unplaced value write",
    "Context": "adopt",
    "Gradient": "copies differentiate of_inputs of_outputs ops refuse_by_products shapes_needed values_needed vectors "
    "withheld withheld_inside",
    "Net": "ledger",
    "NetBuilder": "as_step freeze last_child merged nets visible_blobs",
    "Operator": (
        "allows_in_place default_keywords gradient_maker is_built_in keywords output_names output_range reads schema "
        "sizing_inputs"
    ),
    "Optimizer": "device_blob note_state",
    "Update": "facts",
    "Workspace": "awaited bind blob blob_names child net read run_net_once run_operator store",
}
# Users are handed these, and never construct them.
MADE_BY_US = "BackgroundPlan Blob Caffe2Rep Cursor DB Gradient OpSchema Role Transaction Update"
_SPECIAL_METHODS = ("__call__", "__enter__", "__getitem__", "__iter__", "__len__")


def public_modules() -> dict[str, str]:
    """Where each lives, by the name that docs/api.md gives it."""
    short = {home: f"netbuilder.{name}" for name, home in SHORT_NAMES.items()}
    short |= {home: home for home in (*PACKAGES, "workspace.C")}
    homes = {*short, *CAFFE2_NAMES.values()}
    return dict(sorted((short.get(home, home), home) for home in homes))


def _is_ours(thing: Any) -> bool:
    return getattr(thing, "__module__", "").partition(".")[0] in PACKAGES


def _literal(value: Any) -> str:
    """The same on every Python, and free of addresses."""
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, (tuple, list)):
        return f"[{', '.join(map(_literal, value))}]"
    if value is None or isinstance(value, (str, bytes, int, float)):
        return repr(value)
    return getattr(value, "__name__", "...")


class _Text(str):
    __repr__ = str.__str__


def _signature(function: Any, skip: int = 0) -> str:
    parameters = [
        each.replace(
            annotation=each.empty, default=each.empty if each.default is each.empty else _Text(_literal(each.default))
        )
        for each in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(parameters[skip:]))


def _attributes(cls: type) -> list[str]:
    """Those that the class declares, and those that its constructor sets."""
    names = list(inspect.get_annotations(cls))
    constructor: Any = vars(cls).get("__init__")
    if inspect.isfunction(constructor) and constructor.__code__.co_filename.endswith(".py"):
        for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(constructor)))):
            if (
                isinstance(node, ast.Attribute)
                and isinstance(node.ctx, ast.Store)
                and ast.unparse(node.value) == "self"
            ):
                names.append(node.attr)
    return names


def _members(cls: type, bases: list[type]) -> Iterator[str]:
    hidden = {name for each in cls.__mro__ for name in FOR_OUR_OWN_USE.get(each.__name__, "").split()}
    names = {name for each in bases for name in (*vars(each), *_attributes(each))} - hidden
    plain = []
    for name in sorted(name for name in names if not name.startswith("_") or name in _SPECIAL_METHODS):
        member = inspect.getattr_static(cls, name, None)
        if isinstance(member, (staticmethod, classmethod)):
            yield f"    static {name}{_signature(getattr(cls, name))}"
        elif inspect.isfunction(member) or isinstance(member, functools.partialmethod):
            yield f"    {name}{_signature(getattr(cls, name), skip=1)}"
        else:
            plain.append(name)
    yield from textwrap.wrap(" ".join(plain), 120, initial_indent="    has ", subsequent_indent="    has ")


def _class(name: str, cls: type, public: set[type]) -> Iterator[str]:
    if issubclass(cls, Message):
        fields = " ".join(f"{field.name}={field.number}" for field in cls.DESCRIPTOR.fields)
        yield from textwrap.wrap(f"  message {name}: {fields}", 120, subsequent_indent="    ")
        return
    parent = next((each for each in cls.__mro__[1:] if each in public or each is RuntimeError), object)
    own = [each for each in cls.__mro__ if _is_ours(each) and each not in parent.__mro__]
    has_constructor = _is_ours(inspect.getattr_static(cls, "__init__")) or hasattr(cls, "_fields")
    signature = _signature(cls) if has_constructor and name not in MADE_BY_US.split() else ""
    yield f"  class {name}{signature}" + ("" if parent is object else f" extends {parent.__name__}")
    yield from _members(cls, own)


def _modules() -> Iterator[str]:
    modules = {name: importlib.import_module(home) for name, home in public_modules().items()}
    contents = {
        title: {name: getattr(module, name) for name in sorted(module.__all__)} for title, module in modules.items()
    }
    classes = {each for values in contents.values() for each in values.values() if _is_class(each)}
    first_seen: dict[type, str] = {}
    for title, values in contents.items():
        also = [name for name, home in CAFFE2_NAMES.items() if home == modules[title].__name__]
        yield "\n" + ", or ".join([f"module {title}", *also])
        for name, value in values.items():
            if _is_class(value) and value in first_seen:
                yield f"  class {name} is {first_seen[value]}"
            elif _is_class(value):
                first_seen[value] = f"{title}.{name}"
                yield from _class(name, value, classes)
            elif inspect.isroutine(value) or isinstance(value, functools.partial):
                yield f"  {name}{_signature(value)}"
            else:  # a flag such as has_gpu_support depends on the machine
                yield f"  {name} = {value!r}" if type(value) in (str, int) and name != "__version__" else f"  {name}"


def _is_class(value: Any) -> bool:
    return isinstance(value, type) and not hasattr(value, "__origin__")  # on Python 3.10, list[int] is a type


def _flags(parser: argparse.ArgumentParser) -> Iterator[str]:
    yield f"\ncommand {parser.prog}"
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from _flags(command)
        elif action.dest != "help":
            facts = [", ".join(action.option_strings) or action.dest]
            facts += ["required"] * action.required + ["takes no value"] * (action.nargs == 0)
            facts += [f"one of {' '.join(action.choices)}"] if action.choices else []
            facts += [f"default {action.default}"] if action.default and action.default != argparse.SUPPRESS else []
            yield "  " + "; ".join(facts)


def _operators() -> Iterator[str]:
    yield "\noperators, as Name(inputs -> outputs, arguments)"
    for name, operator in sorted(catalogue().items()):
        schema = operator.schema
        counts = "{}..{} -> {}..{}".format(schema.min_inputs, schema.max_inputs, *operator.output_range)
        arguments = (
            key if setting.default is REQUIRED else f"{key}={_literal(setting.default)}"
            for key, setting in schema.settings.items()
        )
        yield f"  {name}({', '.join([counts, *arguments])})"


def surface() -> str:
    """Call it in a new process: a script's own operators would be listed too."""
    heading = "Written by `python scripts/write_public_surface.py`. Each line is a promise: see docs/api.md."
    return "\n".join([heading, *_modules(), *_flags(build_parser()), *_operators()]) + "\n"


def stub() -> str:
    lines = ["# Written by `python scripts/write_public_surface.py`.", "# ruff: noqa: I001"]
    for name, home in sorted(SHORT_NAMES.items()):
        package, _, module = home.rpartition(".")
        if name == module:  # a stub exports only what it imports under the same name
            lines.append(f"from {package} import {name} as {name}" if package else f"import {name} as {name}")
    return "\n".join([*lines, "", "__version__: str", ""])


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("root", nargs="?", type=Path, default=Path(__file__).parents[1])
    root = arguments.parse_args().root
    for file, text in (root / "tests/public_surface.txt", surface()), (root / "netbuilder/__init__.pyi", stub()):
        file.parent.mkdir(exist_ok=True)
        file.write_text(text, encoding="utf-8")
