"""Reordering, factoring and line breaking preserve the value of the printed expression."""

import cmath
import re
import unicodedata

import pytest
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from derive import latex
from derive.output.typesetting.escape import escape_text, unescape_text

VALUES = {"a": 0.7, "b": 1.9, "n": 3, "u": -0.6, "v": -1.3}
SYMBOLS = [*sympy.symbols("a b", positive=True), sympy.Symbol("n", integer=True, positive=True)]
SYMBOLS += sympy.symbols("u v", real=True)
LAYOUT = r"\\(?:begin|end)\{aligned\}|\\\\|&|\\(?:q?quad|[bB]igg?[lr]|left|right|times|cdot|,|substack)"
FUNCTIONS = {r"\exp": cmath.exp, r"\tanh": cmath.tanh, r"\sqrt": cmath.sqrt}


class LatexEvaluator:
    """A recursive-descent evaluator of LaTeX that shares no code with the printer."""

    def __init__(self, tex):
        self.tokens = [*re.findall(r"\\[a-z]+|(?<=\^)\d|\d+|\S", re.sub(LAYOUT, " ", tex)), ""][::-1]

    def accept_token(self, token):
        return self.tokens[-1] == token and self.tokens.pop()

    def parse_sum(self):
        value = -self.parse_product() if self.accept_token("-") else self.parse_product()
        while self.tokens[-1] in ("+", "-"):
            value += (1 if self.tokens.pop() == "+" else -1) * self.parse_product()
        return value

    def parse_product(self):
        value = self.parse_power()
        while self.tokens[-1] not in ("+", "-", ")", "}", ""):
            value = value / self.parse_power() if self.accept_token("/") else value * self.parse_power()
        return value

    def parse_power(self):
        value = self.parse_atom()
        return value ** self.parse_atom() if self.accept_token("^") else value

    def parse_atom(self):
        token = self.tokens.pop()
        if token in "({":
            value = self.parse_sum()
            assert self.tokens.pop() == {"(": ")", "{": "}"}[token]
            return value
        if token == r"\frac":
            return self.parse_atom() / self.parse_atom()
        if token in FUNCTIONS:
            power = self.parse_atom() if self.accept_token("^") else 1
            return FUNCTIONS[token](self.parse_atom()) ** power
        return int(token) if token.isdigit() else {**VALUES, "e": cmath.e}[token]


def build_compound_strategy(parts):
    lists = st.lists(parts, min_size=2, max_size=4)
    return st.one_of(
        lists.map(lambda terms: sympy.Add(*terms)),
        lists.map(lambda factors: sympy.Mul(*factors)),
        st.builds(lambda common, terms: sympy.Add(*(common * term for term in terms)), parts, lists),
        st.builds(pow, parts, st.sampled_from([-2, -1, 2, 3])),
        st.builds(lambda x, power: (x**2 + 2) ** power, parts, st.sampled_from(["1/2", "-1/2"]).map(sympy.S)),
        st.builds(lambda x: sympy.exp(sympy.tanh(x) / 2), parts),
    )


ROOTS = [sympy.sqrt(x) for x in (2, 6, *SYMBOLS[:3], 1 - SYMBOLS[0], -SYMBOLS[3], -SYMBOLS[4])]
NUMBERS = st.builds(sympy.Rational, st.integers(-4, 4).filter(bool), st.sampled_from([1, 2, 4, 6]))
EXPRESSIONS = st.recursive(st.sampled_from(SYMBOLS + ROOTS) | NUMBERS, build_compound_strategy, max_leaves=16)


@settings(max_examples=250)
@given(EXPRESSIONS, st.sampled_from([16, 32]))
def test_printing_keeps_the_value(expr, width):
    assume(not expr.has(sympy.zoo, sympy.nan, sympy.Abs, sympy.I))
    value = complex(expr.evalf(30, subs={symbol: VALUES[symbol.name] for symbol in SYMBOLS}))
    evaluator = LatexEvaluator(latex(expr, width=width))
    assert evaluator.parse_sum() == pytest.approx(value, rel=1e-7, abs=1e-9)
    assert evaluator.tokens == [""]


@given(st.text(st.characters(categories=["L", "N", "P", "S"]) | st.sampled_from("\\{}_^~-'[]éß`\"")))
def test_escaped_text_is_ascii_and_can_be_read_back(text):
    assert escape_text(text).isascii()
    assert unescape_text(escape_text(text)) == unicodedata.normalize("NFC", text)
