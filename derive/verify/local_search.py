"""Minimizes the slack of an inequality over its parameters and priors, by an evolution strategy.

The atoms and weights of each unspecified prior are symbols, so one program evaluates a whole generation.
"""

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from gmpy2 import mpq
from sympy import Expr, Symbol, Tuple

from derive.errors import Unsupported
from derive.numeric.example_rows import ExamplePrior, list_weighted_rows
from derive.numeric.float_functions import compile_float_function, round_to_three_digits
from derive.numeric.instances import Instance
from derive.numeric.precision import FLOAT64
from derive.priors import RowPrior
from derive.verify import tuning
from derive.verify.comparator import NumericComparator
from derive.verify.differences import NumericDifference, Sides
from derive.verify.instance_selection import estimate_rough_work, select_affordable
from derive.verify.instance_space import InstanceSpace, Positions
from derive.verify.parameter_ranges import Number, Rounding, Values, convert_to_sympy, get_range

_MAX_COORDINATE = 40  # keeps exp and sinh of a coordinate far from overflow


class _PriorSymbols(NamedTuple):
    """The unknowns of one prior. A scalar atom is a row of one entry. The last weight is 1 minus the rest."""

    rows: tuple[tuple[Symbol, ...], ...]
    weights: tuple[Symbol, ...]
    is_scalar: bool

    @property
    def distribution(self) -> dict[Expr, Expr]:
        atoms = (row[0] if self.is_scalar else Tuple(*row) for row in self.rows)
        return dict(zip(atoms, (*self.weights, 1 - sum(self.weights)), strict=True))

    def encode_prior(self, prior: ExamplePrior, values: Values) -> Positions:
        """Coordinates near `prior`: its largest atom and its heaviest others, with their weights."""
        pairs = [
            ([float(compile_float_function(entry)(values)) for entry in row], float(weight))
            for weight, row in list_weighted_rows(prior, len(self.rows[0]))
        ]
        largest = max(pairs, key=lambda pair: max(map(abs, pair[0])))
        others = sorted((pair for pair in pairs if pair is not largest), key=lambda pair: -pair[1])
        padding = [([entry * factor for entry in largest[0]], largest[1] / 10) for factor in (-0.7, 0.3)]
        rows, weights = zip(*[largest, *others, *padding][: len(self.rows)], strict=True)
        point = dict(zip(chain(*self.rows), map(math.asinh, chain(*rows)), strict=True))
        return point | {s: math.log(weights[k] / sum(weights[k + 1 :])) for k, s in enumerate(self.weights)}

    def decode_coordinates(
        self, point: Positions, rounding: Rounding = round_to_three_digits
    ) -> dict[Symbol, Number]:
        """An atom is the sinh of its coordinate, and a weight takes a logistic share of what remains."""
        values = {atom: rounding(math.sinh(point[atom])) for atom in chain(*self.rows)}
        remainder = mpq(1)
        for weight in self.weights:
            share = rounding(1 / (1 + math.exp(abs(point[weight]))))
            values[weight] = remainder * (1 - share if point[weight] > 0 else share)
            remainder -= values[weight]
        return values


@lru_cache(maxsize=64)
def _get_prior_symbols(index: int, atom_count: int, dimension: int | None) -> _PriorSymbols:
    """`dimension` is the length of a row, or None for a scalar prior."""
    rows = (tuple(Symbol(f"_atom_{index}_{k}_{a}") for a in range(dimension or 1)) for k in range(atom_count))
    weights = (Symbol(f"_weight_{index}_{k}") for k in range(atom_count - 1))
    return _PriorSymbols(tuple(rows), tuple(weights), dimension is None)


class _SearchSpace:
    """Maps points (the positions of the parameters, and the coordinates of the priors) to instances.

    With `atom_count` 0, the priors stay those of `start`.
    """

    def __init__(self, space: InstanceSpace, start: Instance, atom_count: int) -> None:
        self._space, self._start = space, start
        sizes = convert_to_sympy(dict(start.sizes))
        dimensions = (
            int(p.dimension.xreplace(sizes)) if isinstance(p, RowPrior) else None for p in space.priors
        )
        self._unknowns = [
            _get_prior_symbols(k, atom_count, d) for k, d in enumerate(dimensions) if atom_count
        ]
        self._priors, self._fixed_bounds = start.priors, {k: start.values[k] for k in space.support_bounds}
        if self._unknowns:
            self._priors = space.build_example_priors([each.distribution for each in self._unknowns]) or ()
            self._fixed_bounds = {}
        values = dict(start.sizes) | start.values
        self.origin = {p: get_range(p, values).get_position(values[p]) for p in space.parameters}
        self.origin |= dict.fromkeys(space.support_bounds, 0.0)
        for unknowns, (_, example) in zip(self._unknowns, start.priors, strict=False):
            self.origin |= unknowns.encode_prior(example, values)

    def build_symbolic_instance(self, point: Positions) -> Instance | None:
        """The instance of `point`, with the atoms and weights as parameters; None if it is not allowed."""
        values = {s: v for each in self._unknowns for s, v in each.decode_coordinates(point).items()}
        values |= self._fixed_bounds
        frame = Instance(self._start.sizes, self._priors, tuple(values.items()), self._start.seed)
        return self._space.complete_frame(frame, point, _round_finely)

    def build_exact_instance(self, point: Positions, rounding: Rounding) -> Instance | None:
        """The instance of `point`, with priors of exact atoms, as a witness needs."""
        if not self._unknowns:
            return self.build_symbolic_instance(point)
        atoms = []
        for unknowns in self._unknowns:
            values = convert_to_sympy(unknowns.decode_coordinates(point, rounding))
            atoms.append({a.xreplace(values): w.xreplace(values) for a, w in unknowns.distribution.items()})
            if len(atoms[-1]) < len(unknowns.rows):
                return None
        frame = self._space.get_frame(self._space.get_sizes(self._start), atoms, self._start.seed, 1)
        return frame and self._space.complete_frame(
            replace(frame, sizes=self._start.sizes), point, _round_finely
        )


def minimize_slack(
    comparator: NumericComparator, sides: Sides, differences: Sequence[NumericDifference]
) -> Iterator[list[Instance]]:
    """Start from the least positive slack in `differences`. Yield the best instance that is found."""
    space = comparator.space
    positive = [difference for difference in differences if difference.slack > 0]
    if not positive or not (space.parameters or space.priors):
        return
    max_work = tuning.GENERATION_BUDGET / tuning.MIN_POPULATION_SIZE
    ranked = (difference.instance for difference in sorted(positive, key=_rank_difference))
    start = next((each for each in ranked if estimate_rough_work(comparator, sides, each) <= max_work), None)
    if start is not None:
        with suppress(Unsupported):
            atom_count = 2 if start.sizes or any(prior.is_symmetric for prior in space.priors) else 3
            if comparator.programs.compile_sides(sides, start).is_random:
                atom_count = 0  # a pointwise claim depends on one drawn atom, not on the weights
            yield from _evolve_population(comparator, sides, _SearchSpace(space, start, atom_count))


def _evolve_population(
    comparator: NumericComparator, sides: Sides, search_space: _SearchSpace
) -> Iterator[list[Instance]]:
    generator = random.Random(0)
    best_point, best_rank, stalled_count = search_space.origin, (math.inf, math.inf), 0
    for spread in tuning.GENERATION_SPREADS:
        points = [_perturb_point(best_point, spread, generator) for _ in range(tuning.POPULATION_SIZE)]
        pairs = [(instance, p) for p in points if (instance := search_space.build_symbolic_instance(p))]
        point_of = {id(instance): point for instance, point in pairs}
        batch = select_affordable(comparator, sides, [each for each, _ in pairs], tuning.GENERATION_BUDGET)
        budget = 1.5 * tuning.GENERATION_BUDGET
        differences = comparator.measure_differences(sides, batch, FLOAT64, tuning.ROUGH_DIGITS, budget)
        best = min((each for each in differences if each.slack), key=_rank_difference, default=None)
        previous_rank = best_rank
        if best and (rank := _rank_difference(best)) < best_rank:
            best_point, best_rank = point_of[id(best.instance)], rank
        if best_rank[0] < 0:
            break
        stalled_count = 0 if _has_improved(previous_rank, best_rank) else stalled_count + 1
        if stalled_count == tuning.MAX_STALLED_GENERATIONS:
            break
    if best_rank[0] < math.inf:
        # A violation that survives coarse rounding is easier to read.
        roundings = (_round_coarsely, round_to_three_digits) if best_rank[0] < 0 else (round_to_three_digits,)
        instances = (search_space.build_exact_instance(best_point, rounding) for rounding in roundings)
        yield from ([instance] for instance in instances if instance)


def _perturb_point(point: Positions, spread: float, generator: random.Random) -> Positions:
    """Add Gaussian steps to about half of the coordinates, at a scale drawn around `spread`."""
    scale = spread * math.exp(generator.gauss(0, 0.6))
    steps = {s: generator.gauss(0, scale) * (len(point) < 3 or generator.random() < 0.6) for s in point}
    return {s: max(-_MAX_COORDINATE, min(point[s] + steps[s], _MAX_COORDINATE)) for s in point}


def _rank_difference(difference: NumericDifference) -> tuple[float, float]:
    """The slack; then, since it is 1 for sides of opposite signs, the value over the size of the terms."""
    magnitude = difference.left.magnitude + difference.right.magnitude
    return difference.slack, float(difference.value / magnitude) if magnitude else 0.0


def _has_improved(old: tuple[float, float], new: tuple[float, float]) -> bool:
    """Whether the slack moved by MIN_RELATIVE_PROGRESS of its distance from 0 or from 1."""
    if old[0] == new[0] == 1:
        return new[1] < old[1] * (1 - tuning.MIN_RELATIVE_PROGRESS)
    return old[0] - new[0] > tuning.MIN_RELATIVE_PROGRESS * min(new[0], 1 - new[0])


def _round_coarsely(value: float) -> Number:
    return mpq(f"{value:.0e}")


def _round_finely(value: float) -> Number:
    """To five significant digits, which resolve a narrow minimum."""
    return mpq(f"{value:.4e}")
