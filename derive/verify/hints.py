"""Hints on a refuted equality: a rule that does not apply, or a special case in which it holds."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import combinations

from sympy import Basic

from derive.calculus import Comparison, explain_missing_nishimori, obstacle
from derive.claims import Link
from derive.errors import Unsupported
from derive.expressions import Model, find_instances, get_bounds
from derive.priors import AnyPrior, rademacher
from derive.verify.comparator import NumericComparator
from derive.verify.instance_space import InstanceSpace
from derive.verify.step_checks import are_numerically_equal

_MAX_PARAMETERS = 4  # of which pairs are set equal


def build_hints(
    link: Link, space: InstanceSpace, compare_sides: Callable[[Link], Comparison]
) -> tuple[str, ...]:
    hints = [
        f"The Nishimori identity does not hold here: {reason}."
        for reason in explain_missing_nishimori(link.left - link.right)
    ]
    for description, substitution in _list_special_cases(space):
        with suppress(Unsupported):
            left, right = link.left.xreplace(substitution), link.right.xreplace(substitution)
            comparator = NumericComparator([left, right], space.given)
            if (
                are_numerically_equal(comparator, (left, right))
                and compare_sides(Link(left, "=", right)).is_zero
            ):
                return (*hints, f"It holds for {description}, but not in general.")
    return tuple(hints)


def _list_special_cases(space: InstanceSpace) -> Sequence[tuple[str, dict[Basic, Basic]]]:
    cases: list[tuple[str, dict[Basic, Basic]]] = []
    if unrestricted := [prior for prior in space.priors if prior == AnyPrior(prior.name)]:
        cases.append(("symmetric priors", {p: AnyPrior(p.name, symmetric=True) for p in unrestricted}))
        cases.append(("spins of +1 and -1 with equal weights", dict.fromkeys(unrestricted, rademacher)))
    if any(map(obstacle, find_instances(space.root, Model))):
        pairs = combinations(
            [symbol for symbol in space.parameters if not symbol.is_Dummy][:_MAX_PARAMETERS], 2
        )
        cases += [(f"{a} = {b}", {a: b}) for a, b in pairs if get_bounds(a) == get_bounds(b)]
    return cases
