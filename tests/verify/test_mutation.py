"""Mutants of limits, of order bounds and of vacuous bounds."""

from sympy import Rational, exp, log, oo

from derive import AnyPrior, E, O, Signal, at_least, at_most, claim, equal, parameter, stays_bounded, tends_to
from derive.formulas import scalar
from derive.formulas.symbols import P_0, lam, n
from derive.priors import finite
from derive.verify import mutate
from derive.verify.mutation_constants import replace_averages

K = parameter("K")
X = Signal("x", None, AnyPrior("P", bound=K)).planted


def mutate_statement(statement, **options):
    return mutate(claim("c", statement, **options))


def test_sharp_limit_catches_every_mutant():
    mutants = mutate_statement(tends_to((1 + lam / n) ** n, exp(lam), n, at={lam: 2}))
    # Raised, lowered, lambda dropped, and a constant subject.
    assert (mutants.tried, mutants.caught) == (4, 4)


def test_swapped_prior_is_caught():
    variance = scalar.moment(P_0, 2) - scalar.moment(P_0, 1) ** 2
    mutants = mutate_statement(
        tends_to(scalar.mmse(), variance, lam, 0, at={P_0: finite({0: "1/2", 1: "1/2"})})
    )
    assert (mutants.tried, mutants.caught) == (4, 4)


def test_mutant_with_same_limit_is_listed_as_true():
    mutants = mutate_statement(tends_to(1 + 1 / n, 1 + (lam - 1) * (lam - 2), n, at={lam: 2}))
    assert mutants.still_true == ("lambda dropped from the limit",)
    assert not mutants.survivors


def test_constant_sequence_is_reported_as_vacuous():
    [survivor] = mutate_statement(tends_to(Rational(1, 2), Rational(1, 2), n)).survivors
    assert survivor.startswith("subject replaced by the constant")


def test_loose_limsup_catches_nothing():
    assert mutate_statement(tends_to(1 + 1 / n, 10, n, relation="<=")).caught == 0
    assert mutate_statement(tends_to(1 + 1 / n, 1, n, relation="<=")).caught == 2


def test_zero_and_infinite_limits_and_bounded_sequences_catch_mutants():
    for statement in tends_to(1 / n, 0, n), tends_to(log(n), oo, n), stays_bounded(1 / n, n):
        mutants = mutate_statement(statement)
        assert mutants.caught == mutants.tried > 0


def test_order_bound_catches_larger_remainder():
    mutants = mutate_statement(equal((n + 1) / n, 1 + O(1 / n)))
    assert (mutants.tried, mutants.caught) == (1, 1)


def test_average_is_replaced_by_power_of_support_bound():
    assert replace_averages(lam * E((X**2 - E(X**2)) ** 2) + 1) == lam * K**4 + 1


def test_bound_by_range_of_subject_is_reported_as_vacuous():
    vacuous = mutate_statement(at_most(E(X**2), 2 * K**2))
    assert "link 1: subject replaced by the constant K^2" in vacuous.still_true
    informative = mutate_statement(at_least(E(X**2), E(X) ** 2))
    assert (informative.tried, informative.caught) == (3, 3)
