"""Writes docs/operators.md from the registry."""

import inspect
import textwrap
from collections import defaultdict
from pathlib import Path

from netbuilder.onnx.importing.registry import NEWEST_OPSET, all_rules
from operators import MANY, Operator, catalogue
from operators.core.gradient import gradient_kind
from operators.core.schema import REQUIRED, Setting

PAGE = Path(__file__).parents[1] / "docs" / "operators.md"

INTRODUCTION = """\
# Operators

`python scripts/write_operators_page.py` writes this page from the registry, which holds {count} operators.
[compatibility.md](compatibility.md) says which of Caffe2's are left out.

Call one as `net.Name(inputs, outputs, argument=value)`. An argument is shown with its default: `*` marks one that is
required, and a bare name one that may be left out. An output with `?` is optional, and one with `...`
stands for several. Under *Gradient*, "stops" means that the derivative is 0 or the
table is frozen, and a blank that differentiating it is an error. An operator marked † works on the host even under a
GPU's scope.
"""

TITLES = {
    "math": "Mathematics",
    "nn": "Layers, activations and losses",
    "tensor": "Tensors: fills, shapes and selection",
    "vision": "Vision",
    "sparse": "Sparse features and embeddings",
    "sequence": "Sequences",
    "optim": "Optimizers",
    "runtime": "Control flow and runtime",
    "storage": "Files and databases",
    "devices": "Devices",
    "mpi": "Several processes",
    "interchange": "For imported ONNX models",
}


def _count(least: int, most: float) -> str:
    return str(least) if least == most else f"{least}+" if most == MANY else f"{least}–{most:g}"


def _argument(name: str, setting: Setting) -> str:
    default = setting.default
    if default is REQUIRED:
        return f"`{name}*`"
    if default is None or default in ((), "", b""):
        return f"`{name}`"
    return f"`{name}={default:g}`" if isinstance(default, (bool, float)) else f"`{name}={default}`"


def _gradient(operator: Operator) -> str:
    return {"given": "yes", "stopped": "stops", "refused": ""}[gradient_kind(operator)]


def _row(operator: Operator) -> str:
    schema = operator.schema
    prose = (inspect.getdoc(operator.kernel) or "").partition("\n\n- ")[0]  # a list does not fit in a cell
    summary = " ".join(prose.split())
    cells = (
        operator.name + " †" * operator.host_only,
        summary.replace("|", r"\|"),
        _count(schema.min_inputs, schema.max_inputs),
        operator.outputs if isinstance(operator.outputs, str) else _count(*operator.output_range),
        " ".join(_argument(*item) for item in schema.settings.items()),
        _gradient(operator),
    )
    return f"| {' | '.join(cells)} |"


def _section(title: str, operators: list[Operator]) -> str:
    backward = [operator.name for operator in operators if _is_backward(operator)]
    lines = [f"## {title}\n", "| Operator | What it does | Inputs | Outputs | Arguments | Gradient |", "|---" * 6 + "|"]
    lines += [_row(operator) for operator in operators if not _is_backward(operator)]
    if backward:
        lines.append(f"\nAdded by differentiation: {', '.join(backward)}.")
    return "\n".join(lines) + "\n"


def _is_backward(operator: Operator) -> bool:
    return operator.name.endswith(("Gradient", "Grad")) and operator.gradient_maker is None


def _importable() -> str:
    first = {name: rules[0].since for name, rules in all_rules().items()}
    names = ", ".join(name if since == 1 else f"{name} (from version {since})" for name, since in first.items())
    listing = textwrap.fill(f"These {len(first)}, up to opset {NEWEST_OPSET}: {names}.", 120)
    return f"## ONNX operators that import\n\n{listing}\n"


def page() -> str:
    families: dict[str, list[Operator]] = defaultdict(list, {family: [] for family in TITLES})
    for _, operator in sorted(catalogue().items()):
        package, _, module = operator.kernel.__module__.partition(".")
        if package == "operators":  # not a user's
            families[module.partition(".")[0]].append(operator)
    sections = [_section(TITLES.get(family, family), members) for family, members in families.items() if members]
    return "\n".join([INTRODUCTION.format(count=sum(map(len, families.values()))), *sections, _importable()])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
