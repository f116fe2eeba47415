"""Section 1.4: the needle in a haystack."""

from sympy import Add, Expr, Rational, S, erfc, exp, log, oo, sqrt
from sympy.codegen.cfunctions import log1p

from derive.claims import Chain, at_least, at_most, chain, claim, definition, equal, erratum, tends_to
from derive.expressions import Definition, E, diff, parameter
from derive.formulas import needle
from derive.formulas.needle import Haystack, Z_needle, amplitude, dot, threshold
from derive.formulas.symbols import Z, lam, n
from derive.quantities import needle as needle_quantities

needle_1, needle_2 = Haystack(1), Haystack(2)
F_n, Z_n = needle.free_energy, needle.partition_function
conditional_mean = 1 - 1 / 2**n + exp(amplitude * Z_needle + lam * n / 2) / 2**n
conditional_bound = E(log(conditional_mean)) / n
upper_bound = log(1 + exp(lam * n / 2) / 2**n) / n + sqrt(lam / n)

SIZES = [32, 64, 128, 256]
subcritical, critical, supercritical = (
    [{lam: Rational(1, 2)}, {lam: 1}],
    [{lam: threshold}],
    [{lam: 2}, {lam: 3}],
)
LAPLACE_NOTE = "From the Laplace transform of the partition function, up to n = 256."
epsilon = parameter("epsilon", 0, 1)
shift, level, share = parameter("z", -oo), parameter("c", -oo), parameter("w", 0, 1)
softplus = Definition("h", [shift, level, share], log(1 - share + share * exp(level + shift)))
typical_maximum = sqrt(2 * log(2) * n)


def state_posterior(haystack: Haystack) -> Chain:
    """Bayes' rule, and the two printed forms, at any site sigma."""
    sigma, snr, prior_over_z = haystack.sigma, haystack.snr, 1 / (2**haystack.n * haystack.partition_function)
    e = haystack.e(sigma)
    return equal(
        exp(haystack.log_likelihood(sigma)) / Add(*(exp(haystack.log_likelihood(s)) for s in haystack.sites)),
        prior_over_z * exp(sqrt(snr) * dot(e, haystack.Y) - snr / 2 * dot(e, e)),
        prior_over_z * exp(haystack.hamiltonian(sigma)),
    )


def state_i_mmse(haystack: Haystack, factor: Expr) -> Chain:
    slope = diff(haystack.free_energy, lam)
    return equal(haystack.mmse / 2, factor * E(dot(haystack.X, haystack.X)) - slope, factor - slope)


def compute_maximum_cdf(level: Expr) -> Expr:
    """The probability that 2^n independent standard Gaussians are below `level`."""
    return exp(2**n * log1p(-erfc(level / sqrt(2)) / 2))


claims = [
    definition(
        "sec-1.4/model",
        needle_1.signal,
        *(Definition(f"Y_{site}", [], entry) for site, entry in enumerate(needle_1.Y, 1)),
        note="Shown at n = 1; `derive.formulas.needle.Haystack(n)` builds any size.",
    ),
    claim(
        "sec-1.4/posterior", state_posterior(needle_1), state_posterior(needle_2), note="At n = 1 and n = 2."
    ),
    definition("sec-1.4/partition-function", Z_n, note="With the term of sigma_0 apart; Z_0 is its noise."),
    definition("sec-1.4/free-energy", F_n),
    definition("sec-1.4/rem-free-energy", needle.rem_free_energy),
    claim(
        "thm-1.4.1",
        tends_to(
            needle_quantities.free_energy(),
            needle.limiting_free_energy,
            n,
            at=subcritical + critical + supercritical,
            along=SIZES,
        ),
        note=LAPLACE_NOTE,
    ),
    claim(
        "thm-1.4.1/jensen",
        chain(F_n, "<=", E(log(E(Z_n, over=Z))) / n, "=", conditional_bound),
    ),
    softplus_bound := claim(
        "thm-1.4.1/softplus-bound",
        at_most(softplus(shift, level, share), log(1 + share * exp(level)) + abs(shift)),
        note="A step that the paper leaves implicit.",
    ),
    lipschitz_step := claim(
        "thm-1.4.1/lipschitz-step",
        at_most(
            softplus(amplitude * Z_needle, lam * n / 2, 1 / 2**n),
            log(1 + exp(lam * n / 2) / 2**n) + amplitude * abs(Z_needle),
        ),
        by=softplus_bound,
    ),
    mean_magnitude := claim("thm-1.4.1/mean-magnitude", at_most(E(abs(Z_needle)), 1)),
    claim(
        "thm-1.4.1/upper-bound", at_most(conditional_bound, upper_bound), by=[lipschitz_step, mean_magnitude]
    ),
    claim(
        "thm-1.4.1/upper-limit",
        tends_to(upper_bound, needle.limiting_free_energy, n, at=subcritical + critical + supercritical),
    ),
    claim(
        "thm-1.4.1/nonnegative",
        equal(F_n.subs(lam, 0), 0),
        at_least(diff(F_n, lam), 0),
        at_least(F_n, 0),
        by="numerics",
    ),
    claim(
        "thm-1.4.1/lower-bound",
        chain(F_n, ">=", E(log(needle.needle_term)) / n, "=", lam / 2 - log(2)),
    ),
    erratum(
        claim(
            "sec-1.4/i-mmse",
            state_i_mmse(needle_1, S.One),
            note="At n = 1, and the correction also at n = 2.",
        ),
        state_i_mmse(needle_1, Rational(1, 2)),
        state_i_mmse(needle_2, Rational(1, 2)),
        effect="The factor 1/2 of (1.3.1) is missing on the right: MMSE_n/2 = 1/2 - F_n'. The limits of "
        "MMSE_n that follow are those of the corrected relation.",
        origin="either",
    ),
    claim("sec-1.4/convexity", at_least(diff(F_n, lam, 2), 0), by="numerics"),
    claim(
        "sec-1.4/derivative-limit",
        tends_to(
            diff(needle_quantities.free_energy(), lam),
            diff(needle.limiting_free_energy, lam),
            n,
            at=[{lam: 1}, {lam: 2}],
            along=SIZES,
        ),
        note=LAPLACE_NOTE,
    ),
    claim(
        "sec-1.4/mmse-limit",
        tends_to(needle_quantities.mmse(), 1, n, at=subcritical, along=SIZES),
        tends_to(needle_quantities.mmse(), 0, n, at=supercritical, along=SIZES),
        note=LAPLACE_NOTE,
    ),
    definition(
        "sec-1.4/ml-estimator",
        needle_1.log_likelihood(needle_1.sigma),
        note="The estimator maximises this over sigma, shown at n = 1. The next claim finds its maximiser.",
    ),
    claim(
        "sec-1.4/ml-is-largest-entry",
        equal(
            needle_2.log_likelihood(needle_2.sigma),
            sqrt(needle_2.snr) * dot(needle_2.e(needle_2.sigma), needle_2.Y)
            - (dot(needle_2.Y, needle_2.Y) + needle_2.snr) / 2,
        ),
        note="At n = 2: the likelihood increases with Y_sigma, and depends on sigma in no other way.",
    ),
    claim(
        "sec-1.4/gaussian-max",
        tends_to(
            compute_maximum_cdf((1 + epsilon) * typical_maximum)
            - compute_maximum_cdf((1 - epsilon) * typical_maximum),
            1,
            n,
            at={epsilon: Rational(1, 20)},
            along=SIZES,
        ),
        tends_to(needle_quantities.recovery(), 1, n, at=supercritical, along=SIZES),
        note="The probabilities that the maximum is within 5% of its typical value, and that Y is largest at "
        "sigma_0.",
    ),
]
