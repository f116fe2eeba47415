"""A bracket over several replicas as nested means over one replica, so that their costs do not multiply."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, reduce

from derive.errors import Unsupported
from derive.numeric.terms import (
    ONE,
    Power,
    Product,
    Sum,
    Term,
    Variable,
    build_power,
    build_product,
    build_sum,
)

_MAX_EXPANDED_POWER = 16
_MAX_PRODUCTS = 20_000

type _Spins = frozenset[Variable]
type _Monomial = tuple[tuple[Term, int], ...]  # the sorted factors that depend on the spins, with exponents
type _Polynomial = dict[_Monomial, Term]


def factorize_bracket(
    body: Term, spins_by_label: Mapping[int, _Spins], build_mean: Callable[[Term, int], Term]
) -> Term:
    """Average `body` over each replica. `build_mean(monomial, label)` gets only factors with spins."""
    remaining, factors = dict(spins_by_label), list(_flatten_product(body))

    def count_coupled_variables(label: int) -> int:
        return len(frozenset().union(*(f.free for f in factors if not f.free.isdisjoint(remaining[label]))))

    while remaining:
        # Eliminating the replica with the fewest coupled variables first keeps the sums short.
        label = min(sorted(remaining), key=count_coupled_variables)
        spins = remaining.pop(label)
        coupled = build_product(factor for factor in factors if not factor.free.isdisjoint(spins))
        summands = (
            build_product(
                [coefficient, build_mean(build_product(build_power(*pair) for pair in monomial), label)]
            )
            if monomial
            else coefficient
            for monomial, coefficient in _expand_term(coupled, spins).items()
        )
        factors = [*(factor for factor in factors if factor.free.isdisjoint(spins)), build_sum(summands)]
    return build_product(factors)


def _flatten_product(term: Term) -> Iterator[Term]:
    if isinstance(term, Product):
        for child in term.children:
            yield from _flatten_product(child)
    elif _is_expandable_power(term) and isinstance(term.children[0], Product):
        yield from (build_power(factor, term.data) for factor in _flatten_product(term.children[0]))
    else:
        yield term


def _is_expandable_power(term: Term) -> bool:
    return isinstance(term, Power) and term.data.denominator == 1 and 0 < term.data <= _MAX_EXPANDED_POWER


@lru_cache(maxsize=1 << 15)
def _expand_term(term: Term, spins: _Spins) -> _Polynomial:
    if term.free.isdisjoint(spins):
        return {(): term}
    if isinstance(term, Sum):
        return _collect_terms(
            [pair for child in term.children for pair in _expand_term(child, spins).items()]
        )
    if isinstance(term, Product):
        return reduce(_multiply_polynomials, [_expand_term(factor, spins) for factor in term.children])
    if _is_expandable_power(term):
        return reduce(_multiply_polynomials, [_expand_term(term.children[0], spins)] * int(term.data))
    return {((term, 1),): ONE}


def _multiply_polynomials(first: _Polynomial, second: _Polynomial) -> _Polynomial:
    if len(first) * len(second) > _MAX_PRODUCTS:
        raise Unsupported(f"a bracket has too many terms at this size (more than {_MAX_PRODUCTS})")
    return _collect_terms(
        [
            (_multiply_monomials(a, b), build_product([u, v]))
            for a, u in first.items()
            for b, v in second.items()
        ]
    )


@lru_cache(maxsize=1 << 15)
def _multiply_monomials(first: _Monomial, second: _Monomial) -> _Monomial:
    exponents = dict(first)
    for factor, exponent in second:
        exponents[factor] = exponents.get(factor, 0) + exponent
    return tuple(sorted(exponents.items(), key=lambda pair: getattr(pair[0], "name", "")))


def _collect_terms(pairs: list[tuple[_Monomial, Term]]) -> _Polynomial:
    coefficients = defaultdict(list)
    for monomial, coefficient in pairs:
        coefficients[monomial].append(coefficient)
    return {monomial: build_sum(summands) for monomial, summands in coefficients.items()}
