"""Nodes in SymPy's `series` and `limit`: the functions of the scalar channel, at any finite snr."""

from functools import lru_cache

import sympy
from sympy import QQ, Expr, Order, Symbol
from sympy.polys.ring_series import rs_log, rs_mul

from derive.errors import Unsupported
from derive.expressions import Call, E, Expect, Model, Node, Signal, find_instances
from derive.formulas import scalar
from derive.formulas.closed_form import ClosedForm
from derive.priors import Prior
from derive.sympy_integration.channel_quantities import rewrite_rademacher_expectation

MAX_DEGREE = 12  # of the expansion of psi at snr 0, whose size grows with the partitions of twice the degree


def expand_series(node: Expr, symbol: Symbol, order: int) -> Expr:
    """The expansion of `node` as `symbol` tends to 0 from above, up to O(`symbol`^`order`)."""
    if symbol not in node.free_symbols:
        return node
    if isinstance(node, ClosedForm):
        return node.unwrap().nseries(symbol, n=order)
    rewritten = _rewrite_by_psi(node)
    remainder = Order(symbol**order, symbol)
    polynomials = {
        call: _expand_psi(call, symbol, order) + remainder
        for call in rewritten.atoms(Node)
        if symbol in call.free_symbols
    }
    return rewritten.xreplace(polynomials).nseries(symbol, n=order)


def get_leading_term(node: Expr, symbol: Symbol) -> Expr:
    """The first non-zero term of the expansion of `node` as `symbol` tends to 0 from above."""
    if symbol not in node.free_symbols:
        return node
    for order in range(1, MAX_DEGREE + 1):
        if (polynomial := expand_series(node, symbol, order).removeO().expand()) != 0:
            return polynomial.as_leading_term(symbol)
    raise Unsupported(f"the series of {node} in {symbol} has no non-zero term below the order {MAX_DEGREE}")


def _rewrite_by_psi(expr: Expr) -> Expr:
    """`expr` with calls of `scalar.psi_definition` for the nodes that psi determines."""
    if isinstance(expr, Call):
        if _match_psi(expr) is not None:
            return expr
        body, variables = _rewrite_by_psi(expr.definition.body), expr.definition.variables
        for variable, order in zip(variables, expr.orders, strict=True):
            body = body.diff(variable, order) if order else body
        return body.subs(dict(zip(variables, expr.arguments, strict=True)), simultaneous=True)
    if isinstance(expr, Expect):
        return _rewrite_expectation(expr)
    if isinstance(expr, Node) or not expr.has(Node):
        return expr
    return expr.func(*map(_rewrite_by_psi, expr.args))


def _rewrite_expectation(expectation: Expect) -> Expr:
    """`expectation` as a moment or in terms of psi, if it is one of the scalar channel; else unchanged."""
    base, power = expectation.body.as_base_exp()
    is_power = power.is_Integer and power > 0
    for signal in find_instances(base, Signal):
        if signal.size is None and signal.is_planted and is_power and expectation == E(signal.planted**power):
            return scalar.moment(signal.prior, int(power), signal.name)
    for model in find_instances(expectation, Model):
        if len(model.signals) == len(model.label) == 1 and isinstance(snr := model.label[0], Expr):
            prior, name = model.signals[0].prior, model.signals[0].name
            psi = scalar.psi_definition(prior, name)
            for definition, value in (
                (psi, psi(snr)),
                (
                    scalar.mmse_definition(prior, name),
                    scalar.moment(prior, 2, name) - 2 * psi.derivative(1)(snr),
                ),
            ):
                if expectation == definition.body.xreplace({definition.variables[0]: snr}):
                    return value
    return rewrite_rademacher_expectation(expectation)


def _match_psi(node: Expr) -> tuple[Prior, str] | None:
    """The prior and the name of the signal, if `node` is a call of `scalar.psi_definition`."""
    if not isinstance(node, Call) or len(node.arguments) != 1:
        return None
    for model in find_instances(node.definition, Model):
        prior, name = model.signals[0].prior, model.signals[0].name
        psi = scalar.psi_definition(prior, name)
        if psi.body.xreplace({psi.variables[0]: node.definition.variables[0]}) == node.definition.body:
            return prior, name
    return None


def _expand_psi(call: Expr, symbol: Symbol, order: int) -> Expr:
    """The Taylor polynomial of `call` in its snr, with an error of O(`symbol`^`order`)."""
    match = _match_psi(call)
    if match is None or symbol in call.definition.free_symbols:
        raise Unsupported(
            f"{call} has no known series: only functions of the scalar channel have one, and only in the snr"
        )
    (snr,), (derivative_order,) = call.arguments, call.orders
    centre = sympy.limit(snr, symbol, 0)
    if centre.is_infinite or centre.is_negative or not (exponent := (snr - centre).leadterm(symbol)[1]) > 0:
        raise Unsupported(f"{call.definition} has a series at a finite snr >= 0 only, not at {centre}")
    terms = []
    for power in range(sympy.ceiling(order / exponent)):
        degree = derivative_order + power
        if centre == 0:
            derivative = sympy.factorial(degree) * _compute_coefficient(*match, degree)
        else:
            derivative = call.definition.derivative(degree)(centre)
        terms.append(derivative * (snr - centre) ** power / sympy.factorial(power))
    return sympy.Add(*terms)


def _compute_coefficient(prior: Prior, name: str, degree: int) -> Expr:
    """The coefficient of snr^`degree` in psi, in the moments of `prior`."""
    if degree > MAX_DEGREE:
        raise Unsupported(f"the series of psi is limited to the degree {MAX_DEGREE}, and {degree} is needed")
    coefficient, moments = _compute_generic_coefficient(degree)
    values = {moment: scalar.moment(prior, order, name) for order, moment in enumerate(moments, 1)}
    return coefficient.xreplace(values)


@lru_cache(maxsize=MAX_DEGREE + 1)
def _compute_generic_coefficient(degree: int) -> tuple[Expr, tuple[Symbol, ...]]:
    """The same in symbols for the moments 1 to `degree`, and those symbols.

    psi is the Gaussian mean of L log L, where L(y) = sum_k E[X^k] He_k(y) snr^(k/2) / k!.
    """
    symbols = tuple(sympy.Dummy() for _ in range(degree))
    ring, amplitude, y, *moments = sympy.ring([sympy.Dummy(), sympy.Dummy(), *symbols], QQ)
    ratio, previous, hermite = ring.one, ring.zero, ring.one
    for order, moment in enumerate(moments, 1):
        previous, hermite = hermite, y * hermite - (order - 1) * previous
        ratio += moment * hermite * amplitude**order / sympy.factorial(order)
    length = 2 * degree + 1
    entropy = rs_mul(ratio, rs_log(ratio, amplitude, length), amplitude, length)
    terms = (
        QQ.to_sympy(number)
        * sympy.factorial2(y_power - 1)
        * sympy.Mul(*map(pow, symbols, powers, strict=True))
        for (amplitude_power, y_power, *powers), number in entropy.terms()
        if amplitude_power == 2 * degree and y_power % 2 == 0
    )
    return sympy.Add(*terms), symbols
