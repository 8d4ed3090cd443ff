"""Checks that a net's bits depend neither on the sizes of earlier runs, nor on how its work is shared out."""

import numpy as np
import pytest

import workspace
from operators.core import threads
from workspace.compiler import program
from workspace.compiler.cpu import chains
from workspace.compiler.plan import memory


def _bits_after(definition, batches):
    """Each batch has every input, parameters too, so only the plan remembers the earlier ones."""
    space = workspace.C.Workspace()
    with workspace.engine("compiler"):
        net = space.create_net(definition, input_blobs=batches[0])
    for batch in batches:
        for name, value in batch.items():
            space.feed_blob(name, value)
        net.run()
    return {name: space.fetch_blob(name).tobytes() for name in space.blob_names()}


def _cut_finely_and_shuffle(monkeypatch, rng):
    """Small nets are then cut up, and share memory, as large ones do. One thread does a stage's tasks in any order, so
    a missing wait shows every time, and not only when threads happen to race."""

    def deal(stage, threads):
        tasks = [(load.chain, part) for load in stage for part in range(load.parts)]
        return [[tasks[i] for i in rng.permutation(len(tasks))], *[[]] * (threads - 1)]

    monkeypatch.setattr(program, "deal", deal)
    monkeypatch.setattr(program, "_WORTH_WAKING", 0)
    monkeypatch.setattr(chains, "_TIME_PER_PART", 1)
    monkeypatch.setattr(chains, "_BRIEF", rng.choice([0, 1000]))
    monkeypatch.setattr(memory, "_WORTH_REUSING", 0)


def assert_same_bits(definition, batches, seed=0):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(threads, "_chosen", 1)
        fresh = _bits_after(definition, batches[-1:])
        for count, is_shuffled in (2, False), (3, False), (8, False), (2, True), (3, True):
            monkeypatch.setattr(threads, "_chosen", count)
            if is_shuffled:
                _cut_finely_and_shuffle(monkeypatch, np.random.default_rng([seed, count]))
            again = _bits_after(definition, batches if count == 2 else batches[-1:])
            assert [name for name in fresh if again[name] != fresh[name]] == [], (count, is_shuffled)
