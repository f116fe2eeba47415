"""Taylor polynomials in a parameter."""

import math
from typing import Any

from sympy import Add, Basic, Dummy, Expr, Mul, S, Symbol

from derive.errors import InputError
from derive.exact import to_exact
from derive.expressions.calls import Definition, DerivedForm, get_derived_form
from derive.expressions.orders import O
from derive.expressions.substitution import validate_point


class SeriesForm(DerivedForm):
    """The Taylor polynomial of `operand` in `variable` at `point`, with the powers below `order`."""

    @property
    def variable(self) -> Symbol:
        return self.variables[0]

    @property
    def operand(self) -> Expr:
        return self.parts[4]

    @property
    def point(self) -> Expr:
        return self.parts[5]

    @property
    def order(self) -> int:
        return int(self.parts[6])

    @property
    def remainder(self) -> Expr:
        """The O(...) by which `operand` differs from the polynomial, if it is smooth at `point`."""
        return O((self.variable - self.point) ** self.order)

    def split_by_powers(self, polynomial: Expr) -> list[Expr]:
        """The nonzero terms of `polynomial` in ascending powers of `variable - point`."""
        offset = Dummy()
        coefficients = [S.Zero] * self.order
        for term in Add.make_args(polynomial):
            constant, varying = term.as_independent(self.variable, as_Add=False)
            shifted = varying.subs(self.variable, self.point + offset).as_poly(offset)
            if shifted is None or shifted.degree() >= self.order:
                return [polynomial]
            for (power,), coefficient in shifted.terms():
                coefficients[power] += constant * coefficient
        base = self.variable - self.point
        terms = [value * base**power for power, value in enumerate(coefficients)]
        if self.order > 1 and base.is_Add and coefficients[1].is_Number and coefficients[1] not in (0, 1):
            terms[1] = Mul(coefficients[1], base, evaluate=False)  # SymPy would distribute the number
        return [term for term in terms if term != 0] or [S.Zero]


def series(body: Any, variable: Symbol, point: Any = 0, order: int = 4) -> Expr:
    """The expansion of `body` in the parameter `variable` around `point`, up to O((variable - point)^order).

    Its value is the Taylor polynomial. At the end of a range, each derivative is a limit.
    """
    body, point, power_count = to_exact(body), to_exact(point, "the point of a series"), to_exact(order)
    if not (power_count.is_Integer and power_count >= 1):
        raise InputError(f"the order of a series is a positive whole number, not {order}")
    validate_point(body, {variable: point}, is_differentiated=power_count > 1)
    if variable in point.free_symbols:
        raise InputError(f"the point {point} of a series in {variable} cannot depend on {variable}")
    function = Definition("", (variable,), body)
    terms = (
        function.derivative(power)(point) * (variable - point) ** power / math.factorial(power)
        for power in range(power_count)
    )
    return SeriesForm.create((variable,), Add(*terms), body, point, S(power_count))(variable)


def get_series_remainder(expr: Basic) -> Expr | None:
    """The remainder to show after the value of `expr`, if that is a `series`."""
    form = get_derived_form(expr)
    return form.remainder if isinstance(form, SeriesForm) else None
