"""Order bounds: relations that hold up to a remainder O(...) or o(...)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import sympy
from sympy import Add, Dummy, Expr, S, Symbol, Tuple

from derive.claims.statements import Chain, Statement
from derive.errors import InputError
from derive.expressions import Index, OrderTerm, find_free_sources, find_instances, get_bounds


@dataclass(frozen=True)
class OrderBound(Statement):
    """`left relation right + O(scale)`, or `o(scale)`, with `relation` one of "=", "<=" and ">=".

    `variables` are sizes, which grow, or parameters, which tend to 0; all else is fixed. With "=", the bound
    is |left - right| <= C |scale|. With "<=" it is on left - right, and with ">=" on right - left.
    """

    left: Expr
    relation: str
    right: Expr
    scale: Expr
    variables: tuple[Symbol, ...]
    is_little_o: bool = False

    def __post_init__(self) -> None:
        if self.relation not in ("=", "<=", ">="):
            raise InputError(f"a relation with a remainder is =, <= or >=, not {self.relation}")
        if len({bool(variable.is_integer) for variable in self.variables}) != 1:
            raise InputError(f"a remainder is taken in sizes or in parameters, not in {self.variables}")
        for variable in self.variables:
            lower, upper = get_bounds(variable)
            if lower.is_extended_positive or upper.is_extended_negative:
                raise InputError(f"{variable} lies in ({lower}, {upper}), so it cannot tend to 0")

    def display(self) -> tuple[Expr | str, ...]:
        implied = _infer_variables(self.scale) or _infer_variables(Tuple(self.left, self.right))
        explicit = () if implied == self.variables else self.variables
        remainder = OrderTerm(self.scale, Tuple(*explicit), sympy.sympify(self.is_little_o), S.Zero)
        return self.left, self.relation, *(() if self.right == 0 else (self.right, "+")), remainder

    def map_expressions(self, change: Callable[[Expr], Expr]) -> OrderBound:
        return replace(self, left=change(self.left), right=change(self.right), scale=change(self.scale))


class _Remainder(NamedTuple):
    scale: Expr
    variables: tuple[Symbol, ...]
    is_little_o: bool


class _Member(NamedTuple):
    value: Expr
    remainder: _Remainder | None


def split_order_bounds(statement: Statement) -> tuple[Statement, ...]:
    """`statement` itself or, for a chain that holds O(...) or o(...), one statement for each link."""
    if not isinstance(statement, Chain):
        return (statement,)
    if any(member.has(sympy.Order) for member in statement.members):
        raise InputError("sympy.O absorbs terms and takes sizes to 0; use derive.O")
    if not any(find_instances(member, OrderTerm) for member in statement.members):
        return (statement,)
    members = [_split_member(member, statement) for member in statement.members]
    return tuple(
        part
        for index, ((left, right), relation) in enumerate(
            zip(pairwise(members), statement.relations, strict=True)
        )
        for part in _split_link(left, relation, right, is_first=index == 0)
    )


def _split_link(left: _Member, relation: str, right: _Member, is_first: bool) -> Iterator[Statement]:
    """Statements that make the link true, so that the ends of the chain are related as it says."""
    incoming, outgoing = left.remainder, right.remainder
    remainder = outgoing or incoming
    if remainder is None:
        yield Chain((left.value, right.value), (relation,))
        return
    if outgoing is None and not is_first:
        raise InputError("a chain cannot drop a remainder; keep O(...) or o(...) in each later member")
    yield OrderBound(left.value, relation, right.value, *remainder)
    if incoming is None or outgoing is None:
        return
    if incoming.variables != outgoing.variables:
        raise InputError("the remainders of one chain must be taken in the same variables")
    needs_little_o = outgoing.is_little_o and not incoming.is_little_o
    if needs_little_o or incoming.scale != outgoing.scale:
        yield OrderBound(incoming.scale, "=", S.Zero, outgoing.scale, outgoing.variables, needs_little_o)


def _split_member(member: Expr, statement: Chain) -> _Member:
    """Separates `member`, which must be linear in its order terms, into a value and one remainder."""
    terms = find_instances(member, OrderTerm)
    if not terms:
        return _Member(member, None)
    placeholders = {term: Dummy(real=True) for term in terms}
    linear = member.xreplace(placeholders)
    is_additive = all(_is_arithmetic_operand(member, term) for term in terms)
    factors = [linear.diff(placeholder) for placeholder in placeholders.values()] if is_additive else []
    if not is_additive or any(f.has(*placeholders.values()) or find_free_sources(f) for f in factors):
        raise InputError("O(...) and o(...) can only be added to a member, with a deterministic factor")
    kinds = {(_resolve_variables(term, statement), term.is_little_o) for term in terms}
    if len({is_little_o for _, is_little_o in kinds}) > 1:
        raise InputError("one member cannot hold both O(...) and o(...); keep the larger")
    variables = tuple(sorted({variable for group, _ in kinds for variable in group}, key=str))
    scales = {
        (factor * term.scale).as_coeff_Mul()[1] if factor != 1 else term.scale
        for factor, term in zip(factors, terms, strict=True)
    }
    scale = scales.pop() if len(scales) == 1 else Add(*map(sympy.Abs, scales))
    value = linear.xreplace(dict.fromkeys(placeholders.values(), S.Zero))
    return _Member(value, _Remainder(scale, variables, terms[0].is_little_o))


def _is_arithmetic_operand(expr: Expr, term: OrderTerm) -> bool:
    """Whether only sums and products enclose `term` in `expr`."""
    if expr.is_Add or expr.is_Mul:
        return all(_is_arithmetic_operand(argument, term) for argument in expr.args)
    return expr == term or term not in find_instances(expr, OrderTerm)


def _resolve_variables(term: OrderTerm, statement: Chain) -> tuple[Symbol, ...]:
    """The variables that `term` names or its scale implies; for a constant scale, those of the chain."""
    variables = term.variables or _infer_variables(term.scale)
    if not variables and not term.scale.free_symbols:
        whole = Tuple(*statement.members)
        siblings = (
            other.variables or _infer_variables(other.scale) for other in find_instances(whole, OrderTerm)
        )
        variables = next(filter(None, siblings), ()) or _infer_variables(whole)
    if not variables:
        example = f"{str(term).removesuffix(')')}, s)"
        raise InputError(f"{term} does not determine the variable of the limit; name it, as in {example}")
    return variables


def _infer_variables(expr: Expr) -> tuple[Symbol, ...]:
    """The sizes in `expr`, or else its only parameter; empty if neither exists."""
    symbols = sorted((symbol for symbol in expr.free_symbols if not isinstance(symbol, Index)), key=str)
    sizes = tuple(symbol for symbol in symbols if symbol.is_integer)
    return sizes or (tuple(symbols) if len(symbols) == 1 else ())
