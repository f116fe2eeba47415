"""A witness against an equality by seeded Monte Carlo, where there are too many noises for quadrature."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import product

import sympy
from sympy import Basic

from derive.claims import Measurement
from derive.errors import Unsupported
from derive.expressions import Observation, find_free_sources, find_instances
from derive.expressions.extrema import Extremum
from derive.numeric.instances import TWO_ATOMS
from derive.numeric.sampling import SampledProgram
from derive.priors import FiniteRows, Mixture
from derive.verify import tuning
from derive.verify.comparator import NumericComparator
from derive.verify.differences import Sides
from derive.verify.expression_analysis import count_states
from derive.verify.instance_space import Sizes
from derive.verify.measurements import build_measurement


def find_sampled_witness(
    comparator: NumericComparator, sides: Sides, size_choices: Iterable[Sizes]
) -> Measurement | None:
    space = comparator.space
    if not _has_light_tails(space.root) or find_instances(space.root, Extremum):
        return None
    # Stronger parameters come first: a difference of high order in them exceeds the sampling error sooner.
    for sizes, offset in product(size_choices, (1.0, 0.0)):
        with suppress(Unsupported):
            positions = {p: position + offset for p, position in space.draw_positions().items()}
            instance = space.build_instance(sizes, TWO_ATOMS, positions)
            state_count = count_states(space, sizes, TWO_ATOMS)
            draw_count = min(tuning.MAX_DRAWS, int(tuning.SAMPLED_ELEMENTS / state_count))
            if instance is None or draw_count < tuning.MIN_DRAWS:
                continue
            if (program := comparator.programs.compile_sides(sides, instance)).is_random:
                continue
            [estimate] = SampledProgram([sides[0] - sides[1]], instance, draw_count).compute_estimates()
            value, standard_error, error = estimate
            threshold = tuning.SAMPLED_STANDARD_ERRORS * standard_error + tuning.SIGNIFICANCE_MARGIN * error
            if standard_error > 0 and abs(value) > threshold:
                left, right = (
                    f"{s.value:.5g}" for s in SampledProgram(sides, instance, draw_count).compute_estimates()
                )
                method = f"{draw_count} seeded draws of the disorder; the error is one standard error"
                return build_measurement(program, instance, left, right, standard_error, method)
    return None


def _has_light_tails(root: Basic) -> bool:
    """Whether `root` is a polynomial with no rare atom. Otherwise rare draws may carry its mean."""
    exponents = range(1, tuning.MAX_SAMPLED_EXPONENT + 1)
    nonpolynomial = [
        *find_instances(root, sympy.Function),
        *(p for p in find_instances(root, sympy.Pow) if p.exp not in exponents),
    ]
    weights = [atom.weight for prior in find_instances(root, Mixture) for atom in prior.components]
    weights += [
        atom.weight for prior in find_instances(root, FiniteRows) for atom in prior.atoms_with_weights
    ]
    weights += [weight for observation in find_instances(root, Observation) for weight in observation.weights]
    has_rare_atom = not all(w.is_number and w >= tuning.MIN_SAMPLED_ATOM_WEIGHT for w in weights)
    return not any(map(find_free_sources, nonpolynomial)) and not has_rare_atom
