"""What a created net remembers outside its blobs, so that another one can carry on from the same point.

That is each operator's random stream and running totals, and the work left before the net is compiled: the
interpreter and the compiler differ in the last bits. A `Progress` holds only numbers, text, arrays, lists and dicts.
"""

import functools
import secrets
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from operators.core.arrays import is_array
from operators.runtime.handles import kept
from workspace.interpreter import Step
from workspace.net import CreatedNet

Progress = dict[str, Any]


def not_started() -> Progress:
    """The entropy decides the streams that have no seed and have not been drawn from."""
    return {"entropy": [secrets.randbits(128)]}


def _remembering(net: CreatedNet) -> Iterator[tuple[str, Step]]:
    """Keyed by what they are, so that the copies which another device needs shift nothing."""
    seen: Counter[str] = Counter()
    for step in net.steps:
        if step.node.operator.schema.takes_context:
            title = " ".join([step.node.operator.name, *step.outputs[:1]])
            seen[title] += 1
            yield f"{title} #{seen[title]}", step


def _is_total(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and all(map(is_array, value))
    return is_array(value) or isinstance(value, (int, float, np.number))


def _copied(total: Any) -> Any:
    return list(map(kept, total)) if isinstance(total, list) else kept(total)


def _of_step(step: Step) -> Progress:
    progress: Progress = {}
    if step.stream is not None:
        progress["random"] = step.random.bit_generator.state
    if totals := {name: _copied(value) for name, value in step.state.items() if _is_total(value)}:
        progress.update(totals=totals, gpu=step.node.gpu)
    if nets := [*map(progress_of, step.sub_nets), *step.awaited[len(step.sub_nets) :]]:
        progress["nets"] = nets
    return progress


def progress_of(net: CreatedNet) -> Progress:
    if net.entropy is None:
        _spread(net, not_started()["entropy"])
    steps = {key: progress for key, step in _remembering(net) if (progress := _of_step(step))}
    return {"entropy": net.entropy, "work_left": net.work_left(), "steps": steps}


def _spread(net: CreatedNet, entropy: list[int]) -> None:
    net.entropy = entropy
    for position, (_, step) in enumerate(_remembering(net)):
        step.entropy = [*entropy, position + 1]  # numpy ignores zeros at the end
        step.prepare_sub_net = functools.partial(_resume_sub_net, step)


def _resume_sub_net(step: Step, position: int) -> None:
    unsaved = {"entropy": [*(step.entropy or ()), position]}
    resume(step.sub_nets[position], step.awaited[position] if position < len(step.awaited) else unsaved)


def _resume_step(step: Step, progress: Progress) -> None:
    step.stream = None
    if "random" in progress:
        step.random.bit_generator.state = progress["random"]
    for name in [name for name, value in step.state.items() if _is_total(value)]:
        del step.state[name]
    if progress.get("gpu") == step.node.gpu:  # only its kernel knows where another device would keep a total
        step.state.update({name: _copied(total) for name, total in progress.get("totals", {}).items()})
    step.awaited = progress.get("nets", [])
    for position in range(len(step.sub_nets)):
        _resume_sub_net(step, position)


def resume(net: CreatedNet, progress: Progress) -> None:
    """An operator that `progress` does not know starts afresh."""
    _spread(net, progress["entropy"])
    net.wait_for(progress.get("work_left"))
    for key, step in _remembering(net):
        _resume_step(step, progress.get("steps", {}).get(key, {}))
