"""Every budget and tolerance of the verifier. docs/tuning.md explains how they fit together.

A budget is in the evaluator's cost units, about 0.1 microsecond each. It never depends on a clock.
An amplitude is the largest multiplier of a noise; a position is the log-odds of a parameter in its range.
"""

from sympy import Rational

# Budgets.
FLOAT_BUDGET = 1.5e6  # one instance in float64
PRECISE_BUDGET = 4e6  # one instance in multiple precision
EQUALITY_FLOAT_BUDGET = FLOAT_BUDGET / 2  # refinement of one batch of an equality
EQUALITY_PRECISE_BUDGET = 3 * PRECISE_BUDGET
SMALL_INSTANCE_BUDGET = FLOAT_BUDGET / 4  # the first instances of an unproved equality
BASE_INSTANCE_BUDGET = FLOAT_BUDGET / 8  # the base size, in a cross-check and for a line of a derivation
DEGREE_INSTANCE_BUDGET = FLOAT_BUDGET / 2  # the size past the degree of a proved equality
SEARCH_BUDGET = 1.5e6  # the varied instances of an inequality, together
SHORT_SEARCH_BUDGET = 3e5  # likewise, in the cross-check of a proved inequality
BATCH_SHARE, SINGLE_INSTANCE_SHARE = 1 / 4, 2 / 3  # of a search budget, for the refinement of one batch
EXTRA_SIZE_BUDGET = 1e5  # each further small size
NOISELESS_SIZE_BUDGET = 4e5  # each large size of a model with no noise
SPECIAL_VALUE_BUDGET = 1.2e5  # the instances near roots and range ends, together
GENERATION_BUDGET = 1e5  # one generation of the local search
TIE_BUDGET = PRECISE_BUDGET / 16  # one float64 tie, in multiple precision
TIE_REFINEMENT_BUDGET = 2 * PRECISE_BUDGET
GROWTH_BUDGET = 2.5e5  # the largest size of a fitted trend
WITNESS_BUDGET = 3e7
PRECISE_WITNESS_BUDGET = WITNESS_BUDGET / 3  # a witness that float64 cannot give, or a required size
CHEAP_PRECISE_WITNESS_BUDGET = 1e5  # up to it, multiple precision is preferred to float64
WITNESS_BASE_BUDGET, WITNESS_REFINEMENT_FACTOR = 2e6, 8  # base + factor * cost of the first two passes
WEAK_WITNESS_BUDGET = WITNESS_BUDGET / 8
LARGE_INSTANCE_BUDGET = WITNESS_BUDGET / 6
SCREENED_INSTANCE_BUDGET = WITNESS_BUDGET / 10
CONFIRMATION_BUDGET = 2 * WITNESS_BUDGET  # the second quadrature rule
SEQUENCE_POINT_BUDGET = 4e6

# Significance of a difference, in multiples of its estimated error.
SIGNIFICANCE_MARGIN = 30  # at two consecutive orders
SINGLE_ORDER_MARGIN = 1e4  # at the only affordable order
CONFIRMATION_MARGIN = 10  # by the second rule
MAX_RULE_DISCREPANCY = 1 / 4  # between the two rules, relative to the difference
MIN_FLOAT_CONFIRMATION = 1e-7  # of the terms: a smaller difference is confirmed in multiple precision
CANCELLATION_MARGIN = 100  # an integrand within this many rounding errors of 0 has cancelled
ROUNDING_FLOOR_MARGIN = 10  # an error within this many rounding errors cannot be reduced by a higher order
DISTINCT_SIDES_SLACK = 1e-3  # past it, the sides of an inequality are not tested for equality

# Digits.
FLOAT_DIGITS, GUARD_DIGITS = 14, 5  # the most that float64 reports; and multiple precision beyond its goal
LOW_DIMENSION_DIGITS, HIGH_DIMENSION_DIGITS, MAX_LOW_DIMENSION = 30, 20, 2
MIN_PROVED_DIGITS, MIN_CHECKED_DIGITS = 6, 15  # where the usual digits are not affordable
INSTANCE_DIGITS, BATCH_DIGITS, ROUGH_DIGITS = 6, 4, 3  # the goals of an equality in float64
SEARCH_BATCH_DIGITS, SEARCH_INSTANCE_DIGITS, TIE_DIGITS = 8, 13, 20
WITNESS_DIGITS, FLOAT_WITNESS_DIGITS, MAX_WITNESS_DIGITS = 15, 11, 400
RESOLUTION_DIGITS = 8  # beyond the first digit of a difference that has to be resolved
STEP_DIGITS, STEP_RETRY_DIGITS = 5, 10  # agreement of a line of a derivation; precision if float64 fails

# Amplitudes.
MAX_FLOAT_AMPLITUDE = 8  # past it, float64 can lose the mass of an integrand to underflow
MAX_PLAIN_MAGNITUDE = 1.5  # log10 of the parameters, past which a derivative needs more digits
PRECISE_AMPLITUDES = frozendict({0: 1 / 12, 1: 1 / 12, 2: 1 / 32, 3: 1 / 128})  # by Gaussian dimension
MIN_PRECISE_AMPLITUDE, PRECISE_AMPLITUDE_DIVISORS = 1 / 1024, (1, 8, 64, 1024)
FLOAT_AMPLITUDES = (1.0, 1 / 4, 1 / 16, 1 / 64, 1 / 512)
STRONGER_WITNESS_AMPLITUDES = (1 / 4, 1 / 3)
WEAKER_WITNESS_AMPLITUDES = (1e-2, 1e-3, 1e-5, 1e-8, 1e-12)
NATURAL_AMPLITUDES, NATURAL_AMPLITUDE_RANGE = (1 / 2, 3), (1 / 8, 8)
STRONG_AMPLITUDES = (6.5, 12)  # a scalar channel is followed to these, and to the maximum below
MAX_EQUALITY_AMPLITUDE, MAX_INEQUALITY_AMPLITUDE = 7, 1e3
MIN_AMPLITUDE_SLOPE, MAX_POSITION_STEP, LOG_AMPLITUDE_TOLERANCE = 0.02, 6, 0.1  # of the secant method

# Instances.
POSITION_SPREADS, TYPICAL_SPREAD = (1.5, 3, 7, 1.5, 3, 7, 16), 0.6
DRAWS_PER_PRIOR, DRAWS_WITHOUT_PRIOR, STRONG_BATCH_SIZE, STRONG_DRAW_COUNT = 24, 64, 4, 60
DRAWS_PER_EXTRA_SIZE = 12
POINTWISE_SAMPLE_COUNT = 6  # of the random variables that an identity leaves free
MAX_PLACEMENT_ATTEMPTS, MAX_DESCENT_STEPS = 400, 40
MAX_LINEAR_RANGE_WIDTH = 10**6  # a wider range is sampled as if it were unbounded
MAX_PARAMETER_MAGNITUDE = 10**300
LARGE_RANGE_END, SMALL_RANGE_END = 10, 0.01  # a range beyond them confines its parameter far from 1
MAX_ENUMERATED_SIZE, MAX_SUMMANDS, MAX_PRECISE_DIMENSION = 40, 2_000_000, 3
BASE_SIZE_SHIFTS = range(-3, 13)  # tried until the conditions hold
MAX_EXTRA_SIZE_COUNT = 12
MAX_INDEX_POSITIONS = 9  # of the free indices at one size, where a condition compares sites
NOISELESS_SIZES, MAX_NOISELESS_SUMMANDS = (4, 5, 6, 7, 8, 10, 12, 16, 24, 40, 64, 100), 300
CLOSED_FORM_SIZES = (*range(1, 9), 12, 20, 50, 100, 10**3, 10**4, 10**6, 10**9, 10**15, 10**30, 10**100)
MAX_EXPONENT_SIZE, MAX_SUM_LIMIT_SIZE, MAX_CLOSED_FORM_TERMS = 1000, 50, 50
SPECIAL_VALUE_OFFSETS = (6, 12)  # -log10 of the relative distance from a root or a range end
TAIL_EXPONENTS = (4, 8, 16, 40, 100)  # log10 of the values towards an infinite end
MAX_ROOT_DEGREE = 12
MAX_AVERAGED_DERIVATIVE_ORDER = 14  # of a Gibbs average under a Gaussian mean; each order adds about 70 bits
GENERATION_SPREADS, POPULATION_SIZE, MIN_POPULATION_SIZE = (2.5, 2.5, 1.5, 1.0, 0.5, 0.2, 0.05), 24, 3
MAX_STALLED_GENERATIONS, MIN_RELATIVE_PROGRESS = 2, 0.02
MAX_WITNESS_ATTEMPTS, MAX_UNCONFIRMED_VIOLATIONS, MAX_TIE_COUNT = 3, 3, 3  # per batch; per search; per search
MAX_EQUALITY_POINTS, MAX_POINT_DENOMINATOR, POINT_TOLERANCE = 4, 1000, 1e-5
LONG_RESIDUAL_TERMS = 100  # past it, a witness is sought before a proof

# Monte Carlo witnesses of equalities.
MIN_SAMPLED_DIMENSION, SAMPLED_STANDARD_ERRORS = 25, 15
SAMPLED_ELEMENTS, MIN_DRAWS, MAX_DRAWS = 6e5, 1024, 65536
MIN_SAMPLED_ATOM_WEIGHT, MAX_SAMPLED_EXPONENT = Rational(1, 50), 8

# Monte Carlo screening of inequalities.
SCREENING_ATTEMPTS = ((2**16, 0.07), (2**19, 0.15))  # draws times states, and the relative error accepted
NOISE_SCREENING_ATTEMPT = (2**16, 0.15)  # likewise, with every planted state in each draw
MAX_SCREENING_ELEMENTS, MAX_SCREENING_STATE_PAIRS = 1e6, 2**21
SCREENING_TOLERANCE, SCREENING_STANDARD_ERRORS = 2e-3, 4
MAX_SCREENING_SIZE, MAX_SCREENING_STATES, MAX_SCREENING_SUMMANDS = 8, 512, 4096
ORDERED_PHASE_AMPLITUDE = 6  # at which small systems already behave as large ones do at a strong signal
STRONG_SIGNAL_AMPLITUDE, STRONG_SIGNAL_STEPS = 7, 5  # each signal is four times the previous one
MIN_GROWTH_POWER = 0.3  # of the size, for the ratio of two sides to count as growing

# Limits and bounded sequences.
AGREEMENT_STANDARD_ERRORS, DIFFERENCE_STANDARD_ERRORS = 3, 6
MIN_CONVERGENCE_RATE = 0.2  # below it, convergence cannot be distinguished from slow growth
MAX_POWER_LAW_RATE = 1.5  # beyond it convergence may be exponential, and a power law overshoots
MIN_FITTED_RATE, MAX_FITTED_RATE = 0.01, 30
MAX_REFUTING_DISTANCE = 1 / 100  # values further from the limit point refute nothing
SETTLED_FACTOR = 8  # a refuted limit is this many times further off than the remaining change
MAX_RELATIVE_RADIUS = 1 / 4  # of the interval of limits that pass, relative to the values
MAX_BOUNDED_GROWTH = 1 / 4  # the power of growth that noisy values must rule out
SEQUENCE_TOLERANCE, SEQUENCE_DIGITS, SEQUENCE_DRAWS = 1e-9, 30, 4096
QUADRATURE_SIZES, ENUMERATED_SIZES, SIMULATED_SIZES = (2, 3, 4), (3, 4, 6, 8), (200, 400, 800)

# Mutants.
MUTANT_FACTOR, MUTANT_MARGIN, MUTANT_OFFSET = Rational(11, 10), Rational(1, 100), Rational(1, 1000)

# The rough test of the prover's subgoals.
GOAL_SCREENING_BUDGET = 1e5
GOAL_SCREENING_AMPLITUDE = 0.6
GOAL_SCREENING_DRAW_COUNT = 16

# The prover. A step is one use of a rule, or two candidate facts; 500 take about a second.
PROVER_STEPS, SHORT_PROVER_STEPS = 900, 60
MAX_REMAINDER_BOUNDS = 4  # candidates tried for each side of a remainder
RATE_WITNESS_SIZE = 10**6
