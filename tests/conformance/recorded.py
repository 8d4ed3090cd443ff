"""The recorded cases and tables, for pytest."""

import csv
import functools
from pathlib import Path

from operators import catalogue
from tests.conformance import check_operators
from tests.conformance.differences import CAFFE2_BUGS

HERE = Path(__file__).parent


def table(name):
    with open(HERE / name, newline="") as file:
        return {row["name"]: row for row in csv.DictReader(file, delimiter="\t")}


OPERATORS = table("operators.tsv")
# Every operator of ours that has recorded cases.
NAMES = [name for name in sorted(catalogue()) if (HERE / "operators" / f"{name}.npz").exists()]


@functools.cache
def cases(name):
    every = check_operators.load(HERE / "operators" / f"{name}.npz")["cases"]
    return [case for number, case in enumerate(every) if (name, number) not in CAFFE2_BUGS]


def valid_cases(name):
    return [case for case in cases(name) if "raises" not in case]
