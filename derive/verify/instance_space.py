"""The free sizes, indices, parameters, functions and priors of a statement, and instances of them."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import product

import sympy
from cachetools import LRUCache
from gmpy2 import mpq
from sympy import Basic, Expr, S, Symbol
from sympy.core.function import AppliedUndef

from derive.errors import Unsupported
from derive.expressions import (
    Index,
    Node,
    Noise,
    Observation,
    ParameterArray,
    ParameterEntry,
    Signal,
    find_instances,
    get_bounds,
)
from derive.numeric.amplitudes import get_frequency_symbol, get_prior_radius
from derive.numeric.array_values import (
    get_level_symbol,
    get_representative_symbol,
    get_spread_symbol,
)
from derive.numeric.example_rows import ExamplePrior, list_extreme_entries
from derive.numeric.float_functions import compile_float_function, round_to_three_digits
from derive.numeric.instances import (
    GENERIC_ATOMS,
    Instance,
    build_example_prior,
    get_scale_symbol,
)
from derive.priors import AnyPrior, Prior
from derive.verify import tuning
from derive.verify.amplitude_expressions import list_amplitude_expressions
from derive.verify.parameter_ranges import (
    Number,
    Rounding,
    Values,
    convert_to_sympy,
    draw_position,
    get_fixed_range,
    get_range,
    place_parameter,
    sort_by_dependency,
)
from derive.verify.required_sizes import find_min_sizes, find_preferred_sizes, list_entries
from derive.verify.support_bounds import (
    compute_support_radius,
    get_free_symbols,
    get_support_bound,
    is_within_bound,
    list_atom_symbols,
)

type Sizes = Mapping[Symbol, int]
type Atoms = Sequence[Mapping[Expr, Expr]]  # {atom: weight} for each unspecified prior, cyclically
type Positions = dict[Symbol, float]
type ExamplePriors = tuple[tuple[Prior, ExamplePrior], ...]

_POSITION_STEP = math.log(4)
_SIGN_ATOMS = ({S.NegativeOne: S.Half, S.One: S.Half},)  # the smallest support for a given variance


class _InstanceCache:
    """Instances that the spaces with the same free symbols, conditions and amplitudes have in common."""

    def __init__(self) -> None:
        self.frames: LRUCache[Hashable, Instance | None] = LRUCache(512)
        self.typical_instances: LRUCache[Hashable, Instance] = LRUCache(1024)
        self.amplitudes: LRUCache[Hashable, list[float] | None] = LRUCache(4096)


@lru_cache(maxsize=64)
def _get_instance_cache(key: Hashable) -> _InstanceCache:
    return _InstanceCache()


class InstanceSpace:
    """The instances of `expressions` that satisfy the conditions `given`."""

    def __init__(self, expressions: Sequence[Expr], given: Iterable[Basic] = ()) -> None:
        self.expressions, stated_conditions = tuple(expressions), tuple(given)
        self.root = sympy.Tuple(*self.expressions)
        whole = sympy.Tuple(self.root, *stated_conditions) if stated_conditions else self.root
        self._arrays: list[ParameterArray] = find_instances(whole, ParameterArray)
        entries = list_entries(whole) if self._arrays else []
        self.numbered_entries = {
            entry: get_representative_symbol(entry)
            for entry in entries
            if isinstance(entry, ParameterEntry) and all(site.is_Integer for site in entry.sites)
        }
        self.given = tuple(condition.xreplace(self.numbered_entries) for condition in stated_conditions)
        if unusable := [c for c in self.given if isinstance(c, sympy.Eq) or c.has(Node, AppliedUndef)]:
            raise Unsupported(f"the condition {unusable[0]} is not an inequality between parameters")
        array_symbols = [*map(get_level_symbol, self._arrays), *self.numbered_entries.values()]
        symbols = sort_by_dependency(whole.free_symbols.union(array_symbols))
        self.priors: list[AnyPrior] = sorted(find_instances(self.root, AnyPrior), key=str)
        self.signals: list[Signal] = find_instances(self.root, Signal)
        self.has_noise = bool(find_instances(self.root, Noise | Observation))
        self.functions = sorted({use.func for use in find_instances(self.root, AppliedUndef)}, key=str)
        self.indices = [s for s in symbols if isinstance(s, Index)]
        self.sizes = [s for s in symbols if s.is_integer and not isinstance(s, Index)]
        self.support_bounds = [s for s in symbols if s in {prior.bound for prior in self.priors}]
        self.parameters = [s for s in symbols if not s.is_integer and s not in self.support_bounds]
        self.parameters += [
            get_symbol(f) for f in self.functions for get_symbol in (get_scale_symbol, get_frequency_symbol)
        ]
        self.parameters += map(get_spread_symbol, self._arrays)
        # Keyed by id, since hashing an instance is slow. An entry holds its instance, so the id stays unique.
        self._amplitude_cache: dict[int, tuple[float, Instance]] = {}

    @cached_property
    def min_sizes(self) -> dict[Symbol, int]:
        """The smallest sizes at which every numbered site exists."""
        return find_min_sizes(self.root, self.sizes)

    @cached_property
    def base_sizes(self) -> dict[Symbol, int]:
        """The allowed sizes nearest to those at which no sum is empty and the free indices can differ."""
        for sizes in self._generate_nearby_sizes(find_preferred_sizes(self.root, self.sizes, self.indices)):
            if self.is_allowed(sizes):
                return sizes
        raise Unsupported("no size that can be computed satisfies the conditions")

    def _generate_nearby_sizes(self, preferred: dict[Symbol, int]) -> Iterator[dict[Symbol, int]]:
        yield preferred
        shifts = product(tuning.BASE_SIZE_SHIFTS, repeat=len(preferred))
        for shift in sorted(shifts, key=lambda steps: sum(4 * abs(step) - step for step in steps)):
            yield {n: size + step for (n, size), step in zip(preferred.items(), shift, strict=True)}
        thresholds = sorted({abs(int(k)) + step for k in self._condition_constants for step in (0, 1)})
        for size in thresholds:
            if size <= (tuning.MAX_ENUMERATED_SIZE if self.root.has(Node) else tuning.MAX_EXPONENT_SIZE):
                yield from (preferred | {n: size} for n in preferred)
                yield dict.fromkeys(preferred, size)

    @cached_property
    def _condition_constants(self) -> list[Expr]:
        ends = (end for bound in self.support_bounds for end in get_bounds(bound))
        return sorted(sympy.Tuple(*self.given, *ends).atoms(sympy.Rational) - {S.Zero})

    @cached_property
    def extreme_magnitudes(self) -> list[Number]:
        """For each range that keeps its parameter far from 1, the magnitude in it that is nearest to 1."""
        ranges = filter(None, map(get_fixed_range, self.parameters))
        magnitudes = (sorted(map(abs, ends)) for ends in ranges if not ends.lower < 0 < ends.upper)
        return [
            near if near > tuning.LARGE_RANGE_END else far
            for near, far in magnitudes
            if near > tuning.LARGE_RANGE_END or far < tuning.SMALL_RANGE_END
        ]

    def get_sizes(self, instance: Instance) -> dict[Symbol, int]:
        """The sizes of `instance`, without its free indices."""
        return {n: value for n, value in instance.sizes if n in self.sizes}

    def is_allowed(self, sizes: Sizes) -> bool:
        is_restricted = self.given or self.indices
        return all(sizes[n] >= self.min_sizes[n] for n in sizes) and bool(
            not is_restricted or self.list_index_choices(sizes)
        )

    def list_index_choices(self, sizes: Sizes) -> list[dict[Symbol, int]]:
        """`sizes` with each allowed value of the free indices, those with distinct values first."""
        ranges = [range(int(index.size.xreplace(dict(sizes))), 0, -1) for index in self.indices]
        choices = sorted(product(*ranges), key=lambda choice: -len(set(choice)))
        filled = [{**sizes, **dict(zip(self.indices, choice, strict=True))} for choice in choices]
        return [values for values in filled if self.satisfies_conditions(values)]

    def satisfies_conditions(self, values: Values) -> bool:
        """Whether `values` satisfy each condition whose symbols they all assign."""
        decided = (c for c in self.given if get_free_symbols(c) <= values.keys())
        return all(compile_float_function(condition)(values) is True for condition in decided)

    def is_inside(self, instance: Instance) -> bool:
        """Whether the parameters of `instance` lie in their ranges and satisfy the conditions."""
        values = dict(instance.sizes) | instance.values
        in_range = (get_range(symbol, values).has_value(values[symbol]) for symbol in self.parameters)
        if not all(in_range) or not self._are_bounds_allowed(instance.priors, values):
            return False
        return not self.is_excluded_exactly(instance)

    @cached_property
    def _range_margins(self) -> list[Expr]:
        """The distances of each parameter from the ends of its range, if that depends on another symbol."""
        dependent = [symbol for symbol in self.parameters if get_fixed_range(symbol) is None]
        return [margin for s in dependent for margin in (s - get_bounds(s)[0], get_bounds(s)[1] - s)]

    def is_excluded_exactly(self, instance: Instance) -> bool:
        """Whether `instance` violates a condition or a dependent range. Float64 can miss that at an end."""
        if not self._range_margins and not self.given:
            return False
        values = convert_to_sympy(dict(instance.sizes) | instance.values)
        is_outside = any(each.xreplace(values).is_extended_positive is False for each in self._range_margins)
        return is_outside or any(condition.xreplace(values) is S.false for condition in self.given)

    @cached_property
    def _amplitude_expressions(self) -> list[Expr]:
        return list_amplitude_expressions(self.expressions, self._arrays, self.numbered_entries)

    @cached_property
    def _cache(self) -> _InstanceCache:
        parts = self.parameters, self.priors, self.indices, self.given, self._amplitude_expressions
        return _get_instance_cache(tuple(map(tuple, parts)))

    @cached_property
    def amplitude_parameters(self) -> list[Symbol]:
        """The parameters that an amplitude depends on, directly or through a range."""
        symbols = sort_by_dependency(sympy.Tuple(*self._amplitude_expressions).free_symbols)
        # A weak instance must keep the entries of an array distinct.
        spreads = set(map(get_spread_symbol, self._arrays))
        return [symbol for symbol in self.parameters if symbol in symbols and symbol not in spreads]

    def _compute_amplitudes(self, frame: Instance, parameters: Values) -> list[float]:
        values = {**dict(frame.sizes), **parameters}
        values |= {
            get_prior_radius(prior): compute_support_radius(example, values)
            for prior, example in frame.priors
        }
        results = (compile_float_function(expression)(values) for expression in self._amplitude_expressions)
        return [abs(result) for result in results if math.isfinite(result)]

    def get_amplitude(self, instance: Instance) -> float:
        """The strongest coupling to the noise."""
        if (entry := self._amplitude_cache.get(id(instance))) is None:
            amplitude = max(self._compute_amplitudes(instance, instance.values), default=0.0)
            entry = self._amplitude_cache[id(instance)] = amplitude, instance
        return entry[0]

    def draw_positions(self, seed: int = 0, spread: float = tuning.TYPICAL_SPREAD) -> Positions:
        return {p: spread * draw_position(p.name, seed) for p in (*self.parameters, *self.support_bounds)}

    def build_instance(
        self, sizes: Sizes, atoms: Atoms, positions: Positions, seed: int = 0, scale: Number = 1
    ) -> Instance | None:
        """None if the conditions exclude it. `seed` also picks the free indices; `scale` scales `atoms`."""
        frame = self.get_frame(sizes, atoms, seed, scale)
        return frame and self.complete_frame(frame, positions, round_to_three_digits)

    def complete_frame(self, frame: Instance, positions: Positions, rounding: Rounding) -> Instance | None:
        """`frame` with its parameters at `positions`; None if a range or a condition excludes them."""
        sizes, values = dict(frame.sizes), dict(frame.parameters)
        values |= self._compute_support_bounds(frame, sizes | values, positions)
        for symbol in self.parameters:
            if (value := place_parameter(symbol, positions[symbol], sizes | values, rounding)) is None:
                return None
            values[symbol] = value
        # An atom may depend on a parameter, through a moment, and the range of a parameter on a bound.
        has_moving_bound = any(
            get_support_bound(p) is not None and list_atom_symbols(e) for p, e in frame.priors
        )
        if has_moving_bound:
            values |= self._compute_support_bounds(frame, sizes | values, positions)
        instance = Instance(frame.sizes, frame.priors, tuple(values.items()), frame.seed)
        is_allowed = self._are_bounds_allowed(frame.priors, sizes | values)
        return instance if is_allowed and (not has_moving_bound or self.is_inside(instance)) else None

    def _compute_support_bounds(self, frame: Instance, values: Values, positions: Positions) -> Values:
        """Each bound K is the largest atom; if its position exceeds TYPICAL_SPREAD, strictly more."""
        results = {}
        for bound in self.support_bounds:
            examples = (
                e for prior, e in frame.priors if get_support_bound(prior) == bound and list_atom_symbols(e)
            )
            radii = [radius for e in examples if math.isfinite(radius := compute_support_radius(e, values))]
            value = max([frame.values.get(bound, 0), *(mpq(radius * (1 + 1e-12)) for radius in radii)])
            excess = positions[bound] - tuning.TYPICAL_SPREAD
            results[bound] = (
                round_to_three_digits(float(value) * 1.01 * math.exp(excess)) if excess > 0 else value
            )
        return results

    def _are_bounds_allowed(self, priors: ExamplePriors, values: Values) -> bool:
        """Whether the support bounds and the conditions hold, as far as `values` determine them."""
        is_bounded = all(
            is_within_bound(prior, example, values, self.support_bounds) for prior, example in priors
        )
        return is_bounded and self.satisfies_conditions(values)

    def _get_atoms_key(self, atoms: Atoms) -> Hashable:
        return tuple(tuple(weights.items()) for weights in atoms[: len(self.priors)])

    def get_frame(self, sizes: Sizes, atoms: Atoms, seed: int, scale: Number) -> Instance | None:
        """An instance whose only parameters are the support bounds of its priors."""
        key = tuple(sizes.items()), self._get_atoms_key(atoms), seed, scale
        if key not in self._cache.frames:
            self._cache.frames[key] = self._build_frame(sizes, atoms, seed, scale)
        frame: Instance | None = self._cache.frames[key]
        return frame

    def _build_frame(self, sizes: Sizes, atoms: Atoms, seed: int, scale: Number) -> Instance | None:
        if not (choices := self.list_index_choices(sizes)):
            return None
        choice = choices[seed % len(choices)]
        for priors in self._generate_example_priors(atoms, scale):
            values: dict[Symbol, Number] = {}
            for prior, example in priors:
                if (bound := get_support_bound(prior)) in self.support_bounds and not list_atom_symbols(
                    example
                ):
                    values[bound] = max(values.get(bound, 0), *map(abs, list_extreme_entries(example)))
            if self._are_bounds_allowed(priors, choice | values):
                return Instance(tuple(choice.items()), priors, tuple(values.items()), seed)
        return None

    def build_example_priors(self, atoms: Atoms, scale: Number = 1) -> ExamplePriors | None:
        """A member of each unspecified prior's class; None if `atoms` cannot meet its moments."""
        examples = [
            build_example_prior(p, dict(atoms[k % len(atoms)]), scale) for k, p in enumerate(self.priors)
        ]
        pairs = tuple((p, example) for p, example in zip(self.priors, examples, strict=True) if example)
        return pairs if len(pairs) == len(examples) else None

    def _generate_example_priors(self, atoms: Atoms, scale: Number) -> Iterator[ExamplePriors]:
        """The priors of `atoms`; then rescaled ones, in case their support bound violates a condition."""
        if (priors := self.build_example_priors(atoms, scale)) is None:
            return
        yield priors
        limits = [prior.bound for prior in self.priors if prior.bound is not None]
        rows = (sympy.flatten([atom]) for weights in atoms[: len(self.priors)] for atom in weights)
        largest = max((abs(entry) for row in rows for entry in row), default=0)
        if not limits or not largest:
            return
        thresholds = [*(k for k in limits if k.is_Rational), *map(abs, self._condition_constants)]
        for candidates, size in (atoms, largest), (_SIGN_ATOMS, S.One):
            targets = [threshold * factor for factor in (1, S.Half, 2) for threshold in thresholds]
            for target in [*targets, *(size * S(8) ** power for power in (-1, 1, -3, 3))]:
                if priors := self.build_example_priors(candidates, target / size):
                    yield priors

    def get_typical_instance(
        self, sizes: Sizes, atoms: Atoms = GENERIC_ATOMS, amplitude: float = math.inf, seed: int = 0
    ) -> Instance:
        """An instance with parameters near 1, moved just enough to weaken the noise to `amplitude`."""
        key = tuple(sizes.items()), self._get_atoms_key(atoms), amplitude, seed
        if (instance := self._cache.typical_instances.get(key)) is None:
            instance = self._find_typical_instance(sizes, atoms, amplitude, seed)
            self._cache.typical_instances[key] = instance
        return instance

    def _find_typical_instance(self, sizes: Sizes, atoms: Atoms, amplitude: float, seed: int) -> Instance:
        for attempt in range(tuning.MAX_PLACEMENT_ATTEMPTS if self.get_frame(sizes, atoms, seed, 1) else 0):
            positions = self.draw_positions(seed + 1000 * attempt, tuning.TYPICAL_SPREAD + attempt / 80)
            if instance := self.build_instance(sizes, atoms, positions, seed):
                if self.get_amplitude(instance) <= amplitude:
                    return instance
                positions, scale = self._reduce_amplitude(sizes, atoms, positions, seed, amplitude)
                return self.build_instance(sizes, atoms, positions, seed, scale) or instance
        raise Unsupported("no instance was found that satisfies the conditions")

    def _reduce_amplitude(
        self, sizes: Sizes, atoms: Atoms, positions: Positions, seed: int, amplitude: float
    ) -> tuple[Positions, Number]:
        """Descend greedily to `amplitude` on `positions`, and as a last resort on the scale of `atoms`."""
        # Descents to different amplitudes share their first steps.
        cache, prefix = self._cache.amplitudes, (tuple(sizes.items()), self._get_atoms_key(atoms), seed)

        def compute_deviations(candidate: Positions, scale: Number) -> tuple[float, float]:
            """The summed log ratios of the amplitudes above the target, and of those below it."""
            if (key := (prefix, scale, *candidate.values())) not in cache:
                frame = self.get_frame(sizes, atoms, seed, scale)
                instance = frame and self.complete_frame(frame, candidate, float)
                cache[key] = self._compute_amplitudes(instance, instance.values) if instance else None
            if (values := cache[key]) is None:
                return math.inf, 0
            ratios = [math.log(value / amplitude) for value in values if value]
            return sum(r for r in ratios if r > 0), -sum(r for r in ratios if r < 0)

        scale, excess = mpq(1), compute_deviations(positions, 1)[0]
        for _ in range(tuning.MAX_DESCENT_STEPS):
            if excess in (0, math.inf):
                break
            mean_excess = excess / len(self._amplitude_expressions)
            step = _POSITION_STEP * max(1, min(4, int(mean_excess / _POSITION_STEP)))
            moves = [
                ({**positions, p: positions[p] + sign * step}, scale)
                for p in self.amplitude_parameters
                for sign in (-1, 1)
            ]
            for options in (moves, [(positions, scale / 2)]):
                scored = [(*compute_deviations(*option), option) for option in options]
                if improved := [entry for entry in scored if entry[0] < excess - min(0.3, excess / 2)]:
                    excess, _, (positions, scale) = min(improved, key=lambda entry: entry[0] + entry[1] / 2)
                    break
            else:
                break
        return positions, scale
