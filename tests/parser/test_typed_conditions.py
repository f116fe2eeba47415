"""A claim keeps the domain of each partial operation as typed, even if SymPy cancels the operation."""

import pytest

from derive.expressions import get_bounds
from derive.output.text import text
from derive.parser import parse

HEADER = "signal x[n]\nparam a\nparam t in (0, 1)\nnoise Z\n"


def parse_conditions(source):
    return parse(f"{HEADER}{source} = 1").claims[-1].domain_conditions


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("check E[X[1]/X[1]]", {"X[1] nonzero"}),
        ("check E[exp(log(X[1]))]", {"X[1] positive"}),
        ("check E[sqrt(X[1])^2]", {"X[1] nonnegative"}),
        ("check E[(X[1]^-1)^-1]", {"X[1] nonzero", "1/X[1] nonzero"}),
        ("check ((a - 1)^(1/3))^3", {"a - 1 nonnegative"}),
        ("check 0 (a - 1)^(-1/2)", {"a - 1 positive"}),
        ("check sin(asin(a))", {"1 - a^2 nonnegative"}),
        ("check tanh(atanh(a))", {"1 - a^2 positive"}),
        ("check a/a + log(a) + sqrt(n)", set()),
        ("check E[exp(Z^2)] - E[exp(Z^2)]", {"E[exp(Z^2)] finite"}),
        ("check 0 logZ", {"logZ finite"}),
        ("let one = (a - 1)/(a - 1)\ncheck one", {"a - 1 nonzero"}),
        ("let unused = 1/(a - 1)\ncheck 1", set()),
        ("let d[i] = X[i]/X[i]\ncheck E[d[2]]", {"X[2] nonzero"}),
        ("let f(b) = b/b\ncheck E[f(X[1])]", {"X[1] nonzero"}),
        ("let F(a) = (a - 1)/(a - 1)\ncheck F(1) + F(2)", {"0 nonzero"}),
        ("hamiltonian x[1]/x[1]\ncheck logZ", {"x[1] nonzero"}),
        ("hamiltonian x[1]/x[1]\ncheck E[X[1]]", set()),
        ("observe Y = exp(log(X[1])) + Z\ncheck logZ", {"X[1] positive", "x[1] positive"}),
        ("observe Y = X[1] + (a - 1) Z\ncheck logZ", {"a - 1 nonzero"}),
        ("signal y ~ delta((n - 1)/(n - 1))\ncheck E[Y]", {"n - 1 nonzero"}),
        ("check at((a - 1)/(a - 1), a = 1)", {"0 nonzero"}),
        ("check at(sqrt(1 - t), t = 1)", set()),
        ("check at(t, t = a)", {"1 - a nonnegative"}),
    ],
)
def test_partial_operation_is_recorded(source, expected):
    assert {f"{text(c.expression)} {c.requirement}" for c in parse_conditions(source)} == expected


def test_condition_keeps_the_order_of_its_sum():
    [condition] = parse_conditions("check sum(i<j, (j - i)/(j - i))")
    assert (text(condition.expression), str(condition.given)) == ("j - i", "(i < j,)")


def test_bound_index_of_an_abbreviation_is_not_captured():
    [condition] = parse_conditions("let e[i] = sum(j, 0 sqrt(i - j))\ncheck sum(j, e[j])")
    assert len(condition.expression.free_symbols) == 2


def test_variable_of_an_integral_is_independent_of_the_parameter():
    [condition] = parse_conditions("check integral((a - 3)/(a - 3), a, 1, 2)")
    [variable] = condition.expression.free_symbols
    assert variable.name != "a" and get_bounds(variable) == (1, 2)
