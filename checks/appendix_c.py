"""Appendix C: the derivative of a supremum of functions."""

from sympy import Max, Min, exp, oo

from derive.claims import at_most, claim, definition, equal
from derive.expressions import Definition, argmax, diff, function, parameter, parameters, sup
from derive.formulas.symbols import t

from ._convex import differentiate_from_left, differentiate_from_right

x = parameter("x", -2, 2)
a, b = parameters("a b")
c, t_0 = parameter("c", -oo, oo), parameter("t0", 0, 1)

# Two wells, at x = -1 and x = 1, of equal depth at the time t0 only.
f = Definition("f", (x, t), -a * (x**2 - 1) ** 2 + (t - t_0) * (b * x + c * exp(x)))
f_t = Definition("f_t", (x, t), f.body.diff(t))
V = Definition("V", [t], sup(f(x, t), x))
maximiser = argmax(f(x, t), x)
DOUBLE_WELL_NOTE = (
    "For a tilted double well on X = [-2, 2] with four parameters, which has two maximisers at t = t0."
)

any_f = function("f", positive=False)(x, t)

claims = [
    definition("sec-C/value-function", Definition("V", [t], sup(any_f, x)), argmax(any_f, x)),
    claim(
        "prop-C.1",
        equal(V.derivative(1)(t), f_t(maximiser, t)),
        note=f"The third item, at t other than t0; the first two are prop-C.1/one-sided. {DOUBLE_WELL_NOTE}",
    ),
    claim(
        "prop-C.1/any-function",
        equal(diff(sup(any_f, x), t), Definition("f_t", (x, t), any_f.diff(t))(argmax(any_f, x), t)),
        note="The third item for every smooth f, where it has one maximiser.",
    ),
    claim(
        "prop-C.1/one-sided",
        *(
            at_most(differentiate_from_left(V, t_0), f_t(well, t_0), differentiate_from_right(V, t_0))
            for well in (-1, 1)
        ),
        by="numerics",
        note=f"The condition t < 0 of the second item is read as t < 1. {DOUBLE_WELL_NOTE}",
    ),
    claim(
        "prop-C.2",
        equal(differentiate_from_right(V, t_0), Max(f_t(-1, t_0), f_t(1, t_0))),
        equal(differentiate_from_left(V, t_0), Min(f_t(-1, t_0), f_t(1, t_0))),
        by="numerics",
        note=f"The first item. The second follows from it, and its formula is prop-C.1. {DOUBLE_WELL_NOTE}",
    ),
]
