"""Interval enclosures against SymPy's derivatives at sample points."""

import gmpy2
import mpmath
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from derive.numeric.compiler import Compiler
from derive.numeric.floating_point import to_mpf
from derive.numeric.interval_jets import JetEvaluator, is_elementary
from derive.numeric.intervals import Interval, IntervalArithmetic
from derive.numeric.terms import Constant, find_descendants

x = sympy.Symbol("x", real=True)
FUNCTIONS = [sympy.exp, sympy.sinh, sympy.cosh, sympy.tanh, sympy.atan, sympy.erf, sympy.sin, sympy.cos]
FUNCTIONS += [
    lambda u: sympy.log(1 + u**2),
    lambda u: sympy.sqrt(2 + u**2),
    lambda u: 1 / (3 + u**2),
    lambda u: u**3,
]
linear_forms = st.builds(lambda a, b: a * x + b, st.sampled_from([-2, -1, 1]), st.integers(-1, 1))
terms = st.builds(lambda function, argument: function(argument), st.sampled_from(FUNCTIONS), linear_forms)
exprs = st.builds(lambda a, b, c: sympy.tanh(a) * b - c, terms, terms, terms)


@settings(max_examples=40, deadline=None)
@given(exprs, st.integers(-16, 16), st.sampled_from([2**-10, 0.25, 3.0]))
def test_jet_encloses_value_and_derivatives(expr, start, width):
    context, arithmetic = Compiler({}, {}, {}).context, IntervalArithmetic(60)
    term, variable = context.compile(expr), context.compile(x)
    assume(variable in term.free and is_elementary(term, variable))
    constants = [part for part in find_descendants([term]) if isinstance(part, Constant)]
    inputs = {constant: arithmetic.from_fraction(constant.data) for constant in constants}
    domain = Interval(gmpy2.mpfr(start / 8), gmpy2.mpfr(start / 8 + width))
    jet = JetEvaluator(variable, inputs, arithmetic).evaluate(term, domain)
    function = sympy.lambdify(x, expr, "mpmath")
    with mpmath.workdps(50):
        for point in mpmath.linspace(*map(to_mpf, domain), 5):
            for enclosure, expected in zip(jet, mpmath.diffs(function, point, 2), strict=True):
                assert to_mpf(enclosure.lower) - 1e-40 <= expected <= to_mpf(enclosure.upper) + 1e-40
