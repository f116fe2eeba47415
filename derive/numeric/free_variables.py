"""The values that instances give to the free variables of a program: parameters, and random draws."""

import random
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from gmpy2 import mpq
from sympy import Symbol

from derive.errors import Unsupported
from derive.expressions import Observation, ParameterArray, Source
from derive.numeric.array_values import compute_entry_value
from derive.numeric.compiler import Compiler
from derive.numeric.diagnostics import SAMPLE_AXIS
from derive.numeric.discretized_priors import CompiledDensity, DiscretizedPrior, get_draw_name
from derive.numeric.float_functions import round_to_three_digits
from derive.numeric.instances import Instance
from derive.numeric.kinks import Kink
from derive.numeric.pass_scope import Scope
from derive.numeric.terms import Constant, Variable, find_descendants, sort_variables
from derive.numeric.tracked_array import TrackedArray


def list_inputs(variables: Iterable[Variable], compiler: Compiler) -> tuple[Variable, ...]:
    """Return `variables` by name, each after the variables on which its law depends."""
    ordered: dict[Variable, None] = {}
    for variable in sort_variables(variables):
        law = compiler.get_law(variable)
        ordered |= dict.fromkeys([*(list_inputs(law.free, compiler) if law else ()), variable])
    return tuple(ordered)


def bind_input(scope: Scope, variable: Variable, compiler: Compiler, instances: Sequence[Instance]) -> None:
    """Bind `variable` in `scope` to its value in each of `instances`, along the sample axis."""
    law = compiler.get_law(variable)
    if law and law.is_finite:
        scope.bind(variable, _draw_atoms(scope, variable, law, instances))
    elif law and law.density:
        scope.bind(variable, _draw_points(scope, variable, law.density, instances))
    else:
        numbers = tuple(get_number(variable, instance) for instance in instances)
        if len(set(numbers)) == 1:
            scope.bind(variable, scope.arithmetic.create_scalar(numbers[0]), numbers[:1])
        else:
            scope.bind(variable, scope.arithmetic.create_vector(numbers).to_axis(SAMPLE_AXIS), numbers)


def get_number(variable: Variable, instance: Instance) -> mpq:
    """Return the value of a parameter, or of a random variable whose support is the real line."""
    source = variable.source
    if isinstance(source, Symbol):
        if (value := instance.values.get(source)) is None:
            raise Unsupported(f"{source} has no value")
        return value
    if isinstance(source, ParameterArray):
        values = dict(instance.sizes) | instance.values
        return compute_entry_value(source, variable.data.sites, values, instance.seed)
    return _sample_normal(variable.name, instance.seed)


def _draw_atoms(
    scope: Scope, variable: Variable, law: DiscretizedPrior, instances: Sequence[Instance]
) -> TrackedArray:
    name, atoms = get_draw_name(variable, law), [scope.evaluate(atom.mean) for atom in law.components]
    choices = np.array([[_choose_index(name, instance.seed, len(atoms))] for instance in instances])
    if isinstance(variable.source, Observation):  # an outcome of weight 0 gives way to the next one
        for index, atom in 2 * list(enumerate(law.components)):
            is_impossible = scope.arithmetic.find_zeros(scope.evaluate(atom.weight))
            choices = np.where((choices == index) & is_impossible, (index + 1) % len(atoms), choices)
    value = atoms[0]
    for index, array in enumerate(atoms):
        value = array.where(choices == index, value)
    return value


def _draw_points(
    scope: Scope, variable: Variable, density: CompiledDensity, instances: Sequence[Instance]
) -> TrackedArray:
    """Return points strictly between the limits of `density`, where a smooth density is positive."""
    if any(isinstance(term, Kink) for term in find_descendants([density.value])):
        raise Unsupported(f"{variable.name} is left free, and its density is defined piecewise")
    limits = density.lower, density.upper
    lower, upper = map(scope.evaluate, limits)
    numbers = [_sample_normal(variable.name, instance.seed) for instance in instances]

    def to_array(values: Iterable[mpq]) -> TrackedArray:
        return scope.arithmetic.create_vector(list(values)).to_axis(SAMPLE_AXIS)

    match [isinstance(limit, Constant) and bool(limit.data.is_infinite) for limit in limits]:
        case [True, True]:
            return to_array(numbers)
        case [False, True]:
            return lower + to_array(map(abs, numbers))
        case [True, False]:
            return upper - to_array(map(abs, numbers))
    shares = (mpq(1 + _choose_index(variable.name, instance.seed, 999), 1000) for instance in instances)
    return lower + (upper - lower) * to_array(shares)


def describe_input(scope: Scope, variable: Variable, compiler: Compiler) -> str:
    """Format the value of the random `variable`, which `scope` binds for one instance, in float64."""
    law, value = compiler.get_law(variable), float(np.ravel(scope.evaluate(variable).float64)[0])
    for atom in law.components if law and law.is_finite else ():
        if isinstance(atom.mean, Constant) and np.ravel(scope.evaluate(atom.mean).float64)[0] == value:
            return str(atom.mean.data)
    return f"{value:.12g}"


def is_random(variable: Variable) -> bool:
    return isinstance(variable.source, Source)


@lru_cache(maxsize=1 << 14)
def _choose_index(name: str, seed: int, count: int) -> int:
    return random.Random(f"{name} {seed}").randrange(count)


@lru_cache(maxsize=1 << 14)
def _sample_normal(name: str, seed: int) -> mpq:
    """An odd `seed` triples the standard deviation, so that the tails are sampled too."""
    return round_to_three_digits(random.Random(f"{name} {seed}").gauss(0, 3 if seed % 2 else 1))
