"""Every rule that a proof may use, with its id, display name and assumptions."""

from derive.calculus.ir import derivatives, lowering, pointwise
from derive.calculus.ir.rewriting import Rewriter
from derive.calculus.rules import (
    bayes,
    case_splits,
    channel_derivatives,
    erasure,
    exchangeability,
    extremum_lowering,
    finite_rows,
    flow_lowering,
    gaussian,
    gaussian_sums,
    independence,
    integration,
    optimality,
    product_measures,
    rotation,
    sign_symmetry,
    telescoping,
    zero_tests,
)
from derive.calculus.rules.rule_types import (
    Assumption,
    LoweringRule,
    RewriteRule,
    Rule,
    SubgoalRule,
    ZeroTestRule,
)

_DERIVATIVES = (Assumption.DERIVATIVES_COMMUTE,)
_FINITE_SUPPORT = (Assumption.FINITE_SUPPORT,)
_FINITE_MEANS = (Assumption.FINITE_EXPECTATIONS,)
_CONTINUITY = (Assumption.CONTINUOUS_INTEGRANDS,)
_ATTAINED = (Assumption.ATTAINED_EXTREMA,)
_SIFTING = "sifting on a finite support"
_SUM_OUT = "sum out an observation"
_FUNDAMENTAL_THEOREM = "fundamental theorem of calculus"

# Identities that hold for each value of the random variables.
ALGEBRA = RewriteRule("algebra", "algebra", pointwise.simplify_algebra)
ORDERED_SUMS = RewriteRule("ordered_sums", "ordered sums", pointwise.rewrite_ordered_sums)
FINITE_SUPPORT = RewriteRule("finite_support", "finite support", pointwise.reduce_finite_support)
ONE_HOT = RewriteRule("one_hot", "one-hot rows", pointwise.reduce_one_hot_rows)
REVERSE_ORDER = RewriteRule("reverse_order", "ordered sums", case_splits.reverse_order)
INTERPOLATION = RewriteRule("interpolation", "finite support", case_splits.interpolate_function)
FINITE_ROWS = RewriteRule("finite_rows", "finite support", finite_rows.reduce_finite_rows)
MASK_VALUE = RewriteRule("mask_value", "zero or one", erasure.substitute_mask_entry)

# Derivatives.
DIFFERENTIATE = RewriteRule(
    "differentiate",
    "differentiate",
    Rewriter(derivatives.take_pending_derivative, takes_derivatives=True),
    assumptions=_DERIVATIVES,
)
DIFFERENTIATE_CHANNEL = RewriteRule(
    "differentiate_channel",
    "differentiate, integrate by parts and Nishimori",
    Rewriter(channel_derivatives.differentiate_channel, takes_derivatives=True),
    assumptions=_DERIVATIVES + _FINITE_MEANS,
)

# Gaussian variables.
INTEGRATE_BY_PARTS = RewriteRule(
    "integrate_by_parts", "integrate by parts", gaussian.integrate_by_parts, assumptions=_FINITE_MEANS
)
GAUSSIAN_MGF = RewriteRule(
    "gaussian_mgf", "Gaussian moment-generating function", gaussian.average_exponential
)
GAUSSIAN_POSTERIOR = RewriteRule(
    "gaussian_posterior", "Gaussian posterior", gaussian.solve_gaussian_posterior
)
GAUSSIAN_SUM = RewriteRule("gaussian_sum", "sum of Gaussians", gaussian_sums.merge_gaussian_sum)
ROTATION = RewriteRule("rotation", "rotate two Gaussians", rotation.rotate_noises)

# Bayes' theorem.
NISHIMORI = RewriteRule("nishimori", "Nishimori", bayes.apply_nishimori)
PINNED_NISHIMORI = RewriteRule("pinned_nishimori", "Nishimori", erasure.apply_pinned_nishimori)
SUM_OUT = RewriteRule("sum_out", _SUM_OUT, independence.sum_out_observation)
SUM_OUT_MEASURED = RewriteRule("sum_out_measured", _SUM_OUT, independence.sum_out_measured_observation)
TILT = RewriteRule("tilt", "Bayes' rule", product_measures.tilt_measure)

# Independence and symmetry.
SIGN_SYMMETRY = RewriteRule("sign_symmetry", "sign symmetry", sign_symmetry.apply_sign_symmetry)
PRIOR_MOMENTS = RewriteRule("prior_moments", "prior moments", independence.average_prior_moments)
EXCHANGEABILITY = RewriteRule("exchangeability", "exchangeability", exchangeability.symmetrize_sites)
PINNED_EXCHANGEABILITY = RewriteRule(
    "pinned_exchangeability", "exchangeability", exchangeability.symmetrize_pinned_sites
)
NUMBER_SITES = RewriteRule("number_sites", "exchangeability", exchangeability.number_sites)
COLUMN_SYMMETRY = RewriteRule(
    "column_symmetry", "symmetry of the columns", exchangeability.symmetrize_columns
)
PRODUCT_POSTERIOR = RewriteRule("product_posterior", "product posterior", product_measures.factorize_measure)
INDEPENDENT_SITES = RewriteRule(
    "independent_sites", "independent sites", product_measures.split_independent_sites
)
EQUALITY_IN_LAW = RewriteRule("equality_in_law", "equality in law", product_measures.anonymize_draws)

# Priors of finite support.
SIFT_MASKED = RewriteRule("sift_masked", _SIFTING, erasure.sift_masked_indicator, assumptions=_FINITE_SUPPORT)
SIFT_SUM = RewriteRule("sift_sum", _SIFTING, erasure.sum_over_support, assumptions=_FINITE_SUPPORT)
ENUMERATE_ATOMS = RewriteRule("enumerate_atoms", "sum over the atoms", zero_tests.enumerate_atoms)

# Rules that close a residual.
FUNDAMENTAL_THEOREM = SubgoalRule(
    "fundamental_theorem", _FUNDAMENTAL_THEOREM, integration.differentiate_residual, assumptions=_CONTINUITY
)
INTEGRATING_FACTOR = SubgoalRule(
    "integrating_factor",
    "integrating factor",
    integration.apply_integrating_factor,
    dependencies=(FUNDAMENTAL_THEOREM,),
)
ENVELOPE = SubgoalRule(
    "envelope", "envelope theorem", optimality.apply_envelope_theorem, assumptions=_ATTAINED
)
SLACKNESS = SubgoalRule(
    "slackness",
    "stationarity of a maximizer",
    optimality.apply_complementary_slackness,
    assumptions=_ATTAINED,
)
TELESCOPING = SubgoalRule("telescoping", "telescoping sum", telescoping.telescope_sums)
SUMMANDS = SubgoalRule("summands", "equal summands", case_splits.compare_summands)
ATOM_CASES = SubgoalRule("atom_cases", "cases by atom", case_splits.split_on_atoms)
THRESHOLD_CASES = SubgoalRule("threshold_cases", "cases by threshold", case_splits.split_on_threshold)
ALGEBRAIC_ZERO = ZeroTestRule("algebraic_zero", "algebra", zero_tests.is_algebraically_zero)
NOISE_SYMMETRY = ZeroTestRule(
    "noise_symmetry", "symmetry of the noise", zero_tests.is_odd_in_noise, assumptions=_FINITE_MEANS
)
NOISE_SHIFT = ZeroTestRule(
    "noise_shift", "shift of the noise", zero_tests.is_odd_after_shift, assumptions=_FINITE_MEANS
)

# Closed forms that lowering substitutes.
ANTIDERIVATIVE = LoweringRule(
    "antiderivative", _FUNDAMENTAL_THEOREM, lowering.has_integrated_derivative, assumptions=_CONTINUITY
)
ENTRY_DERIVATIVE = LoweringRule(
    "entry_derivative", "differentiate", lowering.has_entry_derivative, assumptions=_DERIVATIVES
)
EXTREMUM = LoweringRule("extremum", "extremum", extremum_lowering.has_extremum)
FLOW = LoweringRule(
    "flow", "equation of a flow", flow_lowering.has_trajectory, assumptions=(Assumption.SMOOTH_FLOW,)
)

RULES: frozendict[str, Rule] = frozendict(
    {rule.id: rule for rule in list(globals().values()) if isinstance(rule, Rule)}
)


def get_registered[R: Rule](rule: R) -> R:
    """Return the registry's own rule with the id and type of `rule`, so that no other code is trusted."""
    registered = RULES.get(rule.id) if isinstance(rule, Rule) else None
    if not isinstance(registered, type(rule)):
        raise TypeError(f"{rule!r} is not a rule of the registry, so it cannot be used in a proof")
    return registered


def list_lowering_rules() -> list[LoweringRule]:
    return [rule for rule in RULES.values() if isinstance(rule, LoweringRule)]
