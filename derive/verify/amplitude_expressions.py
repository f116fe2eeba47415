"""The multipliers of the noise in a statement, as plain expressions in the symbols of its instances."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import sympy
from sympy import Expr, Symbol
from sympy.core.function import AppliedUndef

from derive.expressions import ParameterArray, ParameterEntry
from derive.numeric.amplitudes import find_amplitudes
from derive.numeric.array_values import get_level_symbol, list_extreme_values
from derive.numeric.instances import get_scale_symbol


def list_amplitude_expressions(
    expressions: Sequence[Expr],
    arrays: Sequence[ParameterArray],
    numbered_entries: Mapping[ParameterEntry, Symbol],
) -> list[Expr]:
    """An amplitude that holds one of `arrays` is listed at its extreme and its numbered entries."""
    found = {_replace_functions(a) for expression in expressions for a in find_amplitudes(expression)}
    for array in arrays:
        level = get_level_symbol(array)
        numbered = [symbol for entry, symbol in numbered_entries.items() if entry.array == array]
        values = [*list_extreme_values(array), *numbered]
        found = {amplitude.xreplace({level: value}) for amplitude in found for value in values}
    return sorted(found, key=sympy.default_sort_key)


@lru_cache(maxsize=1 << 12)
def _replace_functions(amplitude: Expr) -> Expr:
    """`amplitude` with each unspecified function, or derivative of one, replaced by its size."""
    plain = amplitude.replace(
        lambda part: isinstance(part, sympy.Derivative | sympy.Subs), lambda part: part.expr
    )
    return plain.xreplace({use: 2 * get_scale_symbol(use.func) for use in plain.atoms(AppliedUndef)})
