"""The term of a `Computed` node, which calls a library routine at each point."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import NamedTuple

import gmpy2
import mpmath
import numpy as np
import sympy
from sympy import Basic, Expr, Symbol

from derive.errors import InputError, PrecisionError, Unsupported
from derive.exact import to_exact
from derive.expressions.computed import Computed, Routine
from derive.numeric.binders import LinearAxis
from derive.numeric.compiler import CompileContext, compile_node
from derive.numeric.floating_point import to_mpf
from derive.numeric.pass_scope import Scope
from derive.numeric.terms import Constant, LoopNests, Term, merge_loop_nests
from derive.numeric.tracked_array import TrackedArray
from derive.priors import AnyPrior, Prior

_CALL_COST = LinearAxis(6000)  # a call counts as this many array elements, so that a search makes few calls
_MAX_BITS = 900  # for a routine of fixed accuracy, whose error in ulps must fit in float64
_CONDITION_NUMBER = 16  # the assumed sensitivity of a routine to the rounding of its arguments


class CallTemplate(NamedTuple):
    """The `arguments` of `routine`, in which `placeholders` stand for the values of the children."""

    routine: Routine
    arguments: tuple[Basic, ...]
    placeholders: tuple[Symbol, ...]


class RoutineCall(Term[CallTemplate]):
    @cached_property
    def loop_nests(self) -> LoopNests:
        own_nest: LoopNests = {} if self.data.routine.is_random else {(_CALL_COST,): self.free}
        return merge_loop_nests([own_nest, *(child.loop_nests for child in self.children)])

    def build_arguments(self, numbers: Sequence[float | gmpy2.mpfr], bits: int) -> tuple[Basic, ...]:
        """Return the exact arguments, given the `numbers` that the children have at a precision of `bits`."""
        values = (
            child.data if isinstance(child, Constant) else _recover_fraction(number, bits)
            for child, number in zip(self.children, numbers, strict=True)
        )
        substitutions = dict(zip(self.data.placeholders, values, strict=True))
        return tuple(argument.xreplace(substitutions) for argument in self.data.arguments)

    def evaluate(self, scope: Scope) -> TrackedArray:
        routine, arithmetic = self.data.routine, scope.arithmetic
        if routine.is_random:
            raise Unsupported(f"{routine.name} is a simulation, and can stand only in a limit")
        if routine.digits is not None and arithmetic.bits > _MAX_BITS:
            raise Unsupported(f"{routine.name} is known only to {routine.digits} places")
        digits = mpmath.libmp.prec_to_dps(arithmetic.bits // 2 * 2) + 2
        inputs = [scope.evaluate(child) for child in self.children]

        def call_at(numbers: Sequence[float | gmpy2.mpfr]) -> Expr:
            try:
                return _call_routine(routine, self.build_arguments(numbers, arithmetic.bits), digits)
            except InputError, PrecisionError:  # outside the domain of the routine
                return sympy.nan

        shape = np.broadcast_shapes(*(np.shape(array.float64) for array in inputs))
        columns = [np.broadcast_to(array.value, shape) for array in inputs]
        results = [call_at([column[index] for column in columns]) for index in np.ndindex(shape)]
        result = arithmetic.create_vector(results).rearrange(lambda array: array.reshape(shape)[()])
        input_ulps = sum(
            array.error / np.where(array.float64 == 0, 1, abs(array.float64)) for array in inputs
        )
        error = result.error * (1 + input_ulps * _CONDITION_NUMBER)
        if routine.digits is not None:
            error = error + (1 + abs(result.float64)) * 2.0**arithmetic.bits / 10.0**routine.digits
        return TrackedArray(result.value, result.float64, error)


@lru_cache(maxsize=1 << 12)
def _call_routine(routine: Routine, arguments: tuple[Basic, ...], digits: int) -> Expr:
    return to_exact(routine.function(*routine.settings, *arguments, digits=digits), routine.name)


def _recover_fraction(number: float | gmpy2.mpfr, bits: int) -> Expr:
    """Return the short fraction that rounds to `number`, if any, so that cache keys ignore `bits`."""
    rounded = Fraction(to_exact(to_mpf(number)))
    candidate = rounded.limit_denominator(1 << bits // 3)
    return to_exact(candidate if abs(candidate - rounded) * 2**bits <= 4 * abs(rounded) else rounded)


@compile_node.register(Computed)
def _compile_computed(node: Computed, context: CompileContext) -> Term:
    arguments = []
    children: dict[Symbol, Term] = {}
    for index, argument in enumerate(node.arguments):
        if isinstance(argument, Prior):
            argument = context.compiler.priors.get(argument, argument)
            if isinstance(argument, AnyPrior):
                raise Unsupported(f"{argument} stands for every prior, and has no value")
            children |= {symbol: context.compile(symbol) for symbol in argument.args}
        else:
            placeholder = Symbol(f"#{index}")
            children[placeholder], argument = context.compile(argument), placeholder
        arguments.append(argument)
    return RoutineCall(CallTemplate(node.routine, tuple(arguments), tuple(children)), *children.values())
