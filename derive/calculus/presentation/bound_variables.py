"""The user's names for the variables that sums, integrals and extrema bind."""

from collections.abc import Iterable
from itertools import chain, count

import sympy
from sympy import Basic, Expr, Symbol

from derive.expressions import Call, Definition, Index, SiteSum, find_instances, get_bounds, parameter
from derive.expressions.extrema import Extremum
from derive.opaque_atom import OpaqueAtom

_INDEX_LETTERS, _PARAMETER_LETTERS = "ijklabcd", "rsuvw"
_BINDERS = SiteSum, Extremum, sympy.Integral, sympy.Subs


def restore_bound_variables(expr: Expr, source: Basic) -> Expr:
    """Return `expr`, with its bound variables named as `source` names those of the same kind."""
    return _Renamer(source).rename(expr, frozenset(symbol.name for symbol in expr.free_symbols))


def _list_bound_variables(node: Basic) -> list[Symbol]:
    if isinstance(node, SiteSum):
        return list(node.indices)
    if isinstance(node, Extremum):
        return [node.variable]
    if isinstance(node, sympy.Integral):
        return [limit[0] for limit in node.limits if len(limit) == 3]
    return list(node.variables) if isinstance(node, sympy.Subs) else []


class _Renamer:
    def __init__(self, source: Basic) -> None:
        self._stated_binders = dict.fromkeys(find_instances(source, _BINDERS))
        self._stated_names = {symbol.name for symbol in find_instances(source, Symbol)}

    def rename(self, expr: Basic, visible_names: frozenset[str]) -> Basic:
        """Rename the binders in `expr`, outermost first. `visible_names` are those in scope."""
        if isinstance(expr, Call) and type(expr.definition) is Definition and not expr.definition.name:
            parameters = expr.definition.variables
            body = self.rename(expr.definition.body, visible_names | {v.name for v in parameters})
            return Call(Definition("", parameters, body), *expr.args[1:])
        if isinstance(expr, OpaqueAtom) or not find_instances(expr, _BINDERS):
            return expr
        variables = _list_bound_variables(expr)
        visible_names |= {symbol.name for symbol in expr.free_symbols}
        renaming: dict[Symbol, Symbol] = {}
        for variable in variables:
            renaming[variable] = self._choose_variable(variable, expr, visible_names)
            visible_names |= {renaming[variable].name}
        renaming = {old: new for old, new in renaming.items() if old != new}
        args = tuple(self.rename(arg.xreplace(renaming), visible_names) for arg in expr.args)
        return expr if args == expr.args else expr.func(*args)

    def _choose_variable(self, variable: Symbol, binder: Basic, visible_names: frozenset[str]) -> Symbol:
        kind = next(kind for kind in _BINDERS if isinstance(binder, kind))
        stated = [
            other
            for stated_binder in self._stated_binders
            if isinstance(stated_binder, kind)
            for other in _list_bound_variables(stated_binder)
            if not isinstance(other, sympy.Dummy)
        ]
        if isinstance(variable, Index):
            names = sorted((other.name for other in stated if other.size == variable.size), key=_get_name_key)
            return Index(self._choose_name(names, _INDEX_LETTERS, visible_names), variable.size)
        if variable in stated or (kind is sympy.Subs and not isinstance(variable, sympy.Dummy)):
            return variable
        same_range_first = sorted(stated, key=lambda other: get_bounds(other) != get_bounds(variable))
        name = self._choose_name(
            [other.name for other in same_range_first], _PARAMETER_LETTERS, visible_names
        )
        return parameter(name, *get_bounds(variable))

    def _choose_name(self, stated_names: Iterable[str], letters: str, visible_names: frozenset[str]) -> str:
        numbered = (f"{letter}{number or ''}" for number in count() for letter in letters)
        unused = (name for name in numbered if name not in self._stated_names)
        return next(name for name in chain(stated_names, unused) if name not in visible_names)


def _get_name_key(name: str) -> tuple[bool, str]:
    """Alphabetical order, with the primed names that avoid a capture last."""
    return "'" in name, name
