"""The conditions on the parameters and priors of a claim, as parts for a printer."""

from collections.abc import Iterator

from sympy import Basic, Expr, S, Symbol, Tuple

from derive.claims import Claim, Statement
from derive.claims.limit_statements import StaysBounded, TendsTo
from derive.expressions import E, Noise, ParameterArray, Signal, Var, get_bounds
from derive.expressions.node import find_instances
from derive.priors import AnyPrior, Prior, RowPrior

type Condition = tuple[Basic | str, ...]  # as in Statement.display


def list_claim_conditions(claim: Claim, positive: bool = True) -> list[Condition]:
    """Parameter ranges, hypotheses and prior constraints. `positive=False` omits (0, oo) and (-oo, oo)."""
    groups: dict[tuple[Expr, Expr], list[Symbol | ParameterArray]] = {}
    for symbol in _list_free_parameters(claim):
        groups.setdefault(get_bounds(symbol), []).append(symbol)
    for array in find_instances(Tuple(*_iterate_sides(claim)), ParameterArray):
        groups.setdefault(array.bounds, []).append(array)
    if not positive:
        groups.pop((S.Zero, S.Infinity), None)
        groups.pop((-S.Infinity, S.Infinity), None)
    conditions = [
        condition
        for interval, symbols in groups.items()
        for condition in _format_intervals(symbols, *interval)
    ]
    return [*conditions, *((hypothesis,) for hypothesis in claim.given), *_list_prior_conditions(claim)]


def _list_prior_conditions(claim: Claim) -> list[Condition]:
    """The constraints on the arbitrary priors of `claim`: symmetry, moments and bounds."""
    sides = Tuple(*_iterate_sides(claim))
    conditions: list[Condition] = []
    implicit_means = _find_implicit_means(claim)
    for prior in find_instances(sides, AnyPrior):
        entry = _create_generic_entry(prior, sides)
        conditions += [(prior, "symmetric")] * prior.is_symmetric
        if prior.moment(1) in implicit_means:
            conditions.append((Var(entry), "=", prior.moment(2) - prior.moment(1) ** 2))
        else:
            moments = {order: prior.moment(order) for order in (1, 2)}
            conditions += [
                (E(entry**order), "=", value) for order, value in moments.items() if value is not None
            ]
        if prior.bound is not None:
            conditions.append((abs(entry), "<=", prior.bound))
    return list(dict.fromkeys(conditions))


def _create_generic_entry(prior: AnyPrior, sides: Basic) -> Expr:
    """A scalar with the law of one entry under `prior`, named after its noise or signal in `sides`."""
    noises = [noise for noise in find_instances(sides, Noise) if noise.law == prior]
    signals = [
        signal for signal in find_instances(sides, Signal) if prior in find_instances(signal.prior, Prior)
    ]
    if noises and not signals:
        return noises[0].scalar
    marginal = AnyPrior(prior.name) if isinstance(prior, RowPrior) else prior
    return Signal(signals[0].name if signals else "x", None, marginal).planted


def _find_implicit_means(claim: Claim) -> set[Symbol]:
    """The symbols that only stand for the free mean of a prior of which `claim` fixes the variance."""
    parts = Tuple(*_iterate_sides(claim), *claim.given)
    means = set()
    for prior in find_instances(parts, AnyPrior):
        mean, second_moment = prior.moment(1), prior.moment(2)
        if (
            isinstance(mean, Symbol)
            and second_moment is not None
            and get_bounds(mean) == (-S.Infinity, S.Infinity)
        ):
            others = Tuple(parts.xreplace({prior: AnyPrior(prior.name)}), second_moment - mean**2)
            means |= {mean} - others.free_symbols
    return means


def list_limit_cases(statement: Statement) -> list[Condition]:
    """The parameter values at which the limit in `statement` is tested; empty for any other statement."""
    conditions = []
    for case in statement.approach.cases if isinstance(statement, TendsTo | StaysBounded) else ():
        assignments = [(",", name, "=", value) for name, value in case if isinstance(name, Symbol)]
        conditions.append(tuple(part for parts in assignments for part in parts)[1:])
    return list(dict.fromkeys(filter(None, conditions)))


def join_conditions(conditions: list[Condition]) -> list[Basic | str]:
    """The parts of all `conditions`, separated by semicolons."""
    return [part for condition in conditions for part in (";", *condition)][1:]


def _iterate_sides(claim: Claim) -> Iterator[Basic]:
    return (
        part for statement in claim.statements for part in statement.display() if not isinstance(part, str)
    )


def _list_free_parameters(claim: Claim) -> list[Symbol]:
    """The free parameters. A limit binds its variable and those that its cases fix."""
    free: set[Symbol] = set()
    for statement in claim.statements:
        symbols = {symbol for part in statement.display() for symbol in getattr(part, "free_symbols", ())}
        if isinstance(statement, TendsTo | StaysBounded):
            symbols -= {
                statement.approach.variable,
                *(name for case in statement.approach.cases for name, _ in case),
            }
        free |= symbols
    free -= _find_implicit_means(claim)
    return sorted((s for s in free if isinstance(s, Symbol) and not s.is_integer), key=str)


def _format_intervals(symbols: list[Symbol | ParameterArray], lower: Expr, upper: Expr) -> list[Condition]:
    names = [part for symbol in symbols for part in (",", symbol)][1:]
    if lower.is_infinite:
        return [(*names, "real") if upper.is_infinite else (*names, "<", upper)]
    return [(*names, ">", lower)] if upper.is_infinite else [(lower, "<", s, "<", upper) for s in symbols]
