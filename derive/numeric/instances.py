"""Concrete values for the free sizes, priors, parameters and functions of a claim."""

import random
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import sympy
from gmpy2 import mpq
from sympy import Expr, Symbol
from sympy.core.function import UndefinedFunction

from derive.numeric.amplitudes import get_frequency_symbol
from derive.numeric.example_rows import ExamplePrior, ExampleRows, RowLayout, count_atoms
from derive.numeric.float_functions import create_auxiliary_symbol
from derive.priors import AnyPrior, AnyRowPrior, FiniteRows, Mixture, Prior

type Atoms = dict[Expr | sympy.Tuple, Expr]  # the weight of each atom, which is a number or a row


@dataclass(frozen=True)
class Instance:
    """`sizes` includes free indices. `seed` determines the free random variables, and the arrays."""

    sizes: tuple[tuple[Symbol, int], ...] = ()
    priors: tuple[tuple[Prior, ExamplePrior], ...] = ()
    parameters: tuple[tuple[Symbol, mpq], ...] = ()
    seed: int = 0

    @cached_property
    def values(self) -> dict[Symbol, mpq]:
        """The value of each parameter."""
        return dict(self.parameters)

    @property
    def shape(self) -> Hashable:
        """A key that is equal for the instances that one program can run as a batch."""
        return self.sizes, self.priors

    @property
    def is_degenerate(self) -> bool:
        """Whether a prior has one atom, which is cheap at any size but makes the posterior trivial."""
        return any(count_atoms(example) == 1 for _, example in self.priors)


@lru_cache(maxsize=256)
def get_scale_symbol(function: UndefinedFunction) -> Symbol:
    """Return the parameter that scales the test function for `function`."""
    return create_auxiliary_symbol(f"size of {function}", function)


@lru_cache(maxsize=256)
def create_test_function(function: UndefinedFunction, arity: int) -> sympy.Lambda:
    """Return a generic smooth bounded function of `arity` variables, with parametric scale and frequency."""
    generator = random.Random(str(function))
    variables = sympy.symbols(f"u1:{arity + 1}", real=True)
    slopes = [sympy.Rational(generator.randint(5, 15), 10) * (-1) ** k for k in range(arity)]
    cross_term = variables[0] * variables[-1] / 7 if arity > 1 else 0
    phase = sum(slope * u for slope, u in zip(slopes, variables, strict=True)) + cross_term
    wave = sympy.exp(
        sympy.sin(get_frequency_symbol(function) * phase + sympy.Rational(generator.randint(1, 60), 10))
    )
    is_positive = function(*variables).is_positive
    return sympy.Lambda(variables, get_scale_symbol(function) * (wave if is_positive else wave - 1))


_R = sympy.Rational
# Skewed and not centered: symmetry, and the relation x^2 = a x + b of any two atoms, hide errors.
GENERIC_ATOMS = (
    {_R(-4, 5): _R(1, 5), _R(1, 3): _R(1, 2), _R(6, 5): _R(3, 10)},
    {_R(-1): _R(2, 5), _R(1, 4): _R(1, 4), _R(4, 3): _R(7, 20)},
    {_R(-2, 3): _R(3, 10), _R(1, 2): _R(1, 10), _R(1): _R(3, 5)},
)
TWO_ATOMS = ({_R(-2, 3): _R(2, 5), _R(6, 5): _R(3, 5)}, {_R(-1): _R(1, 4), _R(1, 2): _R(3, 4)})
ONE_ATOM = ({_R(6, 5): _R(1)}, {_R(-3, 4): _R(1)})
MANY_ATOMS = ({_R(k * k - 9, 8): _R(k + 1, 21) for k in range(6)},)
# For counterexamples: mass at both ends, bounds on both sides of 1, rare large values, one sign only.
EXTREME_ATOMS = (
    {_R(-2): _R(9, 20), _R(1, 2): _R(1, 50), _R(2): _R(53, 100)},
    {_R(-1, 4): _R(1, 2), _R(1, 4): _R(1, 2)},
    {_R(-1): _R(1, 5), _R(1, 2): _R(1, 2), _R(2): _R(3, 10)},
    {_R(0): _R(19, 20), _R(3): _R(1, 20)},
    {_R(-1): _R(1, 2), _R(1): _R(1, 2)},
    {_R(1, 10): _R(3, 4), _R(1, 2): _R(1, 4)},
    {_R(-5): _R(3, 10), _R(-3): _R(1, 5), _R(4): _R(1, 2)},
    {_R(-1, 1000): _R(3, 4), _R(1, 2000): _R(1, 20), _R(1, 500): _R(1, 5)},
    {_R(0): _R(9999, 10000), _R(10000): _R(1, 10000)},
    {_R(-300): _R(2, 5), _R(400): _R(3, 5)},
)
_EXTREME_LAYOUTS = RowLayout.REVERSED, RowLayout.EQUAL, RowLayout.DISJOINT  # for priors on rows, in turn
NEAR_GAUSSIAN_ATOMS = (
    {_R(k - 8, 2): sympy.binomial(16, k) / 2**16 for k in range(17)},
)  # nearly a standard Gaussian
NEAR_UNIFORM_ATOMS = ({_R(2 * k - 47, 48): _R(1, 48) for k in range(48)},)  # nearly uniform on (-1, 1)


def build_example_prior(prior: AnyPrior, atoms: Atoms, scale: float | mpq = 1) -> ExamplePrior | None:
    """Return a member of the class `prior` built from `atoms`, or None if they cannot match its moments."""
    create = _create_example_rows if isinstance(prior, AnyRowPrior) else _create_example_prior
    return create(prior, tuple(atoms.items()), sympy.Rational(str(scale)))


@lru_cache(maxsize=512)
def _create_example_rows(
    prior: AnyRowPrior, atoms: tuple[tuple[Expr, Expr], ...], scale: Expr
) -> ExamplePrior:
    if isinstance(atoms[0][0], sympy.Tuple):
        signs = (1, -1) if prior.is_symmetric else (1,)
        return FiniteRows(
            (weight / len(signs), [sign * scale * entry for entry in row])
            for row, weight in atoms
            for sign in signs
        )
    layout = RowLayout.GENERIC
    if dict(atoms) in EXTREME_ATOMS:
        layout = _EXTREME_LAYOUTS[EXTREME_ATOMS.index(dict(atoms)) % len(_EXTREME_LAYOUTS)]
    base = Mixture((weight, atom * scale, 0) for atom, weight in atoms)
    return ExampleRows(base, layout, prior.is_symmetric, prior.dimension)


@lru_cache(maxsize=512)
def _create_example_prior(
    prior: AnyPrior, atoms: tuple[tuple[Expr, Expr], ...], scale: Expr
) -> Mixture | None:
    rows = [(weight, atom * scale) for atom, weight in atoms]
    if prior.is_symmetric:
        rows = [(weight / 2, sign * atom) for weight, atom in rows for sign in (1, -1)]
    mean, second = (sum(weight * atom**k for weight, atom in rows) for k in (1, 2))
    target_mean, target_second = prior.moment(1), prior.moment(2)
    shift, factor = sympy.S.Zero, sympy.S.One
    if target_second is not None:
        actual, target = (
            (second, target_second)
            if target_mean is None
            else (second - mean**2, target_second - target_mean**2)
        )
        if actual == 0:
            return None
        factor = sympy.sqrt(target / actual)
    if target_mean is not None:
        shift = target_mean - factor * mean
    return Mixture((weight, factor * atom + shift, 0) for weight, atom in rows)
