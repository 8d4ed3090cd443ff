"""Symbolic sizes act as the integers that they stand for, in every run in which their guards hold."""

import itertools
import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workspace.compiler.ir.declined import Declined
from workspace.compiler.ir.sizes import Facts, common_factor, evaluator, quotient, rounded_up, same

LEAVES = st.sampled_from(["a", "b", "1", "2", "3", "7"])
SHAPES = ["({}+{})", "({}-{})", "({}*{})", "({}//(abs({})+1))", "({}%(abs({})+1))", "max({},{})", "min({},{})"]
FORMULAS = st.recursive(LEAVES, lambda x: st.builds(str.format, st.sampled_from(SHAPES), x, x), max_leaves=6)


def symbols(facts, a=12, b=5):
    return {"a": facts.symbol("a", a), "b": facts.symbol("b", b)}


@settings(max_examples=200)
@given(formula=FORMULAS, other=FORMULAS, test=st.sampled_from([operator.lt, operator.eq, operator.ge]))
def test_values_and_answers_hold_wherever_the_guards_do(formula, other, test):
    given = symbols(facts := Facts())
    size = eval(formula, given)
    answer, served = test(size, eval(other, given)), []
    evaluate = evaluator("ab", [size, *facts.guards])
    for a, b in itertools.product(range(2, 14), repeat=2):
        if evaluator("ab", [" and ".join(["True", *facts.guards])])(a, b)[0]:
            served.append((a, b))
            assert evaluate(a, b)[0] == (value := eval(formula, {"a": a, "b": b}))
            assert answer == test(value, eval(other, {"a": a, "b": b}))
    assert (12, 5) in served


def test_what_is_always_true_leaves_no_guard():
    a, b = symbols(facts := Facts()).values()
    assert a * b > 3 and a != 1 and a + b == b + a and a * 6 // 3 == 2 * a and a * b % b == 0
    assert not facts.guards


def test_exact_division():
    a, b = symbols(Facts()).values()
    assert same(quotient(a * a - b * b, a + b), a - b) and quotient(a, 2) is None and quotient(6, a) is None
    assert same(common_factor(6 * a * b, 4 * a), 2 * a) and common_factor(6 * a, 9) == 3
    assert evaluator("ab", [rounded_up(a, 5), rounded_up(10 * a, 5)])(11, 2) == (3, 22)


def test_a_size_is_fixed_only_while_that_is_allowed():
    facts = Facts()
    assert len(range(symbols(facts)["a"])) == 12 and list(facts.guards) == ["a==12"]
    with pytest.raises(Declined, match="keeps changing"):
        range(symbols(Facts(may_fix=False))["a"])
