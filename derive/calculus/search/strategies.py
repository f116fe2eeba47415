"""The orders in which the proof kernel tries the rules."""

from derive.calculus.proofs import Strategy
from derive.calculus.rules import registry

# The first applicable rule is used. A derivative is taken once its argument is in normal form, and
# Nishimori is applied once no bare noise is left.
NORMALIZING = (
    registry.ALGEBRA,
    registry.GAUSSIAN_POSTERIOR,
    registry.INTEGRATE_BY_PARTS,
    registry.GAUSSIAN_MGF,
    registry.ORDERED_SUMS,
    registry.FINITE_SUPPORT,
    registry.ONE_HOT,
    registry.NISHIMORI,
    registry.SUM_OUT,
    registry.SIGN_SYMMETRY,
    registry.PRIOR_MOMENTS,
    registry.EXCHANGEABILITY,
    registry.DIFFERENTIATE_CHANNEL,
    registry.DIFFERENTIATE,
)
NORMALIZING_WITHOUT_POSTERIOR = tuple(rule for rule in NORMALIZING if rule is not registry.GAUSSIAN_POSTERIOR)

_DECOMPOSING = (
    *NORMALIZING,
    registry.MASK_VALUE,
    registry.SIFT_MASKED,
    registry.SIFT_SUM,
    registry.TILT,
    registry.PINNED_NISHIMORI,
    registry.PRODUCT_POSTERIOR,
    registry.SUM_OUT_MEASURED,
    registry.INDEPENDENT_SITES,
    registry.EQUALITY_IN_LAW,
)

DEFAULT_STRATEGY = Strategy(
    normalizing_rules=NORMALIZING,
    tactics=(
        registry.TELESCOPING,
        registry.ENVELOPE,
        registry.SLACKNESS,
        registry.FUNDAMENTAL_THEOREM,
        registry.INTEGRATING_FACTOR,
        (*NORMALIZING, registry.NUMBER_SITES, registry.COLUMN_SYMMETRY),
        _DECOMPOSING,
        (registry.ALGEBRA, registry.ENUMERATE_ATOMS),
        (registry.ALGEBRA, registry.GAUSSIAN_SUM, registry.ROTATION, registry.EQUALITY_IN_LAW),
        registry.ALGEBRAIC_ZERO,
        registry.NOISE_SYMMETRY,
        registry.NOISE_SHIFT,
        (registry.ORDERED_SUMS, registry.FINITE_SUPPORT, registry.NISHIMORI, registry.PINNED_EXCHANGEABILITY),
        (*NORMALIZING, registry.INTERPOLATION, registry.FINITE_ROWS, registry.REVERSE_ORDER),
        registry.ALGEBRAIC_ZERO,
        registry.SUMMANDS,
        registry.ATOM_CASES,
        registry.THRESHOLD_CASES,
    ),
    max_depth=2,
)
