"""Updates a whole list of one GPU's arrays, many of them in each launch."""

import dataclasses
import functools
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from operators.core.types import Array
from operators.cuda.runtime import copy_to
from workspace.compiler.cuda.jobs import Gate, Job
from workspace.compiler.cuda.launching import Table
from workspace.compiler.cuda.nests import job_of_nest
from workspace.compiler.cuda.schedule import scheduled
from workspace.compiler.update_lists import Form, described, traced, word_at

_KEPT_LISTS = 256


def _new_table(form: Form, sizes: Sequence[int], dtypes: Sequence[np.dtype[Any]]) -> Table:
    by_dtype = {dtype: job_of_nest(traced(form, dtype)) for dtype in set(dtypes)}

    def job_at(position: int) -> Job:
        words = [word_at(word, sizes, position) for word in by_dtype[dtypes[position]].words]
        job = dataclasses.replace(by_dtype[dtypes[position]], words=words, threads=sizes[position], reads=(), writes=())
        job.gate = Gate.NEVER  # the arrays are the caller's, and no net's fault concerns them
        return job

    return Table([[], scheduled(list(map(job_at, range(len(sizes)))))], lambda buffer: buffer.home)


@functools.lru_cache(_KEPT_LISTS)
def _idle_tables(*_: object) -> list[Table]:
    return []


def update(rule: str, arrays: Mapping[str, Sequence[Array]], numbers: Mapping[str, Any]) -> None:
    """Takes what `workspace.compiler.update_lists.update` takes, on the current GPU."""
    cupy, params, (form, rows) = sys.modules["cupy"], arrays["param"], described(rule, arrays, numbers)
    key, gpu = (form, tuple(x.size for x in params), tuple(x.dtype for x in params)), cupy.cuda.runtime.getDevice()
    idle, sent = _idle_tables(*key, cupy, gpu), copy_to(rows, gpu)
    try:
        table = idle.pop()  # so that two threads never fill one table
    except IndexError:
        table = _new_table(*key)
    tensors: list[Any] = [x for column in arrays.values() for x in column]
    row_addresses = sent.data.ptr + rows.strides[0] * np.arange(len(params))
    table.fill(np.concatenate([[x.data.ptr for x in tensors], row_addresses]))
    table.run()
    idle.append(table)
