"""Random programs with branches, loops, aliases, broadcasting and in-place operators, against finite differences."""

import itertools
import random

import numpy as np
import pytest

from netbuilder import net_builder
from operators import NetError
from tests.support.finite_differences import check_gradients

ops = net_builder.ops
SIZE = 3
PARAMETERS = {"x": (SIZE, SIZE), "z": (SIZE, SIZE), "table": (SIZE, SIZE), "row": (SIZE,), "one": (1,)}


class Program:
    """Every value is SIZE × SIZE, so that any can feed any statement."""

    def __init__(self, seed):
        self.random, self.names = random.Random(seed), map("v{}".format, itertools.count())
        with net_builder.NetBuilder(initial_scope=list(PARAMETERS), _use_control_ops=True) as builder:
            values = [ops.Add(["x", "row"], next(self.names)), ops.Gather(["table", ops.Const([2, 0, 2])], "looked_up")]
            self.statements(values, depth=0)
            bounded = [ops.Softsign(value, next(self.names)) for value in self.random.sample(values, 2)]
            total = ops.Sum([*bounded, "x", "z", "table"], "sum")
            ops.Add([ops.Add([total, "row"], total), "one"], "total")
        (self.net,) = builder.get()

    def statements(self, values, depth):
        kinds = [self.unary, self.binary, self.binary, self.look_up, self.choice, self.alias]
        for _ in range(self.random.randint(2, 4)):
            if depth < 2 and self.random.random() < 0.25:
                self.random.choice([self.branch, self.loop])(values, depth)
                continue
            a, b, new = self.random.choice(values), self.random.choice([*values, "z"]), next(self.names)
            result = self.random.choice(kinds)(a, b, new, a if self.random.random() < 0.4 else new)
            values += [result] * (result not in values)

    def unary(self, a, b, new, target):
        return getattr(ops, self.random.choice(["Tanh", "Negative", "Sigmoid", "EnsureDense"]))(a, target)

    def binary(self, a, b, new, target):
        kind = self.random.choice(["Mul", "Mul", "Add", "Sub"])
        return getattr(ops, kind)(self.random.choice([[a, b], [b, a], [a, "row"], [a, "one"]]), target)

    def look_up(self, a, b, new, target):
        source, ids = self.random.choice([a, "table"]), ops.Const([[1, 1, 0], 2][self.random.random() < 0.4])
        return ops.Add([ops.Gather([source, ids], new + "_rows"), b], new)

    def choice(self, a, b, new, target):
        return ops.Where([ops.Const(np.eye(SIZE, dtype=bool)), a, b], target)

    def alias(self, a, b, new, target):
        return ops.Alias(a, new)

    def body(self, values, depth):
        self.statements(inner := list(values), depth + 1)
        ops.Tanh(inner[-1], self.random.choice(values))

    def branch(self, values, depth):
        with ops.IfNet(ops.Const(self.random.random() < 0.5)):
            self.body(values, depth)
        if self.random.random() < 0.5:
            with ops.Else():
                self.body(values, depth)

    def loop(self, values, depth):
        left = ops.Const(self.random.randint(0, 2))
        with ops.WhileNet():
            with ops.Condition():
                ops.GT([left, ops.Const(0)])
            self.body(values, depth)
            ops.Sub([left, ops.Const(1)], left)


def is_differentiated(seed):
    numbers = np.random.default_rng(seed)
    inputs = {name: numbers.normal(0, 0.7, shape) for name, shape in PARAMETERS.items()}
    inputs["row"][0] = 0  # nothing may be divided by a factor
    net = Program(seed).net
    try:
        net.Clone("tried").AddGradientOperators(["total"])
    except NetError as refusal:
        assert "overwrites" in str(refusal), f"seed {seed}"
        return False
    check_gradients(net.Proto().op, inputs, ["total"], seed=seed)
    return True


@pytest.mark.parametrize("start", [0, 40, 80])
def test_a_gradient_is_right_or_refused(start):
    assert sum(map(is_differentiated, range(start, start + 40))) >= 15
