"""Conditions under which the operations of a claim, as typed, have a value."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from sympy import Basic, Expr

type Requirement = Literal["nonzero", "positive", "nonnegative", "finite"]


class DomainCondition(NamedTuple):
    """`expression` must satisfy `requirement`, even if SymPy has cancelled the operation that needs it.

    The condition is for every value of each free index that satisfies `given`, the order of the enclosing
    sums, and almost surely in each free entry. An index carries its size, and an entry its law: a Gibbs
    measure has the null sets of its prior. The variable of an enclosing integral or extremum appears as a
    separate parameter with that range.
    """

    expression: Expr
    requirement: Requirement
    given: tuple[Basic, ...] = ()

    def substitute(self, values: Mapping[Basic, Basic]) -> DomainCondition:
        """The condition with `values` in place of its free symbols."""
        given = (relation.xreplace(values) for relation in self.given)
        return DomainCondition(
            self.expression.xreplace(values),
            self.requirement,
            tuple(relation for relation in given if relation.is_Relational),
        )
