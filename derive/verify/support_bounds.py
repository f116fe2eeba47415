"""The support of an example prior, against the bound that the class of priors states."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import sympy
from gmpy2 import mpq
from sympy import Basic, Expr, Symbol
from sympy.printing.pycode import PythonCodePrinter

from derive.expressions import get_bounds
from derive.numeric.example_rows import ExamplePrior, ExampleRows, list_extreme_entries
from derive.numeric.float_functions import compile_float_function
from derive.priors import AnyPrior, Prior
from derive.verify.parameter_ranges import Values, get_range


def is_within_bound(
    prior: Prior, example: ExamplePrior, values: Values, free_bounds: Sequence[Symbol]
) -> bool:
    """Whether `example` respects the bound of `prior`, as far as `values` determine both.

    A bound among `free_bounds` must also lie in its own range.
    """
    bound = get_support_bound(prior)
    if bound is None or not get_free_symbols(bound).union(list_atom_symbols(example)) <= values.keys():
        return True
    limit = compile_float_function(bound)(values)
    if not compute_support_radius(example, values) <= limit:
        return False
    has_range = bound in free_bounds and _get_range_symbols(bound) <= values.keys()
    return not has_range or get_range(bound, values).has_value(mpq(repr(float(limit))))


@lru_cache(maxsize=1024)
def get_free_symbols(expression: Basic) -> frozenset[Symbol]:
    return frozenset(expression.free_symbols)


@lru_cache(maxsize=256)
def _get_range_symbols(symbol: Symbol) -> frozenset[Symbol]:
    return get_free_symbols(sympy.Tuple(*get_bounds(symbol)))


@lru_cache(maxsize=1024)
def get_support_bound(prior: Prior) -> Expr | None:
    return prior.bound if isinstance(prior, AnyPrior) else None


def compute_support_radius(prior: ExamplePrior, values: Values) -> float:
    """The largest absolute atom of `prior`, whose symbols take `values`; NaN if an atom has no real value."""
    try:
        return float(
            max(map(abs, _compile_atoms(prior)(*(float(values.get(s, 1)) for s in list_atom_symbols(prior)))))
        )
    except ArithmeticError, ValueError:
        return math.nan


@lru_cache(maxsize=1024)
def list_atom_symbols(prior: ExamplePrior) -> tuple[Symbol, ...]:
    return tuple((prior.base if isinstance(prior, ExampleRows) else prior).free_symbols)


@lru_cache(maxsize=1024)
def _compile_atoms(prior: ExamplePrior) -> Callable[..., Sequence[float]]:
    atoms = list_extreme_entries(prior)
    if not list_atom_symbols(prior):
        constants = list(map(float, atoms))
        return lambda: constants
    printer = PythonCodePrinter({"order": "none", "fully_qualified_modules": False})  # ordering terms is slow
    function: Callable[..., Sequence[float]] = sympy.lambdify(
        list_atom_symbols(prior), atoms, "math", printer, docstring_limit=0
    )
    return function
