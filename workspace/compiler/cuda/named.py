"""The few loops that carry a value from one step to the next, and so are no map."""

from collections.abc import Callable

from workspace.compiler.cuda.functions import applied, in_memory, in_register, loaded, stored
from workspace.compiler.cuda.jobs import Job
from workspace.compiler.ir.loops import Named
from workspace.compiler.ir.sizes import Dim

Form = tuple[str, list[Dim], Dim]  # the body, the words after the buffers, and the threads


def _offsets(work: Named) -> Form:
    """Where each segment starts, and the last one ends. It is one block, and each thread takes a stretch."""
    body = """
__shared__ u64 sums[BLOCK];
i64 *starts = (i64*)w[0], count = w[2], total = w[3], stretch = (count + BLOCK - 1) / BLOCK;
const T* lengths = (T*)w[1];
i64 begin = min(thread * stretch, count), end = min(begin + stretch, count);
u64 reached = 0;
for (i64 i = begin; i < end; ++i) {
  reached += lengths[i];
  if (u64(i64(lengths[i])) > u64(total)) refuse(run, w[4]);
}
sums[thread] = reached;
__syncthreads();
reached = 0;
for (int other = 0; other < thread; ++other) reached += sums[other];
// Other checks may use them before the run is refused.
for (i64 i = begin; i < end; ++i) starts[i + 1] = min(reached += lengths[i], u64(total));
if (thread == 0) starts[0] = 0;
if (thread == BLOCK - 1 && reached != u64(total)) refuse(run, w[4]);"""
    return body, [work.inputs[0].size, *work.call.numbers, work.origin], 1


def _segment_ids(work: Named) -> Form:
    body = """
EACH(i, w[3], 1) {
  i64 low = 0, high = w[2] - 1;
  while (low < high) {
    i64 middle = (low + high) / 2;
    if (((T*)w[1])[middle + 1] <= i) low = middle + 1; else high = middle;
  }
  ((int*)w[0])[i] = low;
}"""
    return body, [work.inputs[0].size - 1, work.out.size], work.out.size


def _running(work: Named) -> Form:
    """Along the middle axis of [outer, count, inner]. A thread takes one line."""
    dtype, lines = work.out.dtype, work.out.size // work.call.numbers[0]
    step = applied(work.call.kernel.removeprefix("running_"), ["total", "term"], dtype, dtype)
    body = f"""
i64 count = w[2], inner = w[3];
EACH(line, w[4], 1) {{
  {in_register(dtype)} total = 0;
  for (i64 i = 0, at = line / inner * inner * count + line % inner; i < count; ++i, at += inner) {{
    {in_register(dtype)} term = {loaded("((T*)w[1])[at]", dtype)};
    total = i ? {step} : term;
    ((T*)w[0])[at] = {stored("total", dtype)};
  }}
}}"""
    return body, [*work.call.numbers, lines], lines


def _largest(work: Named) -> Form:
    """The places of each row's k largest, from the largest down. The earlier of equals wins, and NaN beats all."""
    dtype, rows = work.inputs[0].dtype, work.inputs[1].size
    body = f"""
i64 width = w[3], k = w[4];
EACH(row, w[5], 1) {{
  i64 *places = (i64*)w[0] + row * k, held = 0;
  const T* values = (T*)w[1] + row * width;
  for (i64 j = 0; j < width; ++j) {{
    {in_register(dtype)} x = {loaded("values[j]", dtype)};
    if (x < {loaded("((T*)w[2])[row]", dtype)}) continue;
    i64 slot = held;
    for (; slot > 0; --slot) {{
      {in_register(dtype)} above = {loaded("values[places[slot - 1]]", dtype)};
      if (x <= above || above != above) break;
      if (slot < k) places[slot] = places[slot - 1];
    }}
    if (slot < k) places[slot] = j;
    held = min(held + 1, k);
  }}
}}"""
    return body, [*work.call.numbers, rows], rows


KERNELS: dict[str, Callable[[Named], Form]] = {
    "offsets": _offsets,
    "segment_ids": _segment_ids,
    "running_add": _running,
    "running_multiply": _running,
    "largest": _largest,
}


def job_of_named(work: Named) -> Job:
    body, numbers, threads = KERNELS[work.call.kernel](work)
    body, words = f"typedef {in_memory(work.inputs[0].dtype)} T;{body}", [work.out, *work.inputs, *numbers]
    return Job(work.call.kernel, work, body, words, threads, work.reads(), work.writes())
