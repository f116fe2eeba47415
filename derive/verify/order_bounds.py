"""The verdict on left = right + O(scale): proved through an explicit bound, or refuted by a closed form."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

import sympy
from sympy import Basic, Expr, S, Symbol

from derive.calculus import NormalForm
from derive.calculus.certificates.checker import make_goal
from derive.calculus.domain import analyze_domain
from derive.calculus.prover.remainders import MAX_TAYLOR_ORDER, Rate, iterate_bounds
from derive.claims import Claim, Finding, Link, Measurement, OrderBound, Verdict
from derive.claims.limit_statements import TendsTo
from derive.errors import Unsupported
from derive.expressions import (
    Bounded,
    Definition,
    LogZ,
    Node,
    ParameterEntry,
    find_free_sources,
    find_instances,
    get_bounds,
    parameter,
)
from derive.expressions.computed import Computed
from derive.expressions.extrema import Extremum
from derive.expressions.node import format_for_message
from derive.expressions.symbols import create_fresh_symbol
from derive.numeric.instances import GENERIC_ATOMS, ONE_ATOM
from derive.priors import AnyPrior
from derive.verify import tuning
from derive.verify.comparator import NumericComparator
from derive.verify.counterexample_search import Inequality, run_short_search
from derive.verify.cross_check import cross_check_inequality
from derive.verify.hypotheses import apply_domain_report
from derive.verify.inequality_proofs import ProverOptions, attach_proof, find_proof
from derive.verify.instance_space import InstanceSpace
from derive.verify.links import Detail, judge_link

# The signs s for which s (left - right) is claimed to be at most a multiple of the scale.
_BOUNDED_SIGNS = frozendict({"=": (1, -1), "<=": (1,), ">=": (-1,)})


def judge_order_bound(statement: OrderBound, claim: Claim, options: ProverOptions) -> Finding:
    domain = analyze_domain((statement.left, statement.right), claim.given, claim.domain_conditions)
    reason = "no explicit bound of that order was found for the remainder"
    finding = Finding(Verdict.UNDECIDED, statement.display(), reason)
    with suppress(Unsupported):
        if domain.is_defined:
            claim = replace(claim, given=(*claim.given, *domain.size_conditions))
            finding = (
                _refute_rate(statement, claim) or prove_order_bound(statement, claim, options) or finding
            )
        remainder = NormalForm(statement.left - statement.right).to_expression(claim.abbreviations)
        finding = replace(finding, remainder=remainder)
    return apply_domain_report(finding, domain)


def prove_limit(statement: TendsTo, claim: Claim, trend: Finding, options: ProverOptions) -> Finding:
    """`trend`, raised to `proved` if the distance from the limit has a proved bound that vanishes."""
    variable, sides = statement.approach.variable, (statement.expr, statement.limit)
    whole = sympy.Tuple(*sides)
    has_regime = any(variable in value.free_symbols for case in statement.approach.cases for _, value in case)
    # Without a lemma, no term of these kinds has a bound that vanishes.
    has_variable_power = any(variable in power.exp.free_symbols for power in whole.atoms(sympy.Pow))
    has_function = any(part.has(Node) for part in find_instances(whole, sympy.exp | sympy.log))
    needs_lemma = has_variable_power or has_function or find_instances(whole, LogZ | Extremum)
    is_hopeless = find_instances(whole, Computed) or (needs_lemma and not options.lemmas)
    is_finite_limit = variable.is_integer and not statement.limit.is_infinite
    is_open = trend.verdict in (Verdict.EVIDENCE, Verdict.UNDECIDED)
    if not is_open or has_regime or is_hopeless or not is_finite_limit:
        return trend
    options = options if options.lemmas else options._replace(max_steps=tuning.SHORT_PROVER_STEPS)
    with suppress(Unsupported):
        if (domain := analyze_domain(sides, claim.given, claim.domain_conditions)).is_defined:
            bound = OrderBound(sides[0], statement.relation, sides[1], S.One, (variable,), is_little_o=True)
            claim = replace(claim, given=(*claim.given, *domain.size_conditions))
            if (finding := prove_order_bound(bound, claim, options)) and finding.verdict is Verdict.PROVED:
                return replace(finding, parts=trend.parts, measurements=trend.measurements)
    return trend


def _bound_priors(
    statement: OrderBound, claim: Claim, options: ProverOptions
) -> tuple[dict[Basic, Basic], tuple[str, ...]]:
    """Each prior that names no bound, with a new symbol for it; and the hypotheses that say so."""
    lemma_parts = (part.expr for lemma in options.lemmas for part in (lemma.inequality, *lemma.conditions))
    whole = sympy.Tuple(statement.left, statement.right, statement.scale, *claim.given, *lemma_parts)
    bound = create_fresh_symbol(parameter("K"), whole.atoms(Symbol) | whole.free_symbols)
    priors = [prior for prior in find_instances(whole, AnyPrior) if prior.bound is None]
    bounded = {prior: prior.from_parts(*prior.parts[:-1], sympy.Tuple(bound)) for prior in priors}
    return bounded, tuple(f"{bound} bounds the support of {prior}" for prior in priors)


def prove_order_bound(statement: OrderBound, claim: Claim, options: ProverOptions) -> Finding | None:
    """The finding if the remainder has proved bounds. Its sides must be defined under `claim.given`."""
    scale, variables = statement.scale, statement.variables
    if scale.has(Node) or not (abs(scale) == scale or scale.has(sympy.log)):
        return None
    priors, hypotheses = _bound_priors(statement, claim, options)
    lemmas = tuple(
        each._replace(inequality=each.inequality._replace(expr=each.inequality.expr.xreplace(priors)))
        for each in options.lemmas
    )
    sides = statement.left.xreplace(priors), statement.right.xreplace(priors)
    near_limit = [
        v >= 2 if v.is_integer else v <= 1
        for v in variables
        if not v.is_integer or scale.xreplace({v: 1}) == 0
    ]
    given = (*claim.given, *(condition for condition in near_limit if condition is not sympy.true))
    rate, bounds = (
        Rate(abs(scale) if not scale.has(sympy.log) else scale, variables, statement.is_little_o),
        [],
    )
    tied_symbols = _find_tied_symbols(statement, claim.given)
    finding = Finding(Verdict.PROVED, statement.display(), hypotheses=hypotheses)
    for sign in _BOUNDED_SIGNS[statement.relation]:
        smaller, larger = sides[::sign]
        goal = make_goal(
            larger, smaller, False, (*given, *(sympy.Ge(v, 0, evaluate=False) for v in variables)), lemmas
        )
        for bound, plan in islice(iterate_bounds(goal, rate), tuning.MAX_REMAINDER_BOUNDS):
            link = Link(smaller, "<=", larger + bound)
            constant = (bound / scale).as_independent(*variables, as_Add=False)[0]
            is_uniform = _has_order(bound, rate) and tied_symbols.isdisjoint(constant.free_symbols)
            if (
                is_uniform
                and _is_finite_constant(constant, given)
                and analyze_domain((bound,), given).is_defined
            ):
                full_goal = make_goal(link.right, link.left, False, given, lemmas)
                if proof := find_proof(full_goal, options, plan):
                    break
        else:
            return None
        inequality = Inequality(link, NumericComparator([link.left, link.right], given))
        confirmed = cross_check_inequality(inequality, run_short_search(inequality))
        if confirmed.verdict is not Verdict.PROVED:
            return replace(confirmed, parts=statement.display())
        subject = f"the bound {'minus' if sign > 0 else 'plus'} the remainder"
        finding = attach_proof(
            replace(finding, measurements=(*finding.measurements, *confirmed.measurements)),
            proof,
            subject,
            inequality.comparator.space,
        )
        bounds.append(bound)
    larger_bound = bounds[0] if len(set(bounds)) == 1 else sympy.factor_terms(sum(map(abs, bounds)))
    stated = {bounded: prior for prior, bounded in priors.items()}
    lines = (
        replace(
            line, parts=tuple(part if isinstance(part, str) else part.xreplace(stated) for part in line.parts)
        )
        for line in finding.proof
    )
    return replace(finding, proof=tuple(lines), remainder_bound=larger_bound)


def _is_finite_constant(constant: Expr, given: tuple[Basic, ...]) -> bool:
    """Whether `constant` is defined at every size and parameter value, unlike 1/log(m) at m = 1."""
    report = analyze_domain((constant,), given)
    return report.is_defined and not report.size_conditions


def _find_tied_symbols(statement: OrderBound, given: tuple[Basic, ...]) -> set[Symbol]:
    """The symbols that `given` or a range may force to move with the limit, as m >= n does for m."""
    variables = set(statement.variables)
    whole = sympy.Tuple(statement.left, statement.right, statement.scale, *given)
    conditions = [*given]
    for symbol in find_instances(whole, Bounded):
        lower, upper = get_bounds(symbol)
        conditions += [sympy.Lt(lower, symbol, evaluate=False), sympy.Lt(symbol, upper, evaluate=False)]
    groups = [c.free_symbols for c in conditions if not _is_eventually_true(c, variables)]
    tied = set(variables)
    while reached := set().union(*(group for group in groups if group & tied)) - tied:
        tied |= reached
    return tied - variables


def _is_eventually_true(condition: Basic, variables: set[Symbol]) -> bool:
    """Whether `condition` holds near the limit of `variables`, with every other symbol fixed."""
    if not isinstance(condition, sympy.Lt | sympy.Le | sympy.Gt | sympy.Ge):
        return False
    if len(moving := variables & condition.free_symbols) != 1:
        return False
    [variable], distance = moving, sympy.Dummy(positive=True)
    gap = (condition.gts - condition.lts).xreplace(
        {variable: distance if variable.is_integer else 1 / distance}
    )
    return gap.is_rational_function(distance) is True and bool(
        sympy.limit(gap, distance, S.Infinity).is_extended_positive
    )


def _has_order(bound: Expr, rate: Rate) -> bool:
    """Whether `bound` is a constant times the scale, times powers of the variables that do not grow."""
    constant, varying = (bound / rate.scale).as_independent(*rate.variables, as_Add=False)
    powers = varying.as_powers_dict() if varying != 1 else {}
    decays = all(
        base in rate.variables and power.is_Rational and (power if base.is_integer else -power).is_negative
        for base, power in powers.items()
    )
    is_constant = not find_free_sources(constant) and constant.free_symbols.isdisjoint(rate.variables)
    return bound == 0 or (is_constant and decays and (bool(powers) or not rate.is_little_o))


def _refute_rate(statement: OrderBound, claim: Claim) -> Finding | None:
    """Only where no condition ties a variable of the limit to anything, or keeps it from its limit."""
    variable, *others = statement.variables
    if any(
        variable in prior.free_symbols for prior in find_instances(statement.left - statement.right, AnyPrior)
    ):
        return None  # one example does not stay in the class, as with any(bound = K) when K tends to 0
    for condition in (c for c in claim.given if variable in c.free_symbols):
        if condition.free_symbols != {variable} or not variable.is_integer or condition.gts != variable:
            return None
    with suppress(Unsupported):
        return (
            None
            if others
            else _refute_by_closed_form(statement, claim) or _refute_by_taylor_coefficient(statement, claim)
        )
    return None


def _refute_by_closed_form(statement: OrderBound, claim: Claim) -> Finding | None:
    """Specialize the priors until the remainder is explicit, cross-check that form, and take its limit."""
    [variable], remainder = statement.variables, statement.left - statement.right
    space = InstanceSpace([remainder, statement.scale], claim.given)
    if any(
        variable in bound.free_symbols
        for symbol in space.parameters
        for bound in getattr(symbol, "details", ())
    ):
        return None
    for atoms in (ONE_ATOM, GENERIC_ATOMS) if space.priors else (GENERIC_ATOMS,):
        with suppress(Unsupported):
            instance = space.get_typical_instance(space.base_sizes, atoms)
            if find_instances(remainder, ParameterEntry):
                return None
            values = {
                s: sympy.Rational(str(value))
                for s, value in (*instance.sizes, *instance.parameters)
                if s != variable
            }
            priors = {prior: example.xreplace(values) for prior, example in instance.priors}
            special = remainder.xreplace(priors).xreplace(values)
            closed_form = NormalForm(special).to_expression(())
            if (
                closed_form.has(Node)
                or closed_form.free_symbols - {variable}
                or any(p.is_correlated for p in priors)
            ):
                continue
            point = sympy.Dummy(positive=True)
            ratio = (closed_form / abs(statement.scale.xreplace(values))).xreplace(
                {variable: point if variable.is_integer else 1 / point}
            )
            limit = sympy.limit(ratio, point, S.Infinity)
            is_too_large = limit.is_infinite or (statement.is_little_o and limit.is_number)
            if is_too_large and any(
                (sign * limit).is_extended_positive for sign in _BOUNDED_SIGNS[statement.relation]
            ):
                given = tuple(c for c in claim.given if variable in c.free_symbols)
                if (
                    judge_link(
                        Link(special, "=", closed_form), Claim("", given=given), Detail.VERDICT
                    ).verdict
                    is Verdict.PROVED
                ):
                    return _build_refutation(statement, closed_form, values, priors)
    return None


def _build_refutation(
    statement: OrderBound, closed_form: Expr, values: dict[Symbol, Expr], priors: dict[Basic, Basic]
) -> Finding:
    [variable] = statement.variables
    values = values | {
        variable: sympy.Integer(tuning.RATE_WITNESS_SIZE) ** (1 if variable.is_integer else -1)
    }
    sizes, parameters = (
        frozendict({str(s): str(v) for s, v in values.items() if bool(s.is_integer) == is_size})
        for is_size in (True, False)
    )
    left, right = (str(side.xreplace(values).evalf(15)) for side in (closed_form, statement.scale))
    method = "left is the remainder in closed form, cross-checked at small sizes; right is the scale"
    witness = Measurement(
        sizes, frozendict({str(p): str(v) for p, v in priors.items()}), parameters, left, right, "0", method
    )
    order = f"{'o' if statement.is_little_o else 'O'}({format_for_message(statement.scale)})"
    remainder = format_for_message(closed_form)
    reason = f"on the instance of the witness the remainder is {remainder}, which is not {order}"
    return Finding(Verdict.REFUTED, statement.display(), reason, witness=witness)


def _refute_by_taylor_coefficient(statement: OrderBound, claim: Claim) -> Finding | None:
    """A remainder of order s^k has no Taylor coefficient below k; the first that it has decides its sign."""
    [variable], remainder = statement.variables, statement.left - statement.right
    weight, order = statement.scale.as_coeff_exponent(variable)
    if (
        variable.is_integer
        or not variable.is_positive
        or variable in weight.free_symbols
        or not order.is_Rational
    ):
        return None
    order_count = int(sympy.floor(order) + 1 if statement.is_little_o else sympy.ceiling(order))
    for index in range(min(order_count, MAX_TAYLOR_ORDER)):
        derivative = Definition("", (variable,), remainder).derivative(index)(0)
        if not analyze_domain((derivative,), claim.given).is_defined:
            return None
        if (coefficient := NormalForm(derivative).to_expression(())) != 0:
            found = judge_link(Link(derivative, statement.relation, S.Zero), claim, Detail.VERDICT)
            term = format_for_message(coefficient * variable**index / sympy.factorial(index))
            reason = f"the remainder has the term {term}; "
            reason += f"the witness gives its derivative of order {index} at {variable} = 0"
            return (
                replace(found, parts=statement.display(), reason=reason)
                if found.verdict is Verdict.REFUTED
                else None
            )
    return None
