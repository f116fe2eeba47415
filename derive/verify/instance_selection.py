"""Chooses affordable instances: the high-precision one, one at given sizes, and varied batches."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise, permutations, product
from typing import NamedTuple

import sympy
from sympy import Add, Symbol

from derive.errors import Unsupported
from derive.expressions import find_instances
from derive.numeric.instances import (
    EXTREME_ATOMS,
    GENERIC_ATOMS,
    MANY_ATOMS,
    NEAR_GAUSSIAN_ATOMS,
    ONE_ATOM,
    TWO_ATOMS,
    Instance,
)
from derive.numeric.precision import FLOAT64
from derive.verify import tuning
from derive.verify.comparator import NumericComparator
from derive.verify.differences import Sides
from derive.verify.expression_analysis import count_compiled_summands, count_states, count_summands
from derive.verify.instance_space import Atoms, InstanceSpace, Positions, Sizes
from derive.verify.required_sizes import find_last_site_sizes

type Batch = list[Instance]  # instances of equal sizes and priors, which one program evaluates together

PRIOR_CATALOGUE: tuple[Atoms, ...] = (
    *([atoms, *EXTREME_ATOMS[k + 1 :], *GENERIC_ATOMS] for k, atoms in enumerate(EXTREME_ATOMS)),
    MANY_ATOMS,
    ONE_ATOM,
)


class PreciseInstance(NamedTuple):
    instance: Instance
    digits: int


def select_precise_instance(
    comparator: NumericComparator, sides: Sides, digits: int | None = None
) -> PreciseInstance:
    """The instance of the multiple-precision pass. By default its digits follow from its dimension."""
    space = comparator.space

    def get_dimension(sizes: Sizes, atoms: Atoms = GENERIC_ATOMS) -> int:
        return comparator.programs.compile_sides(sides, space.get_typical_instance(sizes, atoms)).dimension

    preferred = dict(space.base_sizes)
    for n in space.sizes:
        larger = preferred | {n: max(2, preferred[n])}
        if space.is_allowed(larger) and get_dimension(larger) <= tuning.MAX_PRECISE_DIMENSION:
            preferred = larger
    candidates: list[tuple[float, PreciseInstance]] = []
    base = space.base_sizes
    for sizes, atoms in (
        (preferred, GENERIC_ATOMS),
        (base, GENERIC_ATOMS),
        (base, TWO_ATOMS),
        (space.min_sizes, GENERIC_ATOMS),
    ):
        if not space.is_allowed(sizes):
            continue
        dimension = get_dimension(sizes, atoms)
        is_low = dimension <= tuning.MAX_LOW_DIMENSION
        min_digits = digits or (tuning.LOW_DIMENSION_DIGITS if is_low else tuning.HIGH_DIMENSION_DIGITS)
        amplitude = tuning.PRECISE_AMPLITUDES.get(dimension, tuning.MIN_PRECISE_AMPLITUDE)
        for divisor in tuning.PRECISE_AMPLITUDE_DIVISORS:
            instance = space.get_typical_instance(sizes, atoms, amplitude / divisor)
            required_digits = compute_required_digits(space, instance) + tuning.RESOLUTION_DIGITS
            goal = max(min_digits, min(required_digits, tuning.MAX_WITNESS_DIGITS))
            work = comparator.costs.estimate_work(sides, instance, goal, goal)
            if work <= tuning.PRECISE_BUDGET / (4 if divisor == 1 else 2):
                return PreciseInstance(instance, goal)
            candidates.append((work, PreciseInstance(instance, goal)))
    return min(candidates, key=lambda candidate: candidate[0])[1]


def compute_required_digits(space: InstanceSpace, instance: Instance) -> int:
    """The digits of agreement below which a true difference on `instance` could be missed.

    Noise of amplitude a leaves terms as small as exp(-a^2/2), a constant c inside a function exp(-2c),
    and a parameter that is confined to small values its own high powers.
    """
    magnitudes = [max(abs(float(value)), 1e-300) for value in space.extreme_magnitudes]
    calls = find_instances(space.root, sympy.tanh | sympy.cosh)
    terms = (term for call in calls for term in Add.make_args(call.args[0]))
    offset = max([*magnitudes, *(abs(float(term)) for term in terms if term.is_number), 0])
    amplitude = min(space.get_amplitude(instance), 1e100)
    small_powers = (-8 * math.log10(magnitude) for magnitude in magnitudes)
    return int(min(max(amplitude**2 / 4, offset if amplitude < 6 else 0, *small_powers), 1e6))


def select_instance(
    comparator: NumericComparator,
    sides: Sides,
    sizes: Sizes,
    budget: float = tuning.FLOAT_BUDGET,
    atom_choices: Sequence[Atoms] = (GENERIC_ATOMS, TWO_ATOMS),
    seed: int = 0,
) -> Instance | None:
    """At `sizes`, the first of `atom_choices` and the strongest noise that `budget` affords in float64."""
    space = comparator.space
    if not space.is_allowed(sizes):
        return None
    if sizes != space.base_sizes and count_summands(sides, sizes) > tuning.MAX_SUMMANDS:
        return None
    # With no noise the evaluator may sum over occupation numbers, so the states are no bound on its work.
    may_be_exchangeable = (
        not space.has_noise
        and max(sizes.values(), default=1) <= max(tuning.NOISELESS_SIZES)
        and count_compiled_summands(space, sizes) <= tuning.MAX_NOISELESS_SUMMANDS
    )
    for atoms in atom_choices if space.priors else atom_choices[:1]:
        if not may_be_exchangeable and count_states(space, sizes, atoms) > budget:
            continue
        for amplitude in tuning.FLOAT_AMPLITUDES:
            with suppress(Unsupported):
                instance = space.get_typical_instance(sizes, atoms, amplitude, seed)
                if comparator.costs.estimate_work(sides, instance, FLOAT64, tuning.INSTANCE_DIGITS) <= budget:
                    return instance
    return None


def solve_for_amplitude(
    space: InstanceSpace, sizes: Sizes, atoms: Atoms, amplitude: float, offset: float = 0
) -> Positions:
    """Typical positions, with the amplitude parameters moved together to `amplitude`, then by `offset`."""
    start = space.draw_positions()

    def shift_positions(direction: Positions, distance: float = 1) -> Positions:
        return start | {p: start[p] + distance * step for p, step in direction.items()}

    def compute_excess(positions: Positions) -> float:
        instance = space.build_instance(sizes, atoms, positions)
        return math.log(a / amplitude) if instance and (a := space.get_amplitude(instance)) else math.nan

    ascent = {
        p: -1.0 if compute_excess(shift_positions({p: -1})) > compute_excess(shift_positions({p: 1})) else 1.0
        for p in space.amplitude_parameters
    }
    distance, excess = 0.0, compute_excess(start)
    slope = compute_excess(shift_positions(ascent)) - excess
    # The secant method, which stops where a range or a condition does.
    while slope > tuning.MIN_AMPLITUDE_SLOPE and abs(excess) > tuning.LOG_AMPLITUDE_TOLERANCE:
        step = max(-tuning.MAX_POSITION_STEP, min(-excess / slope, tuning.MAX_POSITION_STEP))
        if not abs(new_excess := compute_excess(shift_positions(ascent, distance + step))) < abs(excess):
            break
        distance, slope, excess = distance + step, (new_excess - excess) / step, new_excess
    return shift_positions(ascent, distance + offset)


def list_single_size_changes(space: InstanceSpace, size: int) -> list[dict[Symbol, int]]:
    """The base sizes, with each in turn set to `size`."""
    return [space.base_sizes | {n: size} for n in space.sizes if size >= space.min_sizes[n]]


def _generate_unequal_instances(
    comparator: NumericComparator, sides: Sides, measured: Iterable[Instance], budget: float
) -> Iterator[Instance]:
    """For each two sizes, an instance with the first above the second, unless `measured` has one already."""
    space, covered = comparator.space, [dict(instance.sizes) for instance in measured]
    for larger, smaller in permutations(space.sizes, 2):
        if any(sizes[larger] > sizes[smaller] for sizes in covered):
            continue
        starts = space.base_sizes, space.base_sizes | {smaller: space.min_sizes[smaller]}, space.min_sizes
        choices = [start | {larger: max(start[larger], start[smaller] + 1)} for start in starts]
        candidates = (
            select_instance(comparator, sides, sizes, budget, atom_choices)
            for atom_choices in ((GENERIC_ATOMS, TWO_ATOMS), (ONE_ATOM,))
            for sizes in choices
        )
        if instance := next(filter(None, candidates), None):
            covered.append(dict(instance.sizes))
            yield instance


def _generate_index_positions(comparator: NumericComparator, sides: Sides) -> Iterator[Instance]:
    """Where a condition compares sites: free indices at the ends, adjacent, and with gaps."""
    space = comparator.space
    if not space.indices or not find_instances(space.root, sympy.KroneckerDelta):
        return
    counts = Counter(index.size for index in space.indices)
    for required in (
        dict.fromkeys(counts, 3),
        {n: 2 * count + 1 for n, count in counts.items() if count > 1},
    ):
        sizes = {n: max(size, required.get(n, 1)) for n, size in space.base_sizes.items()}
        choices = space.list_index_choices(sizes) if required else []
        # The seed of an instance selects among the choices. Those with the most gaps come first.
        seeds = sorted(range(len(choices)), key=lambda seed: -_count_gaps(space, choices[seed]))
        for seed in seeds[: tuning.MAX_INDEX_POSITIONS]:
            if instance := select_instance(comparator, sides, sizes, tuning.BASE_INSTANCE_BUDGET, seed=seed):
                yield instance


def _count_gaps(space: InstanceSpace, values: Sizes) -> int:
    """The runs of sites that no free index takes, where sizes and indices have `values`."""
    gap_count = 0
    for size in {index.size for index in space.indices}:
        taken = (values[index] for index in space.indices if index.size == size)
        ends = sorted([0, *taken, int(size.xreplace(dict(values))) + 1])
        gap_count += sum(upper - lower > 1 for lower, upper in pairwise(ends))
    return gap_count


def generate_extra_instances(
    comparator: NumericComparator,
    sides: Sides,
    measured: Sequence[Instance],
    budget: float = tuning.FLOAT_BUDGET,
) -> Iterator[Instance]:
    """What `measured` may lack: unequal sizes, each position of a free index, and x[n] at the smallest n."""
    space = comparator.space
    yield from _generate_unequal_instances(comparator, sides, measured, budget)
    yield from _generate_index_positions(comparator, sides)
    for n in find_last_site_sizes(space.root):
        sizes = space.base_sizes | {n: space.min_sizes[n]}
        if sizes != space.base_sizes and (instance := select_instance(comparator, sides, sizes, budget)):
            yield instance


def list_size_groups(space: InstanceSpace) -> list[list[Symbol]]:
    """Each size alone, and all of them together."""
    return [[n] for n in space.sizes] + [space.sizes] * (len(space.sizes) > 1)


def list_small_sizes(space: InstanceSpace) -> list[dict[Symbol, int]]:
    """The allowed sizes from the minimum to one above the base, in every combination, smallest first."""
    ranges = (range(space.min_sizes[n], space.base_sizes[n] + 2)[:6] for n in space.sizes)
    combinations = (dict(zip(space.sizes, sizes, strict=True)) for sizes in sorted(product(*ranges), key=sum))
    return list(filter(space.is_allowed, combinations))[: tuning.MAX_EXTRA_SIZE_COUNT]


def generate_varied_batches(
    comparator: NumericComparator, sides: Sides, budget: float, max_amplitude: float, prior_stride: int = 1
) -> Iterator[Batch]:
    """Batches over priors, small sizes and parameters, far into the ends of their ranges.

    Every `prior_stride`-th prior of the catalogue is used. A scalar channel is followed to `max_amplitude`.
    """
    space, catalogue = comparator.space, PRIOR_CATALOGUE[::prior_stride]
    base = space.base_sizes
    is_cheap = comparator.compile_base_program(sides).count_elements(4) <= 4 and not space.priors
    steps = (1, 2, 3, 5, 8) if is_cheap else (1, 2)
    shapes = [base, *(base | {n: base[n] + step} for step in steps for n in base), space.min_sizes]
    shapes += [{n: size + step for n, size in base.items()} for step in steps if is_cheap]
    shapes = [sizes for k, sizes in enumerate(shapes) if space.is_allowed(sizes) and sizes not in shapes[:k]]
    rounds = (
        [(atoms, shapes[k % 3 == 2 and len(shapes) > 1]) for k, atoms in enumerate(catalogue)]
        if space.priors
        else [(GENERIC_ATOMS, shapes[0])] * (3 if prior_stride == 1 else 1)
    )
    rounds += [(catalogue[2 * k % len(catalogue)], sizes) for k, sizes in enumerate(shapes[1:])]
    draw_count = tuning.DRAWS_PER_PRIOR if space.priors else tuning.DRAWS_WITHOUT_PRIOR
    for seed, (atoms, sizes) in enumerate(rounds):
        yield from generate_batches(comparator, sides, sizes, atoms, seed, budget / len(rounds), draw_count)
    for seed, sizes in enumerate(list_small_sizes(space), len(rounds)):
        if sizes not in shapes:
            extra_budget, draw_count = tuning.EXTRA_SIZE_BUDGET, tuning.DRAWS_PER_EXTRA_SIZE
            yield from generate_batches(comparator, sides, sizes, TWO_ATOMS, seed, extra_budget, draw_count)
    if not space.sizes and space.parameters and max_amplitude:
        with suppress(Unsupported):
            yield from _generate_strong_batches(comparator, sides, budget / 2, max_amplitude)


def _generate_strong_batches(
    comparator: NumericComparator, sides: Sides, budget: float, max_amplitude: float
) -> Iterator[Batch]:
    """A single noise is cheap enough to follow to a strong signal, with a prior close to the Gaussian."""
    space = comparator.space
    positions = (space.draw_positions(seed, 6) for seed in range(tuning.STRONG_DRAW_COUNT))
    instances = list(
        filter(None, (space.build_instance({}, NEAR_GAUSSIAN_ATOMS, each) for each in positions))
    )
    if not instances or comparator.programs.compile_sides(sides, instances[0]).dimension != 1:
        return
    affordable = [each for each in instances if estimate_rough_work(comparator, sides, each) <= budget]
    targets = [min(amplitude, max_amplitude) for amplitude in (*tuning.STRONG_AMPLITUDES, max_amplitude)]
    nearest = (min(affordable, key=lambda each: abs(space.get_amplitude(each) - a)) for a in targets)
    yield from ([instance] for instance in dict.fromkeys(nearest if affordable else ()))


def estimate_rough_work(comparator: NumericComparator, sides: Sides, instance: Instance) -> float:
    return comparator.costs.estimate_work(sides, instance, FLOAT64, tuning.ROUGH_DIGITS)


def select_affordable(comparator: NumericComparator, sides: Sides, batch: Batch, budget: float) -> Batch:
    """The most instances of `batch` that `budget` covers. All run at the order of the costliest."""
    costs = [(estimate_rough_work(comparator, sides, instance), instance) for instance in batch]
    costs.sort(key=lambda pair: pair[0])
    return [instance for count, (work, instance) in enumerate(costs, 1) if work * count <= budget]


def generate_batches(
    comparator: NumericComparator,
    sides: Sides,
    sizes: Sizes,
    atoms: Atoms,
    seed: int,
    budget: float,
    draw_count: int,
) -> Iterator[Batch]:
    """Up to two batches within `budget` each: a few instances of strong noise, and many of weak noise."""
    try:
        typical = comparator.space.get_typical_instance(sizes, atoms, seed=seed)
        program = comparator.programs.compile_sides(sides, typical)
    except Unsupported:
        return
    space, instances = comparator.space, [typical]
    draw_count = draw_count if space.parameters or space.support_bounds or program.is_random else 1
    for k in range(1, draw_count):
        spread = tuning.POSITION_SPREADS[k % len(tuning.POSITION_SPREADS)]
        if instance := space.build_instance(sizes, atoms, space.draw_positions(100 * seed + k, spread), seed):
            instances.append(replace(instance, seed=100 * seed + k))
    # A prior of large or small atoms has its transition far from where the parameters are near 1.
    weakest, strongest = tuning.NATURAL_AMPLITUDE_RANGE
    if space.amplitude_parameters and not weakest < space.get_amplitude(typical) < strongest:
        natural = (solve_for_amplitude(space, sizes, atoms, a) for a in tuning.NATURAL_AMPLITUDES)
        instances += filter(None, (space.build_instance(sizes, atoms, each, seed) for each in natural))
    if program.is_exact:
        work = dict.fromkeys(map(id, instances), estimate_rough_work(comparator, sides, typical))
    else:
        work = {id(instance): estimate_rough_work(comparator, sides, instance) for instance in instances}
    instances.sort(key=lambda instance: -work[id(instance)])
    if work[id(instances[0])] * len(instances) <= budget / 2:  # a second batch would cost more than it saves
        yield instances
        return
    for batch_size in (tuning.STRONG_BATCH_SIZE, draw_count):
        batch = [each for each in instances if work[id(each)] * min(batch_size, draw_count) <= budget]
        taken = set(map(id, batch[:batch_size]))
        instances = [instance for instance in instances if id(instance) not in taken]
        if batch:
            yield batch[:batch_size]
        elif batch_size == tuning.STRONG_BATCH_SIZE and (
            weak := select_instance(comparator, sides, sizes, budget * 2, [atoms], seed)
        ):
            yield [weak]
